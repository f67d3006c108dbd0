/* Declares the `void` functions that a program calls before it defines them, which gcc allows. */
#ifndef __cplusplus
#pragma clang system_header
void RMPI_EARLY_FUNCTIONS;
#endif
