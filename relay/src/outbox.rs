//! The way out to one node.
//!
//! The WebSocket library would copy a packet twice: to stamp it, and into its own buffer. So this
//! writes the library's frame headers itself, and a large packet goes from where it was read.

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use rmpi_wire::Connection;
use tokio::io::AsyncWrite;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::QUEUE_LIMIT;

pub const BINARY: OpCode = OpCode::Data(Data::Binary);

/// Shorter frames are queued, so that several share a write.
const WRITTEN_AT_ONCE: usize = 16 << 10;

pub struct Outbox {
    socket: Pin<Box<dyn AsyncWrite + Send>>,
    queue: BytesMut,
    /// The task that writes the queue.
    writer: Waker,
    /// The connections that are not read until there is room here.
    held: BTreeMap<Connection, Waker>,
    /// Pulses since the socket last took anything, or had nothing to take.
    stalled: u32,
}

impl Outbox {
    pub fn new(socket: impl AsyncWrite + Send + 'static) -> Self {
        let (socket, writer) = (Box::pin(socket), Waker::noop().clone());
        Self { socket, queue: BytesMut::new(), writer, held: BTreeMap::new(), stalled: 0 }
    }

    /// Sends a message that is given in two parts.
    pub fn push(&mut self, opcode: OpCode, head: &[u8], body: &[u8]) {
        const LONGEST_HEADER: usize = 10;
        let (header, length) = (FrameHeader { opcode, ..<_>::default() }, head.len() + body.len());
        let mut bytes = [0; LONGEST_HEADER];
        header.format(length as u64, &mut &mut bytes[..]).expect("any unmasked header fits");
        let parts = [&bytes[..header.len(length as u64)], head, body];

        let mut written = 0;
        if self.queue.is_empty() && length >= WRITTEN_AT_ONCE {
            let (context, slices) =
                (&mut Context::from_waker(&self.writer), parts.map(IoSlice::new));
            // The writer meets any error again.
            if let Poll::Ready(Ok(count)) =
                self.socket.as_mut().poll_write_vectored(context, &slices)
            {
                written = count;
            }
        }
        for part in parts {
            self.queue.extend_from_slice(part.get(written..).unwrap_or_default());
            written = written.saturating_sub(part.len());
        }
        self.writer.wake_by_ref();
    }

    fn is_full(&self) -> bool {
        self.queue.len() >= QUEUE_LIMIT
    }

    /// Holds a sender up if the queue is full, and returns whether it is.
    pub fn hold(&mut self, sender: Connection, task: &Waker) -> bool {
        self.is_full().then(|| self.held.insert(sender, task.clone())).is_some()
    }

    pub fn holds(&self, sender: Connection) -> bool {
        self.held.contains_key(&sender)
    }

    /// Each sender gets a frame in, even if another has filled the queue again, so none starves.
    pub fn release(&mut self) {
        std::mem::take(&mut self.held).into_values().for_each(Waker::wake);
    }

    /// Counts a pulse, and returns for how many the queue has stood still.
    pub fn tick(&mut self) -> u32 {
        if self.queue.is_empty() {
            // Gives back what a burst has left.
            (self.queue, self.stalled) = (BytesMut::new(), 0);
        } else {
            self.stalled += 1;
        }
        self.stalled
    }

    pub fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        self.writer.clone_from(context.waker());
        while !self.queue.is_empty() {
            match ready!(self.socket.as_mut().poll_write(context, &self.queue))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.queue.advance(count),
            }
            self.stalled = 0;
            if !self.is_full() {
                self.release();
            }
        }
        self.socket.as_mut().poll_flush(context)
    }

    pub fn poll_close(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(context))?;
        self.socket.as_mut().poll_shutdown(context)
    }
}
