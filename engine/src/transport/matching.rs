//! Queues of posted receives and of unexpected messages, searched in order of arrival.
//!
//! Most programs match near the head of a short queue, so entries start in a plain list. Those
//! that a long search passes over move into hash chains and are never scanned again, which keeps
//! the cost of a match constant however many wait.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use slab::Slab;

use crate::WorkingSet;
use crate::abi::{ANY_SOURCE, ANY_TAG};

/// A search passes over this many entries before it starts to index them.
const SHORT_SCAN: usize = 8;
const NONE: u32 = u32::MAX;

/// What a message is matched by. In a receive, source and tag may be wildcards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Envelope {
    pub context: u64,
    pub source: i32,
    pub tag: i32,
}

impl Envelope {
    /// Of a packet that is not a message.
    pub const NONE: Self = Self { context: 0, source: 0, tag: 0 };

    /// The four patterns of a receive that match this message.
    fn patterns(self) -> [Self; 4] {
        [
            (self.source, self.tag),
            (ANY_SOURCE, self.tag),
            (self.source, ANY_TAG),
            (ANY_SOURCE, ANY_TAG),
        ]
        .map(|(source, tag)| Self { source, tag, ..self })
    }

    #[inline]
    pub fn accepts(self, message: Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY_SOURCE)
            && (self.tag == message.tag || self.tag == ANY_TAG)
    }
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

const EMPTY: Ends = Ends { first: NONE, last: NONE };

struct Entry<T, const CHAINS: usize> {
    envelope: Envelope,
    order: u64,
    indexed: bool,
    /// The neighbours in each chain. The plain list uses the first pair.
    links: [Ends; CHAINS],
    value: T,
}

/// An indexed receive is in one chain, that of its pattern. An indexed message is in four, one for each
/// pattern that matches it.
pub struct Queue<T, const CHAINS: usize> {
    entries: Slab<Entry<T, CHAINS>>,
    /// The entries that are not indexed, all of which are younger than all indexed ones.
    plain: Ends,
    chains: FxHashMap<Envelope, Ends>,
    arrivals: u64,
}

pub type Receives<T> = Queue<T, 1>;
pub type Messages<T> = Queue<T, 4>;

impl<T, const CHAINS: usize> Default for Queue<T, CHAINS> {
    fn default() -> Self {
        Self { entries: Slab::new(), plain: EMPTY, chains: FxHashMap::default(), arrivals: 0 }
    }
}

impl<T, const CHAINS: usize> Queue<T, CHAINS> {
    const HOLDS_RECEIVES: bool = CHAINS == 1;

    pub fn add_to(&self, set: &mut WorkingSet) {
        self.entries.get(self.plain.first as usize).inspect(|&entry| set.add(entry));
    }

    #[inline]
    pub fn push(&mut self, envelope: Envelope, value: T) -> usize {
        self.arrivals += 1;
        let entry =
            Entry { envelope, order: self.arrivals, indexed: false, links: [EMPTY; CHAINS], value };
        let id = self.entries.insert(entry);
        Self::append(&mut self.entries, &mut self.plain, 0, id);
        id
    }

    #[inline(always)]
    fn matches(held: Envelope, sought: Envelope) -> bool {
        if Self::HOLDS_RECEIVES { held.accepts(sought) } else { sought.accepts(held) }
    }

    /// The oldest entry that matches.
    #[inline(always)]
    pub fn find(&mut self, envelope: Envelope) -> Option<usize> {
        let first = self.plain.first as usize;
        match self.entries.get(first) {
            _ if !self.chains.is_empty() => self.search(envelope),
            Some(entry) if Self::matches(entry.envelope, envelope) => Some(first),
            Some(_) => self.search(envelope),
            None => None,
        }
    }

    #[inline(never)]
    fn search(&mut self, envelope: Envelope) -> Option<usize> {
        if !self.chains.is_empty()
            && let Some(found) = self.find_indexed(envelope)
        {
            return Some(found);
        }
        let (mut at, mut passed) = (self.plain.first, 0);
        while let Some(entry) = self.entries.get(at as usize) {
            if Self::matches(entry.envelope, envelope) {
                break;
            }
            (at, passed) = (entry.links[0].last, passed + 1);
        }
        if passed > SHORT_SCAN {
            (0..passed).for_each(|_| self.index_oldest());
        }
        (at != NONE).then_some(at as usize)
    }

    fn find_indexed(&self, envelope: Envelope) -> Option<usize> {
        let keys = if Self::HOLDS_RECEIVES { &envelope.patterns()[..] } else { &[envelope] };
        let heads =
            keys.iter().filter_map(|key| self.chains.get(key)).map(|ends| ends.first as usize);
        heads.min_by_key(|&id| self.entries[id].order)
    }

    fn index_oldest(&mut self) {
        let id = self.plain.first as usize;
        Self::unlink(&mut self.entries, &mut self.plain, 0, id);
        self.entries[id].indexed = true;
        for (chain, key) in
            self.entries[id].envelope.patterns().into_iter().take(CHAINS).enumerate()
        {
            Self::append(&mut self.entries, self.chains.entry(key).or_insert(EMPTY), chain, id);
        }
    }

    #[inline]
    pub fn get(&self, id: usize) -> (Envelope, &T) {
        (self.entries[id].envelope, &self.entries[id].value)
    }

    #[inline(always)]
    pub fn remove(&mut self, id: usize) -> (Envelope, T) {
        if self.entries[id].indexed {
            self.unchain(id);
        } else {
            Self::unlink(&mut self.entries, &mut self.plain, 0, id);
        }
        let entry = self.entries.remove(id);
        (entry.envelope, entry.value)
    }

    #[inline(never)]
    fn unchain(&mut self, id: usize) {
        for (chain, key) in
            self.entries[id].envelope.patterns().into_iter().take(CHAINS).enumerate()
        {
            let ends = self.chains.get_mut(&key).expect("an indexed entry is in its chains");
            Self::unlink(&mut self.entries, ends, chain, id);
            if ends.first == NONE {
                self.chains.remove(&key);
            }
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// How many entries it has ever had.
    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    /// All entries, in no order.
    pub fn ids(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|(id, _)| id)
    }

    #[inline]
    fn append(entries: &mut Slab<Entry<T, CHAINS>>, ends: &mut Ends, chain: usize, id: usize) {
        entries[id].links[chain] = Ends { first: ends.last, last: NONE };
        match entries.get_mut(ends.last as usize) {
            Some(before) => before.links[chain].last = id as u32,
            None => ends.first = id as u32,
        }
        ends.last = id as u32;
    }

    #[inline(always)]
    fn unlink(entries: &mut Slab<Entry<T, CHAINS>>, ends: &mut Ends, chain: usize, id: usize) {
        let Ends { first: before, last: after } = entries[id].links[chain];
        match entries.get_mut(before as usize) {
            Some(entry) => entry.links[chain].last = after,
            None => ends.first = after,
        }
        match entries.get_mut(after as usize) {
            Some(entry) => entry.links[chain].first = before,
            None => ends.last = before,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The model is a list that is scanned from its head.
    fn agrees_with_a_list<const CHAINS: usize>(seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut queue = Queue::<u32, CHAINS>::default();
        let mut model: Vec<(Envelope, usize)> = Vec::new();
        let envelope = |random: &mut fastrand::Rng, pattern: bool| {
            let exact = Envelope {
                context: random.u64(0..3),
                source: random.i32(0..5),
                tag: random.i32(0..9),
            };
            exact.patterns()[if pattern && random.bool() { random.usize(0..4) } else { 0 }]
        };
        for step in 0..3000 {
            if random.u32(0..100) < if step < 1500 { 65 } else { 35 } {
                let envelope = envelope(&mut random, CHAINS == 1);
                model.push((envelope, queue.push(envelope, step)));
            } else if random.u32(0..10) == 0 && !model.is_empty() {
                queue.remove(model.remove(random.usize(0..model.len())).1);
            } else {
                let sought = envelope(&mut random, CHAINS != 1);
                let matches = |held: Envelope| {
                    if CHAINS == 1 { held.accepts(sought) } else { sought.accepts(held) }
                };
                let expected =
                    model.iter().position(|(held, _)| matches(*held)).map(|at| model.remove(at).1);
                assert_eq!(queue.find(sought), expected, "seed {seed}, step {step}");
                expected.map(|id| queue.remove(id));
            }
        }
        assert_eq!(queue.len(), model.len());
    }

    #[test]
    fn the_oldest_match_is_found() {
        for seed in 0..20 {
            agrees_with_a_list::<1>(seed);
            agrees_with_a_list::<4>(seed);
        }
    }
}
