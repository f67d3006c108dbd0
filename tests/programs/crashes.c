// What crashes on Linux. MISTAKE names the one to make, and its line is marked with that name.
#include <assert.h>
#include <signal.h>

#include "check.h"

static int global;
static void *volatile kept;

static int is(const char *mistake) { return strcmp(getenv("MISTAKE"), mistake) == 0; }

// Hides a pointer from the optimiser, which would drop the mistake.
static void *hidden(void *pointer) { return kept = pointer, kept; }

__attribute__((noinline)) static void greet(const char *name) {
    char line[8];
    strcpy(hidden(line), name);
}

// The optimiser sees that the pointer may be null, and must not conclude that it is not.
static void fill(int *values) { FOR(i, 10) values[i] = me + i; printf("%d\n", values[me]); } // branch

int main(int argc, char **argv) {
    begin();
    if (me != ranks - 1) return end();
    int local, *values = hidden(NULL);
    char *first = hidden(malloc(100)), *second = hidden(calloc(100, 1)), *third = hidden(malloc(100));
    if (is("store")) values[argc] = 1; // store
    if (is("branch")) fill(argc == 2 ? malloc(40) : NULL);
    if (is("load")) printf("%d\n", values[1000]); // load
    if (is("atoi")) printf("%d\n", atoi(argv[1])); // atoi
    if (is("fopen")) fprintf(fopen("/dev/null/absent", "w"), "%d\n", argc); // fopen
    if (is("memcpy")) memcpy(values, first, 50 * argc); // memcpy
    if (is("double")) free(hidden(second)), free(second); // double
    if (is("joined")) free(first), free(hidden(second)), free(second); // joined
    if (is("inner")) free(hidden(second + 32)); // inner
    if (is("stack")) free(hidden(&local)); // stack
    if (is("global")) free(hidden(&global)); // global
    if (is("realloc")) free(hidden(third)), hidden(realloc(third, 200)); // realloc
    if (is("overrun")) memset(hidden(first), 'x', 120), free(first); // overrun
    if (is("smash")) greet("a name that is far too long"); // smash
    if (is("assert")) assert(argc == 3); // assert
    if (is("abort")) abort(); // abort
    if (is("raise")) raise(SIGTERM); // raise
    return end();
}
