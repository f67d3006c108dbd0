//! The words by which a signal from outside reaches a rank, and by which others see its alarm.

use super::{ArenaMap, control, sleep};
use crate::{Arena, Slot};

/// Marks the signals of `set` as pending at each rank that handles them, and tells whether any does.
pub fn send(arena: &dyn Arena, map: &ArenaMap, set: u64, wakes: bool) -> bool {
    let mut is_handled = false;
    for slot in 0..map.ranks {
        let handled = arena.load(map.control(slot, control::HANDLED_SIGNALS)) & set;
        if handled != 0 {
            update(arena, map.control(slot, control::PENDING_SIGNALS), |old| old | handled);
            arena.store(map.control(slot, control::INTERRUPTED), 1);
            if wakes {
                sleep::wake(arena, map, slot);
            }
            is_handled = true;
        }
    }
    is_handled
}

/// The rank's pending signals, which are then no longer pending.
pub fn take(arena: &dyn Arena, map: &ArenaMap, slot: Slot) -> u64 {
    let pending = map.control(slot, control::PENDING_SIGNALS);
    if arena.load(pending) == 0 {
        return 0;
    }
    // In this order, a signal that comes in between is never left pending with no interruption.
    arena.store(map.control(slot, control::INTERRUPTED), 0);
    update(arena, pending, |_| 0)
}

/// When a wait of the rank is to be interrupted, in nanoseconds of its clock. It is 0 once a signal
/// has come.
pub fn interruption(arena: &dyn Arena, map: &ArenaMap, slot: Slot) -> Option<u64> {
    if arena.load(map.control(slot, control::INTERRUPTED)) != 0 {
        return Some(0);
    }
    Some(arena.load(map.control(slot, control::ALARM))).filter(|&alarm| alarm != 0)
}

/// Returns the old value.
fn update(arena: &dyn Arena, word: u64, change: impl Fn(u64) -> u64) -> u64 {
    loop {
        let old = arena.load(word);
        if arena.compare_exchange(word, old, change(old)) == old {
            return old;
        }
    }
}
