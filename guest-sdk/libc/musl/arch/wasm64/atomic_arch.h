#define a_cas(p, expected, new) __sync_val_compare_and_swap(p, expected, new)
#define a_cas_p(p, expected, new) __sync_val_compare_and_swap((void *volatile *)(p), expected, new)
#define a_swap(p, new) __atomic_exchange_n((volatile int *)(p), new, __ATOMIC_SEQ_CST)
#define a_fetch_add(p, amount) __atomic_fetch_add(p, amount, __ATOMIC_SEQ_CST)
#define a_store(p, new) __atomic_store_n(p, new, __ATOMIC_SEQ_CST)
#define a_barrier() __sync_synchronize()
#define a_crash() __builtin_trap()
#define a_clz_32 __builtin_clz
#define a_clz_64 __builtin_clzll
#define a_ctz_32 __builtin_ctz
#define a_ctz_64 __builtin_ctzll
