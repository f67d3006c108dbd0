//! The host's memory that nearly every turn of a rank touches.
//!
//! When thousands of ranks take turns, each finds its state gone from the processor's caches, and would
//! fetch it one miss after another. A host that knows where it lies can have it fetched all at once.

use std::ops::Range;
use std::ptr;

/// Of a list, only so many items from its start are counted, since a rank mostly reuses those.
pub(crate) const FIRST_ITEMS: usize = 2;

/// Ranges of the host's addresses. They are only hints, and may be stale by the time they are used.
#[derive(Default)]
pub struct WorkingSet(pub Vec<Range<usize>>);

impl WorkingSet {
    /// The addresses of a value itself, without what it points to.
    pub fn bytes_of<T: ?Sized>(value: &T) -> Range<usize> {
        let start = ptr::from_ref(value).addr();
        start..start + size_of_val(value)
    }

    /// Adds those of a value.
    pub fn add<T: ?Sized>(&mut self, value: &T) {
        self.0.push(Self::bytes_of(value));
    }

    pub(crate) fn add_first<T>(&mut self, items: &[T]) {
        self.add(&items[..items.len().min(FIRST_ITEMS)]);
    }

    /// Adds a structure without one of its fields.
    pub fn add_without<T, F>(&mut self, value: &T, field: &F) {
        let (whole, gap) = (Self::bytes_of(value), Self::bytes_of(field));
        self.0.extend([whole.start..gap.start, gap.end..whole.end]);
    }
}
