// OpenMP for a team of one thread: the entry points that clang's code calls, and those of omp.h.
#include <omp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <utility>

#include "host.h"

namespace rmpi {

constexpr size_t MAX_SHARED = 96;

static int level;

static void warn_of_one_thread(int wanted) {
    static bool has_warned;
    if (wanted > 1 && !std::exchange(has_warned, true) && rmpi_libc_rank() == 0)
        fprintf(stderr, "rmpi-wasm: OpenMP runs on one thread in each rank, not %d\n", wanted);
}

// WebAssembly checks the number of arguments of an indirect call, so each count needs its own call.
template <size_t... At> static void call(void *body, void **shared, std::index_sequence<At...>) {
    int thread = 0;
    reinterpret_cast<void (*)(int *, int *, decltype(void(At), +shared[0])...)>(body)(&thread, &thread, shared[At]...);
}

template <size_t... Count> static void call_any(void *body, void **shared, size_t count, std::index_sequence<Count...>) {
    ((count == Count ? call(body, shared, std::make_index_sequence<Count>()) : void()), ...);
}

static void run_region(size_t count, void *body, va_list variables) {
    if (count > MAX_SHARED) rmpi_libc_fail(1, "an OpenMP region uses more than 96 variables from outside it");
    if (const char *wanted = __sys_getenv("OMP_NUM_THREADS")) warn_of_one_thread(atoi(wanted));
    void *shared[MAX_SHARED];
    for (size_t at = 0; at < count; at++) shared[at] = va_arg(variables, void *);
    call_any(body, shared, count, std::make_index_sequence<MAX_SHARED + 1>());
}

// The first fields of clang's kmp_task_t.
struct Task {
    void *shared;
    int (*body)(int, Task *);
    int part;
    int (*destroy)(int, Task *);
};

// The header that precedes a task.
struct alignas(16) TaskHeader {
    size_t size;
    bool has_destructors;
    // An untied task submits itself again for each of its parts.
    int parts_running;
};

static TaskHeader *header(Task *task) { return reinterpret_cast<TaskHeader *>(task) - 1; }

static Task *new_task(TaskHeader wanted, size_t more) {
    auto block = static_cast<TaskHeader *>(calloc(1, sizeof wanted + wanted.size + more));
    if (!block) rmpi_libc_fail(1, "there is no memory for an OpenMP task");
    *block = wanted;
    return reinterpret_cast<Task *>(block + 1);
}

static void end_part(Task *task) {
    if (--header(task)->parts_running > 0) return;
    if (header(task)->has_destructors) task->destroy(0, task);
    free(header(task));
}

static int run_task(Task *task) {
    header(task)->parts_running++;
    task->body(0, task);
    end_part(task);
    return 0;
}

// The dynamically scheduled loop, from dispatch_init until dispatch_next takes its only chunk.
static struct { bool is_pending; uint64_t first, last, step; } loop;

}  // namespace rmpi

using namespace rmpi;

// Most entry points take a source location and a thread number first.
#define ENTRY(type, name, ...) extern "C" type __kmpc_##name(void *, int __VA_OPT__(,) __VA_ARGS__)

#define LOOPS(suffix, Index, Step)                                                                                  \
    ENTRY(void, for_static_init_##suffix, int, int *is_last, Index *first, Index *last, Step *stride, Step, Step) { \
        *is_last = 1, *stride = *last - *first + 1;                                                                 \
    }                                                                                                               \
    ENTRY(void, dispatch_init_##suffix, int, Index first, Index last, Step step, Step) {                            \
        loop = {true, uint64_t(first), uint64_t(last), uint64_t(step)};                                             \
    }                                                                                                               \
    ENTRY(int, dispatch_next_##suffix, int *is_last, Index *first, Index *last, Step *step) {                       \
        if (loop.is_pending) *is_last = 1, *first = loop.first, *last = loop.last, *step = loop.step;               \
        return std::exchange(loop.is_pending, false);                                                               \
    }                                                                                                               \
    ENTRY(void, dispatch_fini_##suffix) {}

LOOPS(4, int32_t, int32_t)
LOOPS(4u, uint32_t, int32_t)
LOOPS(8, int64_t, int64_t)
LOOPS(8u, uint64_t, int64_t)

// With one thread, synchronization has nothing to do.
#define NO_OP(name, ...) ENTRY(void, name, __VA_ARGS__) {}
NO_OP(for_static_fini) NO_OP(dispatch_deinit) NO_OP(barrier) NO_OP(ordered) NO_OP(end_ordered)
NO_OP(critical, void *) NO_OP(critical_with_hint, void *, int) NO_OP(end_critical, void *)
NO_OP(end_master) NO_OP(end_masked) NO_OP(end_single) NO_OP(end_reduce, void *) NO_OP(end_reduce_nowait, void *)
NO_OP(taskgroup) NO_OP(end_taskgroup) NO_OP(push_proc_bind, int) NO_OP(push_num_teams, int, int)
NO_OP(copyprivate, size_t, void *, void *, int) NO_OP(omp_taskwait_deps_51, int, void *, int, void *, int)
NO_OP(doacross_init, int, void *) NO_OP(doacross_wait, void *) NO_OP(doacross_post, void *) NO_OP(doacross_fini)

// 1 means "this thread does it", and for a reduction "combine directly".
#define RETURNS(value, name, ...) ENTRY(int, name, __VA_ARGS__) { return value; }
RETURNS(1, master) RETURNS(1, single) RETURNS(0, omp_taskwait) RETURNS(0, omp_taskyield, int)
RETURNS(1, reduce, int, size_t, void *, void *, void *) RETURNS(1, reduce_nowait, int, size_t, void *, void *, void *)
// Cancellation is off, as it is by default.
RETURNS(0, cancel, int) RETURNS(0, cancellationpoint, int) RETURNS(0, cancel_barrier)

ENTRY(int, masked, int thread) { return thread == 0; }
ENTRY(void, push_num_threads, int wanted) { warn_of_one_thread(wanted); }
ENTRY(void, serialized_parallel) { level++; }
ENTRY(void, end_serialized_parallel) { level--; }

ENTRY(Task *, omp_task_alloc, int flags, size_t size, size_t shared, int (*body)(int, Task *)) {
    size = (size + 15) & ~15;
    Task *task = new_task({size, (flags & 8) != 0}, shared);
    task->shared = reinterpret_cast<char *>(task) + size, task->body = body;
    return task;
}

// A task runs at once, so those that it depends on have ended.
ENTRY(int, omp_task, Task *task) { return run_task(task); }
ENTRY(int, omp_task_with_deps, Task *task, int, void *, int, void *) { return run_task(task); }
ENTRY(void, omp_task_begin_if0, Task *task) { header(task)->parts_running++; }
ENTRY(void, omp_task_complete_if0, Task *task) { end_part(task); }

ENTRY(void, taskloop, Task *pattern, int, uint64_t *, uint64_t *, int64_t, int, int, uint64_t, void (*copy)(Task *, Task *, int)) {
    Task *task = new_task(*header(pattern), 0);
    memcpy(task, pattern, header(task)->size);
    if (copy) copy(task, pattern, true);
    run_task(task);
    end_part(pattern);
}

#define REGION(name, levels)                                                  \
    extern "C" void __kmpc_##name(void *, int count, void *body, ...) {       \
        va_list variables;                                                    \
        va_start(variables, body);                                            \
        level += levels, run_region(count, body, variables), level -= levels; \
        va_end(variables);                                                    \
    }
REGION(fork_call, 1)
REGION(fork_teams, 0)

extern "C" {

int __kmpc_global_thread_num(void *) { return 0; }
void __kmpc_flush(void *) {}
void *__kmpc_taskred_init(int, int, void *reductions) { return reductions; }
void *__kmpc_task_reduction_get_th_data(int, void *, void *variable) { return variable; }

#define ALWAYS(value, name) WEAK int omp_##name() { return value; }
ALWAYS(1, get_num_threads) ALWAYS(1, get_max_threads) ALWAYS(1, get_num_procs) ALWAYS(1, get_thread_limit)
ALWAYS(1, get_num_teams) ALWAYS(1, is_initial_device) ALWAYS(1, get_max_active_levels)
ALWAYS(0, get_thread_num) ALWAYS(0, in_parallel) ALWAYS(0, get_dynamic) ALWAYS(0, get_nested)
ALWAYS(0, get_active_level) ALWAYS(0, get_team_num) ALWAYS(0, get_num_devices) ALWAYS(0, get_default_device)
ALWAYS(level, get_level)

WEAK void omp_set_num_threads(int wanted) { warn_of_one_thread(wanted); }
// The standard lets an implementation that cannot adjust or nest teams ignore these.
WEAK void omp_set_dynamic(int) {}
WEAK void omp_set_nested(int) {}
WEAK void omp_set_max_active_levels(int) {}
WEAK int omp_get_ancestor_thread_num(int at) { return 0 <= at && at <= level ? 0 : -1; }
WEAK int omp_get_team_size(int at) { return 0 <= at && at <= level ? 1 : -1; }

static omp_sched_t schedule = omp_sched_static;
static int chunk;
WEAK void omp_set_schedule(omp_sched_t kind, int size) { schedule = kind, chunk = size; }
WEAK void omp_get_schedule(omp_sched_t *kind, int *size) { *kind = schedule, *size = chunk; }

static double seconds(int (*read)(clockid_t, timespec *)) {
    timespec time;
    read(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}
WEAK double omp_get_wtime() { return seconds(clock_gettime); }
WEAK double omp_get_wtick() { return seconds(clock_getres); }

WEAK void omp_init_lock(omp_lock_t *lock) { lock->holds = 0; }
WEAK void omp_destroy_lock(omp_lock_t *) {}
WEAK int omp_test_lock(omp_lock_t *lock) { return !std::exchange(lock->holds, 1); }
WEAK void omp_unset_lock(omp_lock_t *lock) { lock->holds = 0; }
WEAK void omp_set_lock(omp_lock_t *lock) {
    if (!omp_test_lock(lock)) rmpi_libc_fail(1, "omp_set_lock: the rank's only thread holds the lock already");
}
WEAK void omp_init_nest_lock(omp_nest_lock_t *lock) { lock->holds = 0; }
WEAK void omp_destroy_nest_lock(omp_nest_lock_t *) {}
WEAK int omp_test_nest_lock(omp_nest_lock_t *lock) { return ++lock->holds; }
WEAK void omp_set_nest_lock(omp_nest_lock_t *lock) { lock->holds++; }
WEAK void omp_unset_nest_lock(omp_nest_lock_t *lock) { lock->holds--; }
}
