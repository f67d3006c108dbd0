//! The same calls as in `musl.rs`, for the build that Rust programs link on `wasm32-wasip1`. Their C
//! library is wasi-libc, which has no threads, signals or shared mappings.

use alloc::vec;
use alloc::vec::Vec;
use core::arch::wasm32;

unsafe extern "C" {
    fn posix_memalign(block: &mut *mut u8, alignment: usize, size: usize) -> i32;
    #[link_name = "free"]
    pub fn __libc_free(block: *mut u8);
    #[link_name = "write"]
    pub fn __sys_write(fd: i32, from: *const u8, length: usize) -> isize;
    pub fn fflush(stream: *mut u8) -> i32;
    safe fn __wasi_args_sizes_get(count: &mut usize, bytes: &mut usize) -> u16;
    fn __wasi_args_get(pointers: *mut *mut u8, text: *mut u8) -> u16;
}

pub use {__libc_free as __libc_free_for_mpi, __libc_memalign as __libc_allocate_for_mpi};

pub fn __libc_memalign(alignment: usize, size: usize) -> *mut u8 {
    let mut block = core::ptr::null_mut();
    // SAFETY: it only writes the pointer, and leaves it null if it fails.
    unsafe { posix_memalign(&mut block, alignment.max(size_of::<usize>()), size) };
    block
}

pub fn memory_bytes() -> i64 {
    wasm32::memory_size(0) as i64 * 65536
}

pub fn __sys_trap() -> ! {
    wasm32::unreachable()
}

pub const HAS_LOCK: bool = false;

/// The one thread.
pub fn thread_id() -> isize {
    1
}

pub fn has_hooks() -> bool {
    false
}

pub fn unlocked<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub fn around_call<T>(call: impl FnOnce() -> T) -> T {
    call()
}

pub fn deliver_signals() {}

/// The program's name and arguments.
pub fn command_line() -> Vec<Vec<u8>> {
    let (mut count, mut bytes) = (0, 0);
    __wasi_args_sizes_get(&mut count, &mut bytes);
    let (mut pointers, mut text) = (vec![core::ptr::null_mut(); count], vec![0; bytes]);
    // SAFETY: both have the sizes that the host has given.
    unsafe { __wasi_args_get(pointers.as_mut_ptr(), text.as_mut_ptr()) };
    text.split(|&byte| byte == 0).take(count).map(Vec::from).collect()
}
