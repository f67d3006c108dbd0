//! The integers by which a guest names the engine's objects.

use crate::WorkingSet;
use crate::error::Result;
use crate::{Class, Error, abi};

const INDEX_BITS: u32 = 20;
const KIND_SHIFT: u32 = 28;

/// The most objects of one kind that a rank may hold.
pub const CAPACITY: usize = 1 << INDEX_BITS;

/// What a table holds. The number is a handle's top four bits.
#[derive(Clone, Copy)]
pub enum Kind {
    Comm = 1,
    Group,
    Datatype,
    Op,
    Request,
    Message,
    Window,
}

impl Kind {
    fn facts(self) -> (Class, &'static str, u32, &'static str) {
        match self {
            Self::Comm => (Class::Comm, "communicator", abi::COMM_NULL, "COMM"),
            Self::Group => (Class::Group, "group", abi::GROUP_NULL, "GROUP"),
            Self::Datatype => (Class::Type, "datatype", abi::DATATYPE_NULL, "DATATYPE"),
            Self::Op => (Class::Op, "operation", abi::OP_NULL, "OP"),
            Self::Request => (Class::Request, "request", abi::REQUEST_NULL, "REQUEST"),
            Self::Message => (Class::Request, "message", abi::MESSAGE_NULL, "MESSAGE"),
            Self::Window => (Class::Win, "window", abi::WIN_NULL, "WIN"),
        }
    }

    /// Few enough communicators that their contexts, which are hashes, do not collide.
    #[inline]
    fn limit(self) -> usize {
        if matches!(self, Self::Comm) { 1 << 15 } else { CAPACITY }
    }

    pub fn marks(self, handle: u32) -> bool {
        handle >> KIND_SHIFT == self as u32
    }

    #[cold]
    pub fn refuse(self, handle: u32) -> Error {
        let (class, noun, null, name) = self.facts();
        if handle == null {
            Error::new(class, format_args!("the {noun} is MPI_{name}_NULL"))
        } else if self.marks(handle) {
            Error::new(class, format_args!("the {noun} {handle:#x} has been freed"))
        } else {
            Error::new(class, format_args!("{handle:#x} is not a valid {noun} here"))
        }
    }
}

/// A handle is its kind, a generation that changes with each reuse, and an index.
pub struct Table<T> {
    kind: Kind,
    entries: Vec<(u32, Option<T>)>,
    vacant: Vec<u32>,
    latest: Option<u32>,
}

fn index(handle: u32) -> usize {
    handle as usize % CAPACITY
}

/// Assigns over a value that owns nothing. A plain assignment would drop the old value first, and so
/// make the compiler build the new one elsewhere and copy it.
#[inline(always)]
pub fn overwrite<T>(place: &mut T, value: T) {
    std::mem::forget(std::mem::replace(place, value));
}

/// What all handles of one kind and index have in common.
pub fn without_generation(handle: u32) -> u32 {
    handle >> KIND_SHIFT << KIND_SHIFT | index(handle) as u32
}

impl<T> Table<T> {
    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add_first(&self.entries);
        set.add_first(self.vacant.first().map_or(&[], std::slice::from_ref));
    }

    pub fn new(kind: Kind) -> Self {
        Self { kind, entries: Vec::new(), vacant: Vec::new(), latest: None }
    }

    /// Fails if `insert` would, so that callers can check before they start an operation.
    #[inline(always)]
    pub fn ensure_room(&self) -> Result<()> {
        if self.has_room() { Ok(()) } else { Err(self.full()) }
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        !self.vacant.is_empty() || self.entries.len() < self.kind.limit()
    }

    #[cold]
    fn full(&self) -> Error {
        error!(NoMem, "a rank may hold {} {}s; free some", self.kind.limit(), self.kind.facts().1)
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> Result<u32> {
        self.ensure_room()?;
        Ok(self.insert_with(|| value))
    }

    /// After [`ensure_room`](Self::ensure_room). The value is made in its place, which saves a copy.
    #[inline(always)]
    pub fn insert_with(&mut self, make: impl FnOnce() -> T) -> u32 {
        let vacant = self.vacant.pop().unwrap_or_else(|| self.grow());
        let (handle, place) = &mut self.entries[vacant as usize];
        *handle = (self.kind as u32) << KIND_SHIFT
            | (handle.wrapping_add(1 << INDEX_BITS) % (1 << KIND_SHIFT));
        overwrite(place, Some(make()));
        *self.latest.insert(*handle)
    }

    /// Adds an entry whose next generation is the first.
    #[cold]
    fn grow(&mut self) -> u32 {
        let index = self.entries.len() as u32;
        self.entries.push((index.wrapping_sub(1 << INDEX_BITS), None));
        index
    }

    /// The last handle that has been made since this was called before.
    pub fn take_latest(&mut self) -> Option<u32> {
        self.latest.take()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.entries.iter().filter_map(|(handle, value)| Some((*handle, value.as_ref()?)))
    }

    #[inline]
    pub fn get(&self, handle: u32) -> Result<&T> {
        self.find(handle).ok_or_else(|| self.kind.refuse(handle))
    }

    #[inline(always)]
    pub fn find(&self, handle: u32) -> Option<&T> {
        self.entries.get(index(handle)).filter(|entry| entry.0 == handle)?.1.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, handle: u32) -> Result<&mut T> {
        match self.entries.get_mut(index(handle)) {
            Some((current, Some(value))) if *current == handle => Ok(value),
            _ => Err(self.kind.refuse(handle)),
        }
    }

    /// Like `discard`, for a value that owns nothing.
    #[inline(always)]
    pub fn forget(&mut self, handle: u32) {
        overwrite(&mut self.entries[index(handle)].1, None);
        self.vacant.push(index(handle) as u32);
    }

    /// Drops the value of a valid handle where it lies.
    #[inline(always)]
    pub fn discard(&mut self, handle: u32) {
        self.entries[index(handle)].1 = None;
        self.vacant.push(index(handle) as u32);
    }

    #[inline]
    pub fn remove(&mut self, handle: u32) -> Result<T> {
        let entry = self.entries.get_mut(index(handle)).filter(|entry| entry.0 == handle);
        let value =
            entry.and_then(|entry| entry.1.take()).ok_or_else(|| self.kind.refuse(handle))?;
        self.vacant.push(index(handle) as u32);
        Ok(value)
    }
}
