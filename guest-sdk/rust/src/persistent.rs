//! Persistent requests.

use std::marker::PhantomData;
use std::ptr::NonNull;

use rmpi_sys::types::{self, Form};
use rmpi_sys::{messages, requests};

use crate::buffer::describe;
use crate::envelope::{incoming, outgoing};
use crate::error::{ensure, host};
use crate::{
    Comm, Destination, Element, Mode, Result, Source, Status, Tag, TagFilter, Universe, progress,
};

/// A send, receive or collective that is set up once and started many times (sections 3.9 and 6.13).
///
/// It owns its buffer, and lends it out only between a [`wait`](Self::wait) and the next
/// [`start`](Self::start). Dropping an active send or receive cancels it.
#[derive(Debug)]
pub struct Persistent<'mpi, T> {
    pub(crate) handle: types::Request,
    /// A leaked box, since no reference may exist while the host uses it.
    items: NonNull<[T]>,
    active: bool,
    universe: PhantomData<&'mpi Universe>,
}

/// Persistent requests (section 3.9).
impl<'mpi> Comm<'mpi> {
    /// A persistent send of `items` (`MPI_Send_init`, `MPI_Bsend_init` and so on).
    pub fn persistent_send<T: Element>(
        &self,
        mode: Mode,
        items: Vec<T>,
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result<Persistent<'mpi, T>> {
        Persistent::new(items, |data| self.post(mode, data, outgoing(to, tag), Form::Persistent))
    }

    /// A persistent receive into `items` (`MPI_Recv_init`).
    pub fn persistent_receive<T: Element>(
        &self,
        items: Vec<T>,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Persistent<'mpi, T>> {
        Persistent::new(items, |data| {
            host(messages::receive(self.handle, data, incoming(from, tag), Form::Persistent))
        })
    }
}

impl<T: Element> Persistent<'_, T> {
    pub(crate) fn new(
        items: Vec<T>,
        create: impl FnOnce(types::Buffer) -> Result<types::Request>,
    ) -> Result<Self> {
        let items = NonNull::from(Box::leak(items.into_boxed_slice()));
        let handle = rmpi_sys::abi::MPI_REQUEST_NULL;
        let mut request = Self { handle, items, active: false, universe: PhantomData };
        request.handle = create(describe(items.as_ptr())?)?;
        Ok(request)
    }

    pub(crate) fn require(&self, active: bool) -> Result {
        let state = if active { "not started" } else { "still active" };
        ensure!(self.active == active, Request, "the request is {state}");
        Ok(())
    }

    /// Starts the transfer (`MPI_Start`).
    pub fn start(&mut self) -> Result {
        host(requests::start(self.handle))?;
        self.active = true;
        Ok(())
    }

    /// Blocks until the transfer is complete (`MPI_Wait`).
    pub fn wait(&mut self) -> Result<Status> {
        self.complete(true).map(|status| status.expect("a wait blocks"))
    }

    /// As [`wait`](Self::wait), but `None` if the transfer is not complete (`MPI_Test`).
    pub fn test(&mut self) -> Result<Option<Status>> {
        self.complete(false)
    }

    fn complete(&mut self, block: bool) -> Result<Option<Status>> {
        self.require(true)?;
        let done = progress::any(&[self.handle], block);
        self.active = done.is_none();
        done.map(|(_, outcome)| outcome.map(Status)).transpose()
    }

    /// The buffer. Fails while the request is active.
    pub fn items(&self) -> Result<&[T]> {
        // SAFETY: the host leaves an inactive request's buffer alone.
        self.require(false).map(|()| unsafe { self.items.as_ref() })
    }

    /// The buffer, to change. Fails while the request is active.
    pub fn items_mut(&mut self) -> Result<&mut [T]> {
        // SAFETY: the host leaves an inactive request's buffer alone.
        self.require(false).map(|()| unsafe { self.items.as_mut() })
    }

    /// One of `parts` equal parts of the buffer.
    pub(crate) fn part(&self, index: usize, parts: usize) -> Result<*mut [T]> {
        ensure!(index < parts, Argument, "there is no partition {index} among {parts}");
        let each = self.items.len() / parts;
        let first = self.items.as_ptr().cast::<T>().wrapping_add(index * each);
        Ok(std::ptr::slice_from_raw_parts_mut(first, each))
    }
}

impl<T> Drop for Persistent<'_, T> {
    fn drop(&mut self) {
        if self.active {
            _ = requests::cancel(self.handle);
            self.active = progress::any(&[self.handle], false).is_none();
        }
        _ = requests::free(self.handle);
        // An operation that could not be cancelled goes on, so its buffer is leaked.
        if !self.active {
            // SAFETY: this is the box that `new` leaked, and the host is done with it.
            drop(unsafe { Box::from_raw(self.items.as_ptr()) });
        }
    }
}
