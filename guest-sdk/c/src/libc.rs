//! What this `no_std` library takes from the C library: memory, output, the command line, and the
//! calls around each MPI call. A program may use POSIX's names for its own things, so only reserved
//! names are called.

use alloc::format;
use alloc::vec::Vec;
use core::alloc::{GlobalAlloc, Layout};
use core::ffi::{CStr, c_char};
use core::fmt::Arguments;

use rmpi_sys::abi::{Address, MPI_ERR_INTERN, MPI_ERR_NO_MEM};
use rmpi_sys::{address, environment};

use crate::error::{Result, ensure};
use crate::global::Global;

// Those with `__sys_` are in `guest-sdk/libc/syscalls`.
unsafe extern "C" {
    safe fn __libc_memalign(alignment: usize, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
    safe fn __libc_allocate_for_mpi(alignment: usize, size: usize) -> *mut u8;
    fn __libc_free_for_mpi(block: *mut u8);
    safe fn __libc_make_room(bytes: usize);
    fn fflush(stream: *mut u8) -> i32;
    fn __sys_write(fd: i32, from: *const u8, length: usize) -> isize;
    safe fn __sys_memory_size() -> usize;
    safe fn __sys_grow_memory(bytes: usize) -> bool;
    safe fn __sys_trap() -> !;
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

/// Allocates with libc's allocator. Returns 0 if there is no memory.
pub fn allocate(size: usize, alignment: usize) -> Address {
    address(__libc_allocate_for_mpi(alignment, size))
}

/// # Safety
/// `block` came from [`allocate`], and is not used again.
pub unsafe fn release(block: Address) {
    // SAFETY: the caller's promise.
    unsafe { __libc_free_for_mpi(block as usize as *mut u8) }
}

/// An allocation that is freed when dropped. Rust holds no reference into it, since the host and
/// the C program access it by address.
pub struct Block {
    address: Address,
    size: i64,
}

impl Block {
    pub fn new(size: i64, alignment: usize) -> Result<Self> {
        let address = usize::try_from(size).map_or(0, |size| allocate(size, alignment));
        ensure!(address != 0, MPI_ERR_NO_MEM, "there is no memory for {size} more bytes");
        Ok(Self { address, size })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn size(&self) -> i64 {
        self.size
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it.
        unsafe { release(self.address) }
    }
}

struct Libc;

// SAFETY: libc's allocator gives distinct blocks of the size and alignment asked for.
unsafe impl GlobalAlloc for Libc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        __libc_memalign(layout.align(), layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { __libc_free(block) }
    }
}

#[global_allocator]
static ALLOCATOR: Libc = Libc;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    static PANICKED: Global<bool> = Global::new(false);
    // Formatting the message allocates, so a second panic means that memory has run out.
    if PANICKED.with(|panicked| core::mem::replace(panicked, true)) {
        environment::fail(MPI_ERR_INTERN, "the MPI library is out of memory");
    } else {
        environment::fail(MPI_ERR_INTERN, &format!("the MPI library failed: {}", info.message()));
    }
    __sys_trap()
}

/// Flushes C's streams, whose buffered output would be lost when the job is aborted.
pub fn flush_output() {
    // SAFETY: null stands for all streams.
    unlocked(|| unsafe { fflush(core::ptr::null_mut()) });
}

/// Ends the job with this status and message.
#[inline(always)]
pub fn fail(status: i32, message: &str) -> ! {
    flush_output();
    environment::fail(status, message);
    __sys_trap()
}

/// Prints a line on stderr.
pub fn print_to_stderr(text: Arguments) {
    let line = format!("{text}\n");
    // SAFETY: the bytes are the string's.
    unsafe { __sys_write(2, line.as_ptr(), line.len()) };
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
