//! The symmetric heap's best-fit allocator. It is deterministic, so all PEs get the same addresses,
//! and its state lies outside the heap, so a stray put cannot corrupt it.

use alloc::collections::{BTreeMap, BTreeSet};

/// What every block's address and size is a multiple of.
pub const ALIGNMENT: u64 = 16;

pub struct Allocator {
    /// The end of each block, by its start.
    used: BTreeMap<u64, u64>,
    /// The same for the free ranges, or holes. Adjacent ones are merged.
    holes: BTreeMap<u64, u64>,
    /// The holes' sizes and starts.
    by_size: BTreeSet<(u64, u64)>,
}

impl Allocator {
    pub const fn new() -> Self {
        Self { used: BTreeMap::new(), holes: BTreeMap::new(), by_size: BTreeSet::new() }
    }

    pub fn size_of(&self, start: u64) -> Option<u64> {
        self.used.get(&start).map(|end| end - start)
    }

    /// The end of the block that holds `address`.
    #[inline]
    pub fn end_around(&self, address: u64) -> Option<u64> {
        self.used.range(..=address).next_back().map(|(_, &end)| end).filter(|&end| address < end)
    }

    /// The size of the hole that ends at `end`, or 0.
    pub fn free_before(&self, end: u64) -> u64 {
        let hole = self.holes.range(..end).next_back().filter(|(_, last)| **last == end);
        hole.map_or(0, |(start, _)| end - start)
    }

    fn remove_hole(&mut self, start: u64) -> Option<u64> {
        let end = self.holes.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        Some(end)
    }

    /// Makes a range available.
    pub fn add(&mut self, start: u64, end: u64) {
        if start < end {
            let start = start - self.free_before(start);
            self.remove_hole(start);
            let end = self.remove_hole(end).unwrap_or(end);
            self.holes.insert(start, end);
            self.by_size.insert((end - start, start));
        }
    }

    /// Allocates a block in the smallest hole in which it fits.
    pub fn allocate(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let fits =
            |&&(free, hole): &&(u64, u64)| hole.next_multiple_of(alignment) + size <= hole + free;
        let &(free, hole) = self.by_size.range((size, 0)..).find(fits)?;
        let start = hole.next_multiple_of(alignment);
        self.remove_hole(hole);
        self.add(hole, start);
        self.add(start + size, hole + free);
        self.used.insert(start, start + size);
        Some(start)
    }

    /// Resizes a block in place, if it fits.
    pub fn resize(&mut self, start: u64, size: u64) -> bool {
        let end = self.used[&start];
        let limit = self.holes.get(&end).copied().unwrap_or(end);
        let fits = start + size <= limit;
        if fits {
            self.remove_hole(end);
            self.add(start + size, limit);
            self.used.insert(start, start + size);
        }
        fits
    }

    pub fn release(&mut self, start: u64) {
        if let Some(end) = self.used.remove(&start) {
            self.add(start, end);
        }
    }

    pub fn release_all(&mut self) {
        while let Some((start, end)) = self.used.pop_first() {
            self.add(start, end);
        }
    }
}
