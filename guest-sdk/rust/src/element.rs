//! The MPI datatypes of Rust's numbers and structs.

use std::cell::Cell;
use std::thread::LocalKey;

use rmpi_sys::abi::*;
use rmpi_sys::datatypes;

use crate::Result;
use crate::error::host;

/// A type that messages can hold: a number, or a struct named in [`element!`](crate::element!).
///
/// `bool`, `char`, enums and references are not elements, since a peer could send bytes that are
/// no value of theirs.
///
/// # Safety
/// Every bit pattern is a value of the type, and the datatype has the type's size as its extent and
/// covers no padding.
#[diagnostic::on_unimplemented(
    note = "numbers are elements, and `rmpi::element!` makes a struct of them one"
)]
pub unsafe trait Element: Copy + 'static {
    /// The host's committed datatype.
    #[doc(hidden)]
    fn datatype() -> Result<Datatype>;
}

macro_rules! predefined {
    ($($element:ty => $datatype:ident),* $(,)?) => {$(
        // SAFETY: the type consists of numbers, laid out as the datatype says.
        unsafe impl Element for $element {
            #[inline]
            fn datatype() -> Result<Datatype> {
                Ok($datatype)
            }
        }
    )*};
}

predefined! {
    i8 => MPI_INT8_T, i16 => MPI_INT16_T, i32 => MPI_INT32_T, i64 => MPI_INT64_T, isize => MPI_LONG,
    u8 => MPI_UINT8_T, u16 => MPI_UINT16_T, u32 => MPI_UINT32_T, u64 => MPI_UINT64_T, usize => MPI_UNSIGNED_LONG,
    f32 => MPI_FLOAT, f64 => MPI_DOUBLE,
    crate::op::Located<i16> => MPI_SHORT_INT, crate::op::Located<i32> => MPI_2INT,
    crate::op::Located<f32> => MPI_FLOAT_INT, crate::op::Located<f64> => MPI_DOUBLE_INT,
}

pub(crate) fn zeroed<T: Element>() -> T {
    // SAFETY: every bit pattern is a `T`.
    unsafe { std::mem::zeroed() }
}

/// Makes a `Copy` struct an [`Element`]. Name all of its fields, each an element or an array of them.
///
/// ```standalone_crate
/// #[derive(Clone, Copy, Default)]
/// struct Particle {
///     position: [f64; 3],
///     id: u32,
/// }
/// rmpi::element!(Particle { position, id });
///
/// rmpi::run(|world| {
///     let mut particles = vec![Particle::default(); 100];
///     world.broadcast(&mut particles, 0)?;
///     Ok(())
/// });
/// ```
#[macro_export]
macro_rules! element {
    ($name:ident { $($field:ident),+ $(,)? }) => {
        // SAFETY: the pattern shows that these are all the fields, and `Field::new` that they are elements.
        unsafe impl $crate::Element for $name {
            fn datatype() -> $crate::Result<u32> {
                ::std::thread_local!(static MADE: ::std::cell::Cell<u32> = const { ::std::cell::Cell::new(0) });
                let _ = |$name { $($field: _),+ }: $name| ();
                $crate::structure::<$name>(&MADE, || {
                    Ok(::std::vec![$($crate::Field::new(::std::mem::offset_of!($name, $field), |value: &$name| &value.$field)?),+])
                })
            }
        }
    };
}

/// An element, or arrays of one to any depth.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither an `Element` nor an array of them")]
pub trait Elements {
    type Item: Element;
    const COUNT: usize;
}

impl<T: Element> Elements for T {
    type Item = T;
    const COUNT: usize = 1;
}

impl<T: Elements, const N: usize> Elements for [T; N] {
    type Item = T::Item;
    const COUNT: usize = N * T::COUNT;
}

/// One field of a struct, for [`element!`].
pub struct Field {
    offset: usize,
    count: usize,
    datatype: Datatype,
}

impl Field {
    /// The function is never called: it only lets the compiler infer the field's type.
    pub fn new<S, F: Elements>(offset: usize, _: fn(&S) -> &F) -> Result<Self> {
        Ok(Self { offset, count: F::COUNT, datatype: F::Item::datatype()? })
    }
}

/// The datatype of a struct, which is made at its first use and then kept in `made`.
pub fn structure<S>(
    made: &'static LocalKey<Cell<Datatype>>,
    fields: fn() -> Result<Vec<Field>>,
) -> Result<Datatype> {
    if made.get() == 0 {
        let fields = fields()?;
        let counts = fields.iter().map(|field| field.count);
        let numbers =
            [fields.len()].into_iter().chain(counts).chain(fields.iter().map(|field| field.offset));
        let parts: Vec<_> = fields.iter().map(|field| field.datatype).collect();
        let unpadded = create(MPI_COMBINER_STRUCT, numbers, &parts)?;
        let padded = create(MPI_COMBINER_RESIZED, [0, size_of::<S>()], &[unpadded]);
        host(datatypes::free(unpadded))?;
        made.set(padded?);
    }
    Ok(made.get())
}

/// A committed datatype.
pub(crate) fn create(
    combiner: i32,
    numbers: impl IntoIterator<Item = usize>,
    parts: &[Datatype],
) -> Result<Datatype> {
    let numbers: Vec<_> = numbers.into_iter().map(|number| number as i64).collect();
    let datatype = host(datatypes::create(combiner, &numbers, parts, true))?;
    host(datatypes::commit(datatype))?;
    Ok(datatype)
}
