//! Modelled time: a discrete-event simulation of a job on a [`Cluster`].
//!
//! There is one clock and one queue of events. An event either moves a transfer on, or gives a rank
//! the turn. A rank runs its code for real, and before each import waits until the clock has caught up
//! with what that code has cost. So the imports of all ranks happen in the order of modelled time.
//!
//! Everything lies in the arena, since engines share nothing else. Only the rank that has the turn
//! touches it, and it runs the events until the next turn itself.

mod accounts;
mod events;
mod flows;
mod messages;
mod pools;

pub use accounts::{TICKS_PER_CYCLE, Times};
pub use messages::{Arrival, Message};
pub use pools::PAYLOAD_LIMIT;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::arena::{ArenaMap, control, sleep};
use crate::{Arena, Cluster, Slot, WorkingSet};

/// A structure in the arena, whose fields are words. No structure lies at 0, which stands for none.
#[derive(Clone, Copy)]
struct Fields<'a> {
    arena: &'a dyn Arena,
    /// Its [`Arena::arena_words`]. Each event touches hundreds of words.
    words: &'a [AtomicU64],
    address: u64,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn get(self, field: u64) -> u64 {
        match self.words.get((self.address / 8 + field) as usize) {
            Some(word) => word.load(Relaxed),
            None => self.call_arena(|arena| arena.load(self.address + 8 * field)),
        }
    }

    #[inline(always)]
    fn set(self, field: u64, value: u64) {
        match self.words.get((self.address / 8 + field) as usize) {
            Some(word) => word.store(value, Relaxed),
            None => self.call_arena(|arena| arena.release(self.address + 8 * field, value)),
        }
    }

    #[cold]
    fn call_arena<T>(self, call: impl FnOnce(&dyn Arena) -> T) -> T {
        call(self.arena)
    }

    /// Gives the new value.
    fn add(self, field: u64, amount: i64) -> u64 {
        let value = self.get(field).saturating_add_signed(amount);
        self.set(field, value);
        value
    }

    fn take(self, field: u64) -> u64 {
        let value = self.get(field);
        self.set(field, 0);
        value
    }

    /// The structure that a field points to.
    fn follow(self, field: u64) -> Option<Fields<'a>> {
        Some(Self { address: self.get(field), ..self }).filter(|it| it.address != 0)
    }

    /// The structure that starts at a field.
    fn part(self, field: u64) -> Fields<'a> {
        Self { address: self.address + 8 * field, ..self }
    }
}

/// The fields of the whole simulation.
mod whole {
    /// Nanoseconds since the job began.
    pub const CLOCK: u64 = 0;
    /// When a rank last ran.
    pub const END: u64 = 1;
    /// How many events the queue holds, and how many it has ever been given.
    pub const EVENTS: u64 = 2;
    pub const SERIAL: u64 = 3;
    /// The first of the links whose flows have changed at this time.
    pub const CHANGED_LINKS: u64 = 4;
    /// Set when a signal has come from outside the job.
    pub const SIGNALLED: u64 = 5;
    /// The rank that has the turn.
    pub const TURN: u64 = 6;
    /// Its time, which is the clock's unless it has run ahead.
    pub const NOW: u64 = 7;
    /// The switch, as a link.
    pub const SWITCH: u64 = 8;
    pub const POOLS: u64 = 16;
    pub const FIELDS: u64 = 32;
}

/// The fields of a rank. Like everything that has events, it starts with its place in their queue.
mod rank {
    pub const ACCOUNT: u64 = 1;
    /// The time that it has run ahead to.
    pub const EARLIEST_TURN: u64 = 11;
    pub const MESSAGES: u64 = 12;
    /// The links by which it sends and receives within its node.
    pub const LOCAL_LINKS: u64 = 24;
    /// Those of the modelled node that has this rank's number.
    pub const NODE_LINKS: u64 = 36;
    pub const FIELDS: u64 = 48;
}

/// The clock stops here, after some centuries, so that no sum of times wraps.
const END_OF_TIME: u64 = 1 << 62;

/// How many nanoseconds a rank may run ahead of the clock.
const MOST_AHEAD: u64 = 1_000;

/// Where a job's simulation lies in its arena.
#[derive(Clone, Copy)]
pub struct Simulation {
    pub cluster: Cluster,
    map: ArenaMap,
}

/// A simulation with its arena.
#[derive(Clone, Copy)]
pub struct Simulator<'a> {
    cluster: &'a Cluster,
    map: &'a ArenaMap,
    whole: Fields<'a>,
}

impl Simulation {
    pub fn new(cluster: Cluster, ranks: u32) -> Self {
        Self { cluster, map: ArenaMap::new(ranks) }
    }

    /// The size of the arena with room for it.
    pub fn end(&self) -> u64 {
        (self.map.end + 8 * sections(&self.map)[3]).next_multiple_of(1 << 16)
    }

    /// The arena word that holds [`Simulator::now`].
    pub fn time_word(&self) -> u64 {
        self.map.end + 8 * whole::NOW
    }

    pub fn on<'a>(&'a self, arena: &'a dyn Arena) -> Simulator<'a> {
        let whole = Fields { arena, words: arena.arena_words(), address: self.map.end };
        Simulator { cluster: &self.cluster, map: &self.map, whole }
    }
}

/// In words: where the ranks, the queue of events and the pools start, and where those end.
fn sections(map: &ArenaMap) -> [u64; 4] {
    let ranks = u64::from(map.ranks);
    let queue = whole::FIELDS + ranks * rank::FIELDS;
    let pools = queue + (1 + ranks * (1 + pools::MOST_FLOWS)) * events::ENTRY_FIELDS;
    [whole::FIELDS, queue, pools, pools + ranks * pools::FIELDS_PER_RANK]
}

impl<'a> Simulator<'a> {
    fn rank(self, slot: Slot) -> Fields<'a> {
        self.whole.part(whole::FIELDS + u64::from(slot) * rank::FIELDS)
    }

    pub fn add_to(self, slot: Slot, set: &mut WorkingSet) {
        let first = (self.rank(slot).address / 8) as usize;
        self.whole.words.get(first..first + rank::LOCAL_LINKS as usize).inspect(|&it| set.add(it));
    }

    /// The time of the latest event, in nanoseconds.
    fn clock(self) -> u64 {
        self.whole.get(whole::CLOCK)
    }

    /// The time of the import that is being carried out.
    pub fn now(self) -> u64 {
        self.whole.get(whole::NOW)
    }

    /// Lets the rank that has the turn keep it for an import at a time just after the clock's. False if
    /// that is too far ahead. It saves most changes of turn, which cost more than all else.
    ///
    /// The import must only start or await messages. Those leave at the right time all the same, and
    /// match alike, but whatever arrives for the rank in between is handled that little later.
    pub fn run_ahead(self, slot: Slot, time: u64) -> bool {
        let is_near = time - self.clock() <= MOST_AHEAD;
        if is_near {
            self.whole.set(whole::NOW, time);
            self.rank(slot).set(rank::EARLIEST_TURN, time);
        }
        is_near
    }

    /// Queues every rank's first turn.
    pub fn begin(self) {
        sleep::list_wakes(self.whole.arena, self.map);
        self.set_running(true);
        (0..self.map.ranks).for_each(|slot| self.resume_at(slot, 0));
    }

    /// While events remain, the job is not deadlocked even if all of its ranks sleep.
    fn set_running(self, is_running: bool) {
        let word = self.map.control(self.map.ranks, control::THREAD_DUE);
        self.whole.arena.store(word, is_running.into());
    }

    /// Gives a rank its next turn at this time, and not at any that was given before.
    pub fn resume_at(self, slot: Slot, time: u64) {
        self.queue(self.rank(slot), time.max(self.rank(slot).get(rank::EARLIEST_TURN)));
    }

    /// For any thread of the host: has the ranks that a signal has interrupted resumed.
    pub fn note_signal(self) {
        self.whole.arena.store(self.whole.part(whole::SIGNALLED).address, 1);
    }

    /// Runs the events up to the next turn, and gives whose that is. `None` if no event is left.
    pub fn next_turn(self) -> Option<Slot> {
        let (arena, map) = (self.whole.arena, self.map);
        if self.whole.get(whole::SIGNALLED) != 0 {
            arena.store(self.whole.part(whole::SIGNALLED).address, 0);
            let is_interrupted =
                |&slot: &Slot| arena.load(map.control(slot, control::INTERRUPTED)) != 0;
            (0..map.ranks).filter(is_interrupted).for_each(|slot| sleep::wake(arena, map, slot));
        }
        loop {
            if self.first_due() != Some(self.clock()) {
                // The rank that was woken last goes first. So ranks that move in step take their turns
                // in reverse each time, and start with those that are still in the processor's caches.
                match sleep::take_woken(arena, map) {
                    Some(slot) if self.may_run_unqueued(slot) => return Some(self.give_turn(slot)),
                    Some(slot) => {
                        self.resume_at(slot, self.clock());
                        continue;
                    }
                    // Flows that start or end at the same time change each other's rates only once.
                    None => self.share_changed_links(),
                }
            }
            let Some((time, subject)) = self.take_first() else {
                self.set_running(false);
                return None;
            };
            self.whole.set(whole::CLOCK, time);
            let index = (subject.address - self.rank(0).address) / (8 * rank::FIELDS);
            if index < map.ranks.into() {
                return Some(self.give_turn(index as Slot));
            }
            self.advance_flow(subject);
        }
    }

    /// Whether a woken rank can have its turn at once, with no event to be replaced or waited for.
    fn may_run_unqueued(self, slot: Slot) -> bool {
        let rank = self.rank(slot);
        rank.get(events::PLACE) == 0 && rank.get(rank::EARLIEST_TURN) <= self.clock()
    }

    fn give_turn(self, slot: Slot) -> Slot {
        self.whole.set(whole::END, self.whole.get(whole::END).max(self.clock()));
        self.whole.set(whole::TURN, slot.into());
        self.whole.set(whole::NOW, self.clock());
        slot
    }
}
