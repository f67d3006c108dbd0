// OpenMP's constructs, whose results on one thread differ from those with no OpenMP at all.
#include <omp.h>
#include <stdio.h>

static int own = 1;
#pragma omp threadprivate(own)

static int fibonacci(int n) {
    int a, b;
    if (n < 2) return n;
#pragma omp task shared(a) untied
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 5)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

int main(void) {
    int kept = 1, copied = 2, last = 0, count = 0, order = 0;
    double sum = 0, began = omp_get_wtime();
    omp_lock_t lock;
    omp_init_lock(&lock);
    omp_set_num_threads(4);
#pragma omp parallel private(kept) firstprivate(copied) copyin(own)
    {
        kept = copied += 10;
#pragma omp for reduction(+ : sum) lastprivate(last) schedule(static, 3)
        for (int i = 20; i > 0; i -= 2) sum += last = i;
#pragma omp for schedule(dynamic, 2) collapse(2) ordered
        for (long long i = 0; i < 3; i++)
            for (unsigned j = 0; j < 2; j++) {
#pragma omp ordered
                order = order * 7 + i + j;
            }
#pragma omp for schedule(guided)
        for (unsigned i = 0; i < 5; i++) {
#pragma omp parallel for schedule(runtime) num_threads(2)
            for (int j = 0; j < 3; j++) {
#pragma omp atomic
                count += omp_get_level();
            }
        }
#pragma omp sections
        {
#pragma omp section
            own += kept;
#pragma omp section
#pragma omp critical
            own *= 2;
        }
#pragma omp barrier
#pragma omp single
        {
            printf("%d %d %d\n", fibonacci(12), omp_get_thread_num(), omp_get_num_threads());
#pragma omp taskloop lastprivate(last) reduction(+ : sum)
            for (int i = 0; i < 9; i++) sum += last = i;
        }
#pragma omp master
        omp_set_lock(&lock);
    }
    printf("%d %d %d %d %d %d %g\n", kept, copied, last, count, order, own, sum);
    printf("%d %d %d\n", omp_test_lock(&lock), omp_get_wtime() >= began, _OPENMP >= 201511);
}
