#include "gnu.h"

#include <stdlib.h>

long __sys_getrandom(void *into, size_t length);

WEAK void arc4random_buf(void *into, size_t length) {
    for (long done; length > 0; into = (char *)into + done, length -= done)
        if ((done = __sys_getrandom(into, length)) < 0) abort();
}

WEAK unsigned arc4random(void) {
    unsigned value;
    return arc4random_buf(&value, sizeof value), value;
}

/* The lowest values are drawn again, so that a whole multiple of `bound` remains. */
WEAK unsigned arc4random_uniform(unsigned bound) {
    unsigned value = 0;
    while (bound > 1 && (value = arc4random()) < -bound % bound) {}
    return bound > 1 ? value % bound : 0;
}
