// Prints what glibc and musl would do differently. The test compares it with a native build.
#define _GNU_SOURCE
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <error.h>
#include <execinfo.h>
#include <fenv.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <malloc.h>
#include <math.h>
#include <netdb.h>
#include <pwd.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/errno.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

// musl has macros of these names. The first is of a clock that cannot be read.
enum { CLOCK_SGI_CYCLE, HUGE, PAGE_SIZE, PAGESIZE, SYMLOOP_MAX };

static void formats(void) {
    const char *odd[] = {"50%\n", "%y and %d\n", "%5%|\n", "%Ld\n", "%qd\n", "%p\n"};
    for (uint at = 0; at < sizeof odd / sizeof *odd; at++)
        printf(odd[at], at == 5 ? 0L : 7L);
    printf("%p %s %jd %" PRId64 " %zu\n", (void *)0x1234, strerror(ENOMEM), INTMAX_MIN, INT64_MAX, SIZE_MAX);
    char text[64];
    for (int code = 0; code <= ERANGE; code++) puts(strerror_r(code, text, sizeof text));
}

static int by_tens(const void *a, const void *b) { return *(const int *)a / 10 - *(const int *)b / 10; }
static int only_greater(const void *a, const void *b) { return *(const int *)a > *(const int *)b; }
static int scaled(const void *a, const void *b, void *by) { return *(int *)by * by_tens(a, b); }

static void sorting(void) {
    static int items[3000];
    for (int round = 0; round < 60; round++) {
        int width = 1 + round % 12, count = round * round % 250;
        for (int at = 0; at < count * width; at++) items[at] = rand() % 200;
        if (round % 3 == 2) qsort_r(items, count, width * sizeof(int), scaled, &(int){-1});
        else qsort(items, count, width * sizeof(int), round % 3 ? only_greater : by_tens);
        ulong sum = 0;
        for (int at = 0; at < count * width; at++) sum = sum * 31 + items[at];
        printf("%lx\n", sum);
    }
}

static void generators(void) {
    struct drand48_data data = {0};
    struct random_data other = {0};
    char state[64];
    double real;
    long whole;
    int32_t small;
    initstate_r(3, state, sizeof state, &other);
    for (int round = 0; round < 6; round++) {
        drand48_r(&data, &real), printf("%a ", real);
        lrand48_r(&data, &whole), printf("%ld ", whole);
        mrand48_r(&data, &whole), random_r(&other, &small), printf("%ld %d\n", whole, small);
        if (round % 2) srand48_r(round * 1000003L, &data), srandom_r(round, &other);
    }
}

static void zones(void) {
    const char *all[] = {"UTC", "EST5EDT,M3.2.0,M11.1.0", "Europe/Berlin", ":America/New_York", "Asia/Kolkata", "Australia/Sydney"};
    const time_t times[] = {86400, 1000000000, 1720000000, 1735689600, 4000000000};
    for (int zone = 0; zone < 6; zone++) {
        setenv("TZ", all[zone], 1), tzset();
        for (int at = 0; at < 5; at++) {
            char text[99];
            struct tm *local = localtime(&times[at]);
            strftime(text, sizeof text, "%F %T %Z %z|%k|%l|%P", local);
            printf("%s %d\n", text, mktime(local) == times[at]);
        }
    }
}

static void options(void) {
    char *words[] = {"app", "input", "-n", "5", "output", "-v", NULL};
    for (int option; (option = getopt(6, words, "n:v")) != -1;) printf("%c %s\n", option, option == 'n' ? optarg : "");
    printf("%s %s\n", words[optind], words[optind + 1]);
}

static sigjmp_buf way_back;
static void note(int signal) { printf("signal %d\n", signal); }
static void leave() { siglongjmp(way_back, 1); }

static void signals(void) {
    sigset_t set, due;
    signal(SIGUSR1, note), raise(SIGUSR1), kill(getpid(), SIGUSR1);
    sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1), sigpending(&due), printf("pending %d\n", sigismember(&due, SIGUSR1));
    sigprocmask(SIG_UNBLOCK, &set, NULL), puts("unblocked");
    signal(SIGFPE, leave);
    for (volatile int round = 0; round < 2; round++)
        if (sigsetjmp(way_back, 1)) puts("left");
        else raise(SIGFPE);
    signal(SIGALRM, note), ualarm(1000, 0);
    printf("slept %d\n", usleep(900000) == -1 && errno == EINTR);
    alarm(50), printf("%u\n", alarm(0));
}

// A course's cipher exercise has these, which glibc does not declare.
int encrypt(long key) { return key; }
int setkey;

static void the_rest(void) {
    cpu_set_t set;
    void *frames[4];
    printf("%d %d\n", sched_getaffinity(0, sizeof set, &set), CPU_COUNT(&set) > 0);
    printf("%d %d\n", (int)((uintptr_t)memalign(256, 1) % 256), (int)malloc_usable_size(malloc(1)));
    printf("%d %d\n", getpwuid(getuid())->pw_uid == getuid(), gethostbyname("localhost")->h_addr[0]);
    printf("%d %d %d\n", backtrace(frames, 4) >= 0, fesetround(FE_TONEAREST), isnanf(NAN));
    printf("%.15Lf %d %d\n", M_PIl, MAX(PATH_MAX, BUFSIZ), getpagesize());
}

int main(void) {
    formats(), sorting(), generators(), zones(), options(), signals(), the_rest();
}
