/* The functions that are one instruction each, in place of musl's portable ones. */
#include <features.h>

#define INSTRUCTION(name)                                          \
    weak double name(double x) { return __builtin_##name(x); }     \
    weak float name##f(float x) { return __builtin_##name##f(x); }

INSTRUCTION(sqrt)
INSTRUCTION(fabs)
INSTRUCTION(ceil)
INSTRUCTION(floor)
INSTRUCTION(trunc)
INSTRUCTION(rint)
INSTRUCTION(nearbyint)
