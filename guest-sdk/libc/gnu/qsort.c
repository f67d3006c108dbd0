/* A merge sort, as glibc's is. Programs rely on its keeping equal items in order, and on its working with
 * a comparison that returns only 0 and 1. */
#include "gnu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* musl's own, which needs no memory. glibc too gives up the order of ties when it has none. */
void __qsort_r(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *), void *context);

struct order {
    size_t size;
    /* One of these is set. */
    int (*compare)(const void *, const void *);
    int (*compare_with)(const void *, const void *, void *);
    void *context;
};

static inline int compare(const void *first, const void *second, void *how) {
    const struct order *order = how;
    return order->compare ? order->compare(first, second) : order->compare_with(first, second, order->context);
}

/* `size` is a constant in the usual cases, which makes each copy one load and one store. */
__attribute__((always_inline)) static inline void merge(char *left, char *middle, char *end, char *spare, size_t size, struct order order) {
    char *start = left, *right = middle, *to = spare;
    for (; left < middle && right < end; to += size) {
        int takes_left = compare(left, right, &order) <= 0;
        memcpy(to, takes_left ? left : right, size);
        left += takes_left ? size : 0, right += takes_left ? 0 : size;
    }
    /* What remains of the right half is in its place already. */
    if (left < middle) memmove(end - (middle - left), left, middle - left);
    memcpy(start, spare, to - spare);
}

static void sort(char *items, size_t count, char *spare, const struct order *order) {
    size_t half = count / 2, size = order->size;
    char *middle = items + half * size, *end = items + count * size;
    if (half > 1) sort(items, half, spare, order);
    if (count - half > 1) sort(middle, count - half, spare, order);
    if (size == 4) merge(items, middle, end, spare, 4, *order);
    else if (size == 8) merge(items, middle, end, spare, 8, *order);
    else if (size == 16) merge(items, middle, end, spare, 16, *order);
    else merge(items, middle, end, spare, size, *order);
}

static void sort_all(void *items, size_t count, struct order order) {
    if (count < 2 || order.size == 0) return;
    int old_errno = errno;
    char few[1024], *spare = count * order.size <= sizeof few ? few : malloc(count * order.size);
    errno = old_errno;
    if (!spare) return __qsort_r(items, count, order.size, compare, &order);
    sort(items, count, spare, &order);
    if (spare != few) free(spare);
}

WEAK void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    sort_all(items, count, (struct order){size, compare});
}

WEAK void qsort_r(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *), void *context) {
    sort_all(items, count, (struct order){size, .compare_with = compare, context});
}
