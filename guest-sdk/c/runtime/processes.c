/* A rank can start no process, so these fail in the ways that POSIX has for them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

#define FAILS(code, result, declaration) WEAK declaration { return errno = code, result; }

FAILS(ENOMEM, -1, pid_t fork(void))
FAILS(ENOMEM, -1, pid_t vfork(void))
FAILS(ECHILD, -1, pid_t wait(int *status))
FAILS(ECHILD, -1, pid_t waitpid(pid_t child, int *status, int options))
FAILS(EACCES, -1, int execl(const char *path, const char *arg, ...))
FAILS(EACCES, -1, int execlp(const char *file, const char *arg, ...))
FAILS(EACCES, -1, int execv(const char *path, char *const args[]))
FAILS(EACCES, -1, int execvp(const char *file, char *const args[]))
FAILS(EACCES, -1, int execve(const char *path, char *const args[], char *const environment[]))
FAILS(EMFILE, -1, int pipe(int ends[2]))
FAILS(ENOMEM, NULL, FILE *popen(const char *command, const char *mode))
FAILS(ECHILD, -1, int pclose(FILE *stream))

/* With no command, it tells whether there is a shell. */
WEAK int system(const char *command) { return command ? (errno = ENOMEM, -1) : 0; }
