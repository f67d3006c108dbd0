//! Allocates from the rank's share of the arena, for words that its peers use too.

use crate::Arena;
use crate::node::{HEAP_BYTES, LINE};

/// An allocation that each of its users gives up for itself, by [`release`].
struct Lent {
    offset: u64,
    bytes: u64,
    users: u64,
}

/// Sizes are rounded to powers of two, and blocks are reused at their size.
pub struct Heap {
    next: u64,
    end: u64,
    lent: Vec<Lent>,
    free: Vec<(u64, u64)>,
    /// Blocks are swept when this many are lent, which keeps sweeping amortised.
    sweep_at: usize,
}

impl Heap {
    pub fn new(start: u64) -> Self {
        Self {
            next: start,
            end: start + HEAP_BYTES,
            lent: Vec::new(),
            free: Vec::new(),
            sweep_at: 8,
        }
    }

    /// Lends `bytes` of unspecified content to `users` ranks. `None` if the heap is full.
    pub fn lend(&mut self, arena: &dyn Arena, bytes: u64, users: u64) -> Option<u64> {
        let bytes = (LINE + bytes).next_power_of_two();
        let exhausted = self.end - self.next < bytes;
        if exhausted || self.lent.len() >= self.sweep_at {
            let returned = self.lent.extract_if(.., |lent| arena.load(lent.offset) == lent.users);
            self.free.extend(returned.map(|lent| (lent.offset, lent.bytes)));
            self.sweep_at = 2 * self.lent.len() + 8;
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
        self.lent.push(Lent { offset, bytes, users });
        Some(offset + LINE)
    }
}

/// Gives up one user's share of a block, whichever rank lent it.
pub fn release(arena: &dyn Arena, block: u64) {
    arena.fetch_add(block - LINE, 1);
}
