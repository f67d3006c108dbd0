//! The send queue of one node.
//!
//! Tungstenite would copy a packet twice: to change its header, and into its own buffer. So this
//! writes WebSocket frame headers itself, and a large packet goes straight from the read buffer.

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use rmpi_wire::{BadAck, Connection, FromRelay, Sequencer, encode};
use tokio::io::AsyncWrite;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use crate::QUEUE_LIMIT;

const BINARY: OpCode = OpCode::Data(Data::Binary);

/// Shorter frames are queued, so that several share a write.
const DIRECT_WRITE_BYTES: usize = 16 << 10;

pub type Writer = Pin<Box<dyn AsyncWrite + Send>>;

pub struct SendQueue {
    socket: Writer,
    queue: BytesMut,
    /// The task that writes the queue.
    writer: Waker,
    /// The connections that are not read until there is room here.
    blocked: BTreeMap<Connection, Waker>,
    /// Heartbeat periods for which the queue has had data and the node has taken none.
    stalled: u32,
    /// For a session that can be resumed.
    sequencer: Option<Sequencer>,
}

impl SendQueue {
    pub fn new(socket: Writer) -> Self {
        let (queue, blocked, sequencer) = Default::default();
        Self { socket, queue, writer: Waker::noop().clone(), blocked, stalled: 0, sequencer }
    }

    /// Makes it keep each frame until the node has acknowledged it.
    pub fn make_resumable(&mut self) {
        self.sequencer = Some(Sequencer::default());
        self.send_ack();
    }

    /// Lets go of a connection that has dropped.
    pub fn disconnect(&mut self) {
        (self.socket, self.queue) = (Box::pin(tokio::io::sink()), BytesMut::new());
    }

    /// Goes on with another connection, from the first frame that the node has not acknowledged.
    pub fn resume(&mut self, fresh: Self) {
        // The old connection's task must learn that it has been replaced.
        self.writer.wake_by_ref();
        (self.socket, self.queue) = (fresh.socket, BytesMut::new());
        self.send_ack();
        let sequencer = self.sequencer.take();
        sequencer.iter().flat_map(Sequencer::kept).for_each(|frame| self.push(BINARY, &[], frame));
        self.sequencer = sequencer;
    }

    /// Sends a frame of the switch, which is given in two parts.
    pub fn send(&mut self, head: &[u8], body: &[u8]) {
        self.push(BINARY, head, body);
        if let Some(sequencer) = &mut self.sequencer {
            // A copy, since a part of the sender's read buffer would keep all of that alive.
            sequencer.keep([head, body].concat().into());
        }
    }

    /// Sends a frame that concerns only the present connection, and so is never sent again.
    pub fn say(&mut self, frame: &FromRelay) {
        self.push(BINARY, &[], &encode(frame, Vec::new()));
    }

    /// Counts a frame from the node as handled.
    pub fn count(&mut self, frame: &[u8]) {
        if self.sequencer.as_mut().is_some_and(|sequencer| sequencer.count(frame)) {
            self.send_ack();
        }
    }

    pub fn send_ack(&mut self) {
        if let Some(count) = self.sequencer.as_mut().map(Sequencer::ack) {
            self.say(&FromRelay::Ack(count));
        }
    }

    pub fn take_ack(&mut self, count: u64) -> Result<(), BadAck> {
        if let Some(sequencer) = &mut self.sequencer
            && sequencer.acknowledge(count)?
        {
            self.stalled = 0;
            self.unblock_if_room();
        }
        Ok(())
    }

    fn kept_bytes(&self) -> usize {
        self.sequencer.as_ref().map_or(0, Sequencer::kept_bytes)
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
        self.queue.len().max(self.kept_bytes()) >= QUEUE_LIMIT
    }

    /// Answers a ping, unless so much is unwritten that the node cannot be waiting for that.
    pub fn pong(&mut self, data: &[u8]) {
        if self.queue.len() < QUEUE_LIMIT {
            self.push(OpCode::Control(Control::Pong), &[], data);
        }
    }

    fn unblock_if_room(&mut self) {
        if !self.is_full() {
            self.unblock();
        }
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
        if self.queue.is_empty() && self.kept_bytes() == 0 {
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
            if self.kept_bytes() == 0 {
                self.stalled = 0;
            }
            self.unblock_if_room();
        }
        self.socket.as_mut().poll_flush(context)
    }

    pub fn poll_close(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(context))?;
        self.socket.as_mut().poll_shutdown(context)
    }
}
