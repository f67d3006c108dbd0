//! The engine's [`Platform`] in one process, where the guests' memories and the node's shared
//! segment, the arena, are reached by plain pointers.

use std::slice;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;
use std::time::Instant;

use memmap2::{MmapOptions, MmapRaw};
use rmpi_engine::debug::{Debugging, RawFinding};
use rmpi_engine::{Arena, Memory, Node, Place, Platform, Slot, Space, Strided};
use rmpi_executor::Executor;

use super::copying::{Blocks, copy, copy_blocks};
use super::progress::Progress;
use super::shared_pages::SharedPages;
use crate::output::Output;

/// Everything that a node's ranks can reach of one another.
pub struct AddressSpaces {
    arena: Arc<ArenaMapping>,
    guests: Box<[Guest]>,
    progress: OnceLock<Weak<Progress>>,
    pages: SharedPages,
    /// The zero of [`Platform::now`].
    pub began: Instant,
}

/// The arena's pages. The executor shares them, to watch the words that waiting ranks name.
pub struct ArenaMapping(MmapRaw);

impl AsRef<[AtomicU64]> for ArenaMapping {
    #[inline]
    fn as_ref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping starts on a page, and lives as long as `self`.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }
}

/// One rank's memory, and how to wake it. The engine's own atomics order each change here before
/// any use by a peer.
#[derive(Default)]
struct Guest {
    base: AtomicPtr<u8>,
    size: AtomicU64,
    waker: OnceLock<Waker>,
}

impl AddressSpaces {
    pub fn new(node: &Node, debugging: Debugging, began: Instant) -> std::io::Result<Arc<Self>> {
        let len = debugging.arena_bytes(node) as usize;
        let arena = MmapRaw::from(MmapOptions::new().len(len).no_reserve_swap().map_anon()?);
        // The arena is touched sparsely, so huge pages would waste memory. A kernel without them
        // refuses the advice, which is as good.
        #[cfg(target_os = "linux")]
        arena.advise(memmap2::Advice::NoHugePage).ok();
        let guests = (0..node.ranks).map(|_| Guest::default()).collect();
        Ok(Arc::new(Self {
            arena: Arc::new(ArenaMapping(arena)),
            guests,
            progress: OnceLock::new(),
            pages: SharedPages::new(node.ranks),
            began,
        }))
    }

    pub fn set_waker(&self, rank: Slot, waker: Waker) {
        self.guests[rank as usize].waker.get_or_init(|| waker);
    }

    pub fn set_progress(&self, progress: &Arc<Progress>) {
        self.progress.get_or_init(|| Arc::downgrade(progress));
    }

    /// Lets all engines reach a guest's memory, or more of it.
    ///
    /// # Safety
    ///
    /// The `size` bytes at `base` must stay readable and writable for as long as any engine of
    /// the node is called, and `base` must be the same in every call for `rank`.
    pub unsafe fn expose(&self, rank: Slot, base: *mut u8, size: u64) {
        let guest = &self.guests[rank as usize];
        guest.base.store(base, SeqCst);
        guest.size.store(size, SeqCst);
    }

    /// The address of `place`, from which `len` bytes are valid. Panics if they are not.
    #[inline]
    fn range(&self, place: Place, len: u64) -> *mut u8 {
        let (base, size) = match place.space {
            Space::Arena => (self.arena.0.as_mut_ptr(), self.arena.0.len() as u64),
            Space::Guest(slot) => {
                let guest = &self.guests[slot as usize];
                let size = guest.size.load(SeqCst);
                (guest.base.load(Relaxed), size)
            }
        };
        if len > size || place.offset > size - len {
            out_of_bounds(place, len);
        }
        base.wrapping_add(place.offset as usize)
    }

    /// Checks `count` blocks at once, by the span from the lowest to the highest.
    fn blocks(&self, blocks: Strided, block: usize, count: usize) -> Blocks {
        let reach = i64::try_from(count.saturating_sub(1))
            .ok()
            .and_then(|steps| blocks.stride.checked_mul(steps));
        let reach = reach.unwrap_or_else(|| out_of_bounds(blocks.first, u64::MAX));
        let lowest = self.range(
            blocks.first.shifted(reach.min(0)),
            reach.unsigned_abs().saturating_add(block as u64),
        );
        Blocks {
            first: lowest.wrapping_offset(-reach.min(0) as isize),
            stride: blocks.stride as isize,
        }
    }

    /// Reads a word of the arena.
    #[inline]
    pub fn load(&self, word: u64) -> u64 {
        self.word(word).load(SeqCst)
    }

    pub fn arena(&self) -> Arc<ArenaMapping> {
        self.arena.clone()
    }

    #[inline]
    fn word(&self, word: u64) -> &AtomicU64 {
        assert!(word.is_multiple_of(8), "a word of the arena is not aligned");
        // SAFETY: the word is aligned and inside the mapping, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.range(Place::arena(word), 8).cast()) }
    }
}

#[cold]
fn out_of_bounds(place: Place, len: u64) -> ! {
    panic!("the engine passed {len} bytes at {place:?}, which are out of bounds")
}

/// One engine's view of the [`AddressSpaces`].
pub struct NativePlatform {
    pub spaces: Arc<AddressSpaces>,
    pub output: Arc<Output>,
    pub executor: Arc<Executor>,
    /// The rank's module, whose symbols give a warning its source lines.
    pub module: Arc<[u8]>,
    /// Whether the engine may spin, which it must not while the rank's other threads wait for it.
    pub spins: bool,
    pub slot: Slot,
}

// Guests may write to their memories during a copy, so no Rust reference to their bytes is ever made.
impl Memory for NativePlatform {
    fn guest_size(&self) -> u64 {
        self.spaces.guests[self.slot as usize].size.load(Relaxed)
    }

    fn read(&self, from: Place, into: &mut [u8]) {
        // SAFETY: `range` has checked the source, and a slice lies in no space.
        unsafe { copy(self.spaces.range(from, into.len() as u64), into.as_mut_ptr(), into.len()) }
    }

    #[inline]
    fn write(&self, to: Place, from: &[u8]) {
        // SAFETY: `range` has checked the target, and a slice lies in no space.
        unsafe { copy(from.as_ptr(), self.spaces.range(to, from.len() as u64), from.len()) }
    }

    fn copy(&self, to: Place, from: Place, len: usize) {
        // SAFETY: `range` has checked both sides.
        unsafe { copy(self.spaces.range(from, len as u64), self.spaces.range(to, len as u64), len) }
    }

    fn read_strided(&self, from: Strided, block: usize, into: &mut [u8]) {
        let (to, count) = (Blocks::packed(into.as_mut_ptr(), block), into.len() / block);
        // SAFETY: `blocks` has checked the source, and the slice holds `count` blocks.
        unsafe { copy_blocks(to, self.spaces.blocks(from, block, count), block, count) }
    }

    fn write_strided(&self, to: Strided, block: usize, from: &[u8]) {
        let (from, count) = (Blocks::packed(from.as_ptr(), block), from.len() / block);
        // SAFETY: `blocks` has checked the target, and the slice holds `count` blocks.
        unsafe { copy_blocks(self.spaces.blocks(to, block, count), from, block, count) }
    }

    fn copy_strided(&self, to: Strided, from: Strided, block: usize, count: usize) {
        let blocks = |blocks| self.spaces.blocks(blocks, block, count);
        // SAFETY: `blocks` has checked both sides.
        unsafe { copy_blocks(blocks(to), blocks(from), block, count) }
    }
}

impl Arena for NativePlatform {
    fn arena_words(&self) -> &[AtomicU64] {
        (*self.spaces.arena).as_ref()
    }

    fn load(&self, word: u64) -> u64 {
        self.spaces.load(word)
    }

    fn store(&self, word: u64, value: u64) {
        self.spaces.word(word).store(value, SeqCst);
    }

    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        self.spaces.word(word).fetch_add(amount, SeqCst)
    }

    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        let result = self.spaces.word(word).compare_exchange(expected, new, SeqCst, SeqCst);
        result.unwrap_or_else(|old| old)
    }

    fn wake(&self, rank: Slot, _word: u64) {
        if let Some(guest) = self.spaces.guests.get(rank as usize) {
            guest.waker.get().into_iter().for_each(Waker::wake_by_ref);
        } else if let Some(progress) = self.spaces.progress.get().and_then(Weak::upgrade) {
            progress.wake();
        }
    }
}

impl Platform for NativePlatform {
    fn now(&self) -> f64 {
        self.spaces.began.elapsed().as_secs_f64()
    }

    fn tick(&self) -> f64 {
        1e-9
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system gave random numbers when the job started")
    }

    fn guest_words(&self) -> &[AtomicU32] {
        let size = self.guest_size();
        let base = self.spaces.range(Place::guest(self.slot, 0), size);
        if size == 0 {
            return &[];
        }
        // SAFETY: a memory starts on a page, and by `expose`'s contract stays for as long as any
        // engine is called. Atomics may change under a reference.
        unsafe { slice::from_raw_parts(base.cast(), size as usize / 4) }
    }

    #[cfg(target_arch = "x86_64")]
    fn prefetch(&self, offset: u64, len: u64) {
        let first = self.spaces.arena.0.as_ptr().wrapping_add(offset as usize);
        for line in (0..len as usize).step_by(64).map(|skip| first.wrapping_add(skip)) {
            // SAFETY: the instruction is only a hint, whatever the address. No intrinsic gives it
            // without a target feature, though older processors simply pass over it.
            unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags))
            }
        }
    }

    fn spin_until(&self, ready: &dyn Fn() -> bool) -> bool {
        // Two ranks that keep each other busy here would never notice the job's end.
        self.spins && !self.executor.is_stopped() && self.executor.spin_until(ready)
    }

    fn relax(&self) {
        std::thread::yield_now();
    }

    fn share_pages(&self, key: u64, address: u32, len: u32) -> bool {
        let start = self.spaces.range(Place::guest(self.slot, address.into()), len.into());
        // SAFETY: `range` has checked that the pages are the guest's, and Rust never refers to those.
        unsafe { self.spaces.pages.map(key, start, len as usize) }.is_ok()
    }

    fn unshare_pages(&self, key: u64, address: u32, len: u32) {
        let start = self.spaces.range(Place::guest(self.slot, address.into()), len.into());
        // SAFETY: as above. Only a guest's call leads here, so its memory is still mapped.
        unsafe { self.spaces.pages.unmap(key, start, len as usize) }
    }

    fn log(&self, line: &str) {
        self.output.remark(line.into());
    }

    fn warn(&self, finding: RawFinding) {
        self.output.warn(finding, &self.module);
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use rmpi_wire::{NodeId, NodeIdentity};

    use super::*;

    const SIZE: u64 = 4096;

    /// Runs `action` on a guest whose memory starts as `bytes`. None if it panics.
    fn after(bytes: &[u8], action: impl FnOnce(&NativePlatform)) -> Option<Vec<u8>> {
        let node = Node::new(NodeIdentity { node: NodeId(0), secret: 0 }, 1, 1);
        let spaces = AddressSpaces::new(&node, Debugging::default(), Instant::now()).unwrap();
        let platform = NativePlatform {
            executor: Executor::new(1, false, spaces.arena()),
            spaces,
            output: Arc::default(),
            module: Arc::default(),
            spins: true,
            slot: 0,
        };
        let mut memory = bytes.to_vec();
        // SAFETY: the vector outlives every use of the platform.
        unsafe { platform.spaces.expose(0, memory.as_mut_ptr(), SIZE) };
        catch_unwind(AssertUnwindSafe(|| action(&platform))).ok().map(|()| memory)
    }

    #[test]
    fn strided_copies_do_and_refuse_what_block_by_block_ones_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..SIZE).map(|_| random.u8(..)).collect();
        for _ in 0..2000 {
            let (block, count) = (random.usize(1..=66), random.usize(1..12));
            let [to, from] = [(); 2].map(|()| Strided {
                first: Place::guest(0, random.u64(..SIZE)),
                stride: random.i64(-90..90),
            });
            let nth =
                |blocks: Strided, index: usize| blocks.first.shifted(blocks.stride * index as i64);

            let expected = after(&bytes, |platform| {
                (0..count).for_each(|i| platform.copy(nth(to, i), nth(from, i), block))
            });
            assert_eq!(
                after(&bytes, |platform| platform.copy_strided(to, from, block, count)),
                expected
            );

            let mut packed = vec![0; block * count];
            let expected = after(&bytes, |platform| {
                packed
                    .chunks_mut(block)
                    .enumerate()
                    .for_each(|(i, chunk)| platform.read(nth(from, i), chunk));
                packed
                    .chunks(block)
                    .enumerate()
                    .for_each(|(i, chunk)| platform.write(nth(to, i), chunk));
            });
            packed.fill(0);
            let found = after(&bytes, |platform| {
                platform.read_strided(from, block, &mut packed);
                platform.write_strided(to, block, &packed);
            });
            assert_eq!(found, expected);
        }
    }
}
