//! A map that keeps its keys in the order in which they came, as Info objects and attributes must.

use alloc::collections::{BTreeMap, VecDeque};
use core::borrow::Borrow;

#[derive(Clone)]
pub struct OrderedMap<K, V> {
    /// Each entry has a higher number than those before it, by which it is found.
    entries: VecDeque<(u64, K, V)>,
    numbers: BTreeMap<K, u64>,
}

impl<K, V> Default for OrderedMap<K, V> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), numbers: BTreeMap::new() }
    }
}

impl<K: Ord + Clone, V> OrderedMap<K, V> {
    fn position(&self, number: u64) -> usize {
        self.entries.partition_point(|entry| entry.0 < number)
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.entries[self.position(*self.numbers.get(key)?)].2)
    }

    /// A key that it has already keeps its place.
    pub fn insert(&mut self, key: K, value: V) {
        let next = self.entries.back().map_or(0, |last| last.0 + 1);
        let number = *self.numbers.entry(key.clone()).or_insert(next);
        let at = self.position(number);
        match self.entries.get_mut(at) {
            Some(entry) => entry.2 = value,
            None => self.entries.push_back((number, key, value)),
        }
    }

    /// Returns whether the key was there.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.numbers.remove(key).and_then(|it| self.entries.remove(self.position(it))).is_some()
    }

    pub fn key_at(&self, index: usize) -> Option<&K> {
        self.entries.get(index).map(|entry| &entry.1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&K, &V)> + DoubleEndedIterator {
        self.entries.iter().map(|(_, key, value)| (key, value))
    }
}
