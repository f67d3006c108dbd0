/* The size of a `long`, under glibc's name. */
#ifndef _RMPI_BITS_WORDSIZE_H
#define _RMPI_BITS_WORDSIZE_H

#define __WORDSIZE 64

#endif
