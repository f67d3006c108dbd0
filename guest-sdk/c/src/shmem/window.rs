//! The window through which PEs reach each other's symmetric data.
//!
//! Symmetric data has the same address on every PE, so one window from the static data to the end
//! of the heap covers it all. Callers check that an address is symmetric.

use rmpi_sys::types::Buffer;
use rmpi_sys::windows::{self, Flavor, Span, Target, Window};

use super::heap;
use super::prelude::*;
use crate::completion::poll;

/// A PE yields after this many writes, in case it loops until another PE on its thread reacts.
const WRITES_PER_YIELD: u32 = 64;

static WINDOW: Global<Window> = Global::new(MPI_WIN_NULL);
static WRITES: Global<u32> = Global::new(0);

#[inline]
pub(super) fn handle() -> Window {
    WINDOW.with(|window| *window)
}

/// Collective: exposes memory up to `end`, in place of what was exposed.
pub(super) fn expose(world: Comm, end: Address) -> Result {
    close()?;
    let address = heap::static_data().start;
    let memory = Span { address, size: (end - address).into() };
    let made = windows::create(world, Flavor::Watched, memory, 1, Span::EMPTY)?;
    wait_if_active(made.request)?;
    WINDOW.with(|window| *window = made.window);
    wait_if_active(windows::lock_all(made.window, MPI_MODE_NOCHECK)?)
}

/// Collective: returns once the accesses of all PEs are complete.
pub(super) fn close() -> Result {
    let window = WINDOW.with(|window| core::mem::replace(window, MPI_WIN_NULL));
    if window == MPI_WIN_NULL {
        return Ok(());
    }
    wait_if_active(windows::unlock_all(window)?)?;
    wait_if_active(windows::free(window)?)
}

/// The RMA target for symmetric data on a PE of the world team.
#[inline]
pub(super) fn target(rank: i32, Buffer { address, count, datatype }: Buffer) -> Target {
    let displacement = i64::from(address) - i64::from(heap::static_data().start);
    Target { rank, displacement, count, datatype }
}

/// Waits for local completion of a put or an atomic, after which its source may be reused.
#[inline]
pub(super) fn complete_write(request: Request) -> Result {
    wait_if_active(request)?;
    let writes = WRITES.with(|writes| {
        *writes = (*writes + 1) % WRITES_PER_YIELD;
        *writes
    });
    if writes == 0 { poll() } else { Ok(()) }
}

/// Completes the accesses to a PE, or with `MPI_ANY_SOURCE` to all. If a program polls with it, the
/// host lets other PEs run.
#[inline]
pub(super) fn flush(rank: i32) -> Result {
    wait_if_active(windows::flush(handle(), rank)?)
}

/// Calls `attempt` after each remote write to this PE's memory, until it returns a value.
pub(super) fn wait_until<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    loop {
        let seen = windows::changes()?;
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        wait_if_active(windows::await_change(seen)?)?;
    }
}
