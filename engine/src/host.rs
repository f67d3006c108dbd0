//! The seams as the engine calls them. A call to the host costs more than the load or store that it
//! stands for, so the words that a host lends are reached without one.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::{Arena, Place, Platform, Slot, Space};

/// Beyond so many bytes, the host's copy beats one word at a time.
const FEW_BYTES: usize = 64;

/// The words that the seams have lent. Both slices are empty in a tab.
struct Lent<'a> {
    arena: &'a [AtomicU64],
    guest: Cell<&'a [AtomicU32]>,
}

self_cell::self_cell! {
    /// Keeps the seams for as long as what they have lent.
    struct Lender {
        owner: Box<dyn Platform>,
        #[not_covariant]
        dependent: Lent,
    }
}

pub struct Host {
    seams: Lender,
    slot: Slot,
}

impl Deref for Host {
    type Target = dyn Platform;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &**self.seams.borrow_owner()
    }
}

impl Host {
    pub fn new(seams: Box<dyn Platform>, slot: Slot) -> Self {
        let seams =
            Lender::new(seams, |it| Lent { arena: it.arena_words(), guest: Cell::new(&[]) });
        Self { seams, slot }
    }

    /// The present size of the rank's guest memory, all of which is lent from now on.
    pub fn measure_guest(&self) -> u64 {
        self.seams.with_dependent(|seams, lent| lent.guest.set(seams.guest_words()));
        self.guest_size()
    }

    #[inline(always)]
    fn arena(&self) -> &[AtomicU64] {
        self.seams.with_dependent(|_, lent| lent.arena)
    }

    /// Every access to a lent word goes through here, so that a test can run another rank first.
    #[inline(always)]
    fn touch<'a, T>(&self, word: &'a T) -> &'a T {
        #[cfg(test)]
        self.interrupt();
        word
    }

    /// Calls the host for what it has not lent. Where hosts do lend, the call is kept out of line, so
    /// that its callers need not save their registers for it.
    #[cfg_attr(not(target_family = "wasm"), cold, inline(never))]
    fn ask<T>(&self, call: impl FnOnce(&dyn Platform) -> T) -> T {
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

    /// A store that publishes what came before it, but that later loads may overtake. It ends a
    /// lock that nobody sleeps on.
    #[inline(always)]
    pub fn release(&self, word: u64, value: u64) {
        match self.word(word) {
            Some(word) => word.store(value, Release),
            None => self.ask(move |seams| seams.store(word, value)),
        }
    }

    /// Hints that this rank will soon write some bytes of the arena.
    #[inline(always)]
    pub fn expect_write(&self, offset: u64, len: u64) {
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
        self.ask(move |seams| {
            let mut bytes = [[0; 8]; N];
            seams.read(Place::arena(first), bytes.as_flattened_mut());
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
            None => self.ask(move |seams| {
                seams.write(Place::arena(first), values.map(u64::to_le_bytes).as_flattened())
            }),
        }
    }

    #[inline(always)]
    fn own_words(&self, address: u64, len: usize) -> Option<&[AtomicU32]> {
        let fits = len <= FEW_BYTES && (address | len as u64).is_multiple_of(4);
        let first = (address / 4) as usize;
        let guest = self.seams.with_dependent(|_, lent| lent.guest.get());
        fits.then(|| guest.get(first..first + len / 4))?
    }

    /// Whether a place is in the rank's own guest.
    #[inline(always)]
    pub fn is_own(&self, place: Place) -> bool {
        place.space == Space::Guest(self.slot)
    }

    /// At most 24 checked bytes of the rank's own guest, then zeros. They stay in registers: a load
    /// of what several smaller stores have just written would stall.
    #[inline(always)]
    pub fn read_few(&self, address: u64, len: usize) -> Option<[u64; 3]> {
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
            _ => self.ask(move |seams| {
                let mut bytes = [0; 4];
                seams.read(Place::guest(self.slot, address), &mut bytes);
                u32::from_le_bytes(bytes)
            }),
        }
    }

    /// As the next, from bytes that may stay in registers.
    #[inline(always)]
    pub fn write_own_array<const N: usize>(&self, address: u64, from: [u8; N]) {
        match self.own_words(address, N) {
            Some(words) => self.store_all(words, &from),
            None => self.ask(move |seams| seams.write(Place::guest(self.slot, address), &from)),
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
            None => self.ask(move |seams| seams.load(word)),
        }
    }

    #[inline(always)]
    fn store(&self, word: u64, value: u64) {
        match self.word(word) {
            Some(word) => word.store(value, SeqCst),
            None => self.ask(move |seams| seams.store(word, value)),
        }
    }

    #[inline(always)]
    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        match self.word(word) {
            Some(word) => word.fetch_add(amount, SeqCst),
            None => self.ask(move |seams| seams.fetch_add(word, amount)),
        }
    }

    #[inline(always)]
    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        match self.word(word) {
            Some(word) => {
                word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|old| old)
            }
            None => self.ask(move |seams| seams.compare_exchange(word, expected, new)),
        }
    }

    #[inline]
    fn wake(&self, rank: Slot, word: u64) {
        (**self).wake(rank, word);
    }
}
