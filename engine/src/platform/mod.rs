//! What a host supplies to a rank's engine. Nothing here knows an MPI rule.

mod host;

use std::sync::atomic::{AtomicU32, AtomicU64};

pub use host::Host;

use crate::finding::RawFinding;

/// A rank's index among the ranks of its node, counted from 0: its local rank.
pub type Slot = u32;

/// An address space that a rank's engine can copy to and from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The bytes that all engines of the node share.
    Arena,
    /// The linear memory of a guest: the rank's own, or a peer's.
    Guest(Slot),
}

/// A byte in some address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Which space.
    pub space: Space,
    /// How far into it.
    pub offset: u64,
}

impl Place {
    /// A byte of the arena.
    pub fn arena(offset: u64) -> Self {
        Self { space: Space::Arena, offset }
    }

    /// A byte of a guest's memory.
    pub fn guest(slot: Slot, address: u64) -> Self {
        Self { space: Space::Guest(slot), offset: address }
    }

    /// The place `bytes` further on.
    #[must_use]
    pub fn shifted(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add_signed(bytes), ..self }
    }
}

/// Equal blocks at equal distances.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    /// Where the first block starts.
    pub first: Place,
    /// Bytes from the start of one block to the start of the next; may be zero or negative.
    pub stride: i64,
}

impl Strided {
    fn block(self, index: usize) -> Place {
        self.first.shifted(self.stride * index as i64)
    }
}

/// By default, glibc copies this many bytes with vectors.
pub const COPY_PIECE: usize = 2048;

/// Whether a host should copy between these addresses a [`COPY_PIECE`] at a time, from the start.
///
/// glibc makes longer copies with `rep movsb`, which AMD's Zen 3 runs 15 times slower if the target lies
/// just past the source within a page. Two arrays of 2ⁿ bytes from `malloc` lie like that.
#[inline]
pub fn is_faster_in_pieces(to: u64, from: u64, len: usize) -> bool {
    len > COPY_PIECE
        && matches!(to.wrapping_sub(from) % 4096, 1..32)
        && to.abs_diff(from) >= len as u64
}

/// Copies between the engine, the arena and the guests' memories.
///
/// The engine passes only ranges that their owner's engine has checked against
/// [`guest_size`](Self::guest_size), so a host may treat any other as a bug and panic. A guest's
/// memory must therefore never shrink, and must outlive every engine of the node. Guests may
/// write to it during a copy.
pub trait Memory {
    /// The present size in bytes of this rank's own guest memory.
    fn guest_size(&self) -> u64;

    /// Fills `into` from `from`.
    fn read(&self, from: Place, into: &mut [u8]);

    /// Stores `from` at `to`.
    fn write(&self, to: Place, from: &[u8]);

    /// Copies `len` bytes. The ranges may overlap, and both may belong to peers.
    fn copy(&self, to: Place, from: Place, len: usize);

    /// Fills `into` from blocks of `block` bytes, which is not zero and divides its length.
    fn read_strided(&self, from: Strided, block: usize, into: &mut [u8]) {
        for (index, chunk) in into.chunks_exact_mut(block).enumerate() {
            self.read(from.block(index), chunk);
        }
    }

    /// Spreads `from` over blocks of `block` bytes, which is not zero and divides its length.
    fn write_strided(&self, to: Strided, block: usize, from: &[u8]) {
        for (index, chunk) in from.chunks_exact(block).enumerate() {
            self.write(to.block(index), chunk);
        }
    }

    /// Copies `count` blocks of `block` bytes. Neither number is zero.
    fn copy_strided(&self, to: Strided, from: Strided, block: usize, count: usize) {
        for index in 0..count {
            self.copy(to.block(index), from.block(index), block);
        }
    }
}

/// Atomic access to the arena: [`Node::arena_bytes`](crate::Node::arena_bytes) bytes, zero at the
/// start of a job and mostly never touched, that no guest can reach.
///
/// A word is 64 bits, little-endian, named by its byte offset, which is a multiple of 8. All
/// operations are sequentially consistent, and order the plain copies around them.
pub trait Arena {
    /// Reads a word.
    fn load(&self, word: u64) -> u64;

    /// Writes a word.
    fn store(&self, word: u64, value: u64);

    /// A store with release ordering only, which later loads may overtake. It is enough to end a lock
    /// that nobody sleeps on, and for a word that ranks use in turns.
    fn release(&self, word: u64, value: u64) {
        self.store(word, value);
    }

    /// Adds to a word, wrapping, and returns its old value.
    fn fetch_add(&self, word: u64, amount: u64) -> u64;

    /// Writes `new` if the word holds `expected`, and returns its old value either way.
    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64;

    /// Ends the [`Sleep`](crate::Sleep) of `rank` on `word`, which has just been changed. The slot after
    /// the ranks' is the [`Agent`](crate::Agent)'s.
    fn wake(&self, rank: Slot, word: u64);

    /// The arena, if it lies in the engine's own address space. The engine then reaches its words
    /// without a call.
    fn arena_words(&self) -> &[AtomicU64] {
        &[]
    }
}

/// All that an engine needs from its host.
pub trait Platform: Memory + Arena {
    /// Seconds since the job began, on a clock that the node's ranks share and that never goes back.
    fn now(&self) -> f64;

    /// The resolution of [`now`](Self::now), in seconds.
    fn tick(&self) -> f64;

    /// 64 bits that nobody can guess.
    fn random(&self) -> u64;

    /// As [`Arena::arena_words`], the rank's own guest memory at its present size.
    fn guest_words(&self) -> &[AtomicU32] {
        &[]
    }

    /// Lets a test switch ranks before a direct access to a word.
    #[cfg(test)]
    fn interrupt(&self);

    /// If the arena is [mapped](Self::arena_words): prefetches the cache lines of some of its bytes for
    /// writing.
    fn prefetch(&self, _offset: u64, _len: u64) {}

    /// Spins until `ready`, for a short while and only if the thread has nothing better to do. If this
    /// gives false, the rank goes on to wait in an import that blocks. It must give false for a rank
    /// with threads, since the others could not reach the engine meanwhile.
    fn spin_until(&self, _ready: &dyn Fn() -> bool) -> bool {
        false
    }

    /// Lets another thread run, while the engine spins on a lock that such a thread holds.
    fn relax(&self) {}

    /// Makes a range of this rank's guest memory, on 64 KiB boundaries, the same memory as that of
    /// every rank that gives the same `key` and `len`. It starts as zeros. Called only if the node
    /// [`shares_pages`](crate::Node::shares_pages); false if the host cannot.
    fn share_pages(&self, _key: u64, _address: u32, _len: u32) -> bool {
        false
    }

    /// Gives a range from [`share_pages`](Self::share_pages) private pages again.
    fn unshare_pages(&self, _key: u64, _address: u32, _len: u32) {}

    /// Shows the user one line from the engine, such as the choice of a collective algorithm.
    fn log(&self, line: &str);

    /// Shows the user a mistake that does not end the job. Other ranks may find the same one.
    fn warn(&self, finding: RawFinding) {
        self.log(&finding.message);
    }
}
