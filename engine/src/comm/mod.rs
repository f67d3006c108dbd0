//! Communicators: a group or two, and a context that keeps their messages apart from all others.
//!
//! A new context is a hash of its parent's and of the parent's count of collective calls, which
//! all members know. So most constructors need no messages, and none needs a search for a number
//! that is free everywhere. Packets are matched by context alone, and simply wait if they come
//! before their communicator exists.

pub mod construct;
pub mod join;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use crate::collective::State;
use crate::error::Result;
use crate::group::Group;
use crate::rank::Rank;
use crate::topology::Topology;
use crate::transport::Label;
use crate::{Slot, abi};

/// The value of `MPI_TAG_UB`.
pub const TAG_LIMIT: i32 = (1 << 30) - 1;

/// The kinds of traffic on one communicator, which never match each other.
#[derive(Clone, Copy)]
pub enum Lane {
    Messages,
    Collectives,
    Partitions,
    /// Between the two leaders of a new intercommunicator, and in `MPI_Finalize`.
    Leaders,
}

impl Lane {
    pub fn carries(self, label: Label) -> bool {
        label.context % 4 == self as u64
    }
}

/// Mixes `salts` into a context, leaving two bits for the lane. With 62 bits, a rank that holds all
/// the communicators that it may has two alike with odds of one in eight billion.
pub fn derive_context(parent: u64, salts: &[u64]) -> u64 {
    // SplitMix64's finaliser.
    let mix = |mut value: u64| {
        value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^ value >> 31
    };
    let step = |hash: u64, salt: &u64| mix(mix(hash.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ salt);
    salts.iter().fold(parent, step) & !3
}

pub struct Comm {
    pub context: u64,
    pub rank: u32,
    pub group: Rc<Group>,
    pub remote: Option<Rc<Group>>,
    pub topology: Option<Rc<Topology>>,
    pub session: u32,
    pub collectives: State,
    calls: Cell<u64>,
    /// Tells it from those of other groups that have the same context.
    first_member: u64,
    local: OnceCell<Rc<Comm>>,
}

impl Comm {
    /// `None` if this rank is not in the group.
    pub fn new(rank: &Rank, context: u64, group: Rc<Group>, session: u32) -> Option<Self> {
        Some(Self::with_rank(group.rank_of(rank.process())?, context, group, session))
    }

    pub fn with_rank(rank: u32, context: u64, group: Rc<Group>, session: u32) -> Self {
        let (collectives, calls, local) = Default::default();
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
            local,
        }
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
    pub fn slot_of(&self, rank: &Rank, peer: u32) -> Slot {
        rank.slot_of(self.peers().member(peer))
    }

    #[inline]
    pub fn label(&self, lane: Lane, source: i32, tag: i32) -> Label {
        Label { context: self.context | lane as u64, source, tag }
    }

    /// `None` for a process of another job.
    pub fn world_rank_of(&self, rank: &Rank, peer: u32) -> Option<u32> {
        rank.node.world_rank_of((peer < self.peers().size()).then(|| self.peers().member(peer))?)
    }

    /// Whether a strict job can check it, since all members are its own.
    pub fn is_checked(&self, rank: &Rank) -> bool {
        let mut jobs = self.group.jobs().chain(self.peers().jobs());
        rank.is_strict() && jobs.all(|job| job == rank.node.id().job())
    }

    /// A number that its members have for it, and no rank for any other.
    #[inline]
    pub fn identity(&self) -> u64 {
        if self.remote.is_some() { self.context } else { self.context ^ self.first_member }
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
        self.local.get_or_init(|| Rc::new(self.aside()))
    }

    /// The local group in a context that does not depend on the calls so far.
    pub fn aside(&self) -> Self {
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
    #[inline]
    pub fn check_peer(&self, peer: i32, role: &str) -> Result<Option<u32>> {
        let size = self.peers().size();
        if (peer as u32) < size {
            return Ok(Some(peer as u32));
        }
        ensure!(
            peer == abi::PROC_NULL,
            Rank,
            "{role} {peer} is not in a communicator of {size} ranks"
        );
        Ok(None)
    }
}

#[inline]
pub fn check_tag(tag: i32) -> Result<()> {
    ensure!((0..=TAG_LIMIT).contains(&tag), Tag, "the tag {tag} is not between 0 and {TAG_LIMIT}");
    Ok(())
}
