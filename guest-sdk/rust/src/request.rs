//! Nonblocking requests, and the scope that keeps their buffers borrowed.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use rmpi_sys::abi::MPI_REQUEST_NULL;
use rmpi_sys::progress::{Query, with_completions};
use rmpi_sys::requests::{self, Goal};
use rmpi_sys::types;

use crate::error::host;
use crate::{Result, Status, progress};

/// Runs `work`, in which nonblocking operations can be started (section 3.7).
///
/// The operations borrow their buffers for the whole scope, and it waits for those that are still
/// pending before it returns. So it is safe to drop or forget a [`Request`]. If `work` fails, they
/// are cancelled first.
///
/// ```standalone_crate
/// rmpi::run(|world| {
///     let (mine, mut theirs) = (world.rank(), 0);
///     let opposite = world.size() - 1 - mine;
///     rmpi::scope(|scope| {
///         world.start_receive(scope, &mut theirs, opposite, 0)?;
///         world.start_send(scope, &mine, opposite, 0)?;
///         Ok(())
///     })?;
///     assert_eq!(theirs, opposite);
///     Ok(())
/// });
/// ```
pub fn scope<'env, T>(
    work: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
) -> Result<T> {
    /// Completes the pending operations if `work` fails or panics, before their buffers are
    /// released.
    struct Guard<'a>(&'a RefCell<Pending>);

    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            _ = drain(self.0, true);
        }
    }

    let scope = Scope { pending: RefCell::default(), lifetimes: PhantomData };
    let _guard = Guard(&scope.pending);
    let value = work(&scope)?;
    drain(&scope.pending, false).map(|()| value)
}

#[derive(Debug, Default)]
struct Pending {
    /// `MPI_REQUEST_NULL` in the vacant slots.
    slots: Vec<types::Request>,
    vacant: Vec<usize>,
}

fn drain(pending: &RefCell<Pending>, cancel: bool) -> Result {
    let mut result = Ok(());
    // A reduction's closure may start more operations meanwhile.
    while let slots @ [_, ..] = &pending.take().slots[..] {
        if cancel {
            // A collective cannot be cancelled, and runs to its end.
            slots.iter().for_each(|&request| _ = requests::cancel(request));
        }
        with_completions(slots.len(), |completions| {
            // Report the last failure, since the host keeps the message of the latest error only.
            let done = progress::drive(slots, Query::wait(Goal::All), completions);
            if let Some(error) = done.iter().rev().find_map(|done| progress::outcome(done).err()) {
                result = Err(error);
            }
            done.iter().for_each(|done| progress::end_if_still_posted(slots, done));
        });
    }
    result
}

/// Holds the operations that were started in a call of [`scope`].
#[derive(Debug)]
pub struct Scope<'scope, 'env: 'scope> {
    pending: RefCell<Pending>,
    /// Invariant, so that a borrow cannot pass for one of a shorter scope.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> Scope<'scope, '_> {
    /// Starts an operation that writes `buffer`.
    pub(crate) fn start<B: ?Sized>(
        &'scope self,
        buffer: &'scope mut B,
        start: impl FnOnce(&mut B) -> Result<types::Request>,
    ) -> Result<Request<'scope, B>> {
        let mut buffer = NonNull::from(buffer);
        // SAFETY: the pointer was a unique reference just now.
        let handle = start(unsafe { buffer.as_mut() })?;
        let Pending { slots, vacant } = &mut *self.pending.borrow_mut();
        let slot = vacant.pop().unwrap_or_else(|| {
            slots.push(MPI_REQUEST_NULL);
            slots.len() - 1
        });
        slots[slot] = handle;
        Ok(Request { pending: &self.pending, slot, handle, buffer, borrow: PhantomData })
    }
}

/// The placeholder receive buffer of an operation that has none.
pub(crate) fn nothing<'a>() -> &'a mut () {
    Box::leak(Box::new(()))
}

/// A nonblocking operation. Completing it gives back the buffer `B` that it writes.
///
/// One that is dropped goes on, and its [`scope`] waits for it.
#[derive(Debug)]
pub struct Request<'scope, B: ?Sized = ()> {
    pending: &'scope RefCell<Pending>,
    slot: usize,
    handle: types::Request,
    /// No reference may exist while the host writes.
    buffer: NonNull<B>,
    borrow: PhantomData<&'scope mut B>,
}

impl<'scope, B: ?Sized> Request<'scope, B> {
    /// Blocks until the operation is complete (`MPI_Wait`).
    pub fn wait(self) -> Result<(&'scope mut B, Status)> {
        let outcome = progress::wait(self.handle);
        self.release(outcome)
    }

    /// Whether [`wait`](Self::wait) would return at once. It advances all operations, as `MPI_Test` does.
    pub fn is_complete(&self) -> bool {
        progress::is_complete(self.handle)
    }

    /// Asks that a send or receive not take place (`MPI_Cancel`). [`Status::cancelled`] tells whether it did.
    pub fn cancel(&self) -> Result {
        host(requests::cancel(self.handle))
    }

    /// Blocks until one of the requests is complete, and removes it (`MPI_Waitany`).
    /// `None` if there are none.
    pub fn wait_any(requests: &mut Vec<Self>) -> Option<Result<(&'scope mut B, Status)>> {
        let handles: Vec<_> = requests.iter().map(|request| request.handle).collect();
        let (index, outcome) = progress::any(&handles, true)?;
        Some(requests.remove(index).release(outcome))
    }

    /// Blocks until all the requests are complete (`MPI_Waitall`).
    pub fn wait_all(
        requests: impl IntoIterator<Item = Self>,
    ) -> Result<Vec<(&'scope mut B, Status)>> {
        // A lazy iterator may start the operations itself, so start them all before waiting for
        // any.
        Vec::from_iter(requests).into_iter().map(Self::wait).collect()
    }

    fn release(mut self, outcome: Result<types::Status>) -> Result<(&'scope mut B, Status)> {
        let Pending { slots, vacant } = &mut *self.pending.borrow_mut();
        slots[self.slot] = MPI_REQUEST_NULL;
        vacant.push(self.slot);
        // SAFETY: the buffer is borrowed for the scope, and the host is done with it.
        outcome.map(|status| (unsafe { self.buffer.as_mut() }, Status(status)))
    }
}
