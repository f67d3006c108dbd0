//! Communicators: a group or two, and a context that keeps their messages apart from all others.
//!
//! A new context is a hash of its parent's and of the parent's count of collective calls, which all
//! members know. So `MPI_Comm_dup` and the Cartesian constructors need no messages, and no constructor
//! searches for a number that is free everywhere. Packets are matched by context alone, and simply
//! wait if they come before their communicator exists.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use crate::WorkingSet;
use crate::context::{ContextKind, derive_context};
use crate::endpoint::{Endpoint, Rule, Scope, Senders};
use crate::error::Result;
use crate::group::Group;
use crate::topology::{Graph, Grid, Neighbors, Shape, Topology};
use crate::transport::Envelope;
use crate::{Class, DataModels, Error, Slot, abi};

/// The value of `MPI_TAG_UB`.
pub const TAG_LIMIT: i32 = (1 << 30) - 1;

pub struct Comm {
    pub context: u64,
    pub rank: u32,
    pub group: Rc<Group>,
    pub remote: Option<Rc<Group>>,
    pub topology: Option<Rc<Topology>>,
    pub session: u32,
    /// What the collective modules keep for it, which only `collective::State::of` reads.
    pub collectives: OnceCell<Box<dyn Any>>,
    calls: Cell<u64>,
    /// How many agreements there have been.
    agreements: Cell<u64>,
    /// A hash of its first member. It tells apart communicators of disjoint groups that got the same
    /// context.
    first_member: u64,
    local: OnceCell<Rc<Comm>>,
    may_mix_models: OnceCell<bool>,
}

impl Comm {
    /// `None` if this rank is not in the group.
    pub fn new(rank: &Endpoint, context: u64, group: Rc<Group>, session: u32) -> Option<Self> {
        Some(Self::with_rank(group.rank_of(rank.process())?, context, group, session))
    }

    pub fn with_rank(rank: u32, context: u64, group: Rc<Group>, session: u32) -> Self {
        let (collectives, calls, agreements, local, may_mix_models) = Default::default();
        let first = group.member(0);
        Self {
            first_member: first.node.0.rotate_left(u32::BITS) ^ u64::from(first.slot),
            context,
            rank,
            group,
            remote: None,
            topology: None,
            session,
            collectives,
            calls,
            agreements,
            local,
            may_mix_models,
        }
    }

    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add(self);
        self.group.add_to(set);
        self.collectives.get().inspect(|state| set.add(&***state));
    }

    /// Makes it an intercommunicator, if there is a remote group.
    pub fn with_remote(self, remote: Option<Rc<Group>>) -> Self {
        Self { remote, ..self }
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.group.size()
    }

    /// The group that ranks in point-to-point calls refer to.
    #[inline]
    pub fn peers(&self) -> &Rc<Group> {
        self.remote.as_ref().unwrap_or(&self.group)
    }

    #[inline(always)]
    pub fn slot_of(&self, rank: &Endpoint, peer: u32) -> Slot {
        rank.slot_of(self.peers().member(peer))
    }

    #[inline]
    pub fn envelope(&self, kind: ContextKind, source: i32, tag: i32) -> Envelope {
        Envelope { context: self.context | kind as u64, source, tag }
    }

    /// The scope of a receive from a rank or a wildcard.
    #[inline]
    pub fn senders(&self, rank: &Endpoint, source: i32) -> Senders {
        rank.senders(self.context, self.peers(), source)
    }

    /// In a job that survives failures: the scope of the collective call with this number. Without one,
    /// any member's failure ends it.
    #[inline]
    pub fn scope_of_call(&self, rank: &Endpoint, call: Option<u64>) -> Senders {
        rank.failures.as_ref()?;
        let local = self.remote.as_ref().map(|_| self.group.clone());
        let rule = Rule::Collective { call: call.unwrap_or(u64::MAX), local };
        Some(Rc::new(Scope { peers: self.peers().clone(), context: self.context, rule }))
    }

    /// `None` for a process of another job.
    pub fn world_rank_of(&self, rank: &Endpoint, peer: u32) -> Option<u32> {
        rank.node.world_rank_of((peer < self.peers().size()).then(|| self.peers().member(peer))?)
    }

    /// Whether it may have members of both data models. All members get the same answer.
    #[inline]
    pub fn may_mix_models(&self, rank: &Endpoint) -> bool {
        *self.may_mix_models.get_or_init(|| {
            if !rank.reaches_other_jobs(&self.group) && !rank.reaches_other_jobs(self.peers()) {
                return rank.node.models.has_both();
            }
            let jobs = self.group.jobs().chain(self.peers().jobs());
            jobs.map(|job| rank.models_of(job)).collect::<DataModels>().has_both()
        })
    }

    /// Names the communicator in reports: all of its members get this number for it, and no rank gets
    /// it for another.
    #[inline]
    pub fn identity(&self) -> u64 {
        if self.remote.is_some() { self.context } else { self.context ^ self.first_member }
    }

    /// The context of its next agreement. Members may start that before or after any collective call.
    pub fn next_agreement(&self) -> u64 {
        derive_context(
            self.context,
            &[u64::MAX - 3, self.agreements.replace(self.agreements.get() + 1)],
        )
    }

    /// How many collective calls there have been.
    #[inline]
    pub fn calls(&self) -> u64 {
        self.calls.get()
    }

    /// Counts a collective call. All members count alike.
    #[inline]
    pub fn next_call(&self) -> u64 {
        self.calls.replace(self.calls.get() + 1)
    }

    /// Counts a call, and gives the context of what it makes.
    pub fn child_context(&self) -> u64 {
        derive_context(self.context, &[self.next_call()])
    }

    /// The local group of an intercommunicator, as an intracommunicator for its collectives.
    pub fn local(&self) -> &Rc<Self> {
        self.local.get_or_init(|| Rc::new(self.private_copy()))
    }

    /// An intracommunicator of the local group for the engine's own use, whose context does not depend
    /// on the calls so far.
    pub fn private_copy(&self) -> Self {
        let context = derive_context(self.context, &[u64::MAX, self.group.fingerprint()]);
        Self::with_rank(self.rank, context, self.group.clone(), self.session)
    }

    pub fn duplicate(&self) -> Self {
        let copy =
            Self::with_rank(self.rank, self.child_context(), self.group.clone(), self.session);
        Self { remote: self.remote.clone(), topology: self.topology.clone(), ..copy }
    }

    pub fn compare(&self, other: &Self) -> i32 {
        let remote = match (&self.remote, &other.remote) {
            _ if std::ptr::eq(self, other) => return abi::IDENT,
            (None, None) => abi::IDENT,
            (Some(mine), Some(theirs)) => mine.compare(theirs),
            _ => abi::UNEQUAL,
        };
        self.group.compare(&other.group).max(remote).max(abi::CONGRUENT)
    }

    pub fn ensure_intra(&self) -> Result<()> {
        ensure!(self.remote.is_none(), Comm, "an intercommunicator is not allowed here");
        Ok(())
    }

    pub fn remote_group(&self) -> Result<&Rc<Group>> {
        self.remote
            .as_ref()
            .ok_or_else(|| error!(Comm, "the communicator is not an intercommunicator"))
    }

    /// Checks a peer's rank; `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn check_peer(&self, peer: i32, role: &str) -> Result<Option<u32>> {
        match self.peers().size() {
            size if (peer as u32) < size => Ok(Some(peer as u32)),
            _ if peer == abi::PROC_NULL => Ok(None),
            size => Err(not_a_member(Class::Rank, role, peer, size)),
        }
    }

    /// Checks the root of a collective call. In an intercommunicator, the root's own group gives
    /// `MPI_ROOT` or `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn check_root(&self, root: i32) -> Result<()> {
        match self.peers().size() {
            size if (root as u32) < size => Ok(()),
            _ if self.remote.is_some() && matches!(root, abi::ROOT | abi::PROC_NULL) => Ok(()),
            size => Err(not_a_member(Class::Root, "the root", root, size)),
        }
    }
}

/// The topology of each kind, or the error of a call that needs that kind.
impl Comm {
    fn shape(&self) -> Option<&Shape> {
        self.topology.as_ref().map(|topology| &topology.shape)
    }

    pub fn grid(&self) -> Result<&Grid> {
        match self.shape() {
            Some(Shape::Cartesian(grid)) => Ok(grid),
            _ => Err(lacks("Cartesian")),
        }
    }

    pub fn graph(&self) -> Result<&Graph> {
        match self.shape() {
            Some(Shape::Graph(graph)) => Ok(graph),
            _ => Err(lacks("graph")),
        }
    }

    pub fn neighborhood(&self) -> Result<(&Neighbors, &Neighbors, bool)> {
        match self.shape() {
            Some(Shape::Distributed { sources, destinations, weighted }) => {
                Ok((sources, destinations, *weighted))
            }
            _ => Err(lacks("distributed graph")),
        }
    }
}

fn lacks(kind: &str) -> Error {
    error!(Topology, "the communicator has no {kind} topology")
}

#[inline(always)]
pub fn check_tag(tag: i32) -> Result<()> {
    if (0..=TAG_LIMIT).contains(&tag) { Ok(()) } else { Err(invalid_tag(tag)) }
}

// These take values and are not inlined, so that the checks above cost the fast path only a comparison.

#[cold]
#[inline(never)]
fn not_a_member(class: Class, role: &str, rank: i32, size: u32) -> Error {
    Error::new(class, format_args!("{role} {rank} is not in a communicator of {size} ranks"))
}

#[cold]
#[inline(never)]
fn invalid_tag(tag: i32) -> Error {
    error!(Tag, "the tag {tag} is not between 0 and {TAG_LIMIT}")
}
