extern hidden struct __pthread __main_thread;
extern hidden __thread struct __pthread *__current_thread;

static inline uintptr_t __get_tp(void) { return (uintptr_t)__current_thread; }
