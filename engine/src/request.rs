//! What a request handle stands for, and how its operation ended.

use std::rc::Rc;

use crate::buffer::Buffer;
use crate::collective::{Call, Operation};
use crate::comm::Comm;
use crate::datatype::{Datatype, Signature};
use crate::debug::{Pledge, Site};
use crate::far::Senders;
use crate::partitioned::Partitioned;
use crate::tasks::TaskId;
use crate::transport::{Arrival, Label, Receipt, Stamp, TransferId};
use crate::wit::{Mode, Status};
use crate::{Error, Slot, abi};

/// What an operation made, until it has been given a handle.
pub enum Made {
    Handle(u32),
    Comm(Rc<Comm>),
    Message(Box<Claimed>),
}

/// A message that a matched probe has taken out of the queue.
pub struct Claimed {
    pub comm: u32,
    pub label: Label,
    pub arrival: Arrival,
}

pub struct Outcome {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
    pub error: Option<Error>,
    pub made: Made,
    /// Of a message that has been received.
    pub stamp: Stamp,
}

impl Outcome {
    pub const EMPTY: Self = Self {
        source: abi::ANY_SOURCE,
        tag: abi::ANY_TAG,
        bytes: 0,
        cancelled: false,
        error: None,
        made: Made::Handle(0),
        stamp: Stamp::NONE,
    };

    pub const FROM_NOBODY: Self = Self { source: abi::PROC_NULL, ..Self::EMPTY };

    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::EMPTY }
    }

    pub fn of_comm(comm: Option<Comm>) -> Self {
        let made = comm.map_or(Made::Handle(abi::COMM_NULL), |comm| Made::Comm(Rc::new(comm)));
        Self { made, ..Self::EMPTY }
    }
}

/// All that there is to say of a send or a receive that has simply succeeded.
#[derive(Clone, Copy)]
pub struct Moved {
    source: i32,
    tag: i32,
    bytes: u64,
}

impl Moved {
    /// Of a send.
    pub const NOTHING: Self = Self { source: abi::ANY_SOURCE, tag: abi::ANY_TAG, bytes: 0 };

    #[inline(always)]
    pub fn of(Label { source, tag, .. }: Label, bytes: u64) -> Self {
        Self { source, tag, bytes }
    }

    #[inline(always)]
    pub fn status(self) -> Status {
        let Self { source, tag, bytes } = self;
        Status { bytes: bytes as i64, source, tag, error: 0, made: 0, cancelled: false }
    }

    pub fn outcome(self) -> Outcome {
        Outcome { source: self.source, tag: self.tag, bytes: self.bytes, ..Outcome::EMPTY }
    }
}

/// What a task is for: it decides what may be done to its request, and names it in reports.
pub enum Purpose {
    Collective(Operation),
    /// Any other call that all members make, with their communicator unless it is the request's.
    Joint(&'static str, Option<Rc<Comm>>),
    Probe(Label),
    /// The lock on a window's member.
    Lock(u32),
    /// Sends and receives whose other ends need not know of each other.
    Local(&'static str),
    /// Holds back a guest that starts one-sided accesses faster than they complete.
    Backlog,
}

pub enum State {
    Inactive,
    Transfer(TransferId),
    /// A receive in the engine's list of deferred ones.
    Deferred,
    Task(TaskId, Purpose),
    /// The guest completes it.
    Generalized,
    Done(Outcome),
    /// The same for the usual message, whose outcome is too large to pass around for nothing.
    Moved(Moved),
}

/// A checked send. `to` is `None` for `MPI_PROC_NULL`.
#[derive(Clone)]
pub struct Send {
    pub to: Option<Slot>,
    pub label: Label,
    pub data: Buffer,
    pub signature: Signature,
    pub mode: Mode,
    /// Whose attachments a buffered send may use.
    pub comm: u32,
    pub session: u32,
}

/// A checked receive. The label's source may be `MPI_PROC_NULL`.
#[derive(Clone)]
pub struct Receive {
    pub label: Label,
    pub senders: Senders,
    pub into: Buffer,
    /// The kind of its datatype.
    pub expects: Signature,
}

/// What a persistent request does at each start.
pub enum Plan {
    Send(Send),
    Receive(Receive),
    Collective(Call, Option<Rc<Pledge>>),
    Partitioned(Rc<Partitioned>),
}

pub struct Request {
    pub state: State,
    pub plan: Option<Rc<Plan>>,
    pub comm: u32,
    /// Where a send or a receive, or anything nonblocking, was started.
    pub site: Site,
    /// The kind of a receive's datatype, and the type itself if that is mixed or has gaps.
    pub expects: Signature,
    pub datatype: Option<Rc<Datatype>>,
    /// Whether it has gaps, so that a message must end between its elements.
    pub has_gaps: bool,
    /// Of a send's latest start.
    pub receipt: Receipt,
    /// The number of the last wait that listed it, which finds repeats.
    pub listed: u64,
}

impl Request {
    #[inline(always)]
    pub fn new(comm: u32, state: State) -> Self {
        Self {
            state,
            plan: None,
            comm,
            site: Site::UNKNOWN,
            expects: Signature::ANY,
            datatype: None,
            has_gaps: false,
            receipt: Receipt::default(),
            listed: 0,
        }
    }

    /// A guest need not complete such a request, as it must all others.
    pub fn is_backlog(&self) -> bool {
        matches!(self.state, State::Task(_, Purpose::Backlog))
    }
}
