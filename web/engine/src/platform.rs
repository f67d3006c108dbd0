//! The engine's [`Platform`] in a worker, and the shared words by which the coordinator steers the
//! ranks.

use std::cell::Cell;

use js_sys::Uint8Array;
use rmpi_engine::debug::{Debugging, RawFinding};
use rmpi_engine::{Arena, Memory, Node, Place, Platform, Slot, Strided};
use wasm_bindgen::prelude::*;
use web_sys::{Performance, WorkerGlobalScope};

use crate::rank::{log, wake_agent, warn};
use crate::spaces::{PAGE, Spaces};

/// Words that different ranks write lie this far apart, to avoid false sharing.
const CACHE_LINE: u32 = 128;
/// The step of `performance.now()` on an isolated page: 5 µs in Chromium, 20 µs in Firefox.
const TICK: f64 = 20e-6;
const NAP_NANOSECONDS: i64 = 20_000;

thread_local! {
    /// The milliseconds for which this worker has slept on its doorbell.
    pub static ASLEEP: Cell<f64> = const { Cell::new(0.0) };
}

/// What the coordinator wants of all ranks. It stands in one shared word, since a worker that is
/// blocked reads no messages.
#[wasm_bindgen]
#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    /// Go on.
    Run,
    /// Say what you wait for.
    DescribeWait,
    /// End.
    Stop,
}

/// The engine's part of the arena is followed by a page of ours: the command, then each rank's
/// doorbell.
pub fn arena_bytes(debugging: Debugging, node: &Node) -> u64 {
    debugging.arena_bytes(node) + PAGE
}

/// 64 bits that nobody can guess.
pub fn random() -> u64 {
    // A browser fills no view of shared memory.
    let (array, mut bytes) = (Uint8Array::new_with_length(8), [0; 8]);
    let filled = scope().crypto().and_then(|it| it.get_random_values_with_js_u8_array(&array));
    filled.expect("every worker has random numbers");
    array.copy_to(&mut bytes);
    u64::from_le_bytes(bytes)
}

fn scope() -> WorkerGlobalScope {
    js_sys::global().unchecked_into()
}

/// One worker's view of the job.
#[derive(Clone)]
pub struct TabPlatform {
    spaces: Spaces,
    slot: Slot,
    /// The node's ranks. The agent's slot is the one after theirs.
    ranks: u32,
    /// Where the command is in the arena.
    command: u32,
    clock: Performance,
    /// When the job began, on this worker's clock.
    began: f64,
}

impl TabPlatform {
    /// `began` is in milliseconds since 1970.
    pub fn new(spaces: Spaces, began: f64, debugging: Debugging, node: &Node, slot: Slot) -> Self {
        let clock = scope().performance().expect("every worker has a clock");
        let began = began - clock.time_origin();
        let command = debugging.arena_bytes(node) as u32;
        Self { spaces, slot, ranks: node.ranks, command, clock, began }
    }

    /// A rank sleeps on its doorbell, not on the engine's own word, so that a command can wake it
    /// too.
    pub fn doorbell(&self, rank: Slot) -> u32 {
        self.command + CACHE_LINE * (rank + 1)
    }

    #[inline]
    pub fn is_commanded_to(&self, command: Command) -> bool {
        self.spaces.load(self.command) == command as u64
    }

    pub fn command(&self, command: Command) {
        self.spaces.store(self.command, command as u64);
        (0..self.ranks).for_each(|rank| self.wake(rank, 0));
    }

    /// Lets the browser free the memories. No clone may be used again.
    pub fn unlink(self) {
        self.spaces.unlink();
    }

    /// Sleeps until the doorbell rings or the time is `until`, unless `has_work` finds a reason not to.
    #[inline]
    pub fn sleep_unless(&self, until: Option<f64>, has_work: impl FnOnce() -> bool) -> bool {
        let doorbell = self.doorbell(self.slot);
        let rung = self.spaces.load(doorbell);
        let has_work = has_work();
        if !has_work {
            self.wait(
                rung,
                until.map_or(-1, |end| ((end - self.now() + TICK).max(0.0) * 1e9) as i64),
            );
        }
        has_work
    }

    /// Gives the core up for a moment.
    pub fn nap(&self) {
        self.wait(self.spaces.load(self.doorbell(self.slot)), NAP_NANOSECONDS);
    }

    fn wait(&self, rung: u64, nanoseconds: i64) {
        let began = self.clock.now();
        self.spaces.wait(self.doorbell(self.slot), rung as u32, nanoseconds);
        ASLEEP.set(ASLEEP.get() + self.clock.now() - began);
    }
}

impl Memory for TabPlatform {
    fn guest_size(&self) -> u64 {
        self.spaces.own_size(self.slot)
    }

    fn read(&self, from: Place, into: &mut [u8]) {
        self.spaces.read(self.spaces.range(from, into.len() as u64), into.len(), 1, into);
    }

    fn write(&self, to: Place, from: &[u8]) {
        self.spaces.write(self.spaces.range(to, from.len() as u64), from.len(), 1, from);
    }

    fn copy(&self, to: Place, from: Place, len: usize) {
        let range = |place| self.spaces.range(place, len as u64);
        self.spaces.copy(range(to), range(from), len, 1);
    }

    fn read_strided(&self, from: Strided, block: usize, into: &mut [u8]) {
        let count = into.len() / block;
        self.spaces.read(self.spaces.blocks(from, block, count), block, count, into);
    }

    fn write_strided(&self, to: Strided, block: usize, from: &[u8]) {
        let count = from.len() / block;
        self.spaces.write(self.spaces.blocks(to, block, count), block, count, from);
    }

    fn copy_strided(&self, to: Strided, from: Strided, block: usize, count: usize) {
        let blocks = |blocks| self.spaces.blocks(blocks, block, count);
        self.spaces.copy(blocks(to), blocks(from), block, count);
    }
}

impl Arena for TabPlatform {
    fn load(&self, word: u64) -> u64 {
        self.spaces.load(word as u32)
    }

    fn store(&self, word: u64, value: u64) {
        self.spaces.store(word as u32, value);
    }

    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        self.spaces.fetch_add(word as u32, amount)
    }

    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        self.spaces.compare_exchange(word as u32, expected, new)
    }

    fn wake(&self, rank: Slot, _word: u64) {
        if rank < self.ranks {
            self.spaces.fetch_add(self.doorbell(rank), 1);
            self.spaces.notify(self.doorbell(rank));
        } else if self.slot != rank {
            wake_agent();
        }
    }
}

impl Platform for TabPlatform {
    fn now(&self) -> f64 {
        (self.clock.now() - self.began) / 1000.0
    }

    fn tick(&self) -> f64 {
        TICK
    }

    fn random(&self) -> u64 {
        random()
    }

    fn relax(&self) {
        self.nap();
    }

    fn log(&self, line: &str) {
        log(line);
    }

    fn warn(&self, finding: RawFinding) {
        warn(&serde_json::to_string(&finding).expect("a finding is plain data"));
    }
}
