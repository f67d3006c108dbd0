//! One-sided accesses that conflict, and origin buffers that change before an access is complete.
//!
//! An origin compares its own accesses when it completes them. A fence, and the end of an exposure
//! epoch, also bring those of all origins together at their target, which compares them with its own
//! loads and stores too. Accesses under locks get there with the next fence, or `MPI_Win_free`.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use super::access_record::{AccessRecord, Timing, USES, Use};
use super::own_accesses::{Ending, OwnAccesses};
use crate::buffer::Buffer;
use crate::debug::causality::Moment;
use crate::debug::{Misuse, Observer, RawFinding, Site};
use crate::error::Result;
use crate::guest::Address;
use crate::transport::EAGER_LIMIT;
use crate::window::{Access, Window};
use crate::wit::Flavor;

/// The check of one epoch covers at most this many runs of bytes of one access, this many in all, and
/// this many origin buffers.
const SPANS_EACH: usize = 1024;
const SPANS: usize = 1 << 16;
const BUFFERS: usize = 256;

/// An origin buffer, as it was after its access had started.
struct OriginBuffer {
    target: u32,
    buffer: Buffer,
    reach: Range<u64>,
    hash: u32,
    site: Site,
}

/// What `--check` keeps of one window's open epochs.
pub struct RmaCheck {
    observer: Rc<Observer>,
    window: Rc<Window>,
    /// Each member's displacement unit.
    units: OnceCell<Vec<u64>>,
    /// This rank's accesses, by target, and how many they are.
    records: RefCell<BTreeMap<u32, Vec<AccessRecord>>>,
    count: Cell<usize>,
    origin_buffers: RefCell<Vec<OriginBuffer>>,
    /// Where the origins of an exposure epoch list their accesses.
    inbox: RefCell<Vec<Buffer>>,
    /// The accesses that this rank has completed under locks, each with its target and when that was.
    locked: RefCell<Vec<(u32, AccessRecord, Moment)>>,
    /// When the latest fence or `MPI_Win_start` was, by [`Moment::calls`].
    epoch_start: Cell<u64>,
    /// While the latest fence may have opened an epoch: its site, and that of a lock since.
    open_fence: Cell<Option<(Site, Option<Site>)>>,
    own: Option<Rc<OwnAccesses>>,
}

impl RmaCheck {
    /// `None` for a window that is not checked. OpenSHMEM has rules of its own, and is left alone.
    pub fn new(observer: &Rc<Observer>, window: &Rc<Window>, base: Address) -> Option<Rc<Self>> {
        (observer.checks_comm(&window.comm) && window.flavor != Flavor::Watched).then(|| {
            let (units, records, count, origin_buffers, inbox, locked, epoch_start, open_fence) =
                Default::default();
            // Threads, and ranks that share pages, have ways to synchronise that MPI does not see.
            let sees_own = observer.has_sanitizer()
                && !observer.has_threads
                && window.flavor != Flavor::Shared;
            let base = if window.flavor == Flavor::Dynamic { 0 } else { base.offset() };
            let own = sees_own.then(|| Rc::new(OwnAccesses::new(window.clone(), base)));
            let (observer, window) = (observer.clone(), window.clone());
            Rc::new(Self {
                observer,
                window,
                units,
                records,
                count,
                origin_buffers,
                inbox,
                locked,
                epoch_start,
                open_fence,
                own,
            })
        })
    }

    /// The present call synchronises the window's members.
    pub fn begin_phase(&self) {
        let (causality, rank) = (&self.observer.causality, &self.window.rank);
        if self.window.comm.size() == rank.node.world_size {
            causality.begin_phase();
        }
        self.begin_epoch();
    }

    /// The present call may open an access epoch.
    pub fn begin_epoch(&self) {
        self.epoch_start.set(self.observer.causality.now().calls);
    }

    /// The present call is `MPI_Win_sync`.
    pub fn observe_sync(&self) {
        self.own.iter().for_each(|own| own.polls.set(true));
    }

    /// A collective step of the window's creation.
    pub async fn exchange_units(&self, unit: u32) -> Result<()> {
        let units = self.window.channel().allgather_words(unit.into()).await?;
        self.units.get_or_init(|| units);
        Ok(())
    }

    /// Records an access that has been started. A `tracked` one, such as `MPI_Rget`, frees its buffers
    /// when its request completes, and is then complete at its target too if it fetches.
    pub fn record_access(&self, target: u32, access: &Access, tracked: bool) {
        let (units, site) = (self.units.get().expect("the window is ready"), self.observer.site());
        if tracked && !access.result.is_empty() {
            return self.unwatch(&access.result);
        }
        let (kind, origin) = (Use::of(access.action), self.window.rank.world_rank());
        let base = access.displacement.wrapping_mul(units[target as usize] as i64);
        let layout = access.map.layout().repeat(access.count, access.map.extent());
        let (room, mut records) =
            (SPANS_EACH.min(SPANS - self.count.get()), self.records.borrow_mut());
        let mut spans = Vec::new();
        let _: ControlFlow<()> =
            layout.try_walk(base, 0, access.len, &mut |runs| runs.list(&mut spans, room));
        self.count.set(self.count.get() + spans.len());
        let (now, lock) =
            (self.observer.causality.now(), self.window.epochs.borrow().lock_on(target));
        let timing = Timing {
            lock: lock.map(|it| it.exclusive),
            follows_acquire: lock
                .map_or(now.calls > self.epoch_start.get(), |_| now.follows_acquire),
            precedes_release: false,
            phases: [now.phase(); 2],
        };
        let open_fence = self.open_fence.get().filter(|_| lock.is_some());
        self.open_fence.set(open_fence.map(|(fence, _)| (fence, Some(site))));
        let record = |span: Range<u64>| AccessRecord {
            bytes: span.start as u32..span.end as u32,
            kind,
            origin,
            site,
            timing,
        };
        records.entry(target).or_default().extend(spans.into_iter().map(record));

        self.unwatch(&access.result);
        let (origin_buffers, written) =
            (&mut *self.origin_buffers.borrow_mut(), reach(&access.result));
        // A result that comes from another node has not been written yet.
        let result = Some(&access.result).filter(|_| self.window.entry(target).is_some());
        let apart = |it: &&Buffer| {
            result.is_some() || reach(it).end <= written.start || written.end <= reach(it).start
        };
        for buffer in Some(&access.operand).filter(apart).into_iter().chain(result) {
            if !tracked && !buffer.is_empty() && origin_buffers.len() < BUFFERS {
                let (reach, hash) = (reach(buffer), self.observer.hash_of(buffer));
                origin_buffers.push(OriginBuffer {
                    target,
                    buffer: buffer.clone(),
                    reach,
                    hash,
                    site,
                });
            }
        }
    }

    /// Stops watching the origin buffers that a result overlaps, since what MPI writes there is not the
    /// program's doing.
    fn unwatch(&self, result: &Buffer) {
        let written = reach(result);
        self.origin_buffers
            .borrow_mut()
            .retain(|it| it.reach.end <= written.start || written.end <= it.reach.start);
    }

    /// Checks the accesses to one target, or to all, which the present unlock or flush completes.
    pub fn complete(&self, target: Option<u32>) {
        let (ended, locked) = (self.complete_records(target), &mut *self.locked.borrow_mut());
        let now = self.observer.causality.now();
        for (target, records) in ended.into_iter().filter(|_| self.own.is_some()) {
            let kept = records.into_iter().take(SPANS - locked.len());
            locked.extend(kept.map(|record| (target, record, now.clone())));
        }
    }

    fn complete_records(&self, target: Option<u32>) -> BTreeMap<u32, Vec<AccessRecord>> {
        let observer = &self.observer;
        let is_meant = |other| target.is_none_or(|target| target == other);
        let origin_buffers: Vec<_> =
            self.origin_buffers.borrow_mut().extract_if(.., |it| is_meant(it.target)).collect();
        if let Some(changed) =
            origin_buffers.iter().find(|it| observer.hash_of(&it.buffer) != it.hash)
        {
            observer.fail_with(RawFinding {
                kind: Misuse::BufferChanged,
                message: "the origin's buffer was changed before a one-sided access was completed"
                    .into(),
                participants: vec![
                    observer.participant("started the access", changed.site),
                    observer.participant("completed it", observer.site()),
                ],
            });
        }
        let mut all = self.records.borrow_mut();
        let mut ended = match target {
            Some(target) => all.remove_entry(&target).into_iter().collect(),
            None => std::mem::take(&mut *all),
        };
        for (&target, records) in &mut ended {
            self.count.set(self.count.get() - records.len());
            self.refuse_conflict(target, records);
        }
        ended
    }

    fn refuse_conflict(&self, target: u32, records: &mut [AccessRecord]) {
        records.sort_by_key(|record| record.bytes.start);
        // For each kind of use, the record so far that ends furthest on.
        let mut furthest = [None::<&AccessRecord>; USES.len()];
        for record in records.iter().filter(|record| !record.bytes.is_empty()) {
            let conflicts = |it: &&AccessRecord| {
                it.bytes.end > record.bytes.start && it.kind.conflicts_with(record.kind)
            };
            if let Some(earlier) = furthest.into_iter().flatten().find(conflicts) {
                let (start, end) = (record.bytes.start, record.bytes.end.min(earlier.bytes.end));
                let target =
                    self.window.comm.world_rank_of(&self.window.rank, target).unwrap_or(target);
                return self.observer.fail_with(RawFinding {
                    kind: Misuse::AccessConflict,
                    message: format!("accesses in one epoch conflict in bytes {start} to {end} of rank {target}'s window"),
                    participants: vec![earlier.participant(), record.participant()],
                });
            }
            let held = &mut furthest[record.kind as usize];
            if held.is_none_or(|held| held.bytes.end < record.bytes.end) {
                *held = Some(record);
            }
        }
    }

    /// Checks all origins' accesses to this rank. `calls` is as for [`OwnAccesses::check`].
    fn check_target(&self, mut records: Vec<AccessRecord>, ending: Ending, calls: u64) {
        self.own.iter().for_each(|own| own.check(&self.observer, &records, ending, calls));
        records.retain(|it| it.timing.lock.is_none());
        self.refuse_conflict(self.window.comm.rank, &mut records);
    }

    /// The present call is a fence. Programs do call one that opens nothing, and then use locks. But
    /// locks between two fences that do nothing else were meant to lie in the fences' epoch.
    pub fn observe_fence(&self, may_close: bool, may_open: bool) {
        let observer = &self.observer;
        if let Some((fence, Some(access))) = self.open_fence.get().filter(|_| may_close) {
            observer.warn_once(RawFinding {
                kind: Misuse::AccessConflict,
                message: "a lock is used between two fences, whose epochs must not overlap with it; use one or the other, or give the first fence MPI_MODE_NOSUCCEED".into(),
                participants: vec![observer.participant("accessed the window under a lock", access), observer.participant("called the first fence", fence)],
            });
        }
        let opens = may_open && self.records.borrow().is_empty();
        self.open_fence.set(opens.then(|| (observer.site(), None)));
    }

    /// The step before a fence or `MPI_Win_free`: sends each target the accesses to it, and checks
    /// those that this rank gets.
    pub async fn check_fence(&self, asserts_no_accesses: bool) -> Result<()> {
        let calls = self.observer.causality.earlier_calls();
        self.begin_phase();
        let (observer, mut parts) =
            (&self.observer, vec![Vec::new(); self.window.comm.size() as usize]);
        for (target, records) in self.complete_records(None) {
            if let Some(first) = records.first().filter(|_| asserts_no_accesses) {
                observer.fail_with(RawFinding {
                    kind: Misuse::AccessConflict,
                    message: "a fence that completes an access has MPI_MODE_NOPRECEDE".into(),
                    participants: vec![
                        observer.participant("started the access", first.site),
                        observer.participant("gave the assertion", observer.site()),
                    ],
                });
            }
            parts[target as usize] = records.iter().flat_map(AccessRecord::encode).collect();
        }
        for (target, mut record, completed) in self.locked.take() {
            (record.timing.precedes_release, record.timing.phases[1]) =
                (completed.precedes_release(), completed.phase());
            parts[target as usize].extend(record.encode());
        }
        let words = self.window.channel().alltoallv_words(&parts).await?;
        self.check_target(AccessRecord::decode(&words).collect(), Ending::Fence, calls);
        Ok(())
    }

    /// What the message of `MPI_Win_complete` carries to each target: this rank's accesses to it.
    pub fn records_for(&self, targets: &[u32]) -> Result<Vec<Buffer>> {
        let ended = self.complete_records(None);
        let records_of = |target| {
            let Some(records) = ended.get(target) else { return Ok(Buffer::EMPTY) };
            let bytes = records.iter().flat_map(AccessRecord::encode).flat_map(u64::to_le_bytes);
            self.window.rank.buffer_of(&bytes.take(EAGER_LIMIT as usize).collect::<Vec<_>>())
        };
        targets.iter().map(records_of).collect()
    }

    /// A buffer for the accesses that one origin's `MPI_Win_complete` lists.
    pub fn room_for_records(&self) -> Result<Buffer> {
        let room = self.window.rank.scratch(EAGER_LIMIT)?;
        self.inbox.borrow_mut().push(room.clone());
        Ok(room)
    }

    /// Checks the accesses of all origins against each other, at the end of an exposure epoch.
    pub fn check_exposure(&self) {
        let mut records = Vec::new();
        for message in self.inbox.take() {
            let bytes = message.to_vec(&*self.window.rank.host);
            let words =
                Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
            records.extend(AccessRecord::decode(&words).filter(|it| !it.bytes.is_empty()));
        }
        self.check_target(records, Ending::Exposure, self.observer.causality.earlier_calls());
    }
}

impl Observer {
    /// The present call makes memory part of a window, which has this check.
    pub fn observe_window_memory(
        &self,
        handle: u32,
        flavor: Flavor,
        memory: &Buffer,
        check: Option<&Rc<RmaCheck>>,
    ) {
        if flavor != Flavor::Watched {
            self.watch_window(
                handle,
                memory,
                flavor == Flavor::Dynamic,
                check.and_then(|it| it.own.as_ref()),
            );
        }
    }
}

/// From a buffer's lowest byte to its highest, as far as its first runs show.
fn reach(buffer: &Buffer) -> Range<u64> {
    let spans = buffer.spans(SPANS_EACH).into_iter();
    spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)).unwrap_or(0..0)
}
