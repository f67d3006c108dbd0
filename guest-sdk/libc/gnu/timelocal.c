#include "gnu.h"

#include <time.h>

WEAK time_t timelocal(struct tm *time) { return mktime(time); }
