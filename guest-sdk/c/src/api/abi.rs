//! The ABI's queries and handle conversions (MPI-5 chapter 20).

use alloc::format;

use super::prelude::*;
use crate::info::{self, Pairs};

pub fn MPI_Abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result {
    // That build's `MPI_Aint` is not the ABI's, and the standard has this answer for such a library.
    if cfg!(target_arch = "wasm32") {
        major.set(-1);
        return store(minor, -1);
    }
    major.set(MPI_ABI_VERSION);
    store(minor, MPI_ABI_SUBVERSION)
}

pub fn MPI_Abi_get_info(info: Out<Info>) -> Result {
    let sizes = [("mpi_aint_size", "8"), ("mpi_count_size", "8"), ("mpi_offset_size", "8")];
    store(info, info::create(sizes[..].into()))
}

pub fn MPI_Abi_get_fortran_info(info: Out<Info>) -> Result {
    let mut pairs = Pairs::default();
    for (name, size) in
        [("logical", "4"), ("integer", "4"), ("real", "4"), ("double_precision", "8")]
    {
        pairs.set(format!("mpi_{name}_size"), size);
    }
    for (name, sizes) in [
        ("logical", [1, 2, 4, 8, 16].as_slice()),
        ("integer", &[1, 2, 4, 8, 16]),
        ("real", &[2, 4, 8, 16]),
        ("complex", &[4, 8, 16, 32]),
    ] {
        for size in sizes {
            pairs.set(format!("mpi_{name}{size}_supported"), "true");
        }
    }
    pairs.set("mpi_double_complex_supported", "true");
    store(info, info::create(pairs))
}

pub fn MPI_Abi_get_fortran_booleans(
    logical_size: i32,
    logical_true: BytesOut,
    logical_false: BytesOut,
    is_set: Out<i32>,
) -> Result {
    ensure!(
        matches!(logical_size, 1 | 2 | 4 | 8 | 16),
        MPI_ERR_ARG,
        "no LOGICAL has {logical_size} bytes"
    );
    logical_true.fill((0..logical_size).map(|byte| (byte == 0).into()))?;
    logical_false.fill((0..logical_size).map(|_| 0))?;
    store(is_set, 1)
}

/// The error that the standard requires of a library whose Fortran types are already defined.
fn already_set() -> Result {
    Err(error!(MPI_ERR_ABI, "the Fortran datatypes are fixed"))
}

pub fn MPI_Abi_set_fortran_info(_info: Info) -> Result {
    already_set()
}

pub fn MPI_Abi_set_fortran_booleans(
    _logical_size: i32,
    _logical_true: BytesOut,
    _logical_false: BytesOut,
) -> Result {
    already_set()
}

family! {
    [$Handle, $handle, $toint, $fromint, $c2f, $f2c]
    [Comm, comm, MPI_Comm_toint, MPI_Comm_fromint, MPI_Comm_c2f, MPI_Comm_f2c]
    [Errhandler, errhandler, MPI_Errhandler_toint, MPI_Errhandler_fromint, MPI_Errhandler_c2f, MPI_Errhandler_f2c]
    [File, file, MPI_File_toint, MPI_File_fromint, MPI_File_c2f, MPI_File_f2c]
    [Group, group, MPI_Group_toint, MPI_Group_fromint, MPI_Group_c2f, MPI_Group_f2c]
    [Info, info, MPI_Info_toint, MPI_Info_fromint, MPI_Info_c2f, MPI_Info_f2c]
    [Message, message, MPI_Message_toint, MPI_Message_fromint, MPI_Message_c2f, MPI_Message_f2c]
    [Op, op, MPI_Op_toint, MPI_Op_fromint, MPI_Op_c2f, MPI_Op_f2c]
    [Request, request, MPI_Request_toint, MPI_Request_fromint, MPI_Request_c2f, MPI_Request_f2c]
    [Session, session, MPI_Session_toint, MPI_Session_fromint, MPI_Session_c2f, MPI_Session_f2c]
    [Datatype, datatype, MPI_Type_toint, MPI_Type_fromint, MPI_Type_c2f, MPI_Type_f2c]
    [Win, win, MPI_Win_toint, MPI_Win_fromint, MPI_Win_c2f, MPI_Win_f2c]
    =>
    pub fn $toint($handle: $Handle) -> i32 {
        $handle as i32
    }

    pub fn $fromint($handle: i32) -> $Handle {
        $handle as $Handle
    }

    // C libraries that have a Fortran interface need these, even if no Fortran program calls them.
    pub fn $c2f($handle: $Handle) -> Fint {
        $toint($handle)
    }

    pub fn $f2c($handle: Fint) -> $Handle {
        $fromint($handle)
    }
}
