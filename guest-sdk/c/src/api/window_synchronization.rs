//! RMA synchronization: fence, post-start-complete-wait, lock and flush (MPI-5 section 12.5).

use rmpi_sys::windows;

use super::prelude::*;
use crate::completion;

pub fn MPI_Win_fence(assertions: i32, win: Win) -> Result {
    wait_if_active(windows::fence(win, assertions)?)
}

pub fn MPI_Win_post(group: Group, assertions: i32, win: Win) -> Result {
    Ok(windows::post(win, group, assertions)?)
}

pub fn MPI_Win_start(group: Group, assertions: i32, win: Win) -> Result {
    wait_if_active(windows::start(win, group, assertions)?)
}

pub fn MPI_Win_complete(win: Win) -> Result {
    wait_if_active(windows::complete(win)?)
}

pub fn MPI_Win_wait(win: Win) -> Result {
    wait_if_active(windows::end_exposure(win)?)
}

pub fn MPI_Win_test(win: Win, flag: Out<i32>) -> Result {
    let ended = windows::try_end_exposure(win)?;
    flag.set(ended.into());
    if ended { Ok(()) } else { completion::poll() }
}

pub fn MPI_Win_lock(lock_type: i32, rank: i32, assertions: i32, win: Win) -> Result {
    ensure!(
        matches!(lock_type, MPI_LOCK_EXCLUSIVE | MPI_LOCK_SHARED),
        MPI_ERR_LOCKTYPE,
        "{lock_type} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED"
    );
    wait_if_active(windows::lock(win, rank, lock_type == MPI_LOCK_EXCLUSIVE, assertions)?)
}

pub fn MPI_Win_unlock(rank: i32, win: Win) -> Result {
    wait_if_active(windows::unlock(win, rank)?)
}

pub fn MPI_Win_lock_all(assertions: i32, win: Win) -> Result {
    wait_if_active(windows::lock_all(win, assertions)?)
}

pub fn MPI_Win_unlock_all(win: Win) -> Result {
    wait_if_active(windows::unlock_all(win)?)
}

pub fn MPI_Win_flush(rank: i32, win: Win) -> Result {
    // To the host, `MPI_ANY_SOURCE` means `MPI_Win_flush_all`.
    ensure!(rank != MPI_ANY_SOURCE, MPI_ERR_RANK, "the target {rank} is not a rank");
    wait_if_active(windows::flush(win, rank)?)
}

pub fn MPI_Win_flush_all(win: Win) -> Result {
    wait_if_active(windows::flush(win, MPI_ANY_SOURCE)?)
}

pub fn MPI_Win_flush_local(rank: i32, win: Win) -> Result {
    MPI_Win_flush(rank, win)
}

pub fn MPI_Win_flush_local_all(win: Win) -> Result {
    MPI_Win_flush_all(win)
}

pub fn MPI_Win_sync(win: Win) -> Result {
    wait_if_active(windows::sync(win)?)
}
