//! What agents tell each other: a `postcard` header in a packet, which bulk data may follow.

use rmpi_wire::JobId;
use serde::{Deserialize, Serialize};

use crate::Slot;
use crate::arena::failures::FinishedCalls;
use crate::transport::{DebugHeader, Header};

#[derive(Serialize, Deserialize)]
pub enum Message {
    Transfer(Step),
    /// Flow control: the node that gets this may send this many bytes more.
    Credit(u64),
    /// A query of the rank in slot `from` follows, with its number.
    Query {
        from: Slot,
    },
    /// The reply to a query of the rank in slot `to` follows.
    Reply {
        to: Slot,
    },
    Detector(DetectorMessage),
    /// A piece of an announcement follows.
    Announcement {
        last: bool,
    },
    Failure(FailureMessage),
}

/// Between the nodes of jobs that survive failures.
#[derive(Serialize, Deserialize)]
pub enum FailureMessage {
    /// From a node of another job: send it each `Failed` too.
    Subscribe,
    /// It follows the last packet of the rank in `slot`.
    Failed { slot: Slot, finished: FinishedCalls },
    /// Each of the sender's ranks has come to `MPI_Finalize`, or has failed.
    Finalizing,
}

/// A packet of one MPI message's transfer. `send` is the sending rank's number for the transfer, and
/// `rts` the receiving agent's.
#[derive(Serialize, Deserialize)]
pub enum Step {
    DebugHeader {
        from: Slot,
        to: Slot,
        header: DebugHeader,
    },
    /// The whole message follows.
    Eager {
        from: Slot,
        to: Slot,
        header: Header,
    },
    Rts {
        from: Slot,
        to: Slot,
        header: Header,
        len: u32,
        send: u32,
    },
    /// The receiver wants none of the data of a rendezvous message.
    Fin {
        sender: Slot,
        send: u32,
    },
    Cts {
        sender: Slot,
        send: u32,
        rts: u32,
        len: u32,
    },
    /// The next bytes of a rendezvous message follow.
    Data {
        rts: u32,
    },
    /// The sender has given a rendezvous message up.
    Abandon {
        rts: u32,
        is_revoked: bool,
    },
    /// Starts or ends the time in which the rank in `slot` takes no eager messages.
    Throttle {
        slot: Slot,
        throttled: bool,
    },
}

/// A message of the deadlock detector.
#[derive(Serialize, Deserialize)]
pub enum DetectorMessage {
    Ask {
        wave: u64,
    },
    /// `None` from a node that can go on by itself.
    Reply {
        wave: u64,
        state: Option<IdleState>,
    },
    Deadlock,
}

/// The state of a node whose ranks all sleep or have exited.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IdleState {
    /// A hash of the ranks' sleep counters, which changes whenever one wakes.
    pub sleeps: u64,
    pub has_sleeper: bool,
    /// How many messages it has sent to, and received from, the nodes that still run.
    pub sent: u64,
    pub received: u64,
    /// The number of nodes in its job, and the other jobs that it is connected to.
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
        matches!(
            self,
            Self::Transfer(_) | Self::Query { .. } | Self::Reply { .. } | Self::Failure(_)
        )
    }
}
