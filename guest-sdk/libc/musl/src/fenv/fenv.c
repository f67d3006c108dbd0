/* WebAssembly rounds to nearest only, and its arithmetic sets no flags. The flags here are those that
 * the program or the math library has raised by a call. */
#include <features.h>
#include <fenv.h>

static int flags;

int feclearexcept(int which) { return flags &= ~which, 0; }
int feraiseexcept(int which) { return flags |= which & FE_ALL_EXCEPT, 0; }
int fetestexcept(int which) { return flags & which; }

int fegetround(void) { return FE_TONEAREST; }
hidden int __fesetround(int direction) { return direction == FE_TONEAREST ? 0 : -1; }

int fegetenv(fenv_t *into) { return *into = (fenv_t){.__status_word = flags}, 0; }
int fesetenv(const fenv_t *from) { return flags = from == FE_DFL_ENV ? 0 : from->__status_word, 0; }
