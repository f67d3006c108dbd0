//! Calls to the host for the C and C++ in `runtime/`. They work whether or not MPI is initialized.

use core::ffi::{CStr, c_char};

use rmpi_sys::abi::Address;
use rmpi_sys::environment;

#[unsafe(no_mangle)]
extern "C" fn rmpi_libc_rank() -> i32 {
    environment::locate().rank
}

#[unsafe(no_mangle)]
extern "C" fn rmpi_libc_processor_name(into: Address, capacity: u32) -> u32 {
    environment::processor_name(into, capacity).unwrap_or(0)
}

/// # Safety
/// `message` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn rmpi_libc_fail(status: i32, message: *const c_char) -> ! {
    crate::libc::flush_output();
    // SAFETY: the caller's promise.
    environment::fail(status, &unsafe { CStr::from_ptr(message) }.to_string_lossy());
    core::arch::wasm32::unreachable()
}
