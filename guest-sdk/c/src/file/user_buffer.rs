//! The user's buffer in a read or a write, seen as its packed sequence of bytes.

use core::ptr::{copy_nonoverlapping, slice_from_raw_parts_mut};

use rmpi_sys::abi::*;
use rmpi_sys::datatypes::{self, Conversion, Packed};
use rmpi_sys::types::Buffer;

use super::datatypes::{each_run, each_stretch};
use crate::error::Result;

/// A buffer that lies wholly in memory, and that the program leaves alone during the call.
pub struct UserBuffer {
    pub data: Buffer,
    pub len: i64,
}

impl UserBuffer {
    pub fn new(data: Buffer) -> Result<Self> {
        if data.count == 0 && data.datatype == MPI_DATATYPE_NULL {
            return Ok(Self { data: Buffer { datatype: MPI_BYTE, ..data }, len: 0 });
        }
        // Validate the buffer by packing it into 0 bytes: the host checks it before it reports
        // truncation.
        match datatypes::pack(data, Packed { address: 0, size: 0, position: 0, external: false }) {
            Ok(_) | Err(MPI_ERR_TRUNCATE) => {}
            Err(class) => return Err(class.into()),
        }
        let len = datatypes::convert(data.datatype, Conversion::ItemsToBytes, data.count)?;
        Ok(Self { data, len })
    }

    fn at(&self, offset: i64) -> *mut u8 {
        self.data.address.wrapping_add(offset as Address) as *mut u8
    }

    /// Calls `work` on `len` bytes from `start` on, with no copy. `None` if they are not
    /// contiguous.
    pub fn if_contiguous<R>(
        &self,
        start: i64,
        len: usize,
        work: impl FnOnce(&mut [u8]) -> Result<R>,
    ) -> Result<Option<R>> {
        let mut run = None;
        each_stretch(self.data.datatype, start, len as i64, |first| {
            run = (first.block == len as i64).then(|| self.at(first.offset));
            Ok(false)
        })?;
        // SAFETY: the run lies in the buffer.
        run.map(|run| work(unsafe { &mut *slice_from_raw_parts_mut(run, len) })).transpose()
    }

    fn each_part(&self, start: i64, len: usize, copy: impl Fn(*mut u8, usize, usize)) -> Result {
        let mut done = 0;
        each_run(self.data.datatype, start, len, |offset, len| {
            copy(self.at(offset), done, len);
            done += len;
            Ok(true)
        })
    }

    /// Packs the bytes from `start` on.
    pub fn pack(&self, start: i64, into: &mut [u8]) -> Result {
        let (len, into) = (into.len(), into.as_mut_ptr());
        // SAFETY: each run lies in the buffer, and together they are as long as `into`.
        self.each_part(start, len, |run, at, len| unsafe {
            copy_nonoverlapping(run, into.add(at), len)
        })
    }

    /// Unpacks into the bytes from `start` on.
    pub fn unpack(&self, start: i64, from: &[u8]) -> Result {
        // SAFETY: each run lies in the buffer, and together they are as long as `from`.
        self.each_part(start, from.len(), |run, at, len| unsafe {
            copy_nonoverlapping(from.as_ptr().add(at), run, len)
        })
    }
}
