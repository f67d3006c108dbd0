// OpenMP's teams, schedules, tasks and locks, with MPI between the regions and in one.
#include <omp.h>
#include <unistd.h>

#include "check.h"

static int own = 1;
#pragma omp threadprivate(own)

static void the_team_has_the_size_that_was_asked_for(void) {
    const char *asked = getenv("OMP_NUM_THREADS");
    EQ(omp_get_max_threads(), asked ? atoi(asked) : sysconf(_SC_NPROCESSORS_ONLN));
    int numbers = 0, copied = 10;
    own = 5;
#pragma omp parallel num_threads(4) reduction(| : numbers) firstprivate(copied) copyin(own)
    {
        copied += omp_get_thread_num(), own += omp_get_thread_num();
#pragma omp barrier
        numbers |= (omp_get_num_threads() == 4 && own + 5 == copied) << omp_get_thread_num();
    }
    TRUE(numbers == 15 && copied == 10 && own == 5 && !omp_in_parallel());
}

static void every_schedule_does_each_round_once(void) {
    for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; kind++) {
        int last = 0;
        long double sum = 0;
        unsigned long order = 0, expected = 0;
        omp_set_schedule(kind, 3);
#pragma omp parallel for schedule(runtime) collapse(2) ordered reduction(+ : sum) lastprivate(last)
        for (int i = 0; i < 10; i++)
            for (int j = 0; j < 7; j++) {
                sum += last = 7 * i + j;
#pragma omp ordered
                order = 31 * order + last;
            }
        FOR(i, 70) expected = 31 * expected + i;
        TRUE(sum == 69 * 70 / 2 && last == 69 && order == expected);
    }
}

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

static void tasks_run_after_what_they_depend_on(void) {
    int chain = 1, sum = 0;
#pragma omp parallel
#pragma omp single
    {
        EQ(fibonacci(14), 377);
        FOR(i, 8) {
#pragma omp task depend(inout : chain) shared(chain)
            chain = 2 * chain + i;
        }
#pragma omp taskloop reduction(+ : sum)
        FOR(i, 100) sum += i;
    }
    TRUE(chain == 503 && sum == 4950);
}

static void locks_lose_no_update(void) {
    int counts[3] = {0};
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel for num_threads(3)
    FOR(i, 3000) {
        omp_set_lock(&lock), counts[0]++, omp_unset_lock(&lock);
#pragma omp critical
        counts[1]++;
#pragma omp atomic
        counts[2]++;
    }
    omp_destroy_lock(&lock);
    INTS(counts, 3000, 3000, 3000);
}

static void a_region_shares_many_variables_and_may_nest(void) {
    int a = 1, b = 1, c = 1, d = 1, e = 1, f = 1, g = 1, h = 1, i = 1, j = 1, k = 1, l = 1, m = 1, n = 1, o = 1, p = 1, sum = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) reduction(+ : sum)
#pragma omp parallel num_threads(2) reduction(+ : sum)
    sum += a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p;
    EQ(sum, 4 * 16);
}

static void a_flush_shows_what_a_sleeper_has_set(void) {
    int is_set = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) usleep(100000), is_set = 1;
    else
        while (!is_set) {
#pragma omp flush
        }
    TRUE(is_set);
}

static void the_master_communicates_while_the_others_wait(void) {
    int total = 0;
#pragma omp parallel num_threads(3)
    {
#pragma omp atomic
        total++;
#pragma omp barrier
#pragma omp master
        MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, WORLD);
#pragma omp barrier
        EQ(total, 3 * ranks);
    }
}

int main(void) {
    EQ(GET(MPI_Init_thread, NULL, NULL, MPI_THREAD_FUNNELED), MPI_THREAD_FUNNELED);
    locate(WORLD);
    RUN(the_team_has_the_size_that_was_asked_for());
    RUN(every_schedule_does_each_round_once());
    RUN(tasks_run_after_what_they_depend_on());
    RUN(locks_lose_no_update());
    RUN(a_region_shares_many_variables_and_may_nest());
    RUN(a_flush_shows_what_a_sleeper_has_set());
    RUN(the_master_communicates_while_the_others_wait());
    return end();
}
