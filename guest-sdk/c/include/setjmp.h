/* Adds to WASI's header what programs written for Linux expect in it. */
#include_next <setjmp.h>

#ifndef RMPI_SETJMP_H
#define RMPI_SETJMP_H

/* Clang supports only setjmp and longjmp, and a rank has no signal mask to save. */
#define sigsetjmp(buffer, saves_mask) setjmp(buffer)
#define siglongjmp longjmp
#define _setjmp setjmp
#define _longjmp longjmp

#endif
