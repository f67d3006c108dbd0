/* Adds what glibc has in this header. */
#include_next <sys/types.h>

#ifndef _RMPI_SYS_TYPES_H
#define _RMPI_SYS_TYPES_H
/* Programs use the names of glibc's own types, which its error messages show. */
typedef signed char __int8_t;
typedef unsigned char __uint8_t;
typedef short __int16_t;
typedef unsigned short __uint16_t;
typedef int __int32_t, __pid_t;
typedef unsigned __uint32_t, __useconds_t, __mode_t;
typedef long __int64_t, __time_t, __suseconds_t, __clock_t, __off_t, __ssize_t;
typedef unsigned long __uint64_t;
#endif
