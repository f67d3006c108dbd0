//! A guest's addresses, its data model, and the layout of the values that it passes in memory.
//! Nothing here touches that memory: `endpoint/guest_memory.rs` does, after checking each range.

use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Error, Place, Slot};

/// The most bytes in one buffer. Only a datatype that overlaps itself could describe more.
pub const BUFFER_LIMIT: u64 = u32::MAX as u64;

/// The sizes of C's types in a module, which decide those of `MPI_LONG`, `MPI_AINT` and their kin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataModel {
    /// `int`, `long` and pointers have 32 bits, as on wasm32.
    #[default]
    Ilp32,
    /// `long` and pointers have 64 bits, as on 64-bit Linux.
    Lp64,
}

impl DataModel {
    /// The size of the region at address 0 that holds no object, so that a null pointer traps.
    pub const fn null_region(self) -> u32 {
        match self {
            Self::Ilp32 => 0,
            Self::Lp64 => 1 << 16,
        }
    }
}

/// A set of data models: those of a job's modules, or those whose `long` some data holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataModels(u8);

impl DataModels {
    pub(crate) const NONE: Self = Self(0);
    const BOTH: Self = Self(3);

    /// Ignores all but the two lowest bits.
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits as u8 & Self::BOTH.0)
    }

    pub(crate) fn bits(self) -> u64 {
        self.0.into()
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn has_both(self) -> bool {
        self == Self::BOTH
    }

    /// Fails if data holds a `long` on both of its sides, and those differ in size.
    pub(crate) fn ensure_one_size(self) -> Result<()> {
        ensure!(
            !self.has_both(),
            Type,
            "MPI_LONG, MPI_UNSIGNED_LONG, MPI_AINT and MPI_LONG_INT cannot pass between a 32-bit \
             and a 64-bit module, since a `long` has 4 bytes in one and 8 in the other; use a type \
             of fixed size, such as MPI_INT64_T"
        );
        Ok(())
    }
}

impl From<DataModel> for DataModels {
    fn from(model: DataModel) -> Self {
        Self(1 << model as u8)
    }
}

impl FromIterator<Self> for DataModels {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, Self::and)
    }
}

/// An address in a guest's linear memory. That it is one does not mean that it has been checked.
///
/// A memory has at most 4 GiB whatever the module's [`DataModel`], so an address has 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(u32);

impl Address {
    pub const NULL: Self = Self(0);

    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// For packing it into a shared word.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0
    }

    /// The address of a place that lies in some guest's memory.
    #[inline(always)]
    pub fn of(place: Place) -> Self {
        Self(place.offset as u32)
    }

    /// How many bytes of the memory come before it.
    #[inline(always)]
    pub fn offset(self) -> u64 {
        self.0.into()
    }

    /// This address in the memory of the rank in `slot`.
    #[inline(always)]
    pub fn place(self, slot: Slot) -> Place {
        Place::guest(slot, self.offset())
    }

    /// The address `bytes` further on, wrapping as the guest's own arithmetic would.
    #[inline(always)]
    pub fn shifted(self, bytes: i64) -> Self {
        Self(self.0.wrapping_add(bytes as u32))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A value with a canonical-ABI layout in memory.
pub trait GuestValue: Sized {
    const SIZE: usize;
    fn decode(bytes: &[u8]) -> Result<Self>;
    fn encode(&self, bytes: &mut [u8]);
}

macro_rules! guest_numbers {
    ($($number:ty),*) => {$(
        impl GuestValue for $number {
            const SIZE: usize = size_of::<Self>();
            #[inline]
            fn decode(bytes: &[u8]) -> Result<Self> {
                Ok(Self::from_le_bytes(*bytes.first_chunk().expect("SIZE bytes")))
            }
            #[inline]
            fn encode(&self, bytes: &mut [u8]) {
                bytes[..Self::SIZE].copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
guest_numbers!(u8, u32, i32, u64, i64);

impl GuestValue for Address {
    const SIZE: usize = u32::SIZE;
    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self> {
        u32::decode(bytes).map(Self)
    }
    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        self.0.encode(bytes);
    }
}

impl GuestValue for bool {
    const SIZE: usize = 1;
    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(bytes[0] != 0)
    }
    fn encode(&self, bytes: &mut [u8]) {
        bytes[0] = (*self).into();
    }
}

impl GuestValue for () {
    const SIZE: usize = 0;
    fn decode(_: &[u8]) -> Result<Self> {
        Ok(())
    }
    fn encode(&self, _: &mut [u8]) {}
}

/// An array in the guest's memory, not yet checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct List<T> {
    pub address: Address,
    pub len: u32,
    item: PhantomData<T>,
}

impl<T> List<T> {
    pub fn new(address: Address, len: u32) -> Self {
        Self { address, len, item: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }
}

impl<T> GuestValue for List<T> {
    const SIZE: usize = 8;
    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self::new(Address::decode(bytes)?, u32::decode(&bytes[4..])?))
    }
    fn encode(&self, bytes: &mut [u8]) {
        self.address.encode(bytes);
        self.len.encode(&mut bytes[4..]);
    }
}

#[cold]
pub fn no_such_case(name: &str, index: u32) -> Error {
    error!(Arg, "{index} is not a `{name}` of rmpi:mpi")
}
