/* glibc's header brings in more. */
#include_next <features.h>
#include <sys/cdefs.h>
#include <bits/wordsize.h>
