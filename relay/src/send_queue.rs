//! The send queue of one connection.
//!
//! Tungstenite would copy a packet twice: to change its header, and into its own buffer. So this
//! writes WebSocket frame headers itself, and a large packet goes straight from the read buffer.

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
const DIRECT_WRITE_BYTES: usize = 16 << 10;

pub struct SendQueue {
    socket: Pin<Box<dyn AsyncWrite + Send>>,
    queue: BytesMut,
    /// The task that writes the queue.
    writer: Waker,
    /// The connections that are not read until there is room here.
    blocked: BTreeMap<Connection, Waker>,
    /// Heartbeat periods for which the queue has had data and the socket has taken none.
    stalled: u32,
}

impl SendQueue {
    pub fn new(socket: impl AsyncWrite + Send + 'static) -> Self {
        let (socket, writer) = (Box::pin(socket), Waker::noop().clone());
        Self { socket, queue: BytesMut::new(), writer, blocked: BTreeMap::new(), stalled: 0 }
    }

    /// Sends a message that is given in two parts.
    pub fn push(&mut self, opcode: OpCode, head: &[u8], body: &[u8]) {
        const MAX_HEADER_BYTES: usize = 10;
        let (header, length) = (FrameHeader { opcode, ..<_>::default() }, head.len() + body.len());
        let mut bytes = [0; MAX_HEADER_BYTES];
        header.format(length as u64, &mut &mut bytes[..]).expect("any unmasked header fits");
        let parts = [&bytes[..header.len(length as u64)], head, body];

        let mut written = 0;
        if self.queue.is_empty() && length >= DIRECT_WRITE_BYTES {
            let (context, slices) =
                (&mut Context::from_waker(&self.writer), parts.map(IoSlice::new));
            // An error is ignored here, since the next flush gets it too.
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

    /// Blocks a sender if the queue is full, and returns whether it is.
    pub fn block(&mut self, sender: Connection, task: &Waker) -> bool {
        self.is_full().then(|| self.blocked.insert(sender, task.clone())).is_some()
    }

    pub fn blocks(&self, sender: Connection) -> bool {
        self.blocked.contains_key(&sender)
    }

    /// Unblocks all senders. Each may add one frame even if the queue is full again, so none
    /// starves.
    pub fn unblock(&mut self) {
        std::mem::take(&mut self.blocked).into_values().for_each(Waker::wake);
    }

    /// Counts a heartbeat period, and returns for how many the queue has made no progress.
    pub fn tick(&mut self) -> u32 {
        if self.queue.is_empty() {
            // Frees the capacity that a burst has left behind.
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
                self.unblock();
            }
        }
        self.socket.as_mut().poll_flush(context)
    }

    pub fn poll_close(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(context))?;
        self.socket.as_mut().poll_shutdown(context)
    }
}
