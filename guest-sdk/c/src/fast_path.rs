//! What an entry point of the same name tries first, with C's own arguments. True if the call is done.
//! None of these may need the stack in memory, which would cost more than the rest.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "they are C's functions")]

use rmpi_sys::abi::*;
use rmpi_sys::shortcuts;

/// # Safety
/// `out` is null or valid.
#[inline(always)]
unsafe fn start(out: *mut Request, start: impl FnOnce() -> Request) -> bool {
    let request = if out.is_null() { 0 } else { start() };
    if request != 0 {
        // SAFETY: the caller's promise.
        unsafe { out.write(request) }
    }
    request != 0
}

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

/// # Safety
/// `request` is null or valid.
#[inline(always)]
pub unsafe fn MPI_Isend(
    buf: Address,
    count: i32,
    datatype: Datatype,
    dest: i64,
    tag: i64,
    comm: Comm,
    request: *mut Request,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe { start(request, || shortcuts::start_send(buf, count, datatype, comm, dest, tag)) }
}

/// # Safety
/// `request` is null or valid.
#[inline(always)]
pub unsafe fn MPI_Irecv(
    buf: Address,
    count: i32,
    datatype: Datatype,
    source: i64,
    tag: i64,
    comm: Comm,
    request: *mut Request,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe { start(request, || shortcuts::start_receive(buf, count, datatype, comm, source, tag)) }
}

#[inline(always)]
pub fn MPI_Put(
    origin: Address,
    count: i32,
    datatype: Datatype,
    rank: i64,
    disp: i64,
    target_count: i32,
    target_datatype: Datatype,
    win: Win,
) -> bool {
    (count, datatype) == (target_count, target_datatype)
        && shortcuts::put(origin, count, datatype, win, rank, disp)
}

#[inline(always)]
pub fn MPI_Get(
    origin: Address,
    count: i32,
    datatype: Datatype,
    rank: i64,
    disp: i64,
    target_count: i32,
    target_datatype: Datatype,
    win: Win,
) -> bool {
    (count, datatype) == (target_count, target_datatype)
        && shortcuts::get(origin, count, datatype, win, rank, disp)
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

#[inline(always)]
pub fn MPI_Win_unlock(rank: i32, win: Win) -> bool {
    shortcuts::unlock(win, rank)
}

#[inline(always)]
pub fn MPI_Win_flush(rank: i32, win: Win) -> bool {
    shortcuts::flush(win, rank)
}

#[inline(always)]
pub fn MPI_Win_flush_local(rank: i32, win: Win) -> bool {
    shortcuts::flush(win, rank)
}
