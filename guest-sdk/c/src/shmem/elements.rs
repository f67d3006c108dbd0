//! The element types and strides of OpenSHMEM's calls, as MPI datatypes.

use rmpi_sys::datatypes;
use rmpi_sys::types::Buffer;

use super::heap;
use super::prelude::*;
use crate::arguments::FromC;

/// One of the named datatypes that `build/shmem/types.rs` gives to C's types.
#[derive(Clone, Copy)]
pub struct Element(pub Datatype);

impl FromC<i64> for Element {
    #[inline]
    unsafe fn from_c(raw: i64, _: &'static str) -> Result<Self> {
        Ok(Self(raw as Datatype))
    }
}

impl Element {
    #[inline]
    pub fn size(self) -> u32 {
        match self.0 {
            MPI_INT8_T | MPI_UINT8_T => 1,
            MPI_INT16_T | MPI_UINT16_T => 2,
            MPI_INT32_T | MPI_UINT32_T | MPI_FLOAT => 4,
            MPI_LONG_DOUBLE | MPI_C_DOUBLE_COMPLEX => 16,
            _ => 8,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self.0, MPI_INT8_T | MPI_INT16_T | MPI_INT32_T | MPI_INT64_T)
    }

    #[inline]
    pub fn buffer(self, address: Address, count: u32) -> Buffer {
        Buffer { address, count: count.into(), datatype: self.0 }
    }

    /// Checks that the argument `name` points to `count` elements of symmetric memory.
    #[inline]
    pub fn ensure_symmetric(self, name: &str, address: Address, count: u64) -> Result {
        heap::ensure_symmetric(name, address, count.saturating_mul(self.size().into()))
    }
}

/// Elements with a stride. It owns the datatype that describes them.
pub struct Strided {
    element: Element,
    stride: u32,
    datatype: Datatype,
}

impl Strided {
    #[inline]
    pub fn new(element: Element, name: &str, stride: Aint) -> Result<Self> {
        // A longer stride leaves the memory all the same.
        let stride = stride.min(u32::MAX.into());
        let mut strided = Self { element, stride: stride as u32, datatype: element.0 };
        if stride != 1 {
            ensure!(stride > 0, MPI_ERR_ARG, "the stride `{name}` is {stride}, not 1 or more");
            let bounds = [0, stride * i64::from(element.size())];
            strided.datatype =
                datatypes::create(MPI_COMBINER_RESIZED, &bounds, &[element.0], true)?;
            datatypes::commit(strided.datatype)?;
        }
        Ok(strided)
    }

    #[inline]
    pub fn buffer(&self, address: Address, count: u32) -> Buffer {
        Buffer { address, count: count.into(), datatype: self.datatype }
    }

    #[inline]
    pub fn ensure_symmetric(&self, name: &str, address: Address, count: u64) -> Result {
        let spanned = |gaps: u64| gaps.saturating_mul(self.stride.into()).saturating_add(1);
        self.element.ensure_symmetric(name, address, count.checked_sub(1).map_or(0, spanned))
    }
}

impl Drop for Strided {
    #[inline]
    fn drop(&mut self) {
        if self.datatype != self.element.0 {
            _ = datatypes::free(self.datatype);
        }
    }
}
