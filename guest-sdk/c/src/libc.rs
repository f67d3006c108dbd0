//! What this `no_std` library takes from the C library: memory, output, the command line, and the
//! calls around each MPI call. A program may use POSIX's names for its own things, so only reserved
//! names are called.

#[cfg(target_arch = "wasm64")]
mod musl;
#[cfg(target_arch = "wasm32")]
mod wasi;

use alloc::format;
use core::alloc::{GlobalAlloc, Layout};
use core::fmt::Arguments;

use rmpi_sys::abi::{Address, MPI_ERR_INTERN, MPI_ERR_NO_MEM};
use rmpi_sys::{address, environment};

#[cfg(target_arch = "wasm64")]
pub use self::musl::*;
#[cfg(target_arch = "wasm32")]
pub use self::wasi::*;
use crate::error::{Result, ensure};
use crate::global::Global;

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
