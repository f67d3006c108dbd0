//! Variables of the C program that the library reads and writes.
//!
//! Handles and addresses have 32 bits in this library and in the host, but C has them as
//! pointers. Every `u32` is one of those.

use core::cell::Cell;

/// A handle or an address, as C has it.
#[cfg(target_arch = "wasm64")]
pub type Pointer = u64;
#[cfg(target_arch = "wasm32")]
pub type Pointer = u32;

/// A type whose values lie in C's memory.
pub trait InC: Copy {
    /// The form that they have there.
    type Stored: Copy;

    fn widen(self) -> Self::Stored;
    fn narrow(stored: Self::Stored) -> Self;
}

#[allow(clippy::useless_conversion, reason = "it has a use on wasm64")]
impl InC for u32 {
    type Stored = Pointer;

    #[inline(always)]
    fn widen(self) -> Pointer {
        self.into()
    }

    /// A value that does not fit becomes one that is no handle and no address.
    #[inline(always)]
    fn narrow(stored: Pointer) -> Self {
        stored.try_into().unwrap_or(Self::MAX)
    }
}

/// A type that C stores as Rust does.
pub trait Plain: Copy {}

impl<T: Plain> InC for T {
    type Stored = T;

    #[inline(always)]
    fn widen(self) -> T {
        self
    }

    #[inline(always)]
    fn narrow(stored: T) -> T {
        stored
    }
}

impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for i64 {}
impl Plain for u64 {}
impl Plain for rmpi_sys::groups::RankRange {}

/// A [`Cell`] that C can point to. C lets output arguments alias each other, and callbacks write them.
#[repr(transparent)]
pub struct CCell<T: InC>(Cell<T::Stored>);

impl<T: InC> CCell<T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self(Cell::new(value.widen()))
    }

    pub fn as_ptr(&self) -> *mut T::Stored {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        T::narrow(self.0.get())
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        self.0.set(value.widen());
    }

    #[inline(always)]
    pub fn replace(&self, value: T) -> T {
        T::narrow(self.0.replace(value.widen()))
    }

    #[inline(always)]
    pub fn update(&self, change: impl FnOnce(T) -> T) {
        self.set(change(self.get()));
    }
}
