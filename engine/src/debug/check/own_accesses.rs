//! A rank's own loads, stores and messages in its window, which the address sanitizer sees. They
//! conflict with another's one-sided access if nothing can have put the two in order.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access_record::{AccessRecord, Timing, Use};
use crate::debug::causality::Moment;
use crate::debug::{Misuse, Observer, RawFinding, Site};
use crate::window::Window;
use crate::wit::MemoryUse;

/// The most runs of bytes that are kept between two fences, and the most pairs that one check compares.
const MOST_RECORDS: usize = 1 << 16;
const MOST_PAIRS: usize = 1 << 24;

struct OwnAccess {
    bytes: Range<u32>,
    kind: Use,
    site: Site,
    /// The first and the last of the accesses that it stands for.
    moments: [Moment; 2],
    /// If the rank had locked itself: whether exclusively.
    lock: Option<bool>,
    /// The number of the exposure epoch that was open.
    exposure: Option<u64>,
}

/// The kind of epoch that other ranks' accesses were in.
#[derive(Clone, Copy)]
pub enum Ending {
    /// The present call is a fence or frees the window. It brings the accesses under locks too.
    Fence,
    Exposure,
}

pub struct OwnAccesses {
    window: Rc<Window>,
    /// The address that a target's displacements count from.
    base: u64,
    records: RefCell<Vec<OwnAccess>>,
    /// The index of each line's latest record, which a loop goes on extending.
    latest: RefCell<FxHashMap<(Site, Use), usize>>,
    exposures: Cell<u64>,
    /// Whether the rank calls `MPI_Win_sync`, with which it may poll its window.
    pub polls: Cell<bool>,
}

impl OwnAccesses {
    pub fn new(window: Rc<Window>, base: u64) -> Self {
        let (records, latest, exposures, polls) = Default::default();
        Self { window, base, records, latest, exposures, polls }
    }

    pub fn record(&self, observer: &Observer, bytes: Range<u64>, what: MemoryUse, site: Site) {
        let kind = match what {
            MemoryUse::Load => Use::Read,
            MemoryUse::Store => Use::Write,
            MemoryUse::Free => return,
        };
        // Another rank may poll for what is stored, and this one for what it loads.
        let causality = &observer.causality;
        if kind == Use::Write {
            causality.release();
        }
        let (now, epochs) = (causality.now(), self.window.epochs.borrow());
        if kind == Use::Read {
            causality.acquire();
        }
        let bytes = (bytes.start - self.base) as u32..(bytes.end - self.base) as u32;
        let lock = epochs.lock_on(self.window.comm.rank).map(|it| it.exclusive);
        let exposure = epochs.exposure.is_some().then(|| self.exposures.get());
        let (mut records, mut latest) = (self.records.borrow_mut(), self.latest.borrow_mut());
        if let Some(last) = latest.get(&(site, kind)).map(|&index| &mut records[index])
            && (last.moments[1].calls, last.lock) == (now.calls, lock)
            && bytes.start <= last.bytes.end
            && last.bytes.start <= bytes.end
        {
            last.bytes = last.bytes.start.min(bytes.start)..last.bytes.end.max(bytes.end);
            last.moments[1] = now;
        } else if records.len() < MOST_RECORDS {
            latest.insert((site, kind), records.len());
            records.push(OwnAccess {
                bytes,
                kind,
                site,
                moments: [now.clone(), now],
                lock,
                exposure,
            });
        }
    }

    /// Checks the others' accesses. `calls` is how many of its calls the rank had made before the one
    /// that has ended their epoch.
    pub fn check(&self, observer: &Observer, others: &[AccessRecord], ending: Ending, calls: u64) {
        let records = self.records.borrow();
        let foreign = others.iter().filter(|it| it.origin != observer.rank.world_rank());
        let pairs = foreign.flat_map(|other| {
            // They are in the order of their phases.
            let [first, last] = other.timing.lock.map_or([0, u32::MAX], |_| other.timing.phases);
            let later = &records[records.partition_point(|it| it.moments[0].phase() < first)..];
            later
                .iter()
                .take_while(move |it| it.moments[0].phase() <= last)
                .map(move |own| (own, other))
        });
        for (own, other) in pairs.take(MOST_PAIRS) {
            let both = own.bytes.start.max(other.bytes.start)..own.bytes.end.min(other.bytes.end);
            if both.is_empty() || !own.kind.conflicts_with(other.kind) {
                continue;
            }
            let may_come_first = other.timing.follows_acquire && own.moments[1].calls < calls;
            let is_concurrent = match (other.timing.lock, ending) {
                (Some(_), _) => self.meets_locked_access(own, other.timing),
                (None, Ending::Fence) => !may_come_first,
                (None, Ending::Exposure) => {
                    own.exposure == Some(self.exposures.get()) && !may_come_first
                }
            };
            if is_concurrent {
                report(observer, own, other, both);
            }
        }
        drop(records);
        match ending {
            Ending::Fence => drop((self.records.take(), self.latest.take())),
            Ending::Exposure => self.exposures.update(|it| it + 1),
        }
    }

    fn meets_locked_access(&self, own: &OwnAccess, other: Timing) -> bool {
        let ([first, last], phase) = (&own.moments, own.moments[0].phase());
        let is_excluded = own.lock.is_some_and(|exclusive| exclusive || other.lock == Some(true));
        let may_come_first =
            phase == other.phases[0] && last.precedes_release() && other.follows_acquire;
        let may_come_last =
            phase == other.phases[1] && other.precedes_release && first.follows_acquire;
        !(is_excluded
            || may_come_first
            || may_come_last
            || own.kind == Use::Read && self.polls.get())
    }
}

fn report(
    observer: &Observer,
    own: &OwnAccess,
    other: &AccessRecord,
    Range { start, end }: Range<u32>,
) {
    let rank = observer.rank.world_rank();
    let remedy = match other.timing.lock {
        Some(_) => "put a barrier between them, or lock the window exclusively",
        None => "move one of them to another epoch",
    };
    let finding = RawFinding {
        kind: Misuse::AccessConflict,
        message: format!(
            "rank {rank} uses bytes {start} to {end} of its window while another rank accesses them; {remedy}"
        ),
        participants: vec![
            observer.participant(format!("{} them", own.kind.verb()), own.site),
            other.participant(),
        ],
    };
    // The unified memory model lets a rank poll for a put, though the value that it sees is uncertain.
    if other.timing.lock.is_some() && own.kind == Use::Read {
        observer.warn_once(finding);
    } else {
        observer.fail_with(finding);
    }
}
