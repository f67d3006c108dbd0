//! One-sided accesses that conflict, and origin buffers that change before an access is complete.
//!
//! An origin compares its own accesses when it completes them. A fence, and the end of an exposure
//! epoch, also bring those of all origins together at their target.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use crate::buffer::Buffer;
use crate::debug::{Misuse, Participant, RawFinding, Site};
use crate::error::Result;
use crate::transport::EAGER_LIMIT;
use crate::window::{Access, Action, Window};
use crate::wit::Flavor;

/// An epoch's check covers so many runs of bytes of one access, so many in all, and so many buffers.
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
struct Touch {
    bytes: Range<u32>,
    kind: Use,
    origin: u32,
    site: Site,
}

impl Touch {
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
struct Lent {
    target: u32,
    buffer: Buffer,
    reach: Range<u64>,
    hash: u32,
    site: Site,
}

/// What a strict job keeps of a window's open epochs.
#[derive(Default)]
pub struct Audit {
    /// Each member's displacement unit. Unset for a window that is not checked.
    units: OnceCell<Vec<u64>>,
    touches: RefCell<BTreeMap<u32, Vec<Touch>>>,
    count: Cell<usize>,
    lent: RefCell<Vec<Lent>>,
    /// Where the origins of an exposure epoch list their accesses.
    inbox: RefCell<Vec<Buffer>>,
}

impl Window {
    /// A step of the window's creation. OpenSHMEM has rules of its own, and is left alone.
    pub(crate) async fn open_audit(&self, unit: u32) -> Result<()> {
        if self.comm.is_checked(&self.rank) && self.flavor != Flavor::Watched {
            let units = self.channel().gather_words(unit.into()).await?;
            self.audit.units.get_or_init(|| units);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn is_audited(&self) -> bool {
        self.audit.units.get().is_some()
    }

    /// Notes an access that has been started. A `tracked` one gives its buffers back with its request,
    /// and is then complete at its target too if it fetches.
    pub(crate) fn audit_access(&self, target: u32, access: &Access, tracked: bool) {
        let (audit, site) = (&self.audit, self.rank.site());
        let Some(units) = audit.units.get() else { return };
        if tracked && !access.result.is_empty() {
            return self.spare(&access.result);
        }
        let (kind, origin) = (Use::of(access.action), self.rank.world_rank());
        let base = access.displacement.wrapping_mul(units[target as usize] as i64);
        let layout = access.map.layout().repeat(access.count, access.map.extent());
        let (room, mut touches) =
            (SPANS_EACH.min(SPANS - audit.count.get()), audit.touches.borrow_mut());
        let mut spans = Vec::new();
        let _: ControlFlow<()> =
            layout.try_walk(base, 0, access.len, &mut |runs| runs.list(&mut spans, room));
        audit.count.set(audit.count.get() + spans.len());
        let touch = |span: Range<u64>| Touch {
            bytes: span.start as u32..span.end as u32,
            kind,
            origin,
            site,
        };
        touches.entry(target).or_default().extend(spans.into_iter().map(touch));

        self.spare(&access.result);
        let (lent, written) = (&mut *audit.lent.borrow_mut(), reach(&access.result));
        // A result that comes from another node has not been written yet.
        let result = Some(&access.result).filter(|_| self.entry(target).is_some());
        let apart = |it: &&Buffer| {
            result.is_some() || reach(it).end <= written.start || written.end <= reach(it).start
        };
        for buffer in Some(&access.operand).filter(apart).into_iter().chain(result) {
            if !tracked && !buffer.is_empty() && lent.len() < BUFFERS {
                let (reach, hash) = (reach(buffer), self.rank.hash_of(buffer));
                lent.push(Lent { target, buffer: buffer.clone(), reach, hash, site });
            }
        }
    }

    /// Stops watching the buffers that a result reaches into: what MPI writes is not the program's doing.
    fn spare(&self, result: &Buffer) {
        let written = reach(result);
        self.audit
            .lent
            .borrow_mut()
            .retain(|it| it.reach.end <= written.start || written.end <= it.reach.start);
    }

    /// Checks the accesses to one target, or to all, which the present call completes.
    #[inline]
    pub(crate) fn audit_completion(&self, target: Option<u32>) {
        if self.is_audited() {
            self.complete_touches(target);
        }
    }

    fn complete_touches(&self, target: Option<u32>) -> BTreeMap<u32, Vec<Touch>> {
        let (audit, rank) = (&self.audit, &*self.rank);
        let is_meant = |other| target.is_none_or(|target| target == other);
        let lent: Vec<_> =
            audit.lent.borrow_mut().extract_if(.., |it| is_meant(it.target)).collect();
        if let Some(changed) = lent.iter().find(|it| rank.hash_of(&it.buffer) != it.hash) {
            rank.accuse(RawFinding {
                kind: Misuse::BufferChanged,
                message: "the origin's buffer was changed before a one-sided access was completed"
                    .into(),
                participants: vec![
                    rank.participant("started the access", changed.site),
                    rank.participant("completed it", rank.site()),
                ],
            });
        }
        let mut all = audit.touches.borrow_mut();
        let mut ended = match target {
            Some(target) => all.remove_entry(&target).into_iter().collect(),
            None => std::mem::take(&mut *all),
        };
        for (&target, touches) in &mut ended {
            audit.count.set(audit.count.get() - touches.len());
            self.refuse_conflict(target, touches);
        }
        ended
    }

    fn refuse_conflict(&self, target: u32, touches: &mut [Touch]) {
        touches.sort_by_key(|touch| touch.bytes.start);
        // For each use, the touch so far that reaches furthest.
        let mut furthest = [None::<&Touch>; USES.len()];
        for touch in touches.iter().filter(|touch| !touch.bytes.is_empty()) {
            let conflicts = |it: &&Touch| {
                it.bytes.end > touch.bytes.start && it.kind.conflicts_with(touch.kind)
            };
            if let Some(earlier) = furthest.into_iter().flatten().find(conflicts) {
                let (start, end) = (touch.bytes.start, touch.bytes.end.min(earlier.bytes.end));
                let target = self.comm.world_rank_of(&self.rank, target).unwrap_or(target);
                let participant = |it: &Touch| Participant {
                    rank: it.origin,
                    did: format!("{} them", it.kind.verb()),
                    site: it.site,
                };
                return self.rank.accuse(RawFinding {
                    kind: Misuse::AccessConflict,
                    message: format!("accesses in one epoch conflict in bytes {start} to {end} of rank {target}'s window"),
                    participants: vec![participant(earlier), participant(touch)],
                });
            }
            let held = &mut furthest[touch.kind as usize];
            if held.is_none_or(|held| held.bytes.end < touch.bytes.end) {
                *held = Some(touch);
            }
        }
    }

    fn refuse_conflict_among(&self, words: &[u64]) {
        let mut touches: Vec<_> = words.as_chunks().0.iter().map(Touch::decode).collect();
        self.refuse_conflict(self.comm.rank, &mut touches);
    }

    /// The step before a fence of an audited window.
    pub(crate) async fn audit_fence(&self, asserts_no_accesses: bool) -> Result<()> {
        let (rank, mut letters) = (&*self.rank, vec![Vec::new(); self.comm.size() as usize]);
        for (target, touches) in self.complete_touches(None) {
            if let Some(first) = touches.first().filter(|_| asserts_no_accesses) {
                rank.accuse(RawFinding {
                    kind: Misuse::AccessConflict,
                    message: "a fence that completes an access has MPI_MODE_NOPRECEDE".into(),
                    participants: vec![
                        rank.participant("started the access", first.site),
                        rank.participant("gave the assertion", rank.site()),
                    ],
                });
            }
            letters[target as usize] = touches.iter().flat_map(Touch::encode).collect();
        }
        self.refuse_conflict_among(&self.channel().post_words(&letters).await?);
        Ok(())
    }

    /// What the signal of `MPI_Win_complete` carries to each target.
    pub(crate) fn letters_for(&self, targets: &[u32]) -> Result<Vec<Buffer>> {
        let ended = if self.is_audited() { self.complete_touches(None) } else { BTreeMap::new() };
        let letter = |target| {
            let Some(touches) = ended.get(target) else { return Ok(Buffer::EMPTY) };
            let bytes = touches.iter().flat_map(Touch::encode).flat_map(u64::to_le_bytes);
            self.rank.buffer_of(&bytes.take(EAGER_LIMIT as usize).collect::<Vec<_>>())
        };
        targets.iter().map(letter).collect()
    }

    /// Room for one origin's letter.
    pub(crate) fn room_for_letter(&self) -> Result<Buffer> {
        if !self.is_audited() {
            return Ok(Buffer::EMPTY);
        }
        let room = self.rank.scratch(EAGER_LIMIT)?;
        self.audit.inbox.borrow_mut().push(room.clone());
        Ok(room)
    }

    /// For the end of an exposure epoch.
    pub(crate) fn audit_letters(&self) {
        let inbox = self.audit.inbox.take();
        let bytes: Vec<_> =
            inbox.iter().flat_map(|letter| letter.to_vec(&*self.rank.seams)).collect();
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
