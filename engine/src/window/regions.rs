//! The memory attached to a dynamic window, in its owner's heap, which origins search under the
//! owner's update lock.
//!
//! The regions are sorted by address, and cut into *leaves* that a *directory* lists. So a change
//! moves one leaf's items at most, however many regions there are.

use std::cell::RefCell;

use super::entry::REGIONS;
use super::{Entry, Range};
use crate::Place;
use crate::arena::LINE;
use crate::arena::heap::{self, Heap};
use crate::error::Result;
use crate::guest::Address;

/// A list's first word counts its items, and its second how many fit.
const HEADER_BYTES: u64 = 16;
/// As many as fill a heap's block of 2 KiB.
const LEAF_ITEMS: u64 = (2048 - LINE - HEADER_BYTES) / 8;

/// A list of words. A directory's are the blocks of its leaves, none of which is empty. A leaf's have
/// a region's address in their high half, and its length in their low one.
#[derive(Clone, Copy)]
struct List<'a> {
    entry: Entry<'a>,
    /// 0 for an empty list that has none yet.
    block: u64,
}

/// The start and the end of the region in a leaf's item.
fn region(item: u64) -> (u64, u64) {
    (item >> 32, (item >> 32) + u64::from(item as u32))
}

impl<'a> List<'a> {
    fn at(self, block: u64) -> Self {
        Self { block, ..self }
    }

    fn len(self) -> u64 {
        if self.block == 0 { 0 } else { self.entry.host.load(self.block) }
    }

    fn place(self, index: u64) -> u64 {
        self.block + HEADER_BYTES + 8 * index
    }

    fn get(self, index: u64) -> u64 {
        self.entry.host.load(self.place(index))
    }

    fn set(self, index: u64, item: u64) {
        self.entry.host.store(self.place(index), item);
    }

    fn leaf(self, index: u64) -> Self {
        self.at(self.get(index))
    }

    /// How many items have a key of at most `address`.
    fn count_up_to(self, address: u64, key: impl Fn(u64) -> u64) -> u64 {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if key(self.get(middle)) <= address { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Puts the items of `source` from `from` on in place of its own from `to` on.
    fn replace_tail(self, to: u64, source: Self, from: u64) {
        let (host, count) = (self.entry.host, source.len() - from);
        if count > 0 {
            let (to, from) = (Place::arena(self.place(to)), Place::arena(source.place(from)));
            host.copy(to, from, 8 * count as usize);
        }
        host.store(self.block, to + count);
    }

    fn insert(self, index: u64, item: u64) {
        self.replace_tail(index + 1, self, index);
        self.set(index, item);
    }

    fn remove(self, index: u64) {
        self.replace_tail(index, self, index + 1);
    }

    fn room(self) -> u64 {
        if self.block == 0 { 0 } else { self.entry.host.load(self.block + 8) }
    }

    /// A new, empty list with room for at least so many items.
    fn allocate(self, heap: &mut Heap, items: u64) -> Result<Self> {
        let bytes = (LINE + HEADER_BYTES + 8 * items).next_power_of_two() - LINE;
        let block = heap.allocate(self.entry.host, bytes, 1);
        let block = block.ok_or_else(|| error!(RmaAttach, "there is no room for more regions"))?;
        self.entry.host.store(block, 0);
        self.entry.host.store(block + 8, (bytes - HEADER_BYTES) / 8);
        Ok(self.at(block))
    }

    /// The same list with room for one more item, perhaps in another block.
    fn with_room(self, heap: &mut Heap) -> Result<Self> {
        if self.len() < self.room() {
            return Ok(self);
        }
        let larger = self.allocate(heap, self.len() + 1)?;
        larger.replace_tail(0, self, 0);
        self.release();
        Ok(larger)
    }

    fn release(self) {
        if self.block != 0 {
            heap::release(self.entry.host, self.block);
        }
    }

    /// For a directory: the index of the leaf for an address, and how many of that leaf's regions
    /// start at or before it.
    fn locate(self, address: u64) -> (u64, u64) {
        let start = |item| region(item).0;
        let index = self.count_up_to(address, |leaf| start(self.at(leaf).get(0))).saturating_sub(1);
        (index, if self.len() == 0 { 0 } else { self.leaf(index).count_up_to(address, start) })
    }

    /// For a directory: the regions from the last that starts at or before a located address.
    fn regions_around(self, (first, before): (u64, u64)) -> impl Iterator<Item = (u64, u64)> + 'a {
        (first..self.len()).flat_map(move |index| {
            let leaf = self.leaf(index);
            let from = if index == first { before.saturating_sub(1) } else { 0 };
            (from..leaf.len()).map(move |at| region(leaf.get(at)))
        })
    }

    /// For a directory that has room for another leaf.
    fn add_region(self, heap: &mut Heap, (index, at): (u64, u64), item: u64) -> Result<()> {
        if self.len() == 0 {
            self.insert(0, self.allocate(heap, 1)?.block);
        }
        let leaf = self.leaf(index);
        if leaf.len() < LEAF_ITEMS {
            let leaf = leaf.with_room(heap)?;
            self.set(index, leaf.block);
            leaf.insert(at, item);
            return Ok(());
        }
        // Regions that come in the order of their addresses, up or down, leave full leaves behind.
        let is_at_an_end = at == 0 || (index + 1, at) == (self.len(), LEAF_ITEMS);
        let kept = if is_at_an_end { at } else { LEAF_ITEMS / 2 };
        let next = self.allocate(heap, LEAF_ITEMS)?;
        next.replace_tail(0, leaf, kept);
        leaf.replace_tail(kept, leaf, LEAF_ITEMS);
        self.insert(index + 1, next.block);
        if at > kept || kept == LEAF_ITEMS {
            next.insert(at - kept, item)
        } else {
            leaf.insert(at, item)
        }
        Ok(())
    }

    /// For a directory. Sparse neighbours are joined, so that the heap holds no more than they need.
    fn remove_region(self, index: u64, at: u64) {
        let leaf = self.leaf(index);
        leaf.remove(at);
        if leaf.len() == 0 {
            leaf.release();
            return self.remove(index);
        }
        for second in [index + 1, index] {
            if (1..self.len()).contains(&second) {
                let (first, rest) = (self.leaf(second - 1), self.leaf(second));
                if first.len() + rest.len() <= 3 * LEAF_ITEMS / 4 {
                    first.replace_tail(first.len(), rest, 0);
                    rest.release();
                    self.remove(second);
                }
            }
        }
    }
}

impl<'a> Entry<'a> {
    fn with_directory<T>(self, work: impl FnOnce(List<'a>) -> T) -> T {
        self.exclusively(|| {
            work(List { entry: self, block: self.host.load(self.offset + REGIONS) })
        })
    }

    pub fn attach(self, heap: &RefCell<Heap>, memory: Range) -> Result<()> {
        let (start, end) =
            (memory.address.offset(), memory.address.offset() + u64::from(memory.len));
        self.with_directory(|directory| {
            let place = directory.locate(start);
            let overlaps = |(first, last)| if first <= start { last > start } else { first < end };
            ensure!(
                !directory.regions_around(place).take(2).any(overlaps),
                RmaAttach,
                "the {} bytes at {start} overlap memory that is attached",
                memory.len
            );
            let heap = &mut heap.borrow_mut();
            let directory = directory.with_room(heap)?;
            self.host.store(self.offset + REGIONS, directory.block);
            directory.add_region(heap, place, start << 32 | u64::from(memory.len))
        })
    }

    pub fn detach(self, address: Address) -> Result<()> {
        self.with_directory(|directory| {
            let (index, after) = directory.locate(address.offset());
            ensure!(
                after > 0 && region(directory.leaf(index).get(after - 1)).0 == address.offset(),
                RmaAttach,
                "no memory is attached at {address}"
            );
            directory.remove_region(index, after - 1);
            Ok(())
        })
    }

    /// Whether regions cover the bytes from `start` to `end` without a gap.
    pub(super) fn is_attached(self, start: i128, end: i128) -> bool {
        let (Ok(start), Ok(end)) = (u64::try_from(start), u64::try_from(end)) else { return false };
        self.with_directory(|directory| {
            let mut covered = start;
            for (first, last) in directory.regions_around(directory.locate(start)) {
                if first > covered || covered >= end {
                    break;
                }
                covered = covered.max(last);
            }
            covered >= end
        })
    }

    pub(super) fn forget_regions(self) {
        self.with_directory(|directory| {
            (0..directory.len()).for_each(|index| directory.leaf(index).release());
            directory.release();
            self.host.store(self.offset + REGIONS, 0);
        });
    }
}
