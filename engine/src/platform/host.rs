//! The platform as the engine calls it. A call to the host costs more than the load or store that it
//! stands for. So if the host has mapped the arena and the guest's memory into the engine's address
//! space, their words are reached directly.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{Arena, Place, Platform, Slot, Space};

/// Beyond this many bytes, the host's copy is faster than one word at a time.
const FEW_BYTES: usize = 64;

/// The memory that the engine can reach directly. Both slices are empty in a tab.
struct Mapped<'a> {
    arena: &'a [AtomicU64],
    guest: Cell<&'a [AtomicU32]>,
}

self_cell::self_cell! {
    /// Keeps the platform alive for as long as the slices that borrow from it.
    struct Owner {
        owner: Box<dyn Platform>,
        #[not_covariant]
        dependent: Mapped,
    }
}

pub struct Host {
    platform: Owner,
    slot: Slot,
}

impl Deref for Host {
    type Target = dyn Platform;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &**self.platform.borrow_owner()
    }
}

impl Host {
    pub fn new(platform: Box<dyn Platform>, slot: Slot) -> Self {
        let platform =
            Owner::new(platform, |it| Mapped { arena: it.arena_words(), guest: Cell::new(&[]) });
        Self { platform, slot }
    }

    /// The present size of the rank's guest memory, all of which is reached directly from now on.
    pub fn measure_guest(&self) -> u64 {
        self.platform.with_dependent(|platform, mapped| mapped.guest.set(platform.guest_words()));
        self.guest_size()
    }

    #[inline(always)]
    fn arena(&self) -> &[AtomicU64] {
        self.platform.with_dependent(|_, mapped| mapped.arena)
    }

    /// Every direct access to a word goes through here, so that a test can run another rank first.
    #[inline(always)]
    fn touch<'a, T>(&self, word: &'a T) -> &'a T {
        #[cfg(test)]
        self.interrupt();
        word
    }

    /// Calls the host for memory that is not mapped. Natively that is rare, so the call is kept out of
    /// line, and its callers need not save their registers for it.
    #[cfg_attr(not(target_family = "wasm"), cold, inline(never))]
    fn call_platform<T>(&self, call: impl FnOnce(&dyn Platform) -> T) -> T {
        call(&**self)
    }

    #[inline(always)]
    fn words<const N: usize>(&self, first: u64) -> Option<&[AtomicU64; N]> {
        self.arena().get((first / 8) as usize..)?.first_chunk()
    }

    #[inline(always)]
    fn word(&self, word: u64) -> Option<&AtomicU64> {
        self.arena().get((word / 8) as usize).map(|word| self.touch(word))
    }

    /// Hints that this rank will soon write some bytes of the arena.
    #[inline(always)]
    pub fn prefetch_for_write(&self, offset: u64, len: u64) {
        if !self.arena().is_empty() {
            self.prefetch(offset, len);
        }
    }

    /// A plain copy out of the arena.
    #[inline(always)]
    pub fn read_words<const N: usize>(&self, first: u64) -> [u64; N] {
        if let Some(words) = self.words::<N>(first) {
            return std::array::from_fn(|index| self.touch(&words[index]).load(Relaxed));
        }
        self.call_platform(move |platform| {
            let mut bytes = [[0; 8]; N];
            platform.read(Place::arena(first), bytes.as_flattened_mut());
            bytes.map(u64::from_le_bytes)
        })
    }

    /// A plain copy into it.
    #[inline(always)]
    pub fn write_words<const N: usize>(&self, first: u64, values: [u64; N]) {
        match self.words::<N>(first) {
            Some(words) => {
                (0..N).for_each(|index| self.touch(&words[index]).store(values[index], Relaxed))
            }
            None => self.call_platform(move |platform| {
                platform.write(Place::arena(first), values.map(u64::to_le_bytes).as_flattened())
            }),
        }
    }

    #[inline(always)]
    fn own_words(&self, address: u64, len: usize) -> Option<&[AtomicU32]> {
        let fits = len <= FEW_BYTES && (address | len as u64).is_multiple_of(4);
        let first = (address / 4) as usize;
        let guest = self.platform.with_dependent(|_, mapped| mapped.guest.get());
        fits.then(|| guest.get(first..first + len / 4))?
    }

    /// Whether a place is in the rank's own guest.
    #[inline(always)]
    pub fn is_own(&self, place: Place) -> bool {
        place.space == Space::Guest(self.slot)
    }

    #[inline(always)]
    pub fn own_place(&self, address: u64) -> Place {
        Place::guest(self.slot, address)
    }

    /// At most 24 checked bytes of the rank's own guest, padded with zeros, if they are whole aligned
    /// words. They stay in registers, since a wide load of what several narrower stores have just
    /// written would stall.
    #[inline(always)]
    pub fn read_inline(&self, address: u64, len: usize) -> Option<[u64; 3]> {
        let words = self.own_words(address, len)?;
        let half = |index: usize| {
            words.get(index).map_or(0, |word| u64::from(self.touch(word).load(Relaxed).to_le()))
        };
        Some([half(1) << 32 | half(0), half(3) << 32 | half(2), half(5) << 32 | half(4)])
    }

    /// Reads checked bytes of the rank's own guest.
    #[inline(always)]
    pub fn read_own(&self, address: u64, into: &mut [u8]) {
        let Some(words) = self.own_words(address, into.len()) else {
            return self.read(Place::guest(self.slot, address), into);
        };
        for (bytes, word) in into.as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = self.touch(word).load(Relaxed).to_ne_bytes();
        }
    }

    /// The word at a checked address of the rank's own guest.
    #[inline(always)]
    pub fn read_own_word(&self, address: u64) -> u32 {
        match self.own_words(address, 4) {
            Some([word]) => u32::from_le(self.touch(word).load(Relaxed)),
            _ => self.call_platform(move |platform| {
                let mut bytes = [0; 4];
                platform.read(Place::guest(self.slot, address), &mut bytes);
                u32::from_le_bytes(bytes)
            }),
        }
    }

    /// As [`write_own`](Self::write_own), from an array that may stay in registers.
    #[inline(always)]
    pub fn write_own_array<const N: usize>(&self, address: u64, from: [u8; N]) {
        match self.own_words(address, N) {
            Some(words) => self.store_all(words, &from),
            None => self.call_platform(move |platform| {
                platform.write(Place::guest(self.slot, address), &from)
            }),
        }
    }

    /// Writes checked bytes of the rank's own guest.
    #[inline(always)]
    pub fn write_own(&self, address: u64, from: &[u8]) {
        match self.own_words(address, from.len()) {
            Some(words) => self.store_all(words, from),
            None => self.write(Place::guest(self.slot, address), from),
        }
    }

    #[inline(always)]
    fn store_all(&self, words: &[AtomicU32], from: &[u8]) {
        for (&bytes, word) in from.as_chunks().0.iter().zip(words) {
            self.touch(word).store(u32::from_ne_bytes(bytes), Relaxed);
        }
    }
}

impl Arena for Host {
    #[inline(always)]
    fn load(&self, word: u64) -> u64 {
        match self.word(word) {
            Some(word) => word.load(SeqCst),
            None => self.call_platform(move |platform| platform.load(word)),
        }
    }

    #[inline(always)]
    fn store(&self, word: u64, value: u64) {
        match self.word(word) {
            Some(word) => word.store(value, SeqCst),
            None => self.call_platform(move |platform| platform.store(word, value)),
        }
    }

    #[inline(always)]
    fn release(&self, word: u64, value: u64) {
        match self.word(word) {
            Some(word) => word.store(value, Release),
            None => self.call_platform(move |platform| platform.store(word, value)),
        }
    }

    #[inline(always)]
    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        match self.word(word) {
            Some(word) => word.fetch_add(amount, SeqCst),
            None => self.call_platform(move |platform| platform.fetch_add(word, amount)),
        }
    }

    #[inline(always)]
    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        match self.word(word) {
            Some(word) => {
                word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|old| old)
            }
            None => {
                self.call_platform(move |platform| platform.compare_exchange(word, expected, new))
            }
        }
    }

    #[inline]
    fn wake(&self, rank: Slot, word: u64) {
        (**self).wake(rank, word);
    }

    #[inline(always)]
    fn arena_words(&self) -> &[AtomicU64] {
        self.arena()
    }
}
