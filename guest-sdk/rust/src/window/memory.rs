//! A window's memory, which must last until no peer can reach it.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;

use rmpi_sys::abi::{MPI_REQUEST_NULL, Win};
use rmpi_sys::types::{Form, Request};
use rmpi_sys::windows::{self, Flavor, Span};

use crate::error::{ensure, host};
use crate::{Comm, Error, ErrorKind, Result, progress};

/// Zeroed bytes, to which Rust has no reference.
#[derive(Debug)]
pub struct Memory {
    start: NonNull<u8>,
    layout: Layout,
}

impl Memory {
    pub fn new(bytes: u64, alignment: usize) -> Result<Self> {
        let allocate = || {
            let layout = Layout::from_size_align(bytes.max(1).try_into().ok()?, alignment).ok()?;
            // SAFETY: the size is not zero.
            Some(Self { start: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout })
        };
        let cause = || format!("there is no memory for a window of {bytes} bytes");
        allocate().ok_or_else(|| Error::new(ErrorKind::OutOfMemory, cause()))
    }

    pub fn items<T>(&self, first: usize, len: usize) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.start.as_ptr().cast::<T>().wrapping_add(first), len)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

pub fn span<T>(items: *const [T]) -> Span {
    Span { address: rmpi_sys::address(items), size: (items.len() * size_of::<T>()) as i64 }
}

thread_local! {
    /// The memory of dropped windows, each with the requests that must complete before it is freed.
    static PENDING_FREES: RefCell<Vec<(Vec<Request>, Memory)>> = const { RefCell::new(Vec::new()) };
}

/// Frees the memory of the dropped windows that all ranks are done with.
pub fn reclaim(block: bool) {
    for (mut requests, memory) in PENDING_FREES.take() {
        requests.retain(|&request| {
            request != MPI_REQUEST_NULL && progress::any(&[request], block).is_none()
        });
        if !requests.is_empty() {
            PENDING_FREES.with_borrow_mut(|pending| pending.push((requests, memory)));
        }
    }
}

/// A window of the host's, with the memory that it exposes.
#[derive(Debug)]
pub struct Exposed<'mpi> {
    pub handle: Win,
    /// For a barrier that shows that all ranks have dropped the window. The free alone does not
    /// show that, since it could match a fence that a peer calls in error.
    barrier_comm: Comm<'mpi>,
    memory: Option<Memory>,
}

impl<'mpi> Exposed<'mpi> {
    /// Collective. `part` gives this rank's bytes of the memory, and the pages to share.
    pub fn new<T>(
        comm: &Comm<'mpi>,
        flavor: Flavor,
        memory: Result<Memory>,
        part: impl FnOnce(&Memory) -> (*const [T], Span),
    ) -> Result<Self> {
        let mut failures = u32::from(memory.is_err());
        comm.all_reduce_in_place(&mut failures, crate::op::Sum)?;
        let memory = memory?;
        ensure!(failures == 0, OutOfMemory, "{failures} ranks have no memory for the window");
        reclaim(false);
        let barrier_comm = comm.duplicate()?;
        let (items, pages) = part(&memory);
        let made =
            host(windows::create(comm.handle, flavor, span(items), size_of::<T>() as i64, pages))?;
        progress::wait(made.request).inspect_err(|_| _ = windows::discard(made.window))?;
        Ok(Self { handle: made.window, barrier_comm, memory: Some(memory) })
    }

    pub fn memory(&self) -> &Memory {
        self.memory.as_ref().expect("only dropping takes it")
    }
}

/// It does not wait for the other ranks, so that a rank that returns early with an error can report
/// it instead of hanging.
impl Drop for Exposed<'_> {
    fn drop(&mut self) {
        let memory = self.memory.take().expect("only dropping takes it");
        match (windows::free(self.handle), self.barrier_comm.begin_barrier(Form::Blocking)) {
            (Ok(freed), Ok(barrier)) => PENDING_FREES
                .with_borrow_mut(|pending| pending.push((vec![freed, barrier], memory))),
            // A guard that was leaked has left an epoch open, so peers may still access the memory.
            _ => std::mem::forget(memory),
        }
    }
}
