//! A repeatable schedule: ranks run one at a time, and a seed decides who is next.
//!
//! Only the rank whose turn it is changes anything, so all that follows depends on the seed alone.
//! The clock and the random numbers come from here too. A simulated job takes turns in the same way, but
//! its [`Simulation`] decides whose is next, and keeps the clock.

use super::exploration::{Exploration, LOG_BYTES};
use crate::arena::{ArenaMap, control, signals};
use crate::context::derive_context;
use crate::simulation::Simulation;
use crate::{Arena, Node, Sleep, Slot, Times, sleep};

/// Nanoseconds since the job began.
const CLOCK: u64 = 0;
/// How many numbers have been drawn.
const DRAWS: u64 = 8;
/// The nanoseconds by which the clock has jumped ahead while all ranks slept or waited.
const SKIPPED: u64 = 16;
/// Then, for each rank: whether it has the turn, when its pause ends, how long its turns have lasted,
/// and two words for an [`Exploration`]. The log of that comes last.
const RANKS: u64 = 24;
const RANK_BYTES: u64 = 40;

/// How far the clock moves at each reading, and at each change of turn.
const READING_NANOSECONDS: u64 = 1_000;
const TURN_NANOSECONDS: u64 = 10_000;
/// The job begins on 1 January 2020, and up to a year's seconds later by its seed.
const FIRST_DATE: u64 = 1_577_836_800;
const DATES: u64 = 1 << 25;
/// A skewed run's clock is so many times as fast, and begins so many seconds later.
const SKEW: u64 = 1009;

/// The schedule of one node. A host calls [`begin`](Self::begin) once, runs no guest while
/// [`wait`](Self::wait) says to sleep, and [`pass`](Self::pass)es for a rank that yields, sleeps or exits.
#[derive(Clone, Copy)]
pub struct Schedule {
    seed: u64,
    start: u64,
    pub(super) map: ArenaMap,
    pub(super) exploration: Exploration,
    simulation: Option<Simulation>,
}

impl Schedule {
    pub(super) fn new(node: &Node, seed: u64, exploration: Exploration) -> Self {
        let (start, map) = (node.arena_bytes(), ArenaMap::new(node.ranks));
        Self { seed, start, map, exploration, simulation: node.simulation() }
    }

    pub(super) fn end(node: &Node) -> u64 {
        node.arena_bytes() + RANKS + RANK_BYTES * u64::from(node.ranks) + LOG_BYTES
    }

    /// Where the node keeps [`SKIPPED`], which stays 0 without a seed.
    pub(super) fn skipped(node: &Node) -> u64 {
        node.arena_bytes() + SKIPPED
    }

    fn turn(&self, slot: Slot) -> u64 {
        self.start + RANKS + RANK_BYTES * u64::from(slot)
    }

    fn pause_end(&self, slot: Slot) -> u64 {
        self.turn(slot) + 8
    }

    /// During the rank's turn, this word lacks the clock's time, which is added at the turn's end.
    fn time_used(&self, slot: Slot) -> u64 {
        self.turn(slot) + 16
    }

    pub(super) fn offer(&self, slot: Slot) -> u64 {
        self.turn(slot) + 24
    }

    pub(super) fn may_choose(&self, slot: Slot) -> u64 {
        self.turn(slot) + 32
    }

    pub(super) fn log(&self) -> u64 {
        self.turn(self.map.ranks)
    }

    fn skew(&self) -> u64 {
        if self.exploration.is_skewed { SKEW } else { 1 }
    }

    /// The next 32 random bits for a guest.
    pub fn draw(&self, arena: &dyn Arena) -> u32 {
        self.draw_turn(arena).wrapping_mul(self.skew() as u32)
    }

    /// The same, to decide who runs.
    pub(crate) fn draw_turn(&self, arena: &dyn Arena) -> u32 {
        (derive_context(self.seed, &[arena.fetch_add(self.start + DRAWS, 1)]) >> 32) as u32
    }

    /// Nanoseconds since the job began or, by the `calendar`, since 1970.
    pub fn now(&self, arena: &dyn Arena, calendar: bool) -> u64 {
        let began = if calendar {
            (FIRST_DATE + self.seed % DATES + self.skew() - 1) * 1_000_000_000
        } else {
            0
        };
        began.saturating_add(match &self.simulation {
            Some(simulation) => simulation.on(arena).read_clock(),
            None => arena.fetch_add(self.start + CLOCK, READING_NANOSECONDS * self.skew()),
        })
    }

    /// The nanoseconds for which the rank that has the turn has had it, which are its processor time.
    pub fn processor_time(&self, arena: &dyn Arena, slot: Slot) -> u64 {
        match &self.simulation {
            Some(simulation) => simulation.on(arena).processor_time(slot),
            None => arena.load(self.time_used(slot)).wrapping_add(self.now(arena, false)),
        }
    }

    /// What a simulated job has spent its time on so far.
    pub fn times(&self, arena: &dyn Arena) -> Option<Times> {
        self.simulation.as_ref().map(|simulation| simulation.on(arena).times())
    }

    /// How a rank sleeps until its turn, unless it has it.
    #[inline]
    pub fn wait(&self, arena: &dyn Arena, slot: Slot) -> Option<Sleep> {
        let word = self.turn(slot);
        (arena.load(word) == 0).then_some(Sleep { word, value: 0 })
    }

    /// Gives up a rank's turn, for at least `pause` nanoseconds.
    pub fn pass(&self, arena: &dyn Arena, slot: Slot, pause: u64) {
        // A simulated rank waits out a pause in its engine, where its operations go on meanwhile.
        match self.simulation.as_ref().map(|simulation| simulation.on(arena)) {
            Some(simulator) if sleep::has_left(arena, &self.map, slot) => simulator.note_exit(slot),
            Some(simulator) if pause == 0 => return simulator.note_poll(slot),
            Some(simulator) => return simulator.note_sleep(slot, pause),
            None => {}
        }
        self.give_up_turn(arena, slot, pause);
    }

    pub(super) fn give_up_turn(&self, arena: &dyn Arena, slot: Slot, pause: u64) {
        if let Some(simulation) = &self.simulation {
            self.can_run_at(arena, slot).inspect(|&due| simulation.on(arena).resume_at(slot, due));
            arena.release(self.turn(slot), 0);
            return self.choose(arena, Some(slot));
        }
        let turn = TURN_NANOSECONDS * self.skew();
        let now = arena.fetch_add(self.start + CLOCK, turn);
        arena.fetch_add(self.time_used(slot), now.wrapping_add(turn));
        // Some centuries, so that the clock cannot wrap.
        arena.store(self.pause_end(slot), now.saturating_add(pause).min(1 << 63));
        arena.store(self.turn(slot), 0);
        self.choose(arena, Some(slot));
    }

    /// Gives the first turn.
    pub fn begin(&self, arena: &dyn Arena) {
        self.simulation.inspect(|simulation| simulation.on(arena).begin());
        self.choose(arena, None);
    }

    fn can_run_at(&self, arena: &dyn Arena, slot: Slot) -> Option<u64> {
        if sleep::can_run(arena, &self.map, slot) {
            return Some(arena.load(self.pause_end(slot)));
        }
        let thread = arena.load(self.map.control(slot, control::THREAD_DUE));
        let dues = [signals::interruption(arena, &self.map, slot), (thread != 0).then_some(thread)];
        dues.into_iter().flatten().min().filter(|_| !sleep::has_left(arena, &self.map, slot))
    }

    /// If no rank can run, nobody gets the turn, and the job has ended or is deadlocked.
    fn choose(&self, arena: &dyn Arena, awake: Option<Slot>) {
        let next = match &self.simulation {
            Some(simulation) => simulation.on(arena).next_turn(),
            None => self.draw_next(arena),
        };
        let Some(slot) = next else { return };
        // It still sleeps if it is chosen for its alarm, a signal, a wildcard or one of its threads.
        sleep::wake(arena, &self.map, slot);
        arena.store(self.turn(slot), 1);
        if awake != Some(slot) {
            arena.wake(slot, self.turn(slot));
        }
    }

    /// Picks a rank that can run, and moves the clock on to when it can.
    fn draw_next(&self, arena: &dyn Arena) -> Option<Slot> {
        let (now, first) = (arena.load(self.start + CLOCK), self.draw_turn(arena) % self.map.ranks);
        let mut next: Option<(u64, Slot)> = None;
        for slot in (first..self.map.ranks).chain(0..first) {
            let Some(due) = self.can_run_at(arena, slot).map(|due| due.max(now)) else { continue };
            if next.is_none_or(|(best, _)| due < best) {
                next = Some((due, slot));
                if due == now {
                    break;
                }
            }
        }
        // One that sleeps for a time makes its choice when it next calls MPI.
        let chooser =
            self.chooser(arena, next.is_some()).filter(|&it| !sleep::can_run(arena, &self.map, it));
        let (due, slot) = chooser.map(|slot| (now, slot)).or(next)?;
        arena.store(self.start + CLOCK, due);
        arena.fetch_add(self.start + SKIPPED, due - now);
        arena.fetch_add(self.time_used(slot), due.wrapping_neg());
        Some(slot)
    }
}
