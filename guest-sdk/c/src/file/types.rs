//! Holding datatypes, taking them apart, and finding where their data lies.

use alloc::vec;
use alloc::vec::Vec;
use core::mem::MaybeUninit;

use rmpi_sys::abi::*;
use rmpi_sys::address;
use rmpi_sys::datatypes::{self, Outline, Stretch};

use crate::error::Result;

/// A datatype's handle that the program does not know of, and so cannot free.
pub struct Held {
    pub handle: Datatype,
    pub outline: Outline,
}

impl Held {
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

    /// Hands the handle to the program.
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
        datatypes::contents(
            self.handle,
            address(numbers.as_mut_ptr()),
            address(parts.as_mut_ptr()),
        )?;
        Ok((numbers, parts.into_iter().map(Self::adopt).collect::<Result<_>>()?))
    }
}

impl Drop for Held {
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

/// With items laid end to end from offset 0, visits the stretches that hold `len` bytes of their
/// data from byte `start` on. Here and below, `visit` returns whether to go on.
pub fn each_stretch(
    datatype: Datatype,
    start: i64,
    len: i64,
    mut visit: impl FnMut(Stretch) -> Result<bool>,
) -> Result {
    let mut room = [MaybeUninit::<Stretch>::uninit(); 256];
    let mut done = 0;
    while done < len {
        let (into, capacity) = (address(room.as_mut_ptr()), room.len() as u32);
        let count = datatypes::trace(datatype, start + done, len - done, into, capacity)?;
        // SAFETY: the host has written `count` stretches, whose canonical layout is `repr(C)`.
        for &stretch in unsafe { room[..count as usize].assume_init_ref() } {
            done += stretch.block * stretch.count;
            if !visit(stretch)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// As [`each_stretch`], with the offset and length of each run of bytes.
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
