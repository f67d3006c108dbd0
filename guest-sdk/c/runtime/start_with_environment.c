/* Calls a `main` that also takes the environment. It is a file of its own, so that it is linked only then. */
#include "host.h"

int other_main(int argc, char **argv, char **environment) __asm__("main");

WEAK int __main_argc_argv(int argc, char **argv) { return other_main(argc, argv, __environ); }
