//! One rank's debugging state. `hooks.rs`, `history.rs` and `check/` hold the rest of its methods.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::causality::Causality;
use super::check::BufferTracker;
use super::history::History;
use super::polling::Polling;
use super::sanitizer::Sanitizer;
use super::tracer::{ThreadTracer, Tracer};
use super::{Debugging, Participant, RawFinding, SITE_ADDRESS, Schedule, Site, site_offset};
use crate::comm::Comm;
use crate::datatype::Signature;
use crate::rank::Rank;
use crate::{Stop, WorkingSet};

/// A rank gives at most this many warnings.
const MOST_WARNINGS: usize = 100;

pub struct Observer {
    pub(super) rank: Rc<Rank>,
    /// Whether every import passes through the hooks, and none takes the fast path.
    active: Cell<bool>,
    /// Whether the job runs with `--check`.
    pub checks: bool,
    pub(super) stores_sites: bool,
    pub(super) has_threads: bool,
    /// Where the calling thread stores its sites.
    pub(super) site_address: Cell<u32>,
    pub schedule: Option<Schedule>,
    pub(super) tracer: RefCell<Option<Tracer>>,
    /// While it is active: the site of the present call.
    pub(super) site: Cell<Site>,
    /// What ends the job once the present import is over.
    pub(super) fatal: Cell<Option<Box<RawFinding>>>,
    /// Whether the present blocking import has given its turn away, and is to be called again.
    pub resumes: Cell<bool>,
    pub(super) history: RefCell<History>,
    pub(super) buffers: RefCell<BufferTracker>,
    pub polling: Polling,
    pub causality: Causality,
    /// `None` unless the program has the address sanitizer.
    pub(super) sanitizer: RefCell<Option<Sanitizer>>,
    /// The site of the last call whose error message the guest has asked for.
    pub explained: Cell<Site>,
    /// For [`WaitState::abandoned`](super::WaitState::abandoned).
    pub abandoned: Cell<Option<(u32, u32)>>,
    /// The warnings that have been given, each with its two types if it is about a type mismatch.
    warned: RefCell<FxHashSet<(Site, [Signature; 2])>>,
}

/// What an [`Observer`] knows of one thread, while it serves another.
pub struct ThreadObserver {
    site_address: u32,
    site: Site,
    resumes: bool,
    explained: Site,
    tracer: ThreadTracer,
}

impl ThreadObserver {
    pub fn new(thread: u32) -> Self {
        let (site, resumes, explained) = Default::default();
        let (site_address, tracer) =
            (SITE_ADDRESS + site_offset(thread), ThreadTracer::new(thread));
        Self { site_address, site, resumes, explained, tracer }
    }

    /// Where the thread has made its latest call, if the observer is active.
    pub fn site(&self) -> Site {
        self.site
    }
}

impl Observer {
    pub fn add_to(&self, set: &mut WorkingSet) {
        if self.is_active() {
            set.add(self);
        } else {
            set.add(&self.active);
        }
    }

    pub fn new(
        rank: Rc<Rank>,
        debugging: Debugging,
        stores_sites: bool,
        has_threads: bool,
    ) -> Self {
        let (site, fatal, resumes, history, buffers, explained, abandoned, warned) =
            Default::default();
        Self {
            active: Cell::new(
                debugging.check
                    || debugging.trace
                    || debugging.seed.is_some()
                    || rank.node.survives,
            ),
            checks: debugging.check,
            stores_sites,
            has_threads,
            site_address: Cell::new(SITE_ADDRESS),
            schedule: debugging.schedule(&rank.node),
            tracer: RefCell::new(debugging.trace_buffer(&rank.node).map(Tracer::new)),
            rank,
            site,
            fatal,
            resumes,
            history,
            buffers,
            polling: Polling::default(),
            causality: Causality::default(),
            sanitizer: RefCell::default(),
            explained,
            abandoned,
            warned,
        }
    }

    /// Exchanges what it knows of the calling thread.
    pub fn swap_thread(&self, other: &mut ThreadObserver) {
        self.site_address.swap(Cell::from_mut(&mut other.site_address));
        self.site.swap(Cell::from_mut(&mut other.site));
        self.resumes.swap(Cell::from_mut(&mut other.resumes));
        self.explained.swap(Cell::from_mut(&mut other.explained));
        if let Some(tracer) = &mut *self.tracer.borrow_mut() {
            std::mem::swap(&mut tracer.thread, &mut other.tracer);
        }
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.active.get()
    }

    /// Whether `--check` covers a communicator. It cannot if some members are of another job, which
    /// may run without it.
    pub fn checks_comm(&self, comm: &Comm) -> bool {
        let mut jobs = comm.group.jobs().chain(comm.peers().jobs());
        self.checks && jobs.all(|job| job == self.rank.node.id().job())
    }

    /// Where the program has made the present call.
    #[inline]
    pub fn site(&self) -> Site {
        if self.is_active() { self.site.get() } else { self.read_site() }
    }

    #[inline]
    pub fn read_site(&self) -> Site {
        Site(self.read_site_word() & !Site::REPEATED)
    }

    #[inline]
    pub(super) fn read_site_word(&self) -> u32 {
        if self.stores_sites {
            self.rank.host.read_own_word(self.site_address.get().into())
        } else {
            0
        }
    }

    /// Makes every import pass through the hooks from now on.
    pub(super) fn activate(&self) {
        self.active.set(true);
    }

    /// This rank's part in a finding: what it did, and where.
    pub fn participant(&self, did: impl Into<String>, site: Site) -> Participant {
        Participant { rank: self.rank.world_rank(), did: did.into(), site }
    }

    /// Whether the rank has not warned of this yet, nor of too much else.
    pub(super) fn is_new_warning(&self, site: Site, types: [Signature; 2]) -> bool {
        let warned = &mut *self.warned.borrow_mut();
        warned.len() < MOST_WARNINGS && warned.insert((site, types))
    }

    /// Warns of a mistake, once for its first participant's site.
    pub fn warn_once(&self, finding: RawFinding) {
        if self.is_new_warning(finding.participants[0].site, Default::default()) {
            self.rank.host.warn(finding);
        }
    }

    /// Whether the next import will end the job.
    pub fn has_failed(&self) -> bool {
        let finding = self.fatal.take();
        let has_failed = finding.is_some();
        self.fatal.set(finding);
        has_failed
    }

    /// Ends the job now if a mistake has been found.
    pub fn stop_if_failed(&self) -> Result<(), Stop> {
        self.fatal.take().map_or(Ok(()), |finding| Err(Stop::Misuse(finding)))
    }

    /// Ends the job when the present import is over, whatever the program's error handlers are.
    #[cold]
    pub fn fail_with(&self, finding: RawFinding) {
        let first = self.fatal.take();
        self.fatal.set(first.or_else(|| Some(Box::new(finding))));
        self.active.set(true);
    }
}
