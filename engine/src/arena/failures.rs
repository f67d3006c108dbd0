//! In a job that survives failures: the node's log of its ranks that have failed, and the words by which
//! its ranks meet in `MPI_Finalize`.

use super::{ArenaMap, FINISHED_CALLS_BYTES, Section, control, sleep};
use crate::{Arena, Slot};

/// For each communicator of a rank that has failed: its context, and how many collective calls the
/// rank had finished on it. The other members can still finish those.
pub type FinishedCalls = Vec<[u64; 2]>;

/// No more communicators than this are listed.
pub const MOST_LISTED: usize = FINISHED_CALLS_BYTES as usize / 16 - 1;

/// One of the words that the whole node shares.
fn of_node(map: &ArenaMap, word: u64) -> u64 {
    map.control(map.ranks, word)
}

fn wake_all(arena: &dyn Arena, map: &ArenaMap) {
    (0..=map.ranks).for_each(|slot| sleep::wake(arena, map, slot));
}

/// Adds a rank to the log, once it will post no more packets.
pub fn announce(arena: &dyn Arena, map: &ArenaMap, slot: Slot, finished: &[[u64; 2]]) {
    let list = map.find(Section::FinishedCalls, slot);
    let words = [finished.len() as u64].into_iter().chain(finished.as_flattened().iter().copied());
    (list..).step_by(8).zip(words).for_each(|(word, value)| arena.store(word, value));
    let index = arena.fetch_add(of_node(map, control::FAILURES), 1) as Slot;
    arena.store(map.control(index, control::FAILURE_LOG), u64::from(slot) + 1);
    wake_all(arena, map);
}

/// The rank at this place in the log, if so many have failed.
pub fn logged(arena: &dyn Arena, map: &ArenaMap, index: u32) -> Option<Slot> {
    Some(arena.load(map.control(index, control::FAILURE_LOG)).checked_sub(1)? as Slot)
}

pub fn finished_calls(arena: &dyn Arena, map: &ArenaMap, slot: Slot) -> FinishedCalls {
    let word = |index: u64| arena.load(map.find(Section::FinishedCalls, slot) + 8 * index);
    (0..word(0)).map(|pair| [word(1 + 2 * pair), word(2 + 2 * pair)]).collect()
}

/// Counts a rank that has called `MPI_Finalize`, or never will. Without an agent, the last one
/// releases all. With one, that is up to the agent, which hears from the other nodes too.
pub fn enter_finalize(arena: &dyn Arena, map: &ArenaMap, has_agent: bool) {
    if arena.fetch_add(of_node(map, control::FINALIZING), 1) + 1 < map.ranks.into() {
        return;
    }
    if has_agent { sleep::wake(arena, map, map.ranks) } else { release(arena, map) }
}

pub fn have_all_entered(arena: &dyn Arena, map: &ArenaMap) -> bool {
    arena.load(of_node(map, control::FINALIZING)) == map.ranks.into()
}

pub fn release(arena: &dyn Arena, map: &ArenaMap) {
    arena.store(release_word(map), 1);
    wake_all(arena, map);
}

/// It is 0 until the ranks may return from `MPI_Finalize`.
pub fn release_word(map: &ArenaMap) -> u64 {
    of_node(map, control::FINALIZED)
}
