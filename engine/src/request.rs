//! What a request handle stands for: the state of its operation, and how that has ended.

use std::rc::Rc;

use crate::abi;
use crate::collective::{Call, LongSizes, Operation};
use crate::comm::Comm;
use crate::datatype::{Datatype, Signature};
use crate::debug::CollectiveSignature;
use crate::error::Result;
use crate::finding::Site;
use crate::pt2pt::{Partitioned, Receive, Send};
use crate::tasks::TaskId;
use crate::transport::{CancelHandle, Dequeued, Envelope, Outcome, SimpleStatus, TransferId};

/// The object that an operation has created, until it has been given a handle.
pub enum Created {
    Handle(u32),
    Comm(Rc<Comm>),
    Message(Box<MatchedMessage>),
}

/// A message that a matched probe has taken out of the queue, with its communicator.
pub type MatchedMessage = (u32, Dequeued);

/// How a request's operation has ended.
pub struct Completed {
    pub outcome: Outcome,
    pub created: Created,
}

impl Completed {
    /// From the result of a task.
    #[inline]
    pub fn of(result: Result<Self>) -> Self {
        result.unwrap_or_else(|error| Outcome::failed(error).into())
    }
}

impl From<Outcome> for Completed {
    #[inline]
    fn from(outcome: Outcome) -> Self {
        Self { outcome, created: Created::Handle(0) }
    }
}

impl From<()> for Completed {
    #[inline]
    fn from((): ()) -> Self {
        Outcome::EMPTY.into()
    }
}

/// Of a communicator constructor, which gives no communicator to a rank that is not a member.
impl From<Option<Comm>> for Completed {
    fn from(comm: Option<Comm>) -> Self {
        let null = Created::Handle(abi::COMM_NULL);
        let created = comm.map_or(null, |comm| Created::Comm(Rc::new(comm)));
        Self { outcome: Outcome::EMPTY, created }
    }
}

/// What a task is for: it decides what may be done to its request, and names it in reports.
pub enum Purpose {
    Collective(Operation),
    /// A collective call that is not a collective operation, such as a constructor or a fence: its
    /// name, and its communicator unless that is the request's.
    OtherCollective(&'static str, Option<Rc<Comm>>),
    Probe(Envelope),
    /// The lock on a window's member.
    Lock(u32),
    /// Anything that is not collective. The words follow "waits for" in a deadlock report.
    Local(&'static str),
    /// Holds back a guest that starts one-sided accesses faster than they complete.
    Backlog,
}

pub enum State {
    Inactive,
    Transfer(TransferId),
    /// A receive that the fast path keeps in its own list, and has not posted.
    Unposted,
    Task(TaskId, Purpose),
    /// A generalized request, which the guest completes.
    Generalized,
    Done(Completed),
    /// `Done`, for a message that has simply succeeded. It is much smaller to build and to copy.
    Succeeded(SimpleStatus),
}

impl State {
    #[inline]
    pub fn done(completed: impl Into<Completed>) -> Self {
        Self::Done(completed.into())
    }
}

/// What the members of a collective compare before they carry it out.
pub struct Comparisons {
    /// On a communicator that may have members of both data models.
    pub long_sizes: Option<LongSizes>,
    /// Under `--check`.
    pub signatures: Option<CollectiveSignature>,
}

/// What a persistent request does at each start.
pub enum Persistent {
    Send(Send),
    Receive(Receive),
    Collective(Call, Option<Rc<Comparisons>>),
    Partitioned(Rc<Partitioned>),
}

pub struct Request {
    pub state: State,
    pub persistent_call: Option<Rc<Persistent>>,
    pub comm: u32,
    /// Where a send or a receive, or anything nonblocking, was started.
    pub site: Site,
    /// The signature of a receive's datatype, and the type itself if it mixes basic types or has gaps.
    pub expects: Signature,
    pub datatype: Option<Rc<Datatype>>,
    /// Whether it has gaps, so that a message must end between its elements.
    pub has_gaps: bool,
    /// Set for a nonblocking receive. If it has a wildcard, it stays pending when a peer fails.
    pub outlasts_failures: bool,
    /// For cancelling a send's latest start.
    pub cancel_handle: CancelHandle,
    /// The number of the last wait that listed it, which finds a request that is in an array twice.
    pub listed: u64,
}

impl Request {
    #[inline(always)]
    pub fn new(comm: u32, state: State) -> Self {
        Self {
            state,
            persistent_call: None,
            comm,
            site: Site::UNKNOWN,
            expects: Signature::ANY,
            datatype: None,
            has_gaps: false,
            outlasts_failures: false,
            cancel_handle: CancelHandle::default(),
            listed: 0,
        }
    }

    /// A guest need not complete such a request, as it must all others.
    pub fn is_backlog(&self) -> bool {
        matches!(self.state, State::Task(_, Purpose::Backlog))
    }
}
