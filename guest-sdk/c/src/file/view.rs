//! The part of a file that a rank sees, as one sequence of bytes (MPI-5 section 14.3).

use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::datatypes::Stretch;

use super::descriptor::Descriptor;
use super::representation::Representation;
use super::types::{Held, check_committed, each_run, each_stretch};
use super::{PIECE, room};
use crate::error::{Result, ensure, error};

/// Offsets stay below this, so that adding two cannot overflow.
const LIMIT: i64 = 1 << 62;
/// A read takes in a gap this short rather than ask the host twice.
const SHORT_GAP: i64 = 4096;

pub struct View {
    pub displacement: i64,
    pub etype: Held,
    pub filetype: Held,
    pub representation: Representation,
    /// The filetype as it lies in the file, and the bytes of an etype there.
    tile: Held,
    unit: i64,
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
        let unit = representation.stored(etype)?.outline.size;
        let tile = representation.stored(filetype)?;
        let size = tile.outline.size;
        ensure!(
            size.checked_rem(unit).unwrap_or(size) == 0,
            MPI_ERR_TYPE,
            "a filetype of {size} bytes does not consist of etypes of {unit}"
        );
        check_order(&tile, is_writable)?;
        let (etype, filetype) = (Held::copy_of(etype)?, Held::copy_of(filetype)?);
        Ok(Self { displacement, etype, filetype, representation, tile, unit: unit.max(1) })
    }

    fn is_empty(&self) -> bool {
        self.tile.outline.size == 0
    }

    /// How many etypes hold so many of the file's bytes.
    pub fn etypes_in(&self, bytes: i64) -> Result<i64> {
        ensure!(
            bytes % self.unit == 0,
            MPI_ERR_TYPE,
            "{bytes} bytes are not a whole number of the view's etypes, of {} bytes",
            self.unit
        );
        Ok(bytes / self.unit)
    }

    /// How many of the view's bytes lie before an etype.
    pub fn bytes_before(&self, offset: i64) -> Result<i64> {
        let bytes = offset.checked_mul(self.unit).filter(|bytes| (0..LIMIT).contains(bytes));
        bytes.ok_or_else(|| error!(MPI_ERR_ARG, "{offset} is not an offset in a file"))
    }

    /// Where in the file an etype starts.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        let mut found = 0;
        let len = (!self.is_empty()).into();
        each_run(self.tile.handle, self.bytes_before(offset)?, len, |offset, _| {
            found = offset;
            Ok(false)
        })?;
        Ok(self.displacement + found)
    }

    /// The first etype that starts after the last byte of a file of this size.
    pub fn end(&self, size: i64) -> Result<i64> {
        let outline = &self.tile.outline;
        let tiles = (size - self.displacement).max(0) / outline.extent.max(1) + 1;
        let (mut low, mut high) = (0, tiles.saturating_mul(outline.size / self.unit));
        while low < high {
            let middle = low + (high - low) / 2;
            if self.byte_offset(middle)? < size { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }

    /// Writes from the view's byte `start` on. It never touches a gap, which is another rank's.
    pub fn write(&self, file: &Descriptor, start: i64, mut data: &[u8]) -> Result {
        ensure!(!self.is_empty(), MPI_ERR_TYPE, "the view is empty, so nothing can be written");
        // Runs that touch go out as one.
        let (mut at, mut held) = (0, 0);
        each_run(self.tile.handle, start, data.len(), |offset, len| {
            let offset = self.displacement + offset;
            if offset != at + held as i64 {
                file.write(at, &data[..held])?;
                (data, at, held) = (&data[held..], offset, 0);
            }
            held += len;
            Ok(true)
        })?;
        file.write(at, data)
    }

    /// Reads from the view's byte `start` on. Returns how many bytes came before the file's end.
    pub fn read(&self, file: &Descriptor, start: i64, into: &mut [u8]) -> Result<usize> {
        let len = if self.is_empty() { 0 } else { into.len() };
        let mut sieve = Sieve { file, into, done: 0, runs: Vec::new(), span: Vec::new() };
        each_run(self.tile.handle, start, len, |offset, len| {
            sieve.add(self.displacement + offset, len)
        })?;
        sieve.flush()?;
        Ok(sieve.done)
    }
}

/// The standard names no class for these faults, and this one is MPICH's.
fn check_order(tile: &Held, is_writable: bool) -> Result {
    let (mut last, mut end) = (0, 0);
    each_stretch(tile.handle, 0, tile.outline.size, |Stretch { offset, block, stride, count }| {
        let stride = if count == 1 { block } else { stride };
        ensure!(
            offset >= last && stride >= 0 && tile.outline.extent >= 0,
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
    })
}

/// Reads runs that lie close together at once, and picks them out.
struct Sieve<'a> {
    file: &'a Descriptor,
    into: &'a mut [u8],
    done: usize,
    /// The offsets and lengths of those not read yet.
    runs: Vec<(i64, usize)>,
    span: Vec<u8>,
}

impl Sieve<'_> {
    const MOST_RUNS: usize = 16 << 10;

    /// Like `flush`, returns whether the file goes on.
    fn add(&mut self, offset: i64, len: usize) -> Result<bool> {
        if let (Some(&(first, _)), Some(&(last, last_len))) = (self.runs.first(), self.runs.last())
        {
            let is_near = (0..=SHORT_GAP).contains(&(offset - last - last_len as i64));
            let fits =
                offset - first + len as i64 <= PIECE as i64 && self.runs.len() < Self::MOST_RUNS;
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
                let span = room(&mut self.span, (last - first) as usize + len)?;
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
