//! What the engine does to explain a program: reports, checks, traces and seeded schedules.
//!
//! A host rewrites the guest so that each call into MPI first stores its [`Site`] at [`SITE_ADDRESS`]. The
//! engine only passes those numbers on, and the host turns them into lines.

mod check;
mod facts;
mod history;
mod hooks;
mod journal;
mod names;
mod schedule;
mod stuck;
mod tracer;
mod types;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

pub(crate) use check::{Audit, Pledge, Use};
pub use facts::{
    Awaited, CollectiveCall, Misuse, Participant, RawFinding, UnexpectedMessage, WaitKind,
    WaitState,
};
pub(crate) use history::Terms;
pub use journal::{Link, LinkKind, RankTrace, Record, Total, TraceBuffer};
pub use names::CallId;
pub use schedule::Schedule;

use crate::datatype::Signature;
use crate::rank::Rank;
use crate::{Node, Place};

/// The address at which a guest stores its [`Site`]. No object lies so close to `NULL`.
pub const SITE_ADDRESS: u32 = 8;

/// A place in the program that calls MPI.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Site(pub u32);

impl Site {
    /// Of a module that has no marks.
    pub const UNKNOWN: Self = Self(0);

    /// The site of the instruction at an address in the code. It is `whole` if that calls a C
    /// function, and not one of the parts that Rust's inlining leaves of an MPI call.
    pub fn new(address: u32, whole: bool) -> Self {
        Self(address << 1 | u32::from(whole))
    }

    /// The first argument of [`new`](Self::new).
    pub fn address(self) -> u32 {
        self.0 >> 1
    }

    /// The second.
    pub fn is_whole(self) -> bool {
        self.0 & 1 != 0
    }
}

/// The aids that a job asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debugging {
    /// Whether to be strict. All of a job's nodes must agree on it.
    pub check: bool,
    /// Makes ranks take turns by a [`Schedule`]. The node must be a whole job, without an agent.
    pub seed: Option<u64>,
    /// Whether to keep a [`TraceBuffer`].
    pub trace: bool,
}

impl Debugging {
    /// The size of the node's arena with room for these aids, a multiple of 64 KiB.
    pub fn arena_bytes(&self, node: &Node) -> u64 {
        let end = self.trace_buffer(node).map_or(Schedule::end(node), |journal| journal.end());
        end.next_multiple_of(1 << 16)
    }

    /// The node's schedule, if it has a seed.
    pub fn schedule(&self, node: &Node) -> Option<Schedule> {
        self.seed.map(|seed| Schedule::new(node, seed))
    }

    /// The node's journal, if it is traced.
    pub fn trace_buffer(&self, node: &Node) -> Option<TraceBuffer> {
        self.trace.then(|| TraceBuffer::new(node, Schedule::end(node)))
    }
}

/// One rank's share of all this.
#[derive(Default)]
pub(crate) struct Observer {
    /// Whether imports pass through the [`hooks`], and take no short cuts.
    active: Cell<bool>,
    /// While it is active: the site of the present call.
    site: Cell<Site>,
    /// What ends the job once the present import is over.
    verdict: Cell<Option<Box<RawFinding>>>,
    history: RefCell<history::History>,
    /// The site of the last call whose error the guest has asked about.
    pub explained: Cell<Site>,
    /// For [`WaitState::abandoned`].
    abandoned: Cell<Option<(u32, u32)>>,
    /// The warnings that have been given, each with its types if it is about those.
    warned: RefCell<FxHashSet<(Site, [Signature; 2])>>,
    tracer: RefCell<Option<tracer::Tracer>>,
    pub schedule: Option<Schedule>,
    /// Whether the blocking import has given the turn away, and is to be called again.
    resumes: Cell<bool>,
    loans: RefCell<check::Loans>,
    origins: RefCell<check::Origins>,
}

impl Observer {
    pub fn new(debugging: Debugging, node: &Node) -> Self {
        Self {
            active: Cell::new(debugging != Debugging::default()),
            tracer: RefCell::new(debugging.trace_buffer(node).map(tracer::Tracer::new)),
            schedule: debugging.schedule(node),
            ..Self::default()
        }
    }
}

impl Rank {
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.observer.active.get()
    }

    #[inline]
    pub(crate) fn is_strict(&self) -> bool {
        self.settings.debugging.check
    }

    pub(crate) fn world_rank(&self) -> u32 {
        self.node.first_rank + self.slot
    }

    /// Where the program has made the present call.
    #[inline]
    pub(crate) fn site(&self) -> Site {
        if self.is_observed() { self.observer.site.get() } else { self.read_mark() }
    }

    #[inline]
    fn mark(&self) -> Place {
        Place::guest(self.slot, SITE_ADDRESS.into())
    }

    #[inline]
    fn read_mark(&self) -> Site {
        if self.settings.stores_sites {
            Site(self.seams.read_own_word(SITE_ADDRESS.into()))
        } else {
            Site::UNKNOWN
        }
    }

    /// What this rank did at a site.
    fn participant(&self, did: impl Into<String>, site: Site) -> Participant {
        Participant { rank: self.world_rank(), did: did.into(), site }
    }

    /// Whether the rank has not warned of this yet, nor of too much else.
    fn is_new_warning(&self, site: Site, types: [Signature; 2]) -> bool {
        const MOST_WARNINGS: usize = 100;
        let warned = &mut *self.observer.warned.borrow_mut();
        warned.len() < MOST_WARNINGS && warned.insert((site, types))
    }

    /// Ends the job when the present import is over, whatever the program's error handlers are.
    #[cold]
    fn accuse(&self, finding: RawFinding) {
        let first = self.observer.verdict.take();
        self.observer.verdict.set(first.or_else(|| Some(Box::new(finding))));
        self.observer.active.set(true);
    }
}
