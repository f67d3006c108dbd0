//! What agents tell each other: a `postcard` header in a packet, which bulk data may follow.

use rmpi_wire::JobId;
use serde::{Deserialize, Serialize};

use crate::Slot;
use crate::transport::Label;

#[derive(Serialize, Deserialize)]
pub enum Message {
    Transfer(Step),
    /// The receiver may send so many bytes more.
    Credit(u64),
    /// A rank's numbered question follows.
    Question {
        from: Slot,
    },
    /// The answer for a rank follows.
    Answer {
        to: Slot,
    },
    Census(Count),
    /// A piece of an announcement follows.
    Announcement {
        last: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub from: Slot,
    pub to: Slot,
    pub label: Label,
    /// What the sender will name it by, if it cancels it; or 0.
    pub ticket: u64,
    pub signature: crate::datatype::Signature,
}

/// A step of an MPI message. `send` is the sending rank's number for it, and `offer` the receiving agent's.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Preface {
        from: Slot,
        to: Slot,
        preface: crate::transport::Preface,
    },
    /// The whole message follows.
    Eager(Envelope),
    Offer {
        envelope: Envelope,
        len: u32,
        send: u32,
    },
    /// No data of an offer is wanted.
    Taken {
        sender: Slot,
        send: u32,
    },
    Accept {
        sender: Slot,
        send: u32,
        offer: u32,
        len: u32,
    },
    /// The next bytes of an accepted offer follow.
    Data {
        offer: u32,
    },
    /// Whether a rank wants offers in place of eager messages.
    Hush {
        rank: Slot,
        hushed: bool,
    },
}

/// A step of the search for a deadlock.
#[derive(Serialize, Deserialize)]
pub enum Count {
    Ask {
        wave: u64,
    },
    /// `None` from a node that can go on by itself.
    Reply {
        wave: u64,
        state: Option<Stillness>,
    },
    Deadlock,
}

/// A node whose ranks all sleep or have left.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stillness {
    /// Changes whenever a rank wakes.
    pub sleeps: u64,
    pub has_sleeper: bool,
    /// Messages to and from the nodes that still run.
    pub sent: u64,
    pub received: u64,
    /// The size of its job, and the other jobs that it has met.
    pub nodes: u32,
    pub jobs: Vec<JobId>,
}

impl Message {
    /// Whether it goes ahead of the queue and needs no credit. There are few of each kind.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Self::Credit(_) | Self::Announcement { .. })
    }

    /// Whether it may wake a rank.
    pub fn is_work(&self) -> bool {
        matches!(self, Self::Transfer(_) | Self::Question { .. } | Self::Answer { .. })
    }
}
