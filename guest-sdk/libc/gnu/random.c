/* `rand`, `random` and their reentrant forms with glibc's sequences, so that a program prints what it does
 * on Linux: an additive feedback generator, whose table a linear congruential one seeds. */
#include "gnu.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "../musl/arch/wasm64/syscall_table.h"

/* By the size of its state, a generator's degree and the distance between its two taps. */
static const struct { size_t bytes; unsigned degree, distance; } KINDS[] = {
    {8, 0, 0}, {32, 7, 3}, {64, 15, 1}, {128, 31, 3}, {256, 63, 1},
};

typedef struct __attribute__((packed, may_alias)) {
    uint16_t kind, rear;
    uint32_t table[63];
} State;

static State own = {.kind = 3}, *current_state;

static uint32_t step(uint32_t value) { return value * 1103515245 + 12345; }

static int32_t next(State *state) {
    unsigned degree = KINDS[state->kind].degree, rear = state->rear;
    if (degree == 0) return state->table[0] = step(state->table[0]) & RAND_MAX;
    unsigned front = rear + KINDS[state->kind].distance;
    state->rear = rear + 1 < degree ? rear + 1 : 0;
    return (state->table[front < degree ? front : front - degree] += state->table[rear]) >> 1;
}

static State *seeded(State *state, unsigned seed) {
    unsigned degree = KINDS[state->kind].degree;
    state->rear = 0;
    state->table[0] = seed ? seed : 1;
    for (unsigned i = 1; i < degree; i++) {
        int64_t word = (int32_t)state->table[i - 1] * 16807LL % RAND_MAX;
        state->table[i] = word < 0 ? word + RAND_MAX : word;
    }
    for (unsigned i = 0; i < 10 * degree; i++) next(state);
    return state;
}

/* The largest generator that fits in the buffer, or null. */
static State *made_in(char *buffer, size_t bytes, unsigned seed) {
    int kind = 4;
    while (kind >= 0 && bytes < KINDS[kind].bytes) kind--;
    if (kind < 0) return errno = EINVAL, NULL;
    ((State *)buffer)->kind = kind;
    return seeded((State *)buffer, seed);
}

static State *current(void) { return current_state ?: (current_state = seeded(&own, 1)); }

static char *switch_to(State *state) {
    State *before = current();
    return state ? (current_state = state, (char *)before) : NULL;
}

/* Threads share the one generator. */
static int lock;
#define LOCKED(call) __SYS_LOCKED(&lock, call)

WEAK long random(void) { return LOCKED(next(current())); }
WEAK int rand(void) { return LOCKED(next(current())); }
WEAK void srandom(unsigned seed) { LOCKED(current_state = seeded(current_state ?: &own, seed)); }
WEAK void srand(unsigned seed) { LOCKED(current_state = seeded(current_state ?: &own, seed)); }
WEAK char *initstate(unsigned seed, char *buffer, size_t bytes) { return LOCKED(switch_to(made_in(buffer, bytes, seed))); }
WEAK char *setstate(char *buffer) { return LOCKED(switch_to((State *)buffer)); }

static int status_of(const struct random_data *data) { return data->state ? 0 : (errno = EINVAL, -1); }

WEAK int random_r(struct random_data *data, int32_t *result) { return status_of(data) ?: (*result = next((State *)data->state), 0); }
WEAK int srandom_r(unsigned seed, struct random_data *data) { return status_of(data) ?: (seeded((State *)data->state, seed), 0); }
WEAK int setstate_r(char *buffer, struct random_data *data) { return data->state = (int32_t *)buffer, status_of(data); }

WEAK int initstate_r(unsigned seed, char *buffer, size_t bytes, struct random_data *data) {
    return data->state = (int32_t *)made_in(buffer, bytes, seed), status_of(data);
}

/* 11 bits from one step, and 10 from each of two more. */
WEAK int rand_r(unsigned *seed) {
    int result = (*seed = step(*seed)) >> 16 & 2047;
    for (int i = 0; i < 2; i++) result = result << 10 | ((*seed = step(*seed)) >> 16 & 1023);
    return result;
}
