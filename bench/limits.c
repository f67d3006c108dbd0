// Usage: limits ping-pong BYTES [ping-pong BYTES...]
// What a round trip costs with no MPI. Up to a cache line's worth, two threads hand a line back and
// forth; beyond that, one thread makes the two copies with memcpy.
#include <pthread.h>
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

static double time_batch(void (*trip)(long), long rounds) {
    static long round = 1;
    double began = now();
    for (long end = round + rounds; round < end; round++) trip(round);
    return now() - began;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(void (*trip)(long)) {
    long rounds = 1;
    for (double began = now(); now() - began < 8 * BATCH_SECONDS;) {
        if (time_batch(trip, rounds) < BATCH_SECONDS) rounds *= 2;
    }
    double batches[BATCHES];
    for (int i = 0; i < BATCHES; i++) batches[i] = time_batch(trip, rounds);
    qsort(batches, BATCHES, sizeof *batches, by_value);
    printf("%.4g ok\n", batches[BATCHES / 2] / rounds);
}

int main(int argc, char **argv) {
    for (int arg = 2; arg < argc; arg += 2) {
        bytes = atol(argv[arg]);
        if (bytes <= LINE) {
            pthread_t thread;
            there.round = 0;
            pthread_create(&thread, NULL, echo, NULL);
            measure(hand_off);
            hand_off(STOP);
            pthread_join(thread, NULL);
        } else {
            // On pages, where memcpy is at its best.
            for (int i = 0; i < 3; i++) blocks[i] = memset(aligned_alloc(PAGE, bytes), 1, bytes);
            measure(copy_twice);
            for (int i = 0; i < 3; i++) free(blocks[i]);
        }
    }
    return 0;
}
