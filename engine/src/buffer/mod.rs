//! Buffers: message data seen as a stream of packed bytes, wherever it lies and whatever its datatype.

mod layout;
mod own;

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

pub use layout::{Layout, Runs, Sequence};
pub use own::{AnyBuffer, OwnBytes};

use crate::budget::{Budget, Charge, reserved};
use crate::error::Result;
use crate::platform::Host;
use crate::{Memory, Place, Space, Strided};

/// Copies between two irregular layouts pass through this many bytes, which stay in the L1 cache.
const BOUNCE: usize = 8 << 10;

/// Bytes of the engine's own, which no peer can reach.
#[derive(Debug)]
struct Scratch {
    bytes: RefCell<Vec<u8>>,
    _charge: Charge,
}

#[derive(Clone, Debug)]
enum Store {
    Plain(Place),
    Shaped(Place, Rc<Layout>),
    Scratch(Rc<Scratch>),
}

/// A range of message data: in a guest's memory, laid out by any datatype, or in scratch memory. A
/// clone names the same bytes.
#[derive(Clone, Debug)]
pub struct Buffer {
    store: Store,
    skip: u64,
    len: u64,
}

fn strided(origin: Place, runs: &Runs) -> Strided {
    Strided { first: origin.shifted(runs.offset), stride: runs.stride }
}

impl Buffer {
    /// No data.
    pub const EMPTY: Self = Self::plain(Place { space: Space::Arena, offset: 0 }, 0);

    pub(crate) const fn plain(start: Place, len: u64) -> Self {
        Self { store: Store::Plain(start), skip: 0, len }
    }

    pub(crate) fn shaped(origin: Place, layout: Layout) -> Self {
        Self { skip: 0, len: layout.size(), store: Store::Shaped(origin, Rc::new(layout)) }
    }

    pub(crate) fn of_runs(space: Space, runs: Runs) -> Self {
        let first = Place { space, offset: runs.offset as u64 };
        if runs.count == 1 {
            return Self::plain(first, runs.block);
        }
        Self::shaped(first, Layout::run(runs.block).repeat(runs.count, runs.stride))
    }

    pub(crate) fn zeroed(budget: &Rc<Budget>, len: u64) -> Result<Self> {
        let charge = budget.charge(len)?;
        let mut bytes = reserved(len)?;
        bytes.resize(len as usize, 0);
        let scratch = Scratch { bytes: RefCell::new(bytes), _charge: charge };
        Ok(Self { store: Store::Scratch(Rc::new(scratch)), skip: 0, len })
    }

    /// The number of bytes, without any gaps between them.
    #[inline]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The `len` bytes that follow the first `start`.
    ///
    /// # Panics
    ///
    /// If they are not all within the buffer.
    #[inline]
    #[must_use]
    pub fn slice(&self, start: u64, len: u64) -> Self {
        assert!(start + len <= self.len, "slice beyond a buffer");
        Self { store: self.store.clone(), skip: self.skip + start, len }
    }

    /// Where the bytes lie, if peers could reach them and they are equal blocks at equal distances.
    pub(crate) fn runs(&self) -> Option<(Space, Runs)> {
        let (origin, runs) = match &self.store {
            Store::Plain(start) => (start, Runs::one(self.skip as i64, self.len)),
            Store::Shaped(origin, layout) => (origin, layout.as_runs(self.skip, self.len)?),
            Store::Scratch(_) => return None,
        };
        Some((origin.space, Runs { offset: origin.shifted(runs.offset).offset as i64, ..runs }))
    }

    /// Where the bytes start, if peers could reach them and they have no gaps.
    #[inline]
    pub(crate) fn start(&self) -> Option<Place> {
        match &self.store {
            Store::Plain(start) => Some(start.shifted(self.skip as i64)),
            _ => None,
        }
    }

    /// The addresses of its first runs of bytes, unless it is scratch memory.
    pub(crate) fn spans(&self, most: usize) -> Vec<Range<u64>> {
        let mut spans = Vec::new();
        _ = self.try_runs(|runs| runs.list(&mut spans, most));
        spans
    }

    /// Visits the addresses of its bytes, unless it is scratch memory.
    pub(crate) fn try_runs<B>(
        &self,
        mut visit: impl FnMut(Runs) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let (origin, layout) = match &self.store {
            Store::Plain(start) => (start, &Layout::run(self.skip + self.len)),
            Store::Shaped(origin, layout) => (origin, &**layout),
            Store::Scratch(_) => return ControlFlow::Continue(()),
        };
        layout.try_walk(origin.offset as i64, self.skip, self.len, &mut visit)
    }

    /// Calls `visit` for the blocks of `len` bytes from `at` on, with how many bytes precede them.
    fn walk(&self, layout: &Layout, at: u64, len: u64, mut visit: impl FnMut(usize, &Runs)) {
        let mut done = 0;
        layout.walk(self.skip + at, len, |runs| {
            visit(done, &runs);
            done += runs.bytes();
        });
    }

    pub(crate) fn read(&self, memory: &dyn Memory, at: u64, into: &mut [u8]) {
        assert!(at + into.len() as u64 <= self.len, "read beyond a buffer");
        match &self.store {
            _ if into.is_empty() => {}
            Store::Plain(start) => memory.read(start.shifted((self.skip + at) as i64), into),
            Store::Shaped(origin, layout) => {
                self.walk(layout, at, into.len() as u64, |done, runs| {
                    let into = &mut into[done..done + runs.bytes()];
                    memory.read_strided(strided(*origin, runs), runs.block as usize, into);
                })
            }
            Store::Scratch(scratch) => {
                into.copy_from_slice(
                    &scratch.bytes.borrow()[(self.skip + at) as usize..][..into.len()],
                );
            }
        }
    }

    pub(crate) fn write(&self, memory: &dyn Memory, at: u64, from: &[u8]) {
        assert!(at + from.len() as u64 <= self.len, "write beyond a buffer");
        match &self.store {
            _ if from.is_empty() => {}
            Store::Plain(start) => memory.write(start.shifted((self.skip + at) as i64), from),
            Store::Shaped(origin, layout) => {
                self.walk(layout, at, from.len() as u64, |done, runs| {
                    let from = &from[done..done + runs.bytes()];
                    memory.write_strided(strided(*origin, runs), runs.block as usize, from);
                })
            }
            Store::Scratch(scratch) => {
                let mut bytes = scratch.bytes.borrow_mut();
                bytes[(self.skip + at) as usize..][..from.len()].copy_from_slice(from);
            }
        }
    }

    /// As [`write`](Self::write) from the start, but faster for a few bytes of the rank's own guest.
    #[inline(always)]
    pub(crate) fn write_own(&self, host: &Host, from: &[u8]) {
        match self.start() {
            Some(start) if host.is_own(start) && from.len() as u64 <= self.len => {
                host.write_own(start.offset, from)
            }
            _ => self.write(&**host, 0, from),
        }
    }

    pub(crate) fn append_to(&self, memory: &dyn Memory, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + self.len as usize, 0);
        self.read(memory, 0, &mut bytes[start..]);
    }

    pub(crate) fn to_vec(&self, memory: &dyn Memory) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.append_to(memory, &mut bytes);
        bytes
    }

    /// Copies as many bytes as both buffers have, run by run.
    #[inline]
    pub(crate) fn copy_from(&self, memory: &dyn Memory, source: &Self) {
        let len = self.len.min(source.len) as usize;
        match (self.start(), source.start()) {
            (Some(to), Some(from)) if len > 0 && to != from => memory.copy(to, from, len),
            (Some(_), Some(_)) => {}
            _ => self.copy_by_runs(memory, source),
        }
    }

    fn copy_by_runs(&self, memory: &dyn Memory, source: &Self) {
        let len = self.len.min(source.len);
        let range = |buffer: &Self| buffer.skip as usize..(buffer.skip + len) as usize;
        let packed = |start: &Place, skip: u64, done: usize, runs: &Runs| Strided {
            first: start.shifted(skip as i64 + done as i64),
            stride: runs.block as i64,
        };
        let copy = |to, from, runs: &Runs| {
            memory.copy_strided(to, from, runs.block as usize, runs.count as usize);
        };
        match (&self.store, &source.store) {
            _ if len == 0 => {}
            (Store::Scratch(to), Store::Scratch(from)) if Rc::ptr_eq(to, from) => {
                to.bytes.borrow_mut().copy_within(range(source), self.skip as usize);
            }
            (Store::Scratch(to), _) => {
                source.read(memory, 0, &mut to.bytes.borrow_mut()[range(self)])
            }
            (_, Store::Scratch(from)) => self.write(memory, 0, &from.bytes.borrow()[range(source)]),
            (Store::Shaped(to, layout), Store::Plain(from)) => {
                self.walk(layout, 0, len, |done, runs| {
                    copy(strided(*to, runs), packed(from, source.skip, done, runs), runs);
                })
            }
            (Store::Plain(to), Store::Shaped(from, layout)) => {
                source.walk(layout, 0, len, |done, runs| {
                    copy(packed(to, self.skip, done, runs), strided(*from, runs), runs);
                })
            }
            _ => self.copy_between_shapes(memory, source, len),
        }
    }

    fn copy_between_shapes(&self, memory: &dyn Memory, source: &Self, len: u64) {
        if let (Some((to_space, to)), Some((from_space, from))) = (self.runs(), source.runs())
            && to.block == from.block
        {
            let origin = |space| Place { space, offset: 0 };
            let (block, count) = (to.block as usize, (len / to.block) as usize);
            let (to, from) = (strided(origin(to_space), &to), strided(origin(from_space), &from));
            return memory.copy_strided(to, from, block, count);
        }
        let mut bounce = [0; BOUNCE];
        for at in (0..len).step_by(BOUNCE) {
            let piece = &mut bounce[..(len - at).min(BOUNCE as u64) as usize];
            source.read(memory, at, piece);
            self.write(memory, at, piece);
        }
    }
}
