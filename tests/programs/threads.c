// POSIX's and C11's threads, as the C library has them.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 3000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;

static pthread_t started(void *(*body)(void *), long argument) {
    pthread_t thread;
    EQ(pthread_create(&thread, NULL, body, (void *)argument), 0);
    return thread;
}

static long joined(pthread_t thread) {
    void *result;
    EQ(pthread_join(thread, &result), 0);
    return (long)result;
}

static void on_each_thread(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    FOR(i, THREADS) threads[i] = started(body, i);
    FOR(i, THREADS) EQ(joined(threads[i]), i);
}

static long counted;
static atomic_long atomically;

static void *count(void *number) {
    FOR(i, ROUNDS) {
        pthread_mutex_lock(&mutex);
        counted++;
        pthread_mutex_unlock(&mutex);
        atomically++;
    }
    return number;
}

static void no_update_is_lost(void) {
    on_each_thread(count);
    EQ(counted, THREADS * ROUNDS);
    EQ(atomically, THREADS * ROUNDS);
}

static _Thread_local int own = 7;
static pthread_key_t key;
static atomic_int destroyed;

static void destroy(void *value) { destroyed += (long)value; }

static void *use_own(void *number) {
    EQ(own, 7);
    own = errno = (long)number;
    pthread_setspecific(key, (void *)10);
    pthread_barrier_wait(&barrier);
    TRUE(own == (long)number && errno == (long)number && gettid() != getpid());
    pthread_exit(number);
}

static void each_thread_has_its_own_variables(void) {
    own = 100;
    pthread_key_create(&key, destroy);
    on_each_thread(use_own);
    TRUE(own == 100 && destroyed == 10 * THREADS && gettid() == getpid());
}

static int turn;

static void *take_turns(void *number) {
    FOR(i, 20) {
        pthread_mutex_lock(&mutex);
        while (turn % THREADS != (long)number) pthread_cond_wait(&changed, &mutex);
        turn++;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
    }
    return number;
}

static void conditions_pass_a_turn_on_and_time_out(void) {
    on_each_thread(take_turns);
    EQ(turn, 20 * THREADS);
    struct timespec due, now;
    clock_gettime(CLOCK_REALTIME, &due);
    // Longer than it takes to find a deadlock.
    due.tv_nsec += 200000000, due.tv_sec += due.tv_nsec / 1000000000, due.tv_nsec %= 1000000000;
    pthread_mutex_lock(&mutex);
    EQ(pthread_cond_timedwait(&changed, &mutex, &due), ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
    clock_gettime(CLOCK_REALTIME, &now);
    TRUE(now.tv_sec > due.tv_sec || (now.tv_sec == due.tv_sec && now.tv_nsec >= due.tv_nsec));
}

static void *allocate_and_write(void *number) {
    char name[40], text[16] = "", *blocks[50];
    FOR(round, 20) {
        FOR(i, 50) blocks[i] = memset(malloc(1 + 997 * i), (long)number, 1 + 997 * i);
        FOR(i, 50) EQ(blocks[i][997 * i], number), free(blocks[i]);
    }
    sprintf(name, "/tmp/%d.%ld", me, (long)number);
    FOR(round, 5) {
        FILE *file = fopen(name, "w+");
        fputs(name, file), rewind(file), fgets(text, sizeof text, file), fclose(file);
        TEXT(text, name);
    }
    return number;
}

static volatile int flag;

static void *spin_on_flag(void *number) {
    while (!flag) {}
    FOR(i, 10) {
        flag = 0;
        while (!flag) {}
    }
    return number;
}

static void a_loop_sees_a_volatile_flag_change(void) {
    pthread_t spinner = started(spin_on_flag, 1);
    usleep(20000);
    FOR(i, 10) {
        flag = 1;
        while (flag) {}
    }
    flag = 1;
    EQ(joined(spinner), 1);
}

static void *post(void *unused) {
    volatile char large[6 << 20];
    large[0] = large[sizeof large - 1] = 1;
    sem_post(&semaphore);
    return unused;
}

// Their stacks together are larger than a rank's memory.
static void threads_that_end_give_their_stacks_back(void) {
    FOR(i, 600) {
        pthread_t thread = started(post, 0);
        sem_wait(&semaphore);
        i % 2 ? pthread_detach(thread) : joined(thread);
    }
}

static void unlock(void *locked) { pthread_mutex_unlock(locked); }

static void *wait_for_ever(void *how) {
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    sem_post(&semaphore);
    for (;;) how ? sleep(1000) : pthread_cond_wait(&changed, &mutex);
    pthread_cleanup_pop(0);
}

static void cancelling_ends_a_wait(void) {
    FOR(how, 2) {
        pthread_t waiter = started(wait_for_ever, how);
        sem_wait(&semaphore);
        pthread_cancel(waiter);
        EQ(joined(waiter), PTHREAD_CANCELED);
    }
    EQ(pthread_mutex_trylock(&mutex), 0);
    pthread_mutex_unlock(&mutex);
}

static _Thread_local volatile sig_atomic_t handled;

static void handle(int signal) { handled = signal; }

static void *await_signal(void *unused) {
    sigset_t none;
    sigemptyset(&none);
    sigsuspend(&none);
    return (void *)(long)handled;
}

static void a_signal_goes_to_its_thread_or_to_one_that_does_not_block_it(void) {
    sigset_t both;
    sigemptyset(&both), sigaddset(&both, SIGUSR1), sigaddset(&both, SIGALRM);
    signal(SIGUSR1, handle), signal(SIGALRM, handle);
    pthread_sigmask(SIG_BLOCK, &both, NULL);
    pthread_t thread = started(await_signal, 0);
    pthread_kill(thread, SIGUSR1);
    EQ(joined(thread), SIGUSR1);
    thread = started(await_signal, 0);
    ualarm(20000, 0);
    EQ(joined(thread), SIGALRM);
    EQ(handled, 0);
}

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *compute(void *number) {
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.01) {}
    return number;
}

static void the_rank_is_charged_for_all_threads(void) {
    double before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    on_each_thread(compute);
    // With a seed, all threads read the rank's clock.
    TRUE(getenv("SEEDED") || seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before >= 0.009 * THREADS);
}

static int doubled(void *number) { return 2 * *(int *)number; }

static void c11_has_threads_too(void) {
    thrd_t thread;
    int result;
    EQ(thrd_create(&thread, doubled, &(int){21}), thrd_success);
    EQ(thrd_join(thread, &result), thrd_success);
    EQ(result, 42);
}

static void *outlive_main(void *first) {
    pthread_join((pthread_t)first, NULL);
    exit(verdict());
}

int main(void) {
    EQ(GET(MPI_Init_thread, NULL, NULL, MPI_THREAD_FUNNELED), MPI_THREAD_FUNNELED);
    locate(WORLD);
    pthread_barrier_init(&barrier, NULL, THREADS);
    sem_init(&semaphore, 0, 0);
    RUN(no_update_is_lost());
    RUN(each_thread_has_its_own_variables());
    RUN(conditions_pass_a_turn_on_and_time_out());
    RUN(on_each_thread(allocate_and_write));
    RUN(a_loop_sees_a_volatile_flag_change());
    RUN(threads_that_end_give_their_stacks_back());
    RUN(cancelling_ends_a_wait());
    RUN(a_signal_goes_to_its_thread_or_to_one_that_does_not_block_it());
    RUN(the_rank_is_charged_for_all_threads());
    RUN(c11_has_threads_too());
    MPI_Finalize();
    started(outlive_main, (long)pthread_self());
    pthread_exit(NULL);
}
