/* glibc's additions to <math.h> and <fenv.h>. */
#include "gnu.h"

#include <fenv.h>
#include <math.h>

WEAK int isinff(float x) { return __builtin_isinf_sign(x); }
WEAK int isinfl(long double x) { return __builtin_isinf_sign(x); }
WEAK int isnanf(float x) { return isnan(x); }
WEAK int isnanl(long double x) { return isnan(x); }
WEAK int finitel(long double x) { return isfinite(x); }
/* On Linux these are the logarithm of the gamma function. */
WEAK double gamma(double x) { return lgamma(x); }
WEAK float gammaf(float x) { return lgammaf(x); }

/* No floating-point operation can trap, so enabling that fails. */
WEAK int feenableexcept(int which) { return which & FE_ALL_EXCEPT ? -1 : 0; }
WEAK int fedisableexcept(int which) { return 0; }
WEAK int fegetexcept(void) { return 0; }
