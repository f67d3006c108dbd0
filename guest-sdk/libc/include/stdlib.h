/* Adds what glibc has in this header. */
#include_next <stdlib.h>

#ifndef _RMPI_STDLIB_H
#define _RMPI_STDLIB_H
#if defined(_GNU_SOURCE) || defined(_BSD_SOURCE)
#include <sys/types.h>

__BEGIN_DECLS
struct random_data {
    int32_t *fptr, *rptr, *state;
    int rand_type, rand_deg, rand_sep;
    int32_t *end_ptr;
};
int random_r(struct random_data *, int32_t *);
int srandom_r(unsigned, struct random_data *);
int initstate_r(unsigned, char *, size_t, struct random_data *);
int setstate_r(char *, struct random_data *);

struct drand48_data {
    unsigned short __x[3], __old_x[3], __c, __init;
    unsigned long __a;
};
int drand48_r(struct drand48_data *, double *);
int lrand48_r(struct drand48_data *, long *);
int mrand48_r(struct drand48_data *, long *);
int erand48_r(unsigned short[3], struct drand48_data *, double *);
int nrand48_r(unsigned short[3], struct drand48_data *, long *);
int jrand48_r(unsigned short[3], struct drand48_data *, long *);
int srand48_r(long, struct drand48_data *);
int seed48_r(unsigned short[3], struct drand48_data *);
int lcong48_r(unsigned short[7], struct drand48_data *);

unsigned arc4random(void);
unsigned arc4random_uniform(unsigned);
void arc4random_buf(void *, size_t);

char *ecvt(double, int, int *, int *);
char *fcvt(double, int, int *, int *);
char *gcvt(double, int, char *);
long long strtoq(const char *, char **, int);
unsigned long long strtouq(const char *, char **, int);
int rpmatch(const char *);

#ifdef _GNU_SOURCE
typedef int (*comparison_fn_t)(const void *, const void *);
char *canonicalize_file_name(const char *);
#endif
__END_DECLS
#endif

typedef int (*__compar_fn_t)(const void *, const void *);
#endif
