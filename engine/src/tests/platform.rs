//! A platform in memory, which can map its words for the engine as the native host does, or not, as in
//! a tab.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::zeroed_slice_box;

use crate::{Arena, Memory, Node, Place, Platform, Slot, Space};

pub const GUEST_BYTES: usize = 32 << 20;

struct Spaces {
    arena: Box<[AtomicU64]>,
    guests: Vec<Box<[AtomicU32]>>,
    clock: Cell<f64>,
    /// Whether each slot has been woken.
    woken: Vec<Cell<bool>>,
}

#[derive(Clone)]
pub struct Simulated {
    spaces: Rc<Spaces>,
    lends: bool,
    /// `None` for the agent, which has no guest.
    slot: Option<Slot>,
    /// Called wherever another thread could get between two accesses.
    interrupt: fn(),
}

impl Simulated {
    pub fn new(node: &Node, lends: bool, interrupt: fn()) -> Self {
        let arena = zeroed_slice_box(node.arena_bytes() as usize / 8);
        let guests = (0..node.ranks).map(|_| zeroed_slice_box(GUEST_BYTES / 4)).collect();
        let woken = vec![Cell::new(false); node.ranks as usize + 1];
        let spaces = Rc::new(Spaces { arena, guests, clock: Cell::default(), woken });
        Self { spaces, lends, slot: None, interrupt }
    }

    pub fn of_rank(&self, slot: Slot) -> Self {
        Self { slot: Some(slot), ..self.clone() }
    }

    pub fn pass_time(&self, seconds: f64) {
        self.spaces.clock.update(|now| now + seconds);
    }

    #[cfg(feature = "interleavings")]
    pub fn take_wake(&self, slot: Slot) -> bool {
        self.spaces.woken[slot as usize].take()
    }

    fn word(&self, word: u64) -> &AtomicU64 {
        assert_eq!(word % 8, 0);
        self.interrupt();
        &self.spaces.arena[word as usize / 8]
    }

    /// Calls `visit` with the bytes of each word's share of a range, and how many came before them.
    /// What it leaves in them is stored.
    fn edit(&self, start: Place, len: usize, visit: impl FnMut(usize, &mut [u8])) {
        self.interrupt();
        match start.space {
            Space::Arena => {
                let words = &self.spaces.arena;
                let load = |at: usize| words[at].load(Relaxed).to_ne_bytes();
                let store = |at: usize, bytes| words[at].store(u64::from_ne_bytes(bytes), Relaxed);
                edit_words(start.offset as usize, len, load, store, visit)
            }
            Space::Guest(slot) => {
                let words = &self.spaces.guests[slot as usize];
                let load = |at: usize| words[at].load(Relaxed).to_ne_bytes();
                let store = |at: usize, bytes| words[at].store(u32::from_ne_bytes(bytes), Relaxed);
                edit_words(start.offset as usize, len, load, store, visit)
            }
        }
    }
}

fn edit_words<const N: usize>(
    start: usize,
    len: usize,
    load: impl Fn(usize) -> [u8; N],
    store: impl Fn(usize, [u8; N]),
    mut visit: impl FnMut(usize, &mut [u8]),
) {
    let mut done = 0;
    while done < len {
        let (word, first) = ((start + done) / N, (start + done) % N);
        let (mut bytes, count) = (load(word), (N - first).min(len - done));
        // A whole word is the usual case, and is copied without a call.
        if count == N {
            visit(done, &mut bytes)
        } else {
            visit(done, &mut bytes[first..][..count])
        }
        store(word, bytes);
        done += count;
    }
}

impl Memory for Simulated {
    fn guest_size(&self) -> u64 {
        GUEST_BYTES as u64
    }

    fn read(&self, from: Place, into: &mut [u8]) {
        self.edit(from, into.len(), |at, bytes| into[at..][..bytes.len()].copy_from_slice(bytes));
    }

    fn write(&self, to: Place, from: &[u8]) {
        self.edit(to, from.len(), |at, bytes| bytes.copy_from_slice(&from[at..][..bytes.len()]));
    }

    fn copy(&self, to: Place, from: Place, len: usize) {
        let mut bytes = vec![0; len];
        self.read(from, &mut bytes);
        self.write(to, &bytes);
    }
}

impl Arena for Simulated {
    fn arena_words(&self) -> &[AtomicU64] {
        if self.lends { &self.spaces.arena } else { &[] }
    }

    fn load(&self, word: u64) -> u64 {
        self.word(word).load(Relaxed)
    }

    fn store(&self, word: u64, value: u64) {
        self.word(word).store(value, Relaxed);
    }

    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        self.word(word).fetch_add(amount, Relaxed)
    }

    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        self.word(word).compare_exchange(expected, new, Relaxed, Relaxed).unwrap_or_else(|old| old)
    }

    fn wake(&self, slot: Slot, _: u64) {
        self.interrupt();
        self.spaces.woken[slot as usize].set(true);
    }
}

impl Platform for Simulated {
    fn now(&self) -> f64 {
        self.spaces.clock.get()
    }

    fn tick(&self) -> f64 {
        1.0
    }

    fn guest_words(&self) -> &[AtomicU32] {
        self.slot.filter(|_| self.lends).map_or(&[], |slot| &self.spaces.guests[slot as usize])
    }

    fn interrupt(&self) {
        (self.interrupt)();
    }

    fn spin_until(&self, ready: &dyn Fn() -> bool) -> bool {
        ready()
    }

    fn random(&self) -> u64 {
        fastrand::u64(..)
    }

    fn log(&self, _: &str) {}
}
