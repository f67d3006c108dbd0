//! Whether ranks on several nodes mean the same file by a name. If they did not, each node would
//! write its parts to a file of its own.

use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use core::ffi::CStr;

use rmpi_sys::abi::*;

use super::descriptor::{Descriptor, delete};
use crate::agreement::{combine, together};
use crate::error::{Result, error};
use crate::global::Global;
use crate::libc::print_to_stderr;

static HAS_TOLD: Global<bool> = Global::new(false);

unsafe extern "C" {
    fn __wasi_random_get(into: *mut u8, len: usize) -> u16;
}

/// Collective. Rank 0 makes a new file beside the named one for a moment, and all must find it.
pub fn ensure_one_folder(comm: Comm, rank: i32, name: &CStr) -> Result {
    let mut random = [0; 8];
    // SAFETY: the array has that many bytes.
    unsafe { __wasi_random_get(random.as_mut_ptr(), random.len()) };
    let [number] =
        combine(comm, MPI_BXOR, [if rank == 0 { i64::from_le_bytes(random) } else { 0 }])?;
    let name = name.to_bytes();
    let folder = &name[..name.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
    let marker = [folder, format!(".rmpi-{number:x}").as_bytes()].concat();
    let marker = CString::new(marker).expect("it is made of C strings");

    let making = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    together(comm, (rank == 0).then(|| Descriptor::open(&marker, making)).transpose())?;
    let found = combine(comm, MPI_MIN, [Descriptor::open(&marker, MPI_MODE_RDONLY).is_ok().into()]);
    together(comm, if rank == 0 { delete(&marker) } else { Ok(()) })?;
    if found? == [1] {
        return Ok(());
    }
    let name = String::from_utf8_lossy(name);
    let cause = format!(
        "the ranks' nodes do not share the folder of \"{name}\", so they cannot write one file"
    );
    // Errors of files are returned by default, and many programs check no code. On a cluster with
    // a shared file system they would have got their file.
    if rank == 0 && !HAS_TOLD.with(|has_told| core::mem::replace(has_told, true)) {
        print_to_stderr(format_args!("rmpi-wasm: MPI_File_open failed: {cause}"));
    }
    Err(error!(MPI_ERR_UNSUPPORTED_OPERATION, "{cause}"))
}
