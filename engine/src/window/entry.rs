//! A window's entry in the arena: the memory that its owner has registered, and its lock.

use super::action::Action;
use super::{Access, Range};
use crate::buffer::Buffer;
use crate::datatype::{Layout, Runs, Sequence};
use crate::error::Result;
use crate::host::Host;
use crate::node::{ArenaMap, LINE, Section, WINDOWS_BYTES, control};
use crate::wit::Flavor;
use crate::{Arena, Place, Slot, sleep};

/// How many windows a rank may have.
pub const ENTRIES: u32 = (WINDOWS_BYTES / LINE) as u32;

/// Says which window the entry is, and is 0 while it is none.
const KEY: u64 = 0;
/// The length above the address, in one word so that the two always belong together.
const MEMORY: u64 = 8;
/// The flavour above the displacement unit.
const TERMS: u64 = 16;
/// Where a dynamic window's regions are listed, how many there are, and how many fit.
pub(super) const REGIONS: u64 = 24;
pub(super) const REGION_COUNT: u64 = 32;
pub(super) const REGION_ROOM: u64 = 40;
/// The lock: how often it has been asked for and given back, shared above exclusive.
const TICKETS: u64 = 64;
const RELEASES: u64 = 72;
/// In the entry of the window's rank 0: how many fences its members have called.
const FENCES: u64 = 80;

/// A rank that finds the update lock taken pauses for up to so many spins between tries, which
/// leaves the holder its cache lines. Beyond that, the holder's thread is probably not running.
const LONGEST_PAUSE: u32 = 1 << 10;

/// A place in the line for a window's lock.
#[derive(Clone, Copy)]
pub struct Ticket {
    earlier: u64,
    exclusive: bool,
}

impl Ticket {
    /// An exclusive lock waits for all earlier ones, a shared lock for the exclusive ones.
    #[inline]
    pub fn is_due(self, releases: u64) -> bool {
        if self.exclusive {
            releases == self.earlier
        } else {
            releases as u32 == self.earlier as u32
        }
    }
}

fn lock_unit(exclusive: bool) -> u64 {
    if exclusive { 1 } else { 1 << 32 }
}

/// Checks bytes that are counted from the start of a window of `len`.
#[inline(always)]
pub(super) fn check_within(start: i128, end: i128, len: u32) -> Result<()> {
    ensure!(
        start >= 0 && end <= len.into(),
        RmaRange,
        "bytes {start} to {end} are not within the target's window of {len}"
    );
    Ok(())
}

/// What a displacement counts from, and what it may reach.
struct Bounds {
    origin: i128,
    /// `None` for a dynamic window.
    memory: Option<Range>,
    watched: bool,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(super) seams: &'a Host,
    map: &'a ArenaMap,
    pub(super) owner: Slot,
    pub(super) offset: u64,
    key: u64,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn new(seams: &'a Host, map: &'a ArenaMap, owner: Slot, index: u32, key: u64) -> Self {
        Self {
            seams,
            map,
            owner,
            offset: map.find(Section::Windows, owner) + u64::from(index) * LINE,
            key,
        }
    }

    pub(super) fn register(self, flavor: Flavor, memory: Range, unit: u32) {
        let memory = u64::from(memory.len) << 32 | u64::from(memory.address);
        let terms = (flavor as u64) << 32 | u64::from(unit);
        for (word, value) in [
            (MEMORY, memory),
            (TERMS, terms),
            (TICKETS, 0),
            (RELEASES, 0),
            (FENCES, 0),
            (KEY, self.key),
        ] {
            self.seams.store(self.offset + word, value);
        }
    }

    pub(super) fn unregister(self) {
        self.seams.store(self.offset + KEY, 0);
        self.forget_regions();
    }

    #[inline]
    pub(super) fn ensure_registered(self) -> Result<()> {
        let registered = self.key != 0 && self.seams.load(self.offset + KEY) == self.key;
        ensure!(registered, Win, "the target has freed the window");
        Ok(())
    }

    #[inline]
    pub fn take_ticket(self, exclusive: bool) -> Ticket {
        Ticket {
            earlier: self.seams.fetch_add(self.offset + TICKETS, lock_unit(exclusive)),
            exclusive,
        }
    }

    /// Takes the lock only if that needs no waiting.
    #[inline(always)]
    pub fn try_lock(self, exclusive: bool) -> bool {
        let earlier = self.seams.load(self.offset + TICKETS);
        let next = earlier.wrapping_add(lock_unit(exclusive));
        Ticket { earlier, exclusive }.is_due(self.releases())
            && self.seams.compare_exchange(self.offset + TICKETS, earlier, next) == earlier
    }

    pub(super) fn fences_word(self) -> u64 {
        self.offset + FENCES
    }

    #[inline]
    pub(super) fn count_fence(self) -> u64 {
        self.seams.fetch_add(self.fences_word(), 1) + 1
    }

    pub(super) fn releases_word(self) -> u64 {
        self.offset + RELEASES
    }

    #[inline]
    pub fn releases(self) -> u64 {
        self.seams.load(self.releases_word())
    }

    #[inline(always)]
    pub fn release(self, exclusive: bool) {
        self.seams.fetch_add(self.releases_word(), lock_unit(exclusive));
        sleep::wake_crowd(self.seams, self.map, self.owner);
    }

    /// Runs `work` while no other engine updates the owner's windows. It must be short, and is
    /// never suspended, so waiting is spinning.
    #[inline]
    pub(super) fn exclusively<T>(self, work: impl FnOnce() -> T) -> T {
        let word = self.map.control(self.owner, control::UPDATING);
        let mut pause = 32;
        while self.seams.compare_exchange(word, 0, 1) != 0 {
            if pause > LONGEST_PAUSE {
                self.seams.relax();
            } else {
                (0..pause).for_each(|_| std::hint::spin_loop());
                pause *= 2;
            }
        }
        let result = work();
        self.seams.release(word, 0);
        result
    }

    #[inline(always)]
    fn bounds(self, displacement: i64) -> Result<Bounds> {
        self.ensure_registered()?;
        let (memory, terms) =
            (self.seams.load(self.offset + MEMORY), self.seams.load(self.offset + TERMS));
        let flavor = terms >> 32;
        if flavor == Flavor::Dynamic as u64 {
            // An MPI_Aint has 32 bits and a sign, so the upper half of memory is negative.
            return Ok(Bounds {
                origin: (displacement as u32).into(),
                memory: None,
                watched: false,
            });
        }
        let memory = Range { address: memory as u32, len: (memory >> 32) as u32 };
        let origin =
            i128::from(memory.address) + i128::from(displacement) * i128::from(terms as u32);
        Ok(Bounds { origin, memory: Some(memory), watched: flavor == Flavor::Watched as u64 })
    }

    /// Checks the bytes from `low` to `high`, counted from the displacement.
    #[inline(always)]
    fn check(self, bounds: &Bounds, (low, high): (i128, i128)) -> Result<()> {
        let (start, end) = (bounds.origin + low, bounds.origin + high);
        let Some(Range { address, len }) = bounds.memory else {
            ensure!(
                self.is_attached(start, end),
                RmaRange,
                "the target has not attached its bytes from {start} to {end}"
            );
            return Ok(());
        };
        check_within(start - i128::from(address), end - i128::from(address), len)
    }

    fn check_runs(self, bounds: &Bounds, runs: Runs) -> Result<()> {
        self.check(bounds, runs.span()).or_else(|error| match bounds.memory {
            Some(_) => Err(error),
            // The blocks may lie in different regions.
            None => (0..runs.count).try_for_each(|block| {
                let start = i128::from(runs.offset) + i128::from(block) * i128::from(runs.stride);
                self.check(bounds, (start, start + i128::from(runs.block)))
            }),
        })
    }

    /// Carries out an access of at least one byte.
    #[inline]
    pub fn access(self, access: &Access) -> Result<()> {
        let bounds = self.bounds(access.displacement)?;
        let (map, count) = (access.map, access.count);
        let span = map.span(count);
        let checked = self.check(&bounds, span);
        let target = if map.is_dense(count) {
            checked?;
            Buffer::plain(Place::guest(self.owner, (bounds.origin + span.0) as u64), access.len)
        } else {
            let layout = map.layout().repeat(count, map.extent());
            if bounds.memory.is_none() && checked.is_err() {
                let mut checked = Ok(());
                layout.walk(0, layout.size(), |runs| {
                    checked = checked.clone().and_then(|()| self.check_runs(&bounds, runs))
                });
                checked?;
            } else {
                checked?;
            }
            self.shaped(&bounds, layout).slice(0, access.len)
        };
        self.act(&bounds, access.action, &target, &access.operand, &access.result)
    }

    /// The memory of a window that is not dynamic, its unit, and whether it is watched.
    pub(super) fn fixed(self) -> Option<(Range, u32, bool)> {
        let Bounds { memory, watched, .. } = self.bounds(0).ok()?;
        Some((memory?, self.seams.load(self.offset + TERMS) as u32, watched))
    }

    /// Carries out a piece of an access that came over a link, or with no action only checks it.
    /// None of the runs is empty.
    pub(super) fn access_runs(
        self,
        displacement: i64,
        runs: &[Runs],
        action: Option<Action>,
        operand: &Buffer,
        result: &Buffer,
    ) -> Result<()> {
        let bounds = self.bounds(displacement)?;
        let mut layout = Sequence::default();
        for &runs in runs {
            self.check_runs(&bounds, runs)?;
            layout
                .push(Layout::run(runs.block).repeat(runs.count, runs.stride).shifted(runs.offset));
        }
        let target = self.shaped(&bounds, layout.finish());
        action.map_or(Ok(()), |action| self.act(&bounds, action, &target, operand, result))
    }

    fn shaped(self, bounds: &Bounds, layout: Layout) -> Buffer {
        Buffer::shaped(Place::guest(self.owner, bounds.origin as u64), layout)
    }

    #[inline(always)]
    fn act(
        self,
        bounds: &Bounds,
        action: Action,
        target: &Buffer,
        operand: &Buffer,
        result: &Buffer,
    ) -> Result<()> {
        action.apply(self, target, operand, result)?;
        if bounds.watched && action.writes() {
            self.note_change();
        }
        Ok(())
    }

    pub(super) fn note_change(self) {
        self.seams.fetch_add(self.map.control(self.owner, control::CHANGES), 1);
        sleep::wake(self.seams, self.map, self.owner);
    }
}
