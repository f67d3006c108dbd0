/* OpenSHMEM requires this header for extensions, of which there are none. */
#include "shmem.h"
