//! What a rank of a job that survives failures knows of them, and which operations they end.
//!
//! A failure is reported only when it is certain, and only after all that the failed process has sent.
//! Every rank learns of it in the end.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmpi_wire::{JobId, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::arena::failures::FinishedCalls;
use crate::group::Group;
use crate::node::Process;

/// What has failed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Failed {
    Process(Process),
    Node(NodeId),
    Job(JobId),
}

/// Whose failure, or which communicator's revocation, ends a transfer.
pub struct Scope {
    /// The processes that it may wait for.
    pub peers: Rc<Group>,
    /// The communicator's.
    pub context: u64,
    pub rule: Rule,
}

pub enum Rule {
    /// A receive from the one peer.
    Source,
    /// A receive that the failure of any peer ends, until the program has acknowledged that.
    AnySource,
    /// A part of the collective call with this number, which ends if a member has failed before it had
    /// finished that call. An intercommunicator has its local group here.
    Collective { call: u64, local: Option<Rc<Group>> },
}

#[derive(Default)]
pub struct Failures {
    /// Each with its place in the order in which they became known.
    known: RefCell<FxHashMap<Failed, (usize, FinishedCalls)>>,
    /// The contexts of the communicators that are revoked.
    revoked: RefCell<FxHashSet<u64>>,
    /// For a communicator's context: how many of its failed peers the program has acknowledged.
    acknowledged: RefCell<FxHashMap<u64, usize>>,
    /// How many entries of the node's log have been read.
    pub logged: Cell<u32>,
}

impl Failed {
    fn is_among(self, group: &Group) -> bool {
        match self {
            Self::Process(process) => group.contains(process),
            Self::Node(node) => group.node_changes().any(|it| it == node),
            Self::Job(job) => group.jobs().any(|it| it == job),
        }
    }
}

impl Failures {
    pub fn note(&self, failed: Failed, finished: FinishedCalls) {
        let known = &mut *self.known.borrow_mut();
        let place = known.len();
        known.entry(failed).or_insert((place, finished));
    }

    pub fn count(&self) -> usize {
        self.known.borrow().len()
    }

    /// Whether anything has failed or been revoked, so that messages may have been left unreceived.
    pub fn has_had_any(&self) -> bool {
        self.count() > 0 || !self.revoked.borrow().is_empty()
    }

    /// When a process's failure became known, if it has failed.
    fn place_of(&self, process: Process) -> Option<usize> {
        let known = self.known.borrow();
        let causes =
            [Failed::Process(process), Failed::Node(process.node), Failed::Job(process.node.job())];
        causes.iter().filter_map(|cause| Some(known.get(cause)?.0)).min()
    }

    pub fn has_failed(&self, process: Process) -> bool {
        self.place_of(process).is_some()
    }

    /// The ranks of a group's failed members. Later failures only add to the end.
    pub fn failed_in(&self, group: &Group) -> Vec<u32> {
        if !self.known.borrow().keys().any(|failed| failed.is_among(group)) {
            return Vec::new();
        }
        let places =
            group.members().zip(0..).filter_map(|(it, rank)| Some((self.place_of(it)?, rank)));
        let mut failed = Vec::from_iter(places);
        failed.sort_unstable();
        failed.into_iter().map(|(_, rank)| rank).collect()
    }

    /// False if it was revoked already.
    pub fn revoke(&self, context: u64) -> bool {
        self.revoked.borrow_mut().insert(context)
    }

    pub fn revocation(&self, context: u64) -> Option<Error> {
        let is_revoked = self.revoked.borrow().contains(&context);
        is_revoked.then(|| error!(Revoked, "the communicator has been revoked"))
    }

    pub fn acknowledged(&self, context: u64) -> usize {
        self.acknowledged.borrow().get(&context).copied().unwrap_or(0)
    }

    pub fn acknowledge(&self, context: u64, count: usize) {
        if count > self.acknowledged(context) {
            self.acknowledged.borrow_mut().insert(context, count);
        }
    }

    /// Why the transfers of a scope are not worth waiting for.
    pub fn loss_in(&self, Scope { peers, context, rule }: &Scope) -> Option<Error> {
        self.revocation(*context).or_else(|| match rule {
            Rule::Source => {
                self.has_failed(peers.member(0)).then(|| error!(ProcFailed, "the source has failed"))
            }
            Rule::AnySource => {
                let rank = *self.failed_in(peers).get(self.acknowledged(*context))?;
                Some(error!(
                    ProcFailed,
                    "rank {rank} has failed, and could have been the source; MPIX_Comm_ack_failed lets the receive wait for the others"
                ))
            }
            Rule::Collective { call, local } => {
                let has_finished = |it: &[u64; 2]| it[0] == *context && it[1] > *call;
                let known = self.known.borrow();
                let mut unfinished = known.iter().filter(|(_, (_, calls))| !calls.iter().any(has_finished));
                let is_member = |it: &Failed| [peers].into_iter().chain(local).any(|group| it.is_among(group));
                unfinished.any(|(failed, _)| is_member(failed)).then(|| match self.failed_in(peers).last() {
                    Some(rank) => error!(ProcFailed, "rank {rank} has failed"),
                    None => error!(ProcFailed, "a member of the local group has failed"),
                })
            }
        })
    }
}
