//! Handle tables for the objects that the library keeps itself, such as Info objects and files.

use alloc::collections::BTreeMap;
use core::ops::Range;

use crate::global::Global;

/// Above the predefined handles and below the host's.
const HANDLES: Range<u32> = 0x1000..0x1000_0000;

/// All tables draw from one counter, so a freed handle or one of another kind is found in none.
static NEXT: Global<u32> = Global::new(HANDLES.start);

/// The objects of one kind, by handle.
pub struct Table<T>(Global<BTreeMap<u32, T>>);

impl<T> Table<T> {
    pub const fn empty() -> Self {
        Self(Global::new(BTreeMap::new()))
    }

    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut BTreeMap<u32, T>) -> R) -> R {
        self.0.with(work)
    }

    /// Stores an object under a new handle.
    pub fn add(&self, value: T) -> u32 {
        self.with(|table| {
            let handle = core::iter::repeat_with(next).find(|handle| !table.contains_key(handle));
            let handle = handle.expect("the sequence is endless");
            table.insert(handle, value);
            handle
        })
    }
}

fn next() -> u32 {
    NEXT.with(|next| {
        core::mem::replace(next, if *next + 1 < HANDLES.end { *next + 1 } else { HANDLES.start })
    })
}
