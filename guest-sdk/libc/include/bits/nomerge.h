/* For a function that may wait for another thread. The optimiser would merge its calls in two branches,
 * and the report of a deadlock could then name neither line. */
#ifndef __RMPI_NOMERGE
#ifdef __cplusplus
#define __RMPI_NOMERGE(function) extern "C" __typeof__(function) function __attribute__((__nomerge__))
#else
#define __RMPI_NOMERGE(function) extern __typeof__(function) function __attribute__((__nomerge__))
#endif
#endif
