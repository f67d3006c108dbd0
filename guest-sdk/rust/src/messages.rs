//! Point-to-point communication.

use std::marker::PhantomData;

use rmpi_sys::messages::{self, Envelope};
use rmpi_sys::types::{self, Form};

use crate::element::zeroed;
use crate::envelope::{incoming, outgoing};
use crate::error::{ensure, host};
use crate::progress::{poll, wait, wait_for, wait_if_active};
use crate::request::nothing;
use crate::{
    Buffer, BufferMut, Comm, Destination, Element, Layout, Request, Result, Scope, Source, Status,
    Tag, TagFilter, Universe,
};

/// A send mode, which says when a send completes (section 3.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// When its buffer may be used again, which may be only once it is received.
    #[default]
    Standard,
    /// At once, having copied the data. No buffer needs attaching.
    Buffered,
    /// When a receive has matched it.
    Synchronous,
    /// As `Standard`, with the promise that the receive is posted.
    Ready,
}

/// Point-to-point communication (chapter 3).
impl<'mpi> Comm<'mpi> {
    #[inline]
    pub(crate) fn post(
        &self,
        mode: Mode,
        data: types::Buffer,
        to: Envelope,
        form: Form,
    ) -> Result<types::Request> {
        let mode = match mode {
            Mode::Standard => messages::Mode::Standard,
            Mode::Buffered => messages::Mode::Buffered,
            Mode::Synchronous => messages::Mode::Synchronous,
            Mode::Ready => messages::Mode::Ready,
        };
        host(messages::send(self.handle, data, to, mode, form))
    }

    /// Sends `data` (`MPI_Send`).
    pub fn send<B: Buffer + ?Sized>(
        &self,
        data: &B,
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result {
        self.send_in(Mode::Standard, data, to, tag)
    }

    /// Sends `data` in any mode (`MPI_Bsend`, `MPI_Ssend`, `MPI_Rsend`).
    pub fn send_in<B: Buffer + ?Sized>(
        &self,
        mode: Mode,
        data: &B,
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result {
        wait_if_active(self.post(mode, data.readable()?, outgoing(to, tag), Form::Blocking)?)
    }

    /// Starts to send `data` (`MPI_Isend`).
    pub fn start_send<'a, B: Buffer + ?Sized>(
        &self,
        scope: &'a Scope<'a, '_>,
        data: &'a B,
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result<Request<'a>>
    where
        'mpi: 'a,
    {
        self.start_send_in(scope, Mode::Standard, data, to, tag)
    }

    /// Starts to send `data` in any mode (`MPI_Ibsend`, `MPI_Issend`, `MPI_Irsend`).
    pub fn start_send_in<'a, B: Buffer + ?Sized>(
        &self,
        scope: &'a Scope<'a, '_>,
        mode: Mode,
        data: &'a B,
        to: impl Into<Destination>,
        tag: Tag,
    ) -> Result<Request<'a>>
    where
        'mpi: 'a,
    {
        scope.start(nothing(), |()| {
            self.post(mode, data.readable()?, outgoing(to, tag), Form::Nonblocking)
        })
    }

    /// Receives a message that is no longer than `into` (`MPI_Recv`).
    pub fn receive<B: BufferMut + ?Sized>(
        &self,
        into: &mut B,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Status> {
        let (data, origin) = (into.writable()?, incoming(from, tag));
        if let Some(status) = rmpi_sys::progress::try_receive(self.handle, data, origin) {
            return Ok(Status(status));
        }
        let delivered = host(messages::receive_soon(self.handle, data, origin))?;
        if delivered.request == rmpi_sys::abi::MPI_REQUEST_NULL {
            return Ok(Status(delivered.status));
        }
        wait(delivered.request).map(Status)
    }

    /// Starts to receive a message (`MPI_Irecv`).
    pub fn start_receive<'a, B: BufferMut + ?Sized>(
        &self,
        scope: &'a Scope<'a, '_>,
        into: &'a mut B,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Request<'a, B>>
    where
        'mpi: 'a,
    {
        scope.start(into, |into| {
            let (data, origin) = (into.writable()?, incoming(from, tag));
            host(messages::receive(self.handle, data, origin, Form::Nonblocking))
        })
    }

    /// Receives a message of exactly one `T`.
    pub fn receive_value<T: Element>(
        &self,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<(T, Status)> {
        let mut value = zeroed::<T>();
        let status = self.receive(&mut value, from, tag)?;
        ensure!(
            status.count::<T>() == Some(1),
            Count,
            "the message has {} bytes, too few for a value",
            status.0.bytes
        );
        Ok((value, status))
    }

    /// Receives a message of any length.
    pub fn receive_vec<T: Element>(
        &self,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<(Vec<T>, Status)> {
        self.claim(from, tag)?.receive_vec()
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock (`MPI_Sendrecv`).
    pub fn exchange<S: Buffer + ?Sized, R: BufferMut + ?Sized>(
        &self,
        data: &S,
        to: impl Into<Destination>,
        into: &mut R,
        from: impl Into<Source>,
        tag: Tag,
    ) -> Result<Status> {
        let (data, into) = (data.readable()?, into.writable()?);
        self.sendrecv(data, outgoing(to, tag), into, incoming(from, tag), false)
    }

    /// Sends `data`, and replaces it with what is received (`MPI_Sendrecv_replace`).
    pub fn exchange_in_place<B: BufferMut + ?Sized>(
        &self,
        data: &mut B,
        to: impl Into<Destination>,
        from: impl Into<Source>,
        tag: Tag,
    ) -> Result<Status> {
        let data = data.writable()?;
        self.sendrecv(data, outgoing(to, tag), data, incoming(from, tag), true)
    }

    /// A send-receive between two parts of one slice, as a halo exchange needs. Each part is
    /// `layout` from an index on, paired with its peer.
    pub fn exchange_within<T: Element>(
        &self,
        items: &mut [T],
        layout: &Layout<T>,
        (sent, to): (usize, impl Into<Destination>),
        (received, from): (usize, impl Into<Source>),
        tag: Tag,
    ) -> Result<Status> {
        let (length, base) = (items.len(), items.as_mut_ptr());
        let part = |start: usize| {
            layout
                .check(length.saturating_sub(start))
                .map(|()| layout.at(rmpi_sys::address(base.wrapping_add(start))))
        };
        self.sendrecv(part(sent)?, outgoing(to, tag), part(received)?, incoming(from, tag), true)
    }

    fn sendrecv(
        &self,
        data: types::Buffer,
        to: Envelope,
        into: types::Buffer,
        from: Envelope,
        may_overlap: bool,
    ) -> Result<Status> {
        wait_for(messages::exchange(self.handle, data, to, into, from, may_overlap)).map(Status)
    }

    /// Waits for a message, and leaves it to be received (`MPI_Probe`).
    pub fn probe(&self, from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<Status> {
        wait_for(messages::probe(self.handle, incoming(from, tag), false)).map(Status)
    }

    /// As [`probe`](Self::probe), but `None` if no message has come (`MPI_Iprobe`).
    pub fn try_probe(
        &self,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Option<Status>> {
        Ok(self.iprobe(incoming(from, tag), false)?.map(Status))
    }

    /// A matched probe: waits for a message, which no other receive can then match (`MPI_Mprobe`).
    pub fn claim(
        &self,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Message<'mpi>> {
        wait_for(messages::probe(self.handle, incoming(from, tag), true)).map(Message::new)
    }

    /// As [`claim`](Self::claim), but `None` if no message has come (`MPI_Improbe`).
    pub fn try_claim(
        &self,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Option<Message<'mpi>>> {
        Ok(self.iprobe(incoming(from, tag), true)?.map(Message::new))
    }

    fn iprobe(&self, from: Envelope, claim: bool) -> Result<Option<types::Status>> {
        let probed = host(messages::try_probe(self.handle, from, claim))?;
        if !probed.found {
            poll();
        }
        Ok(probed.found.then_some(probed.status))
    }
}

/// A matched message, which only this value can receive (section 3.8.2). Dropping it discards the
/// message.
#[derive(Debug)]
#[must_use = "dropping a claimed message discards it"]
pub struct Message<'mpi> {
    status: Status,
    universe: PhantomData<&'mpi Universe>,
}

impl Message<'_> {
    fn new(status: types::Status) -> Self {
        Self { status: Status(status), universe: PhantomData }
    }

    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it (`MPI_Mrecv`).
    pub fn receive<B: BufferMut + ?Sized>(self, into: &mut B) -> Result<Status> {
        let request = host(messages::receive_claimed(self.status.0.made, into.writable()?))?;
        std::mem::forget(self);
        wait(request).map(Status)
    }

    /// Receives it into a `Vec` of its length.
    pub fn receive_vec<T: Element>(self) -> Result<(Vec<T>, Status)> {
        let (count, mut items) = (self.status.count::<T>(), Vec::new());
        ensure!(
            count.is_some(),
            Type,
            "{} bytes are not a whole number of {}",
            self.status.0.bytes,
            std::any::type_name::<T>()
        );
        let count = count.unwrap_or_default();
        ensure!(
            items.try_reserve_exact(count).is_ok(),
            OutOfMemory,
            "there is no memory for {count} items"
        );
        items.resize(count, zeroed());
        let status = self.receive(&mut items)?;
        Ok((items, status))
    }
}

impl Drop for Message<'_> {
    /// Receives it into an empty buffer, so that its sender does not wait for ever.
    fn drop(&mut self) {
        _ = messages::receive_claimed(self.status.0.made, types::Buffer::EMPTY).map(wait);
    }
}
