//! A window's entry in the arena: the memory that its owner has registered, and its lock.

use super::action::Action;
use super::{Access, Range};
use crate::arena::{ArenaMap, LINE, Section, WINDOWS_BYTES, control};
use crate::buffer::{Buffer, Layout, Runs, Sequence};
use crate::error::Result;
use crate::guest::Address;
use crate::platform::Host;
use crate::wit::Flavor;
use crate::{Arena, Place, Slot, sleep};

/// How many windows a rank may have.
pub const ENTRIES: u32 = (WINDOWS_BYTES / LINE) as u32;

/// Says which window the entry belongs to, and is 0 while it is unused.
const KEY: u64 = 0;
/// The length in the high half and the address in the low one: one word, so that the two always belong
/// together.
const MEMORY: u64 = 8;
/// The flavour in the high half, and the displacement unit in the low one.
const FLAVOR_AND_UNIT: u64 = 16;
/// Where a dynamic window's regions are listed.
pub(super) const REGIONS: u64 = 24;
/// A ticket lock for readers and writers: how often it has been asked for, and how often released. Each
/// word counts shared locks in its high half, and exclusive ones in its low half.
const TICKETS: u64 = 64;
const RELEASES: u64 = 72;
/// In the entry of the window's rank 0: how many fences its members have called.
const FENCES: u64 = 80;

/// A rank that finds the update lock taken backs off for up to this many spins between tries, which
/// leaves the holder its cache lines. Beyond that, the holder's thread is probably not running.
const LONGEST_PAUSE: u32 = 1 << 10;

/// A place in the queue for a window's lock.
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

/// The checked data of an access's target, and whether its owner waits for changes to it.
pub(super) struct Located {
    data: Buffer,
    watched: bool,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(super) host: &'a Host,
    map: &'a ArenaMap,
    pub(super) owner: Slot,
    pub(super) offset: u64,
    key: u64,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn new(host: &'a Host, map: &'a ArenaMap, owner: Slot, index: u32, key: u64) -> Self {
        Self {
            host,
            map,
            owner,
            offset: map.find(Section::Windows, owner) + u64::from(index) * LINE,
            key,
        }
    }

    pub(super) fn register(self, flavor: Flavor, memory: Range, unit: u32) {
        let memory = u64::from(memory.len) << 32 | memory.address.offset();
        let flavor_and_unit = (flavor as u64) << 32 | u64::from(unit);
        for (word, value) in [
            (MEMORY, memory),
            (FLAVOR_AND_UNIT, flavor_and_unit),
            (TICKETS, 0),
            (RELEASES, 0),
            (FENCES, 0),
            (KEY, self.key),
        ] {
            self.host.store(self.offset + word, value);
        }
    }

    pub(super) fn unregister(self) {
        self.host.store(self.offset + KEY, 0);
        self.forget_regions();
    }

    #[inline]
    pub(super) fn ensure_registered(self) -> Result<()> {
        let registered = self.key != 0 && self.host.load(self.offset + KEY) == self.key;
        if registered { Ok(()) } else { Err(self.why_unregistered()) }
    }

    /// After a failure a member gives a window up by itself, perhaps before the origin has heard of that.
    #[cold]
    fn why_unregistered(self) -> crate::Error {
        match self.host.load(self.map.control(self.map.ranks, control::SURVIVES)) {
            0 => error!(Win, "the target has freed the window"),
            _ => error!(ProcFailed, "the target has given the window up after a failure"),
        }
    }

    #[inline]
    pub fn take_ticket(self, exclusive: bool) -> Ticket {
        Ticket {
            earlier: self.host.fetch_add(self.offset + TICKETS, lock_unit(exclusive)),
            exclusive,
        }
    }

    /// Takes the lock only if that needs no waiting.
    #[inline(always)]
    pub fn try_lock(self, exclusive: bool) -> bool {
        let earlier = self.host.load(self.offset + TICKETS);
        let next = earlier.wrapping_add(lock_unit(exclusive));
        Ticket { earlier, exclusive }.is_due(self.releases())
            && self.host.compare_exchange(self.offset + TICKETS, earlier, next) == earlier
    }

    pub(super) fn fences_word(self) -> u64 {
        self.offset + FENCES
    }

    #[inline]
    pub(super) fn count_fence(self) -> u64 {
        self.host.fetch_add(self.fences_word(), 1) + 1
    }

    pub(super) fn releases_word(self) -> u64 {
        self.offset + RELEASES
    }

    #[inline]
    pub fn releases(self) -> u64 {
        self.host.load(self.releases_word())
    }

    #[inline(always)]
    pub fn release(self, exclusive: bool) {
        self.host.fetch_add(self.releases_word(), lock_unit(exclusive));
        sleep::wake_waiters(self.host, self.map, self.owner);
    }

    /// Runs `work` while no other engine updates the owner's windows. It must be short, and is
    /// never suspended, so waiting is spinning.
    #[inline]
    pub(super) fn exclusively<T>(self, work: impl FnOnce() -> T) -> T {
        let word = self.map.control(self.owner, control::UPDATING);
        let mut pause = 32;
        while self.host.compare_exchange(word, 0, 1) != 0 {
            if pause > LONGEST_PAUSE {
                self.host.relax();
            } else {
                (0..pause).for_each(|_| std::hint::spin_loop());
                pause *= 2;
            }
        }
        let result = work();
        self.host.release(word, 0);
        result
    }

    #[inline(always)]
    fn bounds(self, displacement: i64) -> Result<Bounds> {
        self.ensure_registered()?;
        let (memory, flavor_and_unit) =
            (self.host.load(self.offset + MEMORY), self.host.load(self.offset + FLAVOR_AND_UNIT));
        let flavor = flavor_and_unit >> 32;
        if flavor == Flavor::Dynamic as u64 {
            // The displacement is an address. Where `MPI_Aint` has 32 bits, those in the upper half of
            // memory are negative.
            return Ok(Bounds {
                origin: Address::NULL.shifted(displacement).offset().into(),
                memory: None,
                watched: false,
            });
        }
        let memory =
            Range { address: Address::from_bits(memory as u32), len: (memory >> 32) as u32 };
        let origin = i128::from(memory.address.offset())
            + i128::from(displacement) * i128::from(flavor_and_unit as u32);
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
        check_within(start - i128::from(address.offset()), end - i128::from(address.offset()), len)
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
        self.act(&self.locate(access)?, access.action, &access.operand, &access.result)
    }

    /// Checks such an access, and finds its data.
    #[inline]
    pub(super) fn locate(self, access: &Access) -> Result<Located> {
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
        Ok(Located { data: target, watched: bounds.watched })
    }

    /// The memory of a window that is not dynamic, its displacement unit, and whether its owner waits
    /// for changes to it.
    pub(super) fn fixed(self) -> Option<(Range, u32, bool)> {
        let Bounds { memory, watched, .. } = self.bounds(0).ok()?;
        Some((memory?, self.host.load(self.offset + FLAVOR_AND_UNIT) as u32, watched))
    }

    /// Carries out a piece of an access from another node, or with no action only checks it. None of
    /// the runs is empty.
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
        let target =
            Located { data: self.shaped(&bounds, layout.finish()), watched: bounds.watched };
        action.map_or(Ok(()), |action| self.act(&target, action, operand, result))
    }

    fn shaped(self, bounds: &Bounds, layout: Layout) -> Buffer {
        Buffer::shaped(Place::guest(self.owner, bounds.origin as u64), layout)
    }

    #[inline(always)]
    pub(super) fn act(
        self,
        target: &Located,
        action: Action,
        operand: &Buffer,
        result: &Buffer,
    ) -> Result<()> {
        action.apply(self, &target.data, operand, result)?;
        if target.watched && action.writes() {
            self.note_change();
        }
        Ok(())
    }

    pub(super) fn note_change(self) {
        self.host.fetch_add(self.map.control(self.owner, control::CHANGES), 1);
        sleep::wake(self.host, self.map, self.owner);
    }
}
