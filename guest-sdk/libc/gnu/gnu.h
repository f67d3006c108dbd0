/* This folder has the functions of glibc that musl lacks, and those whose results programs rely on. */
#define _GNU_SOURCE

/* A program may define any of them itself. */
#define WEAK __attribute__((weak))
