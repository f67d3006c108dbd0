/* In C++, gcc's header also has C's functions and `I`, unless `-std=c++…` asks for strictness. libc++'s
 * has only <complex>, and hides the C library's header. */
#include_next <complex.h>

#if defined(__cplusplus) && !defined(__STRICT_ANSI__) && !defined(_RMPI_COMPLEX_H)
#define _RMPI_COMPLEX_H
#define _Complex_I (__extension__ 1.0iF)
#define I _Complex_I

#define __RMPI_COMPLEX_FUNCTIONS(real, suffix)                                                     \
    typedef real __rmpi_to_real##suffix(real _Complex);                                            \
    typedef real _Complex __rmpi_to_complex##suffix(real _Complex);                                \
    __rmpi_to_real##suffix cabs##suffix, carg##suffix, cimag##suffix, creal##suffix;               \
    __rmpi_to_complex##suffix cacos##suffix, cacosh##suffix, casin##suffix, casinh##suffix,        \
        catan##suffix, catanh##suffix, ccos##suffix, ccosh##suffix, cexp##suffix, clog##suffix,    \
        conj##suffix, cproj##suffix, csin##suffix, csinh##suffix, csqrt##suffix, ctan##suffix,     \
        ctanh##suffix;                                                                             \
    real _Complex cpow##suffix(real _Complex, real _Complex);

extern "C" {
__RMPI_COMPLEX_FUNCTIONS(float, f)
__RMPI_COMPLEX_FUNCTIONS(double, )
__RMPI_COMPLEX_FUNCTIONS(long double, l)
}
#undef __RMPI_COMPLEX_FUNCTIONS
#endif
