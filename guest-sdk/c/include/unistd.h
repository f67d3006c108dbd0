/* Adds to WASI's header what programs written for Linux expect in it. */
#include_next <unistd.h>

#ifndef RMPI_UNISTD_H
#define RMPI_UNISTD_H

#ifdef __cplusplus
extern "C" {
#endif
pid_t getppid(void);
uid_t getuid(void);
uid_t geteuid(void);
gid_t getgid(void);
gid_t getegid(void);
pid_t fork(void);
pid_t vfork(void);
int pipe(int[2]);
int execl(const char *, const char *, ...);
int execlp(const char *, const char *, ...);
int execv(const char *, char *const[]);
int execvp(const char *, char *const[]);
int execve(const char *, char *const[], char *const[]);
#ifdef __cplusplus
}
#endif

#endif
