//! The engine's seams in a worker, and the words by which the coordinator steers the ranks.

use rmpi_engine::debug::RawFinding;
use rmpi_engine::{Arena, Memory, Node, Place, Platform, Slot, Strided};
use wasm_bindgen::JsCast;
use web_sys::{Performance, WorkerGlobalScope};

use crate::plan::{PAGE, Plan};
use crate::rank::{remark, wake_agent, warn};
use crate::spaces::Spaces;

/// Words that different ranks write lie this far apart.
const LINE: u32 = 128;
/// The step of `performance.now()` on an isolated page: 5 µs in Chromium, 20 µs in Firefox.
const TICK: f64 = 20e-6;
const NAP_NANOSECONDS: i64 = 20_000;

/// What the coordinator wants of the ranks.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Run,
    /// Say what you wait for.
    Explain,
    Stop,
}

/// The engine's share of the arena is followed by a page of ours: the order, then a bell a rank.
pub fn arena_pages(plan: &Plan, node: &Node) -> u32 {
    (plan.debugging(node).arena_bytes(node) / PAGE) as u32 + 1
}

/// 64 bits that nobody can guess.
pub fn random() -> u64 {
    let mut bytes = [0; 8];
    let filled =
        scope().crypto().and_then(|crypto| crypto.get_random_values_with_u8_array(&mut bytes));
    filled.expect("every worker has random numbers");
    u64::from_le_bytes(bytes)
}

fn scope() -> WorkerGlobalScope {
    js_sys::global().unchecked_into()
}

/// One worker's view of the job.
#[derive(Clone)]
pub struct TabSeams {
    spaces: Spaces,
    slot: Slot,
    /// The agent's slot is the one after them.
    ranks: u32,
    order: u32,
    clock: Performance,
    /// When the job began, on this worker's clock.
    began: f64,
}

impl TabSeams {
    pub fn new(spaces: Spaces, plan: &Plan, node: &Node, slot: Slot) -> Self {
        let clock = scope().performance().expect("every worker has a clock");
        let began = plan.began - clock.time_origin();
        let order = plan.debugging(node).arena_bytes(node) as u32;
        Self { spaces, slot, ranks: node.ranks, order, clock, began }
    }

    /// A rank sleeps on its bell, not on the engine's word, so that an order can wake it too.
    fn bell(&self, rank: Slot) -> u32 {
        self.order + LINE * (rank + 1)
    }

    #[inline]
    pub fn is_ordered_to(&self, order: Order) -> bool {
        self.spaces.load(self.order) == order as u64
    }

    pub fn give_order(&self, order: Order) {
        self.spaces.store(self.order, order as u64);
        (0..self.ranks).for_each(|rank| self.wake(rank, 0));
    }

    /// Lets the browser free the memories. No clone may be used again.
    pub fn unlink(self) {
        self.spaces.unlink();
    }

    /// Sleeps until the bell rings, unless `goes_on` finds a reason not to.
    #[inline]
    pub fn sleep_unless(&self, goes_on: impl FnOnce() -> bool) -> bool {
        let bell = self.bell(self.slot);
        let rung = self.spaces.load(bell);
        let goes_on = goes_on();
        if !goes_on {
            self.spaces.wait(bell, rung as u32, -1);
        }
        goes_on
    }

    /// Gives the core up for a moment.
    pub fn nap(&self) {
        let bell = self.bell(self.slot);
        self.spaces.wait(bell, self.spaces.load(bell) as u32, NAP_NANOSECONDS);
    }
}

impl Memory for TabSeams {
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

impl Arena for TabSeams {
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
            self.spaces.fetch_add(self.bell(rank), 1);
            self.spaces.notify(self.bell(rank));
        } else if self.slot != rank {
            wake_agent();
        }
    }
}

impl Platform for TabSeams {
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
        remark(line);
    }

    fn warn(&self, finding: RawFinding) {
        warn(&serde_json::to_string(&finding).expect("an accusation is plain data"));
    }
}
