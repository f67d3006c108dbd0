/* Error numbers, and the checks and the explanations that go with them. */
#include "internal.h"

#include <stdio.h>

long __sys_error(int wasi_errno) {
    static const unsigned char LINUX[] = {
        0, E2BIG, EACCES, EADDRINUSE, EADDRNOTAVAIL, EAFNOSUPPORT, EAGAIN, EALREADY, EBADF, EBADMSG, EBUSY,
        ECANCELED, ECHILD, ECONNABORTED, ECONNREFUSED, ECONNRESET, EDEADLK, EDESTADDRREQ, EDOM, EDQUOT, EEXIST,
        EFAULT, EFBIG, EHOSTUNREACH, EIDRM, EILSEQ, EINPROGRESS, EINTR, EINVAL, EIO, EISCONN, EISDIR, ELOOP,
        EMFILE, EMLINK, EMSGSIZE, EMULTIHOP, ENAMETOOLONG, ENETDOWN, ENETRESET, ENETUNREACH, ENFILE, ENOBUFS,
        ENODEV, ENOENT, ENOEXEC, ENOLCK, ENOLINK, ENOMEM, ENOMSG, ENOPROTOOPT, ENOSPC, ENOSYS, ENOTCONN, ENOTDIR,
        ENOTEMPTY, ENOTRECOVERABLE, ENOTSOCK, ENOTSUP, ENOTTY, ENXIO, EOVERFLOW, EOWNERDEAD, EPERM, EPIPE, EPROTO,
        EPROTONOSUPPORT, EPROTOTYPE, ERANGE, EROFS, ESPIPE, ESRCH, ESTALE, ETIMEDOUT, ETXTBSY, EXDEV, EACCES,
    };
    return -((unsigned)wasi_errno < sizeof LINUX ? LINUX[wasi_errno] : EIO);
}

long __sys_check_memory(const void *start, size_t length) {
    size_t first = (size_t)start, end = __sys_memory_size();
    return length == 0 || (first >= LOWEST_ADDRESS && first <= end && length <= end - first) ? 0 : -EFAULT;
}

/* Says once why an allocation has failed that a 64-bit Linux might have granted. The host explains a
 * refusal by its own limit. */
void __sys_explain_lack_of_memory(size_t bytes) {
    static bool has_explained;
    /* Linux refuses these too. They are negative sizes, or a program's test of its own error handling. */
    bool is_absurd = bytes >> 47;
    if (has_explained || is_absurd || __sys_memory_size() + bytes + WASM_PAGE <= MOST_MEMORY) return;
    has_explained = true;
    char line[200];
    int length = snprintf(line, sizeof line,
                          "rmpi-wasm: rank %d could not allocate %zu bytes: a rank has 4 GiB of memory at most, and this one has %zu MiB already\n",
                          rmpi_libc_rank(), bytes, __sys_memory_size() >> 20);
    uint32_t buffer[] = {AT(line), length}, written;
    __wasi_fd_write(2, AT(buffer), 1, AT(&written));
}
