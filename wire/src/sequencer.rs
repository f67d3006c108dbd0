//! Exactly-once delivery over connections that may drop.
//!
//! Both ends count frames, so a frame carries no number. Each end keeps what it has sent until the
//! other acknowledges it, and after a drop sends again what the other has not counted.

use std::collections::VecDeque;

use bytes::Bytes;

/// With this many bytes unacknowledged, a node sends no more on that connection.
pub const RESEND_WINDOW: usize = 4 << 20;

/// After receiving this many bytes, an end acknowledges them without waiting for a heartbeat.
const ACK_BYTES: usize = 512 << 10;

/// What a frame counts for in a window. The constant bounds the number of short frames too.
pub fn window_cost(frame: &[u8]) -> usize {
    frame.len() + 64
}

/// An acknowledgement goes back, or counts frames that were never sent.
#[derive(Debug, thiserror::Error)]
#[error("an acknowledgement counts {0} frames, which does not fit those that were sent")]
pub struct BadAck(u64);

/// One end's counts, and the frames that it may have to send again.
#[derive(Debug, Default)]
pub struct Sequencer {
    kept: VecDeque<Bytes>,
    kept_bytes: usize,
    acknowledged: u64,
    received: u64,
    /// The bytes that have been received since the last acknowledgement was made.
    owed: usize,
}

impl Sequencer {
    /// Keeps a frame that is being sent.
    pub fn keep(&mut self, frame: Bytes) {
        self.kept_bytes += window_cost(&frame);
        self.kept.push_back(frame);
    }

    /// Takes the other end's count of the frames that it has received. Returns whether it has grown.
    pub fn acknowledge(&mut self, count: u64) -> Result<bool, BadAck> {
        let new = count.checked_sub(self.acknowledged).filter(|&new| new <= self.kept.len() as u64);
        let new = new.ok_or(BadAck(count))? as usize;
        self.kept_bytes -= self.kept.drain(..new).map(|frame| window_cost(&frame)).sum::<usize>();
        self.acknowledged = count;
        Ok(new > 0)
    }

    /// How many frames came before those that are [kept](Self::kept).
    pub fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    /// The frames that have not been acknowledged, the oldest first.
    pub fn kept(&self) -> impl Iterator<Item = &Bytes> {
        self.kept.iter()
    }

    /// What they count for in a window.
    pub fn kept_bytes(&self) -> usize {
        self.kept_bytes
    }

    /// Counts a frame that has been received, and returns whether an acknowledgement is due.
    pub fn count(&mut self, frame: &[u8]) -> bool {
        self.received += 1;
        self.owed += window_cost(frame);
        self.owed >= ACK_BYTES
    }

    /// Whether any frame has been received since the last acknowledgement.
    pub fn owes_ack(&self) -> bool {
        self.owed > 0
    }

    /// How many frames have been received. The caller sends this as its acknowledgement.
    pub fn ack(&mut self) -> u64 {
        self.owed = 0;
        self.received
    }
}
