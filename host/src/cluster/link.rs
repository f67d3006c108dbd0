//! What a node sees of the network.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

/// While this many bytes are unwritten, a link has no room.
pub(super) const UNWRITTEN_LIMIT: usize = 1 << 20;

/// Why a node cannot join a network, or use it any longer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct LinkError(String);

impl LinkError {
    pub(super) fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }
}

/// A node's connection. Only [`close`](Self::close) blocks, and any thread may drive it.
pub trait Link: Send {
    /// An empty buffer to build a frame in, which some links have at hand.
    fn buffer(&mut self, capacity: usize) -> Vec<u8> {
        let mut buffer = self.used_buffer(capacity);
        buffer.clear();
        buffer
    }

    /// The same with an earlier frame left in it, so that a caller who overwrites it need not zero it.
    fn used_buffer(&mut self, capacity: usize) -> Vec<u8> {
        Vec::with_capacity(capacity)
    }

    /// Queues a frame, which may wait for the next [`flush`](Self::flush).
    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError>;

    /// Writes as much as the network takes.
    fn flush(&mut self) -> Result<(), LinkError>;

    /// False while too much is queued, which is the sender's signal to wait.
    fn has_room(&self) -> bool;

    /// The next `Packet`, `Ended` or `Answer` frame. This also answers heartbeats and notices a
    /// silent relay, so it must be called every second or so. A caller that stops before it gets
    /// `None`, while another thread waits at the doorbell, must ring.
    fn receive(&mut self) -> Result<Option<Bytes>, LinkError>;

    /// The means to wait for this link without holding it.
    fn doorbell(&self) -> Arc<dyn Doorbell>;

    /// Writes the rest, and closes so that none of it is lost. Unless a `Leave` frame has been
    /// sent, the node counts as lost, as it does when the link is dropped. Over MPI, a process's
    /// last link waits here until the other nodes have closed theirs or been lost.
    fn close(self: Box<Self>);
}

/// Lets one thread wait for a [`Link`] without holding it.
pub trait Doorbell: Send + Sync {
    /// Waits until the link may have a frame or be able to write, until a ring, or for `limit`.
    /// It may return early.
    fn wait(&self, limit: Duration);

    /// Ends the present wait, or else the next.
    fn ring(&self);
}
