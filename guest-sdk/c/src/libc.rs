//! What this `no_std` library takes from the program's libc: memory, output and the command line.

use alloc::vec::Vec;
use alloc::{format, vec};
use core::alloc::{GlobalAlloc, Layout};
use core::fmt::Arguments;

use rmpi_sys::abi::{Address, MPI_ERR_INTERN, MPI_ERR_NO_MEM};
use rmpi_sys::{address, environment};

use crate::error::{Result, ensure};
use crate::global::Global;

unsafe extern "C" {
    safe fn aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn free(block: *mut u8);
    fn fflush(stream: *mut u8) -> i32;
    fn __wasi_fd_write(fd: i32, from: &[usize; 2], lists: usize, done: &mut usize) -> u16;
    fn __wasi_args_sizes_get(count: &mut usize, bytes: &mut usize) -> u16;
    fn __wasi_args_get(pointers: *mut *mut u8, text: *mut u8) -> u16;
}

/// What `malloc` aligns to.
const MALLOC_ALIGNMENT: usize = 16;

#[inline]
pub fn memory_bytes() -> i64 {
    core::arch::wasm32::memory_size::<0>() as i64 * 65536
}

/// Allocates with libc's allocator. Returns 0 if there is no memory.
pub fn allocate(size: usize, alignment: usize) -> Address {
    address(aligned_alloc(alignment.max(MALLOC_ALIGNMENT), size.max(1)))
}

/// # Safety
/// `block` came from [`allocate`], and is not used again.
pub unsafe fn release(block: Address) {
    // SAFETY: the caller's promise.
    unsafe { free(block as *mut u8) }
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
        allocate(layout.size(), layout.align()) as *mut u8
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { free(block) }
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
    core::arch::wasm32::unreachable()
}

/// Flushes C's streams, whose buffered output would be lost when the job is aborted.
pub fn flush_output() {
    // SAFETY: null stands for all streams.
    unsafe { fflush(core::ptr::null_mut()) };
}

/// Prints a line on stderr. It does not call `write`, a name that the program may use for its own.
pub fn print_to_stderr(text: Arguments) {
    let line = format!("{text}\n");
    // SAFETY: the pair is an `iovec` with the string's address and length.
    unsafe { __wasi_fd_write(2, &[line.as_ptr() as usize, line.len()], 1, &mut 0) };
}

/// The program's name and arguments, as the host gave them.
pub fn command_line() -> Vec<Vec<u8>> {
    let (mut count, mut bytes) = (0, 0);
    // SAFETY: the second call gets buffers of the sizes that the first reported.
    let text = unsafe {
        __wasi_args_sizes_get(&mut count, &mut bytes);
        let mut text = vec![0; bytes];
        __wasi_args_get(vec![core::ptr::null_mut(); count].as_mut_ptr(), text.as_mut_ptr());
        text
    };
    text.split(|&byte| byte == 0).take(count).map(Vec::from).collect()
}
