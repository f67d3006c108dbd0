//! A file view: the part of a file that a rank sees, as one sequence of bytes (MPI-5 section 14.3).

use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::datatypes::Stretch;

use super::datatypes::{OwnedType, check_committed, each_run, each_stretch};
use super::descriptor::Descriptor;
use super::representation::Representation;
use super::{CHUNK, scratch_slice};
use crate::error::{Result, ensure, error};

/// Offsets stay below this, so that adding two cannot overflow.
const LIMIT: i64 = 1 << 62;
/// Data sieving reads through a gap of up to this many bytes, to save a call to the host.
const MAX_GAP: i64 = 4096;

pub struct View {
    pub displacement: i64,
    pub etype: OwnedType,
    pub filetype: OwnedType,
    pub representation: Representation,
    /// The filetype and the size of an etype in the file's data representation.
    layout: OwnedType,
    etype_size: i64,
}

impl View {
    pub fn new(
        displacement: i64,
        etype: Datatype,
        filetype: Datatype,
        representation: Representation,
        is_writable: bool,
    ) -> Result<Self> {
        ensure!(
            (0..LIMIT).contains(&displacement),
            MPI_ERR_ARG,
            "{displacement} is not a displacement in a file"
        );
        check_committed(etype)?;
        check_committed(filetype)?;
        let etype_size = representation.stored(etype)?.outline.size;
        let layout = representation.stored(filetype)?;
        let size = layout.outline.size;
        ensure!(
            size.checked_rem(etype_size).unwrap_or(size) == 0,
            MPI_ERR_TYPE,
            "a filetype of {size} bytes does not consist of etypes of {etype_size}"
        );
        check_order(&layout, is_writable)?;
        let (etype, filetype) = (OwnedType::copy_of(etype)?, OwnedType::copy_of(filetype)?);
        Ok(Self {
            displacement,
            etype,
            filetype,
            representation,
            layout,
            etype_size: etype_size.max(1),
        })
    }

    fn is_empty(&self) -> bool {
        self.layout.outline.size == 0
    }

    /// Converts a number of bytes in the file to etypes.
    pub fn etypes_in(&self, bytes: i64) -> Result<i64> {
        ensure!(
            bytes % self.etype_size == 0,
            MPI_ERR_TYPE,
            "{bytes} bytes are not a whole number of the view's etypes, of {} bytes",
            self.etype_size
        );
        Ok(bytes / self.etype_size)
    }

    /// Converts an offset in etypes to a position in the view's sequence of bytes.
    pub fn bytes_before(&self, offset: i64) -> Result<i64> {
        let bytes = offset.checked_mul(self.etype_size).filter(|bytes| (0..LIMIT).contains(bytes));
        bytes.ok_or_else(|| error!(MPI_ERR_ARG, "{offset} is not an offset in a file"))
    }

    /// `MPI_File_get_byte_offset`: converts an offset in etypes to an absolute position in the
    /// file.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        let mut found = 0;
        let len = (!self.is_empty()).into();
        each_run(self.layout.handle, self.bytes_before(offset)?, len, |offset, _| {
            found = offset;
            Ok(false)
        })?;
        Ok(self.displacement + found)
    }

    /// `MPI_SEEK_END`: the offset of the first etype that starts after a file of `size` bytes.
    pub fn end(&self, size: i64) -> Result<i64> {
        let outline = &self.layout.outline;
        let tiles = (size - self.displacement).max(0) / outline.extent.max(1) + 1;
        let (mut low, mut high) = (0, tiles.saturating_mul(outline.size / self.etype_size));
        while low < high {
            let middle = low + (high - low) / 2;
            if self.byte_offset(middle)? < size { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }

    /// Writes from the view's byte `start` on. There is no data sieving, since other ranks may be
    /// writing the gaps.
    pub fn write(&self, file: &Descriptor, start: i64, mut data: &[u8]) -> Result {
        ensure!(!self.is_empty(), MPI_ERR_TYPE, "the view is empty, so nothing can be written");
        // Adjacent runs are merged into one write.
        let (mut at, mut merged) = (0, 0);
        each_run(self.layout.handle, start, data.len(), |offset, len| {
            let offset = self.displacement + offset;
            if offset != at + merged as i64 {
                file.write(at, &data[..merged])?;
                (data, at, merged) = (&data[merged..], offset, 0);
            }
            merged += len;
            Ok(true)
        })?;
        file.write(at, data)
    }

    /// Reads from the view's byte `start` on. Returns how many bytes came before the file's end.
    pub fn read(&self, file: &Descriptor, start: i64, into: &mut [u8]) -> Result<usize> {
        let len = if self.is_empty() { 0 } else { into.len() };
        let mut sieve = Sieve { file, into, done: 0, runs: Vec::new(), span: Vec::new() };
        each_run(self.layout.handle, start, len, |offset, len| {
            sieve.add(self.displacement + offset, len)
        })?;
        sieve.flush()?;
        Ok(sieve.done)
    }
}

/// Checks a filetype's displacements. The standard names no error class, so this uses MPICH's.
fn check_order(layout: &OwnedType, is_writable: bool) -> Result {
    let (mut last, mut end) = (0, 0);
    each_stretch(
        layout.handle,
        0,
        layout.outline.size,
        |Stretch { offset, block, stride, count }| {
            let stride = if count == 1 { block } else { stride };
            ensure!(
                offset >= last && stride >= 0 && layout.outline.extent >= 0,
                MPI_ERR_IO,
                "the displacements of a filetype must not be negative, nor decrease"
            );
            ensure!(
                !is_writable || offset >= end && stride >= block,
                MPI_ERR_IO,
                "a filetype may overlap itself only if the file is open with MPI_MODE_RDONLY"
            );
            last = offset + (count - 1) * stride;
            end = last + block;
            Ok(true)
        },
    )
}

/// Data sieving, as in ROMIO: reads nearby runs with one call, and copies out the wanted bytes.
struct Sieve<'a> {
    file: &'a Descriptor,
    into: &'a mut [u8],
    done: usize,
    /// The offsets and lengths of the runs that have not been read yet.
    runs: Vec<(i64, usize)>,
    span: Vec<u8>,
}

impl Sieve<'_> {
    const MAX_RUNS: usize = 16 << 10;

    /// Like `flush`, returns false once the end of the file is reached.
    fn add(&mut self, offset: i64, len: usize) -> Result<bool> {
        if let (Some(&(first, _)), Some(&(last, last_len))) = (self.runs.first(), self.runs.last())
        {
            let is_near = (0..=MAX_GAP).contains(&(offset - last - last_len as i64));
            let fits =
                offset - first + len as i64 <= CHUNK as i64 && self.runs.len() < Self::MAX_RUNS;
            if !(is_near && fits || self.flush()?) {
                return Ok(false);
            }
        }
        self.runs.push((offset, len));
        Ok(true)
    }

    fn flush(&mut self) -> Result<bool> {
        let (before, wanted) = (self.done, self.runs.iter().map(|(_, len)| len).sum::<usize>());
        match self.runs[..] {
            [] => {}
            [(offset, len)] => {
                self.done += self.file.read(offset, &mut self.into[before..][..len])?
            }
            [(first, _), .., (last, len)] => {
                let span = scratch_slice(&mut self.span, (last - first) as usize + len)?;
                let got = self.file.read(first, span)?;
                for &(offset, len) in &self.runs {
                    let at = (offset - first) as usize;
                    let run = &span[at.min(got)..(at + len).min(got)];
                    self.into[self.done..][..run.len()].copy_from_slice(run);
                    self.done += run.len();
                }
            }
        }
        self.runs.clear();
        Ok(self.done - before == wanted)
    }
}
