/* The reentrant forms of `drand48` and its kin. A `struct drand48_data` of zeros is ready for use. */
#include "gnu.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint64_t join(const unsigned short parts[3]) { return parts[0] | (uint64_t)parts[1] << 16 | (uint64_t)parts[2] << 32; }

static void use_standard_constants(struct drand48_data *data) { data->__a = 0x5deece66d, data->__c = 0xb, data->__init = 1; }

static uint64_t next(unsigned short state[3], struct drand48_data *data) {
    if (!data->__init) use_standard_constants(data);
    uint64_t value = (join(state) * data->__a + data->__c) & 0xffffffffffff;
    state[0] = value, state[1] = value >> 16, state[2] = value >> 32;
    return value;
}

WEAK int erand48_r(unsigned short state[3], struct drand48_data *data, double *result) { return *result = next(state, data) * 0x1p-48, 0; }
WEAK int nrand48_r(unsigned short state[3], struct drand48_data *data, long *result) { return *result = next(state, data) >> 17, 0; }
WEAK int jrand48_r(unsigned short state[3], struct drand48_data *data, long *result) { return *result = (int32_t)(next(state, data) >> 16), 0; }
WEAK int drand48_r(struct drand48_data *data, double *result) { return erand48_r(data->__x, data, result); }
WEAK int lrand48_r(struct drand48_data *data, long *result) { return nrand48_r(data->__x, data, result); }
WEAK int mrand48_r(struct drand48_data *data, long *result) { return jrand48_r(data->__x, data, result); }

WEAK int seed48_r(unsigned short seed[3], struct drand48_data *data) {
    memcpy(data->__old_x, data->__x, sizeof data->__x);
    memmove(data->__x, seed, sizeof data->__x);
    return use_standard_constants(data), 0;
}

WEAK int srand48_r(long seed, struct drand48_data *data) { return seed48_r((unsigned short[]){0x330e, seed, seed >> 16}, data); }

WEAK int lcong48_r(unsigned short parameters[7], struct drand48_data *data) {
    seed48_r(parameters, data);
    return data->__a = join(parameters + 3), data->__c = parameters[6], 0;
}
