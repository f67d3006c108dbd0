//! How a rank with nothing to do sleeps, and how the node notices that all of them do.
//!
//! Each rank has a word that counts its sleeps and is odd during one. A rank makes it odd and then
//! looks for work once more; a peer publishes the work and then looks at the word. So one of the two
//! always sees the other, and no wake-up is lost.

use super::{ArenaMap, Section, control};
use crate::{Arena, Slot};

const ASLEEP: u64 = 1;
const LEFT: u64 = u64::MAX - 1;

/// A condition to sleep on, as with a futex: sleep while the arena's `word` holds `value`.
#[derive(Clone, Copy, Debug)]
pub struct Sleep {
    /// The word's offset.
    pub word: u64,
    /// Its value for as long as nothing has happened. Its low 32 bits change with it.
    pub value: u64,
}

fn word(map: &ArenaMap, slot: Slot) -> u64 {
    map.control(slot, control::SLEEP)
}

/// Marks the rank as asleep, unless `has_work` then finds some.
#[inline]
pub fn begin(
    arena: &impl Arena,
    map: &ArenaMap,
    slot: Slot,
    has_work: impl FnOnce() -> bool,
) -> Option<Sleep> {
    let word = word(map, slot);
    let value = (arena.load(word) | ASLEEP) + 2;
    arena.store(word, value);
    if has_work() {
        arena.store(word, value - ASLEEP);
        return None;
    }
    Some(Sleep { word, value })
}

/// Wakes a rank if it sleeps. Call it after publishing what the rank may wait for.
#[inline(always)]
pub fn wake(arena: &(impl Arena + ?Sized), map: &ArenaMap, slot: Slot) {
    let word = word(map, slot);
    let value = arena.load(word);
    if value & ASLEEP != 0 {
        end_sleep(arena, slot, Sleep { word, value });
    }
}

#[cold]
#[inline(never)]
fn end_sleep(arena: &(impl Arena + ?Sized), slot: Slot, Sleep { word, value }: Sleep) {
    if arena.compare_exchange(word, value, value - ASLEEP) != value {
        return;
    }
    let [list, link] =
        [control::WAKE_LIST, control::NEXT_WOKEN].map(|it| word - control::SLEEP + it);
    match arena.load(list) {
        0 => arena.wake(slot, word),
        // A link is 0 outside the list, 1 at its end, and else two more than the next rank's slot.
        first if arena.load(link) == 0 => {
            arena.release(link, arena.load(first));
            arena.release(first, u64::from(slot) + 2);
        }
        _ => {}
    }
}

/// For a simulated job, whose ranks run only in their turns: from now on a rank that is woken is put
/// in a list, and its host is not told.
pub fn list_wakes(arena: &dyn Arena, map: &ArenaMap) {
    let first = map.control(map.ranks, control::NEXT_WOKEN);
    arena.store(first, 1);
    (0..map.ranks).for_each(|slot| arena.store(map.control(slot, control::WAKE_LIST), first));
}

/// Takes the latest rank that is still awake from that list.
pub fn take_woken(arena: &dyn Arena, map: &ArenaMap) -> Option<Slot> {
    let first = map.control(map.ranks, control::NEXT_WOKEN);
    let mut listed = std::iter::from_fn(move || {
        let slot = arena.load(first).checked_sub(2)? as Slot;
        let link = map.control(slot, control::NEXT_WOKEN);
        arena.release(first, arena.load(link));
        arena.release(link, 0);
        Some(slot)
    });
    listed.find(|&slot| can_run(arena, map, slot))
}

/// Asks to be woken when anyone next changes one of `owner`'s words. This is for words whose writer
/// cannot know who waits for them, such as a lock or a full mailbox's head. Call it at every sleep,
/// once marked as asleep.
pub fn join_waiters(arena: &dyn Arena, map: &ArenaMap, owner: Slot, sleeper: Slot) {
    let word = map.find(Section::Waiters, owner) + u64::from(sleeper / 64) * 8;
    let bit = 1 << (sleeper % 64);
    // Only this sleeper sets its bit, so adding it cannot carry.
    if arena.load(word) & bit == 0 {
        arena.fetch_add(word, bit);
    }
    arena.store(map.control(owner, control::HAS_WAITERS), 1);
}

/// Wakes all who have called [`join_waiters`] for `owner`. Call it after changing one of its words.
#[inline(always)]
pub fn wake_waiters(arena: &impl Arena, map: &ArenaMap, owner: Slot) {
    if arena.load(map.control(owner, control::HAS_WAITERS)) != 0 {
        wake_all_waiters(arena, map, owner);
    }
}

#[cold]
#[inline(never)]
fn wake_all_waiters(arena: &dyn Arena, map: &ArenaMap, owner: Slot) {
    arena.store(map.control(owner, control::HAS_WAITERS), 0);
    for first in (0..=map.ranks).step_by(64) {
        let word = map.find(Section::Waiters, owner) + u64::from(first / 8);
        let mut bits = arena.load(word);
        while bits != 0 && arena.compare_exchange(word, bits, 0) != bits {
            bits = arena.load(word);
        }
        (0..64).filter(|bit| bits >> bit & 1 != 0).for_each(|bit| wake(arena, map, first + bit));
    }
}

pub fn leave(arena: &dyn Arena, map: &ArenaMap, slot: Slot) {
    arena.store(word(map, slot), LEFT);
}

pub fn has_left(arena: &dyn Arena, map: &ArenaMap, slot: Slot) -> bool {
    arena.load(word(map, slot)) == LEFT
}

/// Whether a rank neither sleeps nor has exited.
pub fn can_run(arena: &dyn Arena, map: &ArenaMap, slot: Slot) -> bool {
    let value = arena.load(word(map, slot));
    value & ASLEEP == 0 && value != LEFT
}

/// Every rank's sleep word, if all of them sleep or have exited. A rank that computes, polls, or waits
/// for a clock, an alarm or input does not count as asleep, nor does one with a thread that does.
pub fn snapshot(arena: &dyn Arena, map: &ArenaMap) -> Option<Vec<u64>> {
    let settled = |slot| {
        let value = arena.load(word(map, slot));
        let is_set = |word| arena.load(map.control(slot, word)) != 0;
        let goes_on = || is_set(control::ALARM) || is_set(control::THREAD_DUE);
        (value == LEFT || value & ASLEEP != 0 && !goes_on()).then_some(value)
    };
    let has_events = arena.load(map.control(map.ranks, control::THREAD_DUE)) != 0;
    (!has_events).then(|| (0..map.ranks).map(settled).collect())?
}

pub fn has_sleeper(snapshot: &[u64]) -> bool {
    snapshot.iter().any(|&value| value != LEFT)
}
