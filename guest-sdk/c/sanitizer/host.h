/* The imports of wit/sanitizer.wit, and the site that each of them takes. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IMPORT(name) __attribute__((import_module("rmpi:mpi/sanitizer@0.1.0"), import_name(name)))

enum memory_use { LOAD, STORE, FREE };

IMPORT("enable") void __host_enable_shadow(uint32_t shadow);
IMPORT("add-globals") void __host_add_globals(uint32_t first, uint32_t count);
IMPORT("examine") void __host_examine(uint32_t start, uint32_t size, enum memory_use what, uint32_t site);
IMPORT("report-undefined") void __host_report_undefined(uint32_t message, uint32_t length, bool is_fatal, uint32_t site);
IMPORT("report-leak") void __host_report_leak(uint32_t site, uint32_t blocks, uint32_t bytes);

/* The loader has the program store its site here before it calls a check or an allocator. */
#define CALL_SITE (*(volatile uint32_t *)8)

/* A site that stayed there would be taken for that of a later call by the C library. */
static inline uint32_t take_site(void) {
    uint32_t site = CALL_SITE;
    CALL_SITE = 0;
    return site;
}
