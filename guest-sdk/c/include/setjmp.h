/* What Linux has in this header and WASI lacks. */
#include_next <setjmp.h>

#ifndef RMPI_SETJMP_H
#define RMPI_SETJMP_H

/* The compiler knows only the plain forms, and a rank has no signal mask to save. */
#define sigsetjmp(buffer, saves_mask) setjmp(buffer)
#define siglongjmp longjmp
#define _setjmp setjmp
#define _longjmp longjmp

#endif
