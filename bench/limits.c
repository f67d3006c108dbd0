// Usage: limits ping-pong|copy BYTES [ping-pong|copy BYTES...]
// What the machine needs with no MPI. For a `ping-pong` of up to a cache line, two threads hand a line back and
// forth; beyond that, one thread makes the two copies with memcpy. For a `copy`, each core copies its share once.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINE 64
#define PAGE 4096
#define BATCH_SECONDS 0.025
#define BATCHES 5
#define STOP -1

static struct { _Alignas(2 * LINE) atomic_long round; } there, back;
static char *blocks[3];
static size_t bytes;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void *echo(void *unused) {
    for (long seen = 0, round; seen != STOP; seen = round) {
        while ((round = atomic_load_explicit(&there.round, memory_order_acquire)) == seen) {}
        atomic_store_explicit(&back.round, round, memory_order_release);
    }
    return unused;
}

static void hand_off(long round) {
    atomic_store_explicit(&there.round, round, memory_order_release);
    while (atomic_load_explicit(&back.round, memory_order_acquire) != round) {}
}

static void copy_twice(long round) {
    blocks[0][0] = blocks[0][bytes - 1] = round;
    memcpy(blocks[1], blocks[0], bytes);
    memcpy(blocks[2], blocks[1], bytes);
    if (blocks[2][0] != (char)round || blocks[2][bytes - 1] != (char)round) abort();
}

static _Thread_local char *own_source, *own_target;

static void copy_share(long round) {
    own_source[0] = round;
    memcpy(own_target, own_source, bytes);
    if (own_target[0] != (char)round) abort();
}

static double time_batch(void (*trip)(long), long rounds) {
    static _Thread_local long round = 1;
    double began = now();
    for (long end = round + rounds; round < end; round++) trip(round);
    return now() - began;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double measure(void (*trip)(long)) {
    long rounds = 1;
    for (double began = now(); now() - began < 8 * BATCH_SECONDS;) {
        if (time_batch(trip, rounds) < BATCH_SECONDS) rounds *= 2;
    }
    double batches[BATCHES];
    for (int i = 0; i < BATCHES; i++) batches[i] = time_batch(trip, rounds);
    qsort(batches, BATCHES, sizeof *batches, by_value);
    return batches[BATCHES / 2] / rounds;
}

// On pages, where memcpy is at its best.
static char *new_block(void) { return memset(aligned_alloc(PAGE, (bytes + PAGE - 1) / PAGE * PAGE), 1, bytes); }

static void *measure_share(void *seconds) {
    own_source = new_block(), own_target = new_block();
    *(double *)seconds = measure(copy_share);
    free(own_source), free(own_target);
    return NULL;
}

static double copy_on_all_cores(void) {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int cores = CPU_COUNT(&allowed);
    pthread_t threads[cores];
    double seconds[cores], slowest = 0;
    bytes /= cores;
    for (int core = 0; core < cores; core++) pthread_create(&threads[core], NULL, measure_share, &seconds[core]);
    for (int core = 0; core < cores; core++) {
        pthread_join(threads[core], NULL);
        if (seconds[core] > slowest) slowest = seconds[core];
    }
    return slowest;
}

static double ping_pong(void) {
    double seconds;
    if (bytes <= LINE) {
        pthread_t thread;
        there.round = 0;
        pthread_create(&thread, NULL, echo, NULL);
        seconds = measure(hand_off);
        hand_off(STOP);
        pthread_join(thread, NULL);
    } else {
        for (int i = 0; i < 3; i++) blocks[i] = new_block();
        seconds = measure(copy_twice);
        for (int i = 0; i < 3; i++) free(blocks[i]);
    }
    return seconds;
}

int main(int argc, char **argv) {
    for (int arg = 2; arg < argc; arg += 2) {
        bytes = atol(argv[arg]);
        printf("%.4g ok\n", strcmp(argv[arg - 1], "copy") ? ping_pong() : copy_on_all_cores());
    }
    return 0;
}
