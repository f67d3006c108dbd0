/* A rank's process, user and host identity. The values are made up, to reveal nothing of the machine. */
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "host.h"

enum { LAUNCHER = 1000, USER = 1000 };

WEAK pid_t getpid(void) { return LAUNCHER + 1 + rmpi_libc_rank(); }
WEAK pid_t getppid(void) { return LAUNCHER; }
WEAK uid_t getuid(void) { return USER; }
WEAK uid_t geteuid(void) { return USER; }
WEAK gid_t getgid(void) { return USER; }
WEAK gid_t getegid(void) { return USER; }

/* A rank has one thread, and so sees one processor. */
WEAK int sched_getcpu(void) { return 0; }

/* libc's `gethostname` calls this. */
WEAK int uname(struct utsname *names) {
    *names = (struct utsname){.sysname = "wasi", .release = "0.1", .version = "rmpi-wasm", .machine = "wasm32"};
    rmpi_libc_processor_name(names->nodename, sizeof names->nodename - 1);
    return 0;
}
