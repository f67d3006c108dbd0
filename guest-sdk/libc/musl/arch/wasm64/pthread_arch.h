/* A rank has one thread. */
extern hidden struct __pthread __main_thread;

static inline uintptr_t __get_tp(void) { return (uintptr_t)&__main_thread; }

/* Only so that cancellation compiles: no thread is ever interrupted at an instruction. */
#define MC_PC gregs[REG_RIP]
