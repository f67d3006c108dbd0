/* The macros of glibc's header that programs use. */
#ifndef _RMPI_SYS_CDEFS_H
#define _RMPI_SYS_CDEFS_H

#ifdef __cplusplus
#define __BEGIN_DECLS extern "C" {
#define __END_DECLS }
#else
#define __BEGIN_DECLS
#define __END_DECLS
#endif

/* musl's functions have no exception specifications, and a second declaration must agree with the first. */
#define __THROW
#define __P(parameters) parameters
#define __CONCAT(first, second) first##second
#define __STRING(text) #text
#define __always_inline __inline __attribute__((__always_inline__))
#define __attribute_maybe_unused__ __attribute__((__unused__))
#define __GNUC_PREREQ(major, minor) ((__GNUC__ << 16) + __GNUC_MINOR__ >= ((major) << 16) + (minor))

#endif
