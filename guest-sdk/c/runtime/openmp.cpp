// How LLVM's OpenMP runtime calls the function of a parallel region, whose parameters are the variables
// that the region shares. Other processors do that in assembly language.
#include <stddef.h>

#include <utility>

#include "host.h"

constexpr size_t MAX_SHARED = 96;

// WebAssembly checks the number of arguments of an indirect call, so each count needs its own call.
template <size_t... At>
[[gnu::always_inline]] static inline void call(void *body, int *ids, void **shared, std::index_sequence<At...>) {
    reinterpret_cast<void (*)(int *, int *, decltype(void(At), +shared[0])...)>(body)(&ids[0], &ids[1], shared[At]...);
}

template <size_t... Count>
[[gnu::always_inline]] static inline void call_any(void *body, int *ids, void **shared, size_t count, std::index_sequence<Count...>) {
    ((count == Count ? call(body, ids, shared, std::make_index_sequence<Count>()) : void()), ...);
}

extern "C" int __kmp_invoke_microtask(void *body, int global_id, int id, int count, void **shared) {
    if (static_cast<size_t>(count) > MAX_SHARED) rmpi_libc_fail(1, "an OpenMP region uses more than 96 variables from outside it");
    int ids[] = {global_id, id};
    call_any(body, ids, shared, count, std::make_index_sequence<MAX_SHARED + 1>());
    return 1;
}
