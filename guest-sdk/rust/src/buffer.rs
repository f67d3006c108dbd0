//! The traits for message buffers.

use std::slice;

use rmpi_sys::types;

use crate::{Element, Result};

/// Keeps other crates from implementing the traits, whose methods the host trusts.
pub trait Sealed {}

/// Data that can be sent: an [`Element`]; a slice, array or `Vec` of them; or a [`View`](crate::View).
#[diagnostic::on_unimplemented(
    note = "a buffer is an `Element`, or a slice, array, `Vec` or `View` of them"
)]
pub trait Buffer: Sealed {
    /// The type of its items.
    type Item: Element;

    /// The number of items.
    fn item_count(&self) -> usize;

    #[doc(hidden)]
    fn readable(&self) -> Result<types::Buffer>;
}

/// A [`Buffer`] that can also be received into. A `Vec` keeps its length.
pub trait BufferMut: Buffer {
    #[doc(hidden)]
    fn writable(&mut self) -> Result<types::Buffer>;
}

/// A [`BufferMut`] with no gaps. Reductions need one, as do collectives that divide a buffer among
/// ranks.
pub trait Contiguous: BufferMut {}

/// The address of a slice. An empty one may dangle at 1, which the host reads as `MPI_IN_PLACE`.
#[inline]
pub(crate) fn address<T>(items: *const [T]) -> types::Address {
    if items.is_empty() || size_of::<T>() == 0 { 0 } else { rmpi_sys::address(items) }
}

#[inline]
pub(crate) fn describe<T: Element>(items: *const [T]) -> Result<types::Buffer> {
    Ok(types::Buffer {
        address: address(items),
        count: items.len() as i64,
        datatype: T::datatype()?,
    })
}

macro_rules! contiguous {
    ($([$($parameters:tt)*] $buffer:ty, $items:expr, $items_mut:expr;)*) => {$(
        impl<T: Element, $($parameters)*> Sealed for $buffer {}
        impl<T: Element, $($parameters)*> Contiguous for $buffer {}

        impl<T: Element, $($parameters)*> Buffer for $buffer {
            type Item = T;

            fn item_count(&self) -> usize {
                <[T]>::len($items(self))
            }

            fn readable(&self) -> Result<types::Buffer> {
                describe::<T>($items(self))
            }
        }

        impl<T: Element, $($parameters)*> BufferMut for $buffer {
            fn writable(&mut self) -> Result<types::Buffer> {
                describe::<T>(std::ptr::from_mut($items_mut(self)))
            }
        }
    )*};
}

contiguous! {
    [] T, slice::from_ref, slice::from_mut;
    [] [T], std::convert::identity, std::convert::identity;
    [const N: usize] [T; N], Self::as_slice, Self::as_mut_slice;
    [] Vec<T>, Self::as_slice, Self::as_mut_slice;
}
