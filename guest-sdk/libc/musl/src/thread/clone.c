/* Starts a thread. It is a new instance of the module, whose globals must be set before any C runs.
 *
 * The linker defines the symbols for thread-local storage only for a shared memory. So a link that needs
 * this file fails, which is how `cc` learns that the program has threads. */
#include <stdarg.h>
#include <stdlib.h>

#include "libc.h"
#include "pthread_impl.h"

__attribute__((import_module("rmpi:mpi/threads@0.1.0"), import_name("spawn"))) uint32_t __host_spawn(uint32_t argument);
void __wasm_init_tls(void *block);
/* In syscalls/threads.c. */
void __sys_begin_threads(void);
void __sys_begin_thread(int number);
int __sys_thread_id(int number);
/* Runs a function inside a `try`. It is linked if the program can throw. */
weak int rmpi_libc_guard(int (*function)(void));

/* The loader makes the thread trap when its stack pointer passes `__stack_limit`. */
__asm__(".globaltype __stack_pointer, i64\n"
        ".globaltype __stack_limit, i64\n"
        ".globl __stack_limit\n"
        "__stack_limit:\n");

/* It lies at the top of the new thread's stack. */
struct start {
    _Alignas(16) int (*function)(void *);
    void *argument;
    pthread_t thread;
};

static __thread struct start *own_start;

/* The memory of a detached thread, which cannot free its own stack. That thread holds the lock of the
 * list of threads until it has ended, and so does whoever frees this. */
static void *abandoned;

void __prepare_for_threads(void) {
    libc.tls_size = sizeof(struct pthread) + _Alignof(struct pthread) + __builtin_wasm_tls_size() + __builtin_wasm_tls_align();
    __sys_begin_threads();
}

static unsigned char *aligned_up(unsigned char *address, size_t alignment) { return address + (-(uintptr_t)address & (alignment - 1)); }

/* Lays a thread's structure and its variables out. The thread fills those in itself. */
void *__copy_tls(unsigned char *memory) {
    pthread_t thread = (pthread_t)aligned_up(memory, _Alignof(struct pthread));
    thread->dtv = (uintptr_t *)aligned_up((unsigned char *)(thread + 1), __builtin_wasm_tls_align());
    return thread;
}

int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
    va_list rest;
    va_start(rest, argument);
    pthread_t thread = va_arg(rest, pthread_t);
    va_end(rest);
    __libc_free(abandoned), abandoned = 0;
    struct start *start = (struct start *)((uintptr_t)stack & -16) - 1;
    *start = (struct start){function, argument, thread};
    /* The new thread stores it too, and cannot end before the caller has unlocked the list. */
    return thread->tid = __sys_thread_id(__host_spawn((uintptr_t)start));
}

_Noreturn void __unmapself(void *memory, size_t size) {
    __libc_free(abandoned), abandoned = memory;
    for (;;) __syscall(SYS_exit, 0);
}

static int __sys_call_thread_function(void) { return own_start->function(own_start->argument); }

__attribute__((noinline)) static void __sys_run_thread(int number, struct start *start) {
    pthread_t self = start->thread;
    __wasm_init_tls(self->dtv);
    __current_thread = self, own_start = start;
    self->tid = __sys_thread_id(number);
    __sys_begin_thread(number);
    rmpi_libc_guard ? rmpi_libc_guard(__sys_call_thread_function) : __sys_call_thread_function();
}

/* It has no variable in memory, so it uses no stack before it has set one. */
void wasi_thread_start(int number, uint32_t argument) {
    struct start *start = (struct start *)(uintptr_t)argument;
    char *limit = (char *)start->thread->stack - start->thread->stack_size;
    __asm__ volatile("local.get %0\nglobal.set __stack_pointer" ::"r"(start));
    __asm__ volatile("local.get %0\nglobal.set __stack_limit" ::"r"(limit));
    __sys_run_thread(number, start);
}
