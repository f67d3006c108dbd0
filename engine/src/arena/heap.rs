//! Allocates from the rank's share of the arena, for words that its peers use too.

use super::{HEAP_BYTES, LINE};
use crate::Arena;

/// A block that each of its users gives up for itself, by [`release`]. Its first word counts those who
/// have.
struct Allocation {
    offset: u64,
    bytes: u64,
    users: u64,
}

/// Sizes are rounded to powers of two, and blocks are reused at their size.
pub struct Heap {
    next: u64,
    end: u64,
    allocated: Vec<Allocation>,
    free: Vec<(u64, u64)>,
    /// Released blocks are collected when this many are allocated, which keeps the cost of that
    /// amortised.
    sweep_at: usize,
}

impl Heap {
    pub fn new(start: u64) -> Self {
        Self {
            next: start,
            end: start + HEAP_BYTES,
            allocated: Vec::new(),
            free: Vec::new(),
            sweep_at: 8,
        }
    }

    /// Allocates `bytes` of unspecified content, for `users` ranks. `None` if the heap is full.
    pub fn allocate(&mut self, arena: &dyn Arena, bytes: u64, users: u64) -> Option<u64> {
        let bytes = (LINE + bytes).next_power_of_two();
        let exhausted = self.end - self.next < bytes;
        if exhausted || self.allocated.len() >= self.sweep_at {
            let returned = self
                .allocated
                .extract_if(.., |allocated| arena.load(allocated.offset) == allocated.users);
            self.free.extend(returned.map(|allocated| (allocated.offset, allocated.bytes)));
            self.sweep_at = 2 * self.allocated.len() + 8;
        }
        let offset = match self.free.iter().rposition(|&(_, size)| size == bytes) {
            Some(found) => self.free.swap_remove(found).0,
            None if exhausted => return None,
            None => {
                self.next += bytes;
                self.next - bytes
            }
        };
        arena.store(offset, 0);
        self.allocated.push(Allocation { offset, bytes, users });
        Some(offset + LINE)
    }
}

/// Gives up one user's share of a block, whichever rank allocated it.
pub fn release(arena: &dyn Arena, block: u64) {
    arena.fetch_add(block - LINE, 1);
}
