//! The ABI's queries and handle conversions (MPI-5 chapter 20).

use alloc::format;

use super::prelude::*;
use crate::info::{self, Pairs};

pub fn MPI_Abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result {
    major.set(MPI_ABI_VERSION);
    give(minor, MPI_ABI_SUBVERSION)
}

pub fn MPI_Abi_get_info(info: Out<Info>) -> Result {
    give(
        info,
        info::create(
            [("mpi_aint_size", "4"), ("mpi_count_size", "8"), ("mpi_offset_size", "8")][..].into(),
        ),
    )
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
            // There is no arithmetic on half-precision numbers.
            let supported = !matches!((name, size), ("real", 2) | ("complex", 4));
            pairs.set(format!("mpi_{name}{size}_supported"), format!("{supported}"));
        }
    }
    pairs.set("mpi_double_complex_supported", "true");
    give(info, info::create(pairs))
}

pub fn MPI_Abi_get_fortran_booleans(
    logical_size: i32,
    logical_true: Bits,
    logical_false: Bits,
    is_set: Out<i32>,
) -> Result {
    ensure!(
        matches!(logical_size, 1 | 2 | 4 | 8 | 16),
        MPI_ERR_ARG,
        "no LOGICAL has {logical_size} bytes"
    );
    logical_true.fill((0..logical_size).map(|byte| (byte == 0).into()))?;
    logical_false.fill((0..logical_size).map(|_| 0))?;
    give(is_set, 1)
}

/// The standard's answer for a library that already knows the Fortran types.
fn already_set() -> Result {
    Err(error!(MPI_ERR_ABI, "the Fortran datatypes are fixed"))
}

pub fn MPI_Abi_set_fortran_info(_info: Info) -> Result {
    already_set()
}

pub fn MPI_Abi_set_fortran_booleans(
    _logical_size: i32,
    _logical_true: Bits,
    _logical_false: Bits,
) -> Result {
    already_set()
}

pub fn MPI_Comm_toint(comm: Comm) -> i32 {
    comm as i32
}

pub fn MPI_Comm_fromint(comm: i32) -> Comm {
    comm as Comm
}

pub fn MPI_Errhandler_toint(errhandler: Errhandler) -> i32 {
    errhandler as i32
}

pub fn MPI_Errhandler_fromint(errhandler: i32) -> Errhandler {
    errhandler as Errhandler
}

pub fn MPI_File_toint(file: File) -> i32 {
    file as i32
}

pub fn MPI_File_fromint(file: i32) -> File {
    file as File
}

pub fn MPI_Group_toint(group: Group) -> i32 {
    group as i32
}

pub fn MPI_Group_fromint(group: i32) -> Group {
    group as Group
}

pub fn MPI_Info_toint(info: Info) -> i32 {
    info as i32
}

pub fn MPI_Info_fromint(info: i32) -> Info {
    info as Info
}

pub fn MPI_Message_toint(message: Message) -> i32 {
    message as i32
}

pub fn MPI_Message_fromint(message: i32) -> Message {
    message as Message
}

pub fn MPI_Op_toint(op: Op) -> i32 {
    op as i32
}

pub fn MPI_Op_fromint(op: i32) -> Op {
    op as Op
}

pub fn MPI_Request_toint(request: Request) -> i32 {
    request as i32
}

pub fn MPI_Request_fromint(request: i32) -> Request {
    request as Request
}

pub fn MPI_Session_toint(session: Session) -> i32 {
    session as i32
}

pub fn MPI_Session_fromint(session: i32) -> Session {
    session as Session
}

pub fn MPI_Type_toint(datatype: Datatype) -> i32 {
    datatype as i32
}

pub fn MPI_Type_fromint(datatype: i32) -> Datatype {
    datatype as Datatype
}

pub fn MPI_Win_toint(win: Win) -> i32 {
    win as i32
}

pub fn MPI_Win_fromint(win: i32) -> Win {
    win as Win
}
