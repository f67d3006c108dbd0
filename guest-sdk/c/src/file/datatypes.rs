//! Internal references to datatypes, decoding them, and flattening them into runs of bytes.

use alloc::vec;
use alloc::vec::Vec;
use core::mem::MaybeUninit;

use rmpi_sys::abi::*;
use rmpi_sys::address;
use rmpi_sys::datatypes::{self, Outline, Stretch};

use crate::error::Result;

/// The library's own handle for a datatype, which stays valid if the program frees its handle.
pub struct OwnedType {
    pub handle: Datatype,
    pub outline: Outline,
}

impl OwnedType {
    fn adopt(handle: Datatype) -> Result<Self> {
        Ok(Self { handle, outline: datatypes::describe(handle)? })
    }

    /// A committed datatype from a constructor.
    pub fn create(combiner: i32, numbers: &[i64], parts: &[Datatype]) -> Result<Self> {
        let made = Self::adopt(datatypes::create(combiner, numbers, parts, true)?)?;
        datatypes::commit(made.handle)?;
        Ok(made)
    }

    /// Another handle for the same datatype.
    pub fn copy_of(datatype: Datatype) -> Result<Self> {
        let (_, mut parts) = Self::create(MPI_COMBINER_DUP, &[], &[datatype])?.contents()?;
        Ok(parts.swap_remove(0))
    }

    /// Gives the handle to the program, which must then free it.
    pub fn release(self) -> Datatype {
        core::mem::ManuallyDrop::new(self).handle
    }

    pub fn is_predefined(&self) -> bool {
        self.outline.parts == 0 && self.outline.combiner != MPI_COMBINER_STRUCT
    }

    /// What a derived datatype's constructor was given.
    pub fn contents(&self) -> Result<(Vec<i64>, Vec<Self>)> {
        let mut numbers = vec![0; self.outline.numbers as usize];
        let mut parts = vec![0; self.outline.parts as usize];
        let addresses = (address(numbers.as_mut_ptr()), address(parts.as_mut_ptr()));
        datatypes::contents(self.handle, addresses.0, addresses.1)?;
        Ok((numbers, parts.into_iter().map(Self::adopt).collect::<Result<_>>()?))
    }
}

impl Drop for OwnedType {
    fn drop(&mut self) {
        if !self.is_predefined() {
            _ = datatypes::free(self.handle);
        }
    }
}

pub fn check_committed(datatype: Datatype) -> Result {
    datatypes::trace(datatype, 0, 0, 0, 0)?;
    Ok(())
}

/// Flattens consecutive items of a datatype, the first at offset 0. Calls `visit` with each strided
/// vector of blocks (a `Stretch`) that holds the `len` bytes of their data from byte `start` on,
/// until it returns false.
pub fn each_stretch(
    datatype: Datatype,
    start: i64,
    len: i64,
    mut visit: impl FnMut(Stretch) -> Result<bool>,
) -> Result {
    let mut batch = [MaybeUninit::<Stretch>::uninit(); 256];
    let mut done = 0;
    while done < len {
        let (into, capacity) = (address(batch.as_mut_ptr()), batch.len() as u32);
        let count = datatypes::trace(datatype, start + done, len - done, into, capacity)?;
        // SAFETY: the host has written `count` stretches, whose canonical layout is `repr(C)`.
        for &stretch in unsafe { batch[..count as usize].assume_init_ref() } {
            done += stretch.block * stretch.count;
            if !visit(stretch)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// As [`each_stretch`], with the offset and length of each contiguous run of bytes.
#[inline]
pub fn each_run(
    datatype: Datatype,
    start: i64,
    len: usize,
    mut visit: impl FnMut(i64, usize) -> Result<bool>,
) -> Result {
    each_stretch(datatype, start, len as i64, |Stretch { offset, block, stride, count }| {
        for nth in 0..count {
            if !visit(offset + nth * stride, block as usize)? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}
