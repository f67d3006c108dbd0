//! Derived datatypes for non-contiguous parts of a slice.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use rmpi_sys::abi::{Datatype, MPI_COMBINER_INDEXED, MPI_COMBINER_VECTOR};
use rmpi_sys::{datatypes, types};

use crate::buffer::{Sealed, address};
use crate::error::ensure;
use crate::{Buffer, BufferMut, Element, Result, element};

/// A pattern of positions in a slice, such as a matrix's column: a derived datatype (section 5.1).
///
/// ```standalone_crate
/// rmpi::run(|world| {
///     let mut matrix = [1, 2, 3, 4, 5, 6].map(|item| item * (world.rank() + 1));
///     let column = rmpi::Layout::strided(2, 1, 3)?;
///     world.broadcast(&mut column.of_mut(&mut matrix[1..])?, 0)?;
///     assert_eq!([matrix[1], matrix[4]], [2, 5]);
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct Layout<T> {
    datatype: Datatype,
    items: u64,
    /// One past the last position.
    span: u64,
    item: PhantomData<fn(T) -> T>,
}

impl<T: Element> Layout<T> {
    /// `count` blocks of `length` items, whose starts are `stride` items apart (`MPI_Type_vector`).
    pub fn strided(count: usize, length: usize, stride: usize) -> Result<Self> {
        ensure!(
            count <= 1 || length <= stride,
            Argument,
            "blocks of {length} overlap at a stride of {stride}"
        );
        let datatype =
            element::create(MPI_COMBINER_VECTOR, [count, length, stride], &[T::datatype()?])?;
        let [count, length, stride] = [count, length, stride].map(|number| number as u64);
        let span = if count * length == 0 { 0 } else { (count - 1) * stride + length };
        Ok(Self { datatype, items: count * length, span, item: PhantomData })
    }

    /// These ranges, in this order (`MPI_Type_indexed`).
    pub fn blocks(ranges: &[Range<usize>]) -> Result<Self> {
        let mut sorted: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).collect();
        sorted.sort_by_key(|range| range.start);
        let disjoint = sorted.windows(2).all(|pair| pair[0].end <= pair[1].start);
        ensure!(disjoint, Argument, "the ranges overlap");
        let lengths = ranges.iter().map(Range::len);
        let numbers = [ranges.len()]
            .into_iter()
            .chain(lengths.clone())
            .chain(ranges.iter().map(|range| range.start));
        let datatype = element::create(MPI_COMBINER_INDEXED, numbers, &[T::datatype()?])?;
        let span = sorted.last().map_or(0, |range| range.end as u64);
        Ok(Self { datatype, items: lengths.sum::<usize>() as u64, span, item: PhantomData })
    }

    /// These positions of `items`, to send. Fails if the slice is too short.
    pub fn of<'a>(&'a self, items: &'a [T]) -> Result<View<'a, T, &'a [T]>> {
        self.view(items)
    }

    /// These positions of `items`, to receive into. Fails if the slice is too short.
    pub fn of_mut<'a>(&'a self, items: &'a mut [T]) -> Result<View<'a, T, &'a mut [T]>> {
        self.view(items)
    }

    fn view<S: Deref<Target = [T]>>(&self, items: S) -> Result<View<'_, T, S>> {
        self.check(items.len())?;
        Ok(View { layout: self, items })
    }

    pub(crate) fn check(&self, len: usize) -> Result {
        let (span, len) = (self.span, len as u64);
        ensure!(span <= len, Count, "the layout spans {span} items, but the slice has {len}");
        Ok(())
    }

    pub(crate) fn item_count(&self) -> usize {
        self.items as usize
    }

    pub(crate) fn at(&self, address: types::Address) -> types::Buffer {
        types::Buffer { address, count: (self.span > 0).into(), datatype: self.datatype }
    }
}

impl<T> Drop for Layout<T> {
    fn drop(&mut self) {
        // After MPI is finalized there is nothing left to free.
        _ = datatypes::free(self.datatype);
    }
}

/// A [`Layout`] applied to a slice `S`, as a [`Buffer`].
#[derive(Debug)]
pub struct View<'a, T, S> {
    layout: &'a Layout<T>,
    items: S,
}

impl<T, S> Sealed for View<'_, T, S> {}

impl<T: Element, S: Deref<Target = [T]>> Buffer for View<'_, T, S> {
    type Item = T;

    fn item_count(&self) -> usize {
        self.layout.item_count()
    }

    fn readable(&self) -> Result<types::Buffer> {
        Ok(self.layout.at(address(&*self.items)))
    }
}

impl<T: Element> BufferMut for View<'_, T, &mut [T]> {
    fn writable(&mut self) -> Result<types::Buffer> {
        Ok(self.layout.at(address(&raw mut *self.items)))
    }
}
