//! One-sided accesses that conflict, and origin buffers that change before an access is complete.
//!
//! An origin compares its own accesses when it completes them. A fence, and the end of an exposure
//! epoch, also bring those of all origins together at their target.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use crate::buffer::Buffer;
use crate::debug::{Misuse, Observer, Participant, RawFinding, Site};
use crate::error::Result;
use crate::transport::EAGER_LIMIT;
use crate::window::{Access, Action, Window};
use crate::wit::Flavor;

/// The check of one epoch covers at most this many runs of bytes of one access, this many in all, and
/// this many origin buffers.
const SPANS_EACH: usize = 1024;
const SPANS: usize = 1 << 16;
const BUFFERS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

const USES: [Use; 4] = [Use::Read, Use::Write, Use::AtomicRead, Use::AtomicWrite];

impl Use {
    fn of(action: Action) -> Self {
        match action {
            Action::Get => Self::Read,
            Action::Put => Self::Write,
            _ if action.writes() => Self::AtomicWrite,
            _ => Self::AtomicRead,
        }
    }

    fn conflicts_with(self, other: Self) -> bool {
        let breaks =
            |one, other| one == Self::Write || (one, other) == (Self::AtomicWrite, Self::Read);
        breaks(self, other) || breaks(other, self)
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::AtomicRead => "read",
            Self::Write => "wrote",
            Self::AtomicWrite => "updated",
        }
    }
}

/// One run of bytes in a target's window, and who has used it.
#[derive(Clone)]
struct AccessRecord {
    bytes: Range<u32>,
    kind: Use,
    origin: u32,
    site: Site,
}

impl AccessRecord {
    const WORDS: usize = 2;

    fn encode(&self) -> [u64; Self::WORDS] {
        let who = self.origin << 2 | self.kind as u32;
        [(self.bytes.start, self.bytes.end), (who, self.site.0)]
            .map(|(high, low)| u64::from(high) << 32 | u64::from(low))
    }

    fn decode(&[bytes, who]: &[u64; Self::WORDS]) -> Self {
        let (kind, origin) = (USES[(who >> 32) as usize % 4], (who >> 34) as u32);
        Self { bytes: (bytes >> 32) as u32..bytes as u32, kind, origin, site: Site(who as u32) }
    }
}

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
}

impl RmaCheck {
    /// `None` for a window that is not checked. OpenSHMEM has rules of its own, and is left alone.
    pub fn new(observer: &Rc<Observer>, window: &Rc<Window>) -> Option<Rc<Self>> {
        (observer.checks_comm(&window.comm) && window.flavor != Flavor::Watched).then(|| {
            let (units, records, count, origin_buffers, inbox) = Default::default();
            let (observer, window) = (observer.clone(), window.clone());
            Rc::new(Self { observer, window, units, records, count, origin_buffers, inbox })
        })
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
        let record = |span: Range<u64>| AccessRecord {
            bytes: span.start as u32..span.end as u32,
            kind,
            origin,
            site,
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

    /// Checks the accesses to one target, or to all, which the present call completes.
    pub fn complete(&self, target: Option<u32>) {
        self.complete_records(target);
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
                let participant = |it: &AccessRecord| Participant {
                    rank: it.origin,
                    did: format!("{} them", it.kind.verb()),
                    site: it.site,
                };
                return self.observer.fail_with(RawFinding {
                    kind: Misuse::AccessConflict,
                    message: format!("accesses in one epoch conflict in bytes {start} to {end} of rank {target}'s window"),
                    participants: vec![participant(earlier), participant(record)],
                });
            }
            let held = &mut furthest[record.kind as usize];
            if held.is_none_or(|held| held.bytes.end < record.bytes.end) {
                *held = Some(record);
            }
        }
    }

    fn refuse_conflict_among(&self, words: &[u64]) {
        let mut records: Vec<_> = words.as_chunks().0.iter().map(AccessRecord::decode).collect();
        self.refuse_conflict(self.window.comm.rank, &mut records);
    }

    /// The step before a fence: sends each target the accesses to it, and checks those that this rank
    /// gets.
    pub async fn check_fence(&self, asserts_no_accesses: bool) -> Result<()> {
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
        self.refuse_conflict_among(&self.window.channel().alltoallv_words(&parts).await?);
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
        let inbox = self.inbox.take();
        let bytes: Vec<_> =
            inbox.iter().flat_map(|records| records.to_vec(&*self.window.rank.host)).collect();
        let words: Vec<_> =
            bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        self.refuse_conflict_among(&words);
    }
}

/// From a buffer's lowest byte to its highest, as far as its first runs show.
fn reach(buffer: &Buffer) -> Range<u64> {
    let spans = buffer.spans(SPANS_EACH).into_iter();
    spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)).unwrap_or(0..0)
}
