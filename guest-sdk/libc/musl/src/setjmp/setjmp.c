/* LLVM turns `setjmp` and `longjmp` into WebAssembly's exceptions, and into calls of these functions. */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>

#include "syscall.h"

/* The tag's number, as `__builtin_wasm_throw` takes it. */
#define LONGJMP_TAG 1
/* In `__fl`, between `__sigjmp_save` and the `setjmp` that follows it. A buffer starts as garbage. */
#define HAS_JUST_SAVED 0x7369676a6d70UL

struct target {
    /* Tells one call of the function that called `setjmp` from any other. */
    void *invocation;
    /* Which `setjmp` in that function. */
    uint32_t label;
    struct {
        void *buffer;
        int value;
    } thrown;
};

struct __jmp_buf_tag *__sigjmp_save(sigjmp_buf buffer, int saves_mask) {
    if (saves_mask) __sys_rt_sigprocmask(SIG_BLOCK, 0, buffer->__ss), buffer->__fl = HAS_JUST_SAVED;
    return buffer;
}

void __wasm_setjmp(jmp_buf buffer, uint32_t label, void *invocation) {
    *(struct target *)buffer->__jb = (struct target){invocation, label};
    buffer->__fl = buffer->__fl == HAS_JUST_SAVED;
}

uint32_t __wasm_setjmp_test(jmp_buf buffer, void *invocation) {
    struct target *target = (struct target *)buffer->__jb;
    return target->invocation == invocation ? target->label : 0;
}

_Noreturn void __wasm_longjmp(jmp_buf buffer, int value) {
    struct target *target = (struct target *)buffer->__jb;
    if (buffer->__fl) __sys_rt_sigprocmask(SIG_SETMASK, buffer->__ss, 0);
    target->thrown.buffer = buffer, target->thrown.value = value ? value : 1;
    __builtin_wasm_throw(LONGJMP_TAG, &target->thrown);
    __builtin_unreachable();
}
