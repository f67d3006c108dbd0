//! Checks that ranks on several nodes share the file system of a file. If they did not, each node
//! would silently write its parts to a file of its own.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use core::ffi::CStr;

use rmpi_sys::abi::*;

use super::descriptor::{Descriptor, delete};
use crate::agreement::{agree, allreduce};
use crate::error::{Result, error};
use crate::global::Global;
use crate::libc::print_to_stderr;

static HAS_WARNED: Global<bool> = Global::new(false);

unsafe extern "C" {
    fn __sys_getrandom(into: *mut u8, len: usize) -> i64;
}

/// Collective. Rank 0 creates a temporary file beside the named one, and all ranks must see it.
pub fn ensure_shared(comm: Comm, rank: i32, name: &CStr) -> Result {
    let mut random = [0; 8];
    // SAFETY: the array has that many bytes.
    unsafe { __sys_getrandom(random.as_mut_ptr(), random.len()) };
    let [number] =
        allreduce(comm, MPI_BXOR, [if rank == 0 { i64::from_le_bytes(random) } else { 0 }])?;
    let name = name.to_bytes();
    let folder = &name[..name.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
    let marker = [folder, format!(".rmpi-{number:x}").as_bytes()].concat();
    let marker = CString::new(marker).expect("it is made of C strings");

    let mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    agree(comm, (rank == 0).then(|| Descriptor::open(&marker, mode)).transpose())?;
    let found =
        allreduce(comm, MPI_MIN, [Descriptor::open(&marker, MPI_MODE_RDONLY).is_ok().into()]);
    agree(comm, if rank == 0 { delete(&marker) } else { Ok(()) })?;
    if found? == [1] {
        return Ok(());
    }
    let name = String::from_utf8_lossy(name);
    let cause = format!(
        "the ranks' nodes do not share the folder of \"{name}\", so they cannot write one file"
    );
    // The default handler for files is `MPI_ERRORS_RETURN`, and many programs check no error code.
    // They would work on a cluster with a shared file system, so say once why they do not here.
    if rank == 0 && !HAS_WARNED.with(|has_warned| core::mem::replace(has_warned, true)) {
        print_to_stderr(format_args!("rmpi-wasm: MPI_File_open failed: {cause}"));
    }
    Err(error!(MPI_ERR_UNSUPPORTED_OPERATION, "{cause}"))
}
