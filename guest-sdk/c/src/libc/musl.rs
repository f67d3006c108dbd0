//! The calls that are particular to our own C library, which C, C++ and Fortran programs link.

use alloc::vec::Vec;
use core::ffi::{CStr, c_char};

// Those with `__sys_` are in `guest-sdk/libc/syscalls`.
unsafe extern "C" {
    pub safe fn __libc_memalign(alignment: usize, size: usize) -> *mut u8;
    pub fn __libc_free(block: *mut u8);
    pub safe fn __libc_allocate_for_mpi(alignment: usize, size: usize) -> *mut u8;
    pub fn __libc_free_for_mpi(block: *mut u8);
    safe fn __libc_make_room(bytes: usize);
    pub fn fflush(stream: *mut u8) -> i32;
    pub fn __sys_write(fd: i32, from: *const u8, length: usize) -> isize;
    safe fn __sys_memory_size() -> usize;
    safe fn __sys_grow_memory(bytes: usize) -> bool;
    pub safe fn __sys_trap() -> !;
    safe fn __sys_before_mpi_call();
    safe fn __sys_after_mpi_call();
    safe fn __sys_deliver_signals() -> i32;
    safe fn __sys_give_up_lock() -> i32;
    safe fn __sys_retake_lock(depth: i32);
    safe fn __sys_gettid() -> isize;
    static mut __sys_watches_calls: i32;
    static __libc_argc: i32;
    static __libc_argv: *const *const c_char;
}

/// Whether several threads may call the library at once.
pub const HAS_LOCK: bool = true;

#[inline]
pub fn memory_bytes() -> i64 {
    __sys_memory_size() as i64
}

/// Comes before [`grow_memory`], and may itself move the memory's end.
pub fn make_room(bytes: u64) {
    __libc_make_room(bytes as usize);
}

/// Adds whole pages to the memory, or gives false.
pub fn grow_memory(bytes: u64) -> bool {
    __sys_grow_memory(bytes as usize)
}

/// Whether the program has signal handlers or shared mappings, which MPI calls must then serve.
#[inline(always)]
pub fn has_hooks() -> bool {
    watched() & 1 != 0
}

/// Whether it has those or threads.
#[inline(always)]
fn watches_calls() -> bool {
    watched() != 0
}

#[inline(always)]
fn watched() -> i32 {
    // SAFETY: WebAssembly reads an aligned word whole. The bit for threads is set before there is a
    // second one, and a hook that another thread has just set is served by the next call.
    unsafe { __sys_watches_calls }
}

/// Tells the calling thread from the rank's others.
pub fn thread_id() -> isize {
    __sys_gettid()
}

/// Lets other threads into the library while `work` waits, or runs the user's code.
#[inline(always)]
pub fn unlocked<T>(work: impl FnOnce() -> T) -> T {
    let depth = if watches_calls() { __sys_give_up_lock() } else { 0 };
    let result = work();
    if depth != 0 {
        __sys_retake_lock(depth);
    }
    result
}

/// Runs a call that may communicate, and keeps other threads out of the library meanwhile.
#[inline(always)]
pub fn around_call<T>(call: impl FnOnce() -> T) -> T {
    if watches_calls() {
        __sys_before_mpi_call();
    }
    let result = call();
    if watches_calls() {
        __sys_after_mpi_call();
    }
    result
}

/// Runs the handlers of the signals that are due.
#[inline(always)]
pub fn deliver_signals() {
    if watches_calls() {
        __sys_deliver_signals();
    }
}

/// The program's name and arguments, as `main` has them now.
pub fn command_line() -> Vec<Vec<u8>> {
    // SAFETY: the start-up code has set both, and each pointer is null or points to a C string.
    unsafe {
        let pointers = core::slice::from_raw_parts(__libc_argv, __libc_argc as usize);
        let words = pointers.iter().take_while(|pointer| !pointer.is_null());
        words.map(|&word| CStr::from_ptr(word).to_bytes().into()).collect()
    }
}
