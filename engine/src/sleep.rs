//! How a rank with nothing to do sleeps, and how the node notices that all of them do.
//!
//! Each rank has a word that counts its sleeps and is odd during one. A rank makes it odd and
//! then looks for news once more; a peer publishes its news and then looks at the word. So one of
//! the two always sees the other.

use crate::node::{ArenaMap, Section, control};
use crate::{Arena, Node, Slot};

const ASLEEP: u64 = 1;
const LEFT: u64 = u64::MAX - 1;

/// An order to the host: sleep while the arena's `word` holds `value`.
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
    if arena.compare_exchange(word, value, value - ASLEEP) == value {
        arena.wake(slot, word);
    }
}

/// Asks for a wake-up when anyone next changes one of `owner`'s words, where the writer cannot
/// know who waits. Call it at every sleep, once marked as asleep.
pub fn join_crowd(arena: &dyn Arena, map: &ArenaMap, owner: Slot, sleeper: Slot) {
    let word = map.find(Section::Crowd, owner) + u64::from(sleeper / 64) * 8;
    let bit = 1 << (sleeper % 64);
    // Only this sleeper sets its bit, so adding it cannot carry.
    if arena.load(word) & bit == 0 {
        arena.fetch_add(word, bit);
    }
    arena.store(map.control(owner, control::CROWDED), 1);
}

/// Wakes all who have joined `owner`'s crowd. Call it after changing a word.
#[inline(always)]
pub fn wake_crowd(arena: &impl Arena, map: &ArenaMap, owner: Slot) {
    if arena.load(map.control(owner, control::CROWDED)) != 0 {
        disperse(arena, map, owner);
    }
}

#[cold]
#[inline(never)]
fn disperse(arena: &dyn Arena, map: &ArenaMap, owner: Slot) {
    arena.store(map.control(owner, control::CROWDED), 0);
    for first in (0..=map.ranks).step_by(64) {
        let word = map.find(Section::Crowd, owner) + u64::from(first / 8);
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

/// Whether a rank neither sleeps nor has left.
pub fn can_run(arena: &dyn Arena, map: &ArenaMap, slot: Slot) -> bool {
    let value = arena.load(word(map, slot));
    value & ASLEEP == 0 && value != LEFT
}

/// Every rank's word, if all sleep or have left. A rank that computes, polls, or waits for a clock
/// or for input is not asleep here.
pub fn snapshot(arena: &dyn Arena, map: &ArenaMap) -> Option<Vec<u64>> {
    (0..map.ranks)
        .map(|slot| arena.load(word(map, slot)))
        .map(|value| (value & ASLEEP != 0 || value == LEFT).then_some(value))
        .collect()
}

pub fn has_sleeper(snapshot: &[u64]) -> bool {
    snapshot.iter().any(|&value| value != LEFT)
}

/// Tells when no rank of a node can go on by itself. For a node with no agent, that is a deadlock.
pub struct StallDetector {
    map: ArenaMap,
    previous: Option<Vec<u64>>,
}

impl StallDetector {
    /// A watch that has not looked yet.
    pub fn new(node: &Node) -> Self {
        Self { map: ArenaMap::new(node.ranks), previous: None }
    }

    /// True if every rank has left or is in the same sleep as at the last look, and not all have left.
    pub fn look(&mut self, arena: &dyn Arena) -> bool {
        let now = snapshot(arena, &self.map);
        let stalled = now.as_deref().is_some_and(has_sleeper) && now == self.previous;
        self.previous = now;
        stalled
    }
}
