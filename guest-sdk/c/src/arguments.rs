//! The types of the entry points' parameters. `build/signature.rs` maps each to its C type.

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ffi::CStr;
use core::marker::PhantomData;

use rmpi_sys::abi::*;
use rmpi_sys::types::Buffer;

use crate::c_cell::{CCell, InC, Plain, Pointer};
use crate::error::{Error, Result, ensure, error};

pub type Aint = i64;
pub type Count = i64;
pub type Fint = i32;
/// `MPI_Aint`, and `MPI_Count` in the large-count version.
pub type Bytes = i64;
/// `int`, and `MPI_Aint` in the large-count version.
pub type Displacement<C> = C;
/// A `void *` that MPI does not follow, and that may hold any bits.
pub type Opaque = Pointer;
/// `const void *` of that kind.
pub type OpaqueInput = Opaque;
/// A `void *` that really points to one.
pub type OpaqueOut<'a> = Out<'a, Opaque>;
/// `const void *`. An [`Address`] is `void *`.
pub type Input = Address;
/// `char **`, which the library does not read.
pub type Argv = Address;
/// `...`
pub type Variadic = Address;
pub type In<'a, T> = &'a CCell<T>;
pub type Out<'a, T> = &'a CCell<T>;
pub type Nullable<'a, T> = Option<&'a CCell<T>>;
/// A `void *` that really points to a pointer.
pub type AddressOut<'a> = Out<'a, Address>;
pub type ArrayOut<'a, T> = Array<'a, T>;
pub type TextOut<'a> = Array<'a, u8>;
/// A `void *` to bytes that the library writes itself.
pub type BytesOut<'a> = Array<'a, u8>;
/// A `const void *` to bytes that it reads itself.
pub type BytesIn<'a> = Array<'a, u8>;
/// A `void *` to the handle of the object that a variable of `MPI_T` is bound to.
pub type BoundObject<'a> = Nullable<'a, u32>;

/// The type of a count: `int`, and `MPI_Count` in the large-count version.
pub trait Width: Plain + Into<i64> + TryFrom<i64> + From<i32> {
    const LARGE: bool = size_of::<Self>() == 8;

    fn or_undefined(value: i64) -> Self {
        value.try_into().unwrap_or(MPI_UNDEFINED.into())
    }

    fn exactly(value: i64) -> Result<Self> {
        value
            .try_into()
            .map_err(|_| error!(MPI_ERR_VALUE_TOO_LARGE, "{value} needs the function's _c form"))
    }
}

impl Width for i32 {}
impl Width for i64 {}

#[inline]
pub fn buffer(address: Address, count: impl Width, datatype: Datatype) -> Buffer {
    Buffer { address, count: count.into(), datatype }
}

/// Checks and converts an argument from C. `name` is the parameter's, for error messages.
pub trait FromC<Raw>: Sized {
    /// # Safety
    /// A pointer is null, or valid during the call for all that the standard says it points to.
    unsafe fn from_c(raw: Raw, name: &'static str) -> Result<Self>;
}

macro_rules! by_value {
    ($($raw:ty => $value:ty),*) => {$(
        impl FromC<$raw> for $value {
            #[inline]
            unsafe fn from_c(raw: $raw, _: &'static str) -> Result<Self> {
                Ok(raw as $value)
            }
        }
    )*};
}

by_value!(i32 => i32, i64 => i32, i64 => i64, i64 => u64);

impl FromC<i64> for u32 {
    #[inline]
    unsafe fn from_c(raw: i64, _: &'static str) -> Result<Self> {
        Ok(Self::narrow(raw as Pointer))
    }
}

impl<T: InC> FromC<i64> for Nullable<'_, T> {
    #[inline]
    unsafe fn from_c(raw: i64, _: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { (raw as *const CCell<T>).as_ref() })
    }
}

impl<T: InC> FromC<i64> for Out<'_, T> {
    #[inline]
    unsafe fn from_c(raw: i64, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Nullable::from_c(raw, name) }?.ok_or_else(|| null(name))
    }
}

#[cold]
fn null(name: &str) -> Error {
    error!(MPI_ERR_ARG, "the argument `{name}` is NULL")
}

/// A C array, whose length another argument gives.
#[derive(Clone, Copy)]
pub struct Array<'a, T: InC> {
    address: Address,
    name: &'static str,
    items: PhantomData<&'a [CCell<T>]>,
}

impl<T: InC> FromC<i64> for Array<'_, T> {
    #[inline]
    unsafe fn from_c(raw: i64, name: &'static str) -> Result<Self> {
        Ok(Self { address: Address::narrow(raw as Pointer), name, items: PhantomData })
    }
}

impl<'a, T: InC> Array<'a, T> {
    pub const NULL: Self = Self { address: 0, name: "", items: PhantomData };

    pub fn address(self) -> Address {
        self.address
    }

    /// The first `length` items, to write.
    #[inline]
    pub fn cells(self, length: impl Into<i64>) -> Result<&'a [CCell<T>]> {
        let (name, length) = (self.name, length.into());
        if length == 0 {
            return Ok(&[]);
        }
        ensure!(length > 0, MPI_ERR_ARG, "the length of `{name}` is {length}");
        if self.address == 0 {
            return Err(null(name));
        }
        let bytes = crate::libc::memory_bytes() - i64::from(self.address);
        let available = bytes / size_of::<CCell<T>>() as i64;
        ensure!(
            length <= available,
            MPI_ERR_ARG,
            "`{name}` cannot hold {length} items: memory ends before that"
        );
        // SAFETY: `from_c` was promised an array of the length that the standard gives it.
        Ok(unsafe {
            core::slice::from_raw_parts(self.address as usize as *const _, length as usize)
        })
    }

    pub fn fill(self, items: impl ExactSizeIterator<Item = T>) -> Result {
        self.cells(items.len() as u32)?.iter().zip(items).for_each(|(cell, item)| cell.set(item));
        Ok(())
    }
}

impl<'a, T: Plain> Array<'a, T> {
    /// The first `length` items, to read before anything is written.
    #[inline]
    pub fn items(self, length: impl Into<i64>) -> Result<&'a [T]> {
        let cells = self.cells(length)?;
        // SAFETY: a plain type's cell has its layout, and callers are done with the slice before they write.
        Ok(unsafe { &*(core::ptr::from_ref(cells) as *const [T]) })
    }
}

impl Array<'_, u32> {
    /// A copy of the first `length` handles, as the host takes them.
    pub fn handles(self, length: impl Into<i64>) -> Result<Vec<u32>> {
        Ok(self.cells(length)?.iter().map(CCell::get).collect())
    }
}

impl TextOut<'_> {
    /// Writes as much of `text` as fits in `capacity` bytes with a terminator. Returns its length.
    pub fn write(self, text: &[u8], capacity: i32) -> Result<i32> {
        let text = &text[..text.len().min(capacity as usize - 1)];
        self.fill((0..text.len() + 1).map(|at| text.get(at).copied().unwrap_or(0)))?;
        Ok(text.len() as i32)
    }

    /// Writes as `MPI_Info_get_string` does. On entry `length` is the buffer's capacity, which may
    /// be 0, and on return it is the capacity that the whole text needs.
    pub fn write_with_length(self, text: &[u8], length: Out<i32>) -> Result {
        let capacity = length.get();
        ensure!(capacity >= 0, MPI_ERR_ARG, "the length of `{}` is {capacity}", self.name);
        if capacity > 0 {
            self.write(text, capacity)?;
        }
        length.set(text.len() as i32 + 1);
        Ok(())
    }
}

/// A C string, which may be null.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: Option<&'a [u8]>,
    name: &'static str,
}

impl FromC<i64> for Text<'_> {
    unsafe fn from_c(raw: i64, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let bytes = (raw != 0).then(|| unsafe { CStr::from_ptr(raw as *const _) }.to_bytes());
        Ok(Self { bytes, name })
    }
}

impl<'a> Text<'a> {
    pub fn get(self) -> Result<&'a [u8]> {
        self.bytes.ok_or_else(|| null(self.name))
    }

    /// The text as the name of a file.
    pub fn path(self) -> Result<CString> {
        let name = self.get().map_err(|error| Error { code: MPI_ERR_BAD_FILE, ..error })?;
        ensure!(!name.is_empty(), MPI_ERR_BAD_FILE, "the file's name is empty");
        Ok(CString::new(name).expect("it was a C string"))
    }

    /// The text, if it fits in `capacity` bytes with its terminator; else an error of `class`.
    pub fn within(self, capacity: i32, class: i32) -> Result<&'a [u8]> {
        let name = self.name;
        let text = self.get().map_err(|error| Error { code: class, ..error })?;
        let (length, limit) = (text.len(), capacity as usize - 1);
        ensure!(length <= limit, class, "`{name}` has {length} bytes; the limit is {limit}");
        Ok(text)
    }
}

/// A C array of strings, which may be null.
#[derive(Clone, Copy)]
pub struct Strings<'a>(Array<'a, Address>);

/// A C array of arrays of strings, which may be null.
#[derive(Clone, Copy)]
pub struct StringLists<'a>(Array<'a, Address>);

macro_rules! arrays_of_pointers {
    ($($name:ident)*) => {$(
        impl FromC<i64> for $name<'_> {
            unsafe fn from_c(raw: i64, name: &'static str) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { Array::from_c(raw, name) }.map(Self)
            }
        }
    )*};
}

arrays_of_pointers!(Strings StringLists);

impl<'a> Strings<'a> {
    pub fn text(self, index: usize) -> Result<Text<'a>> {
        let pointer = self.0.cells(index as i64 + 1)?[index].get();
        // SAFETY: `from_c` was promised that the array holds strings.
        unsafe { Text::from_c(pointer.into(), self.0.name) }
    }

    /// The strings before the first null.
    pub fn until_null(self) -> Result<Vec<&'a [u8]>> {
        let texts = (0..).take_while(|_| self.0.address != 0).map(|index| self.text(index));
        texts.map_while(|text| text.map(|text| text.bytes).transpose()).collect()
    }
}

impl<'a> StringLists<'a> {
    pub fn list(self, index: usize) -> Result<Strings<'a>> {
        let address =
            if self.0.address == 0 { 0 } else { self.0.cells(index as i64 + 1)?[index].get() };
        Ok(Strings(Array { address, ..self.0 }))
    }
}

/// Checks a count that the library uses itself. The host checks those that are only passed on.
#[inline]
pub fn length(count: impl Width) -> Result<i64> {
    let count = count.into();
    ensure!(count >= 0, MPI_ERR_COUNT, "the count is {count}");
    Ok(count)
}
