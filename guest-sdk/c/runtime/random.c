/* `rand` and `random` with glibc's sequences, so that a program prints what it does on Linux: an
 * additive feedback generator, whose table a linear congruential one seeds. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "host.h"

/* By the size of its state, a generator's degree and the distance between its two taps. */
static const struct { size_t bytes; unsigned degree, distance; } KINDS[] = {
    {8, 0, 0}, {32, 7, 3}, {64, 15, 1}, {128, 31, 3}, {256, 63, 1},
};

typedef struct __attribute__((packed, may_alias)) {
    uint16_t kind, rear;
    uint32_t table[63];
} State;

static State own = {.kind = 3}, *state;

static uint32_t step(uint32_t value) { return value * 1103515245 + 12345; }

static long next(void) {
    unsigned degree = KINDS[state->kind].degree, rear = state->rear;
    if (degree == 0) return state->table[0] = step(state->table[0]) & RAND_MAX;
    unsigned front = rear + KINDS[state->kind].distance;
    state->rear = rear + 1 < degree ? rear + 1 : 0;
    return (state->table[front < degree ? front : front - degree] += state->table[rear]) >> 1;
}

static void seed_state(State *chosen, unsigned seed) {
    state = chosen;
    unsigned degree = KINDS[state->kind].degree;
    state->rear = 0;
    state->table[0] = seed ? seed : 1;
    for (unsigned i = 1; i < degree; i++) {
        int64_t word = (int32_t)state->table[i - 1] * 16807LL % RAND_MAX;
        state->table[i] = word < 0 ? word + RAND_MAX : word;
    }
    for (unsigned i = 0; i < 10 * degree; i++) next();
}

static State *current(void) {
    if (!state) seed_state(&own, 1);
    return state;
}

WEAK long random(void) { return current(), next(); }
WEAK int rand(void) { return current(), next(); }
WEAK void srandom(unsigned seed) { seed_state(state ? state : &own, seed); }
WEAK void srand(unsigned seed) { seed_state(state ? state : &own, seed); }

WEAK char *initstate(unsigned seed, char *buffer, size_t bytes) {
    State *before = current();
    for (int kind = 4; kind >= 0; kind--) {
        if (bytes < KINDS[kind].bytes) continue;
        ((State *)buffer)->kind = kind;
        seed_state((State *)buffer, seed);
        return (char *)before;
    }
    errno = EINVAL;
    return NULL;
}

WEAK char *setstate(char *buffer) {
    State *before = current();
    state = (State *)buffer;
    return (char *)before;
}

/* 11 bits from one step, and 10 from each of two more. */
WEAK int rand_r(unsigned *seed) {
    int result = (*seed = step(*seed)) >> 16 & 2047;
    for (int i = 0; i < 2; i++) result = result << 10 | ((*seed = step(*seed)) >> 16 & 1023);
    return result;
}
