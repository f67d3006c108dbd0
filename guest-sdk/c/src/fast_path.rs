//! The fast path of the most frequent calls, through the imports of `wit/shortcuts.wit`.
//!
//! The generated `PMPI_*` function of the same name tries it first, with C's unchecked arguments,
//! provided that its handles, addresses and displacement fit in 32 bits.
//! `true` means that the call is done. Otherwise nothing has happened, and the general path in
//! [`crate::api`] runs. Nothing here may take the address of a local variable: setting up a stack
//! frame in linear memory would cost more than the rest of the call.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "they are C's functions")]

use rmpi_sys::abi::*;
use rmpi_sys::shortcuts;

use crate::family::family;

#[inline(always)]
pub fn MPI_Send(
    buf: Address,
    count: i32,
    datatype: Datatype,
    dest: i64,
    tag: i64,
    comm: Comm,
) -> bool {
    shortcuts::send(buf, count, datatype, comm, dest, tag)
}

family! {
    [$name, $import]
    [MPI_Isend, start_send]
    [MPI_Irecv, start_receive]
    =>
    /// # Safety
    /// `request` is null or valid.
    #[inline(always)]
    #[expect(clippy::undocumented_unsafe_blocks, reason = "it misses comments in a macro's call")]
    pub unsafe fn $name(
        buf: Address, count: i32, datatype: Datatype, rank: i64, tag: i64, comm: Comm,
        request: *mut crate::c_cell::Pointer,
    ) -> bool {
        if request.is_null() {
            return false;
        }
        let started = shortcuts::$import(buf, count, datatype, comm, rank, tag);
        if started != 0 {
            // SAFETY: the caller's promise.
            unsafe { request.write(crate::c_cell::InC::widen(started)) }
        }
        started != 0
    }
}

family! {
    [$name, $import]
    [MPI_Put, put]
    [MPI_Get, get]
    =>
    #[inline(always)]
    pub fn $name(
        origin: Address, count: i32, datatype: Datatype,
        rank: i64, disp: i64, target_count: i32, target_datatype: Datatype, win: Win,
    ) -> bool {
        (count, datatype) == (target_count, target_datatype)
            && shortcuts::$import(origin, count, datatype, win, rank, disp)
    }
}

#[inline(always)]
pub fn MPI_Fetch_and_op(
    origin: Address,
    result: Address,
    datatype: Datatype,
    rank: i64,
    disp: i64,
    op: i64,
    win: Win,
) -> bool {
    shortcuts::fetch_and_op(origin, result, datatype, win, rank, disp, op)
}

#[inline(always)]
pub fn MPI_Win_lock(lock_type: i32, rank: i32, assertions: i32, win: Win) -> bool {
    matches!(lock_type, MPI_LOCK_EXCLUSIVE | MPI_LOCK_SHARED)
        && assertions == 0
        && shortcuts::lock(win, rank, lock_type == MPI_LOCK_EXCLUSIVE)
}

family! {
    [$name, $import]
    [MPI_Win_unlock, unlock]
    [MPI_Win_flush, flush]
    [MPI_Win_flush_local, flush]
    =>
    #[inline(always)]
    pub fn $name(rank: i32, win: Win) -> bool {
        shortcuts::$import(win, rank)
    }
}
