//! The memory attached to a dynamic window: a sorted list in its owner's heap, which origins
//! search under the owner's update lock.

use std::cell::RefCell;

use super::entry::{REGION_COUNT, REGION_ROOM, REGIONS};
use super::{Entry, Range};
use crate::Place;
use crate::arena::LINE;
use crate::arena::heap::{self, Heap};
use crate::error::Result;
use crate::guest::Address;

/// The list, as it is while the lock is held. An item is a word: an address in its high half, and a
/// length in its low one.
struct List<'a> {
    entry: Entry<'a>,
    start: u64,
    count: u64,
}

impl List<'_> {
    fn get(&self, index: u64) -> (u64, u64) {
        let word = self.entry.host.load(self.start + 8 * index);
        (word >> 32, (word >> 32) + u64::from(word as u32))
    }

    /// How many regions start at or before `address`.
    fn rank(&self, address: u64) -> u64 {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle).0 <= address { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Moves the items from `from` on to `to`, which makes the list longer or shorter.
    fn shift(&self, from: u64, to: u64) {
        let place = |index: u64| Place::arena(self.start + 8 * index);
        self.entry.host.copy(place(to), place(from), 8 * (self.count - from) as usize);
        self.entry.host.store(self.entry.offset + REGION_COUNT, self.count + to - from);
    }

    fn make_room(&mut self, heap: &mut Heap) -> Result<()> {
        let Entry { host, offset, .. } = self.entry;
        if self.count < host.load(offset + REGION_ROOM) {
            return Ok(());
        }
        let bytes = (8 * self.count + 2 * LINE).next_power_of_two() - LINE;
        let larger = heap.allocate(host, bytes, 1);
        let larger = larger.ok_or_else(|| {
            error!(RmaAttach, "there is no room for more than {} regions", self.count)
        })?;
        if self.start != 0 {
            host.copy(Place::arena(larger), Place::arena(self.start), 8 * self.count as usize);
            heap::release(host, self.start);
        }
        self.start = larger;
        host.store(offset + REGIONS, larger);
        host.store(offset + REGION_ROOM, bytes / 8);
        Ok(())
    }
}

impl<'a> Entry<'a> {
    fn with_list<T>(self, work: impl FnOnce(List<'a>) -> T) -> T {
        let load = |word| self.host.load(self.offset + word);
        self.exclusively(|| {
            work(List { entry: self, start: load(REGIONS), count: load(REGION_COUNT) })
        })
    }

    pub fn attach(self, heap: &RefCell<Heap>, memory: Range) -> Result<()> {
        let (start, end) =
            (memory.address.offset(), memory.address.offset() + u64::from(memory.len));
        self.with_list(|mut list| {
            let at = list.rank(start);
            let overlaps =
                (at > 0 && list.get(at - 1).1 > start) || (at < list.count && list.get(at).0 < end);
            ensure!(
                !overlaps,
                RmaAttach,
                "the {} bytes at {start} overlap memory that is attached",
                memory.len
            );
            list.make_room(&mut heap.borrow_mut())?;
            list.shift(at, at + 1);
            self.host.store(list.start + 8 * at, start << 32 | u64::from(memory.len));
            Ok(())
        })
    }

    pub fn detach(self, address: Address) -> Result<()> {
        self.with_list(|list| {
            let after = list.rank(address.offset());
            ensure!(
                after > 0 && list.get(after - 1).0 == address.offset(),
                RmaAttach,
                "no memory is attached at {address}"
            );
            list.shift(after, after - 1);
            Ok(())
        })
    }

    /// Whether regions cover the bytes from `start` to `end` without a gap.
    pub(super) fn is_attached(self, start: i128, end: i128) -> bool {
        let (Ok(start), Ok(end)) = (u64::try_from(start), u64::try_from(end)) else { return false };
        self.with_list(|list| {
            let mut covered = start;
            for (first, last) in
                (list.rank(start).saturating_sub(1)..list.count).map(|index| list.get(index))
            {
                if first > covered || covered >= end {
                    break;
                }
                covered = covered.max(last);
            }
            covered >= end
        })
    }

    pub(super) fn forget_regions(self) {
        self.with_list(|list| {
            if list.start != 0 {
                heap::release(self.host, list.start);
                [REGIONS, REGION_COUNT, REGION_ROOM]
                    .into_iter()
                    .for_each(|word| self.host.store(self.offset + word, 0));
            }
        });
    }
}
