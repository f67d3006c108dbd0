//! Transfers data between the user's buffer and a file view, in chunks of bounded size.

use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::address;
use rmpi_sys::datatypes::{self, Packed};
use rmpi_sys::sanitizer::{self, MemoryUse};
use rmpi_sys::types::Buffer;

use super::datatypes::OwnedType;
use super::descriptor::Descriptor;
use super::representation::Format;
use super::signature::{Element, Signature};
use super::user_buffer::UserBuffer;
use super::view::View;
use super::{CHUNK, scratch_slice};
use crate::error::{Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

/// A validated read or write, whose offset is not known yet.
pub struct Transfer<'a> {
    file: &'a Descriptor,
    view: &'a View,
    direction: Direction,
    buffer: UserBuffer,
    /// `None` if the file holds the same bytes as memory.
    signature: Option<Signature>,
    /// Its length in etypes, by which it advances a file pointer.
    pub etypes: i64,
}

impl<'a> Transfer<'a> {
    pub fn new(
        file: &'a Descriptor,
        view: &'a View,
        direction: Direction,
        data: Buffer,
    ) -> Result<Self> {
        let buffer = UserBuffer::new(data)?;
        let is_write = direction == Direction::Write;
        sanitizer::examine_buffer(
            buffer.data,
            if is_write { MemoryUse::Load } else { MemoryUse::Store },
        );
        let signature = match view.representation.format {
            Format::Native => None,
            format => {
                let datatype = OwnedType::copy_of(buffer.data.datatype)?;
                Some(Signature::new(&datatype, data.count, format)?)
            }
        };
        let etypes =
            view.etypes_in(signature.as_ref().map_or(Ok(buffer.len), Signature::stored_len)?)?;
        Ok(Self { file, view, direction, buffer, signature, etypes })
    }

    /// Performs it at `offset`, in etypes. Returns how many of the buffer's bytes were transferred.
    pub fn run(&self, offset: i64) -> Result<i64> {
        let start = self.view.bytes_before(offset)?;
        let Some(signature) = &self.signature else { return self.copy(start) };
        let done = Amount::default();
        let (pending, runs, native, stored) = Default::default();
        let mut conversion =
            Conversion { transfer: self, start, done, pending, runs, native, stored };
        signature.each(&mut |element, count| conversion.add(element, count))?;
        conversion.flush()?;
        Ok(conversion.done.native)
    }

    /// Reads or writes the view's bytes from `at` on, and returns how many there were.
    fn move_bytes(&self, at: i64, bytes: &mut [u8]) -> Result<usize> {
        match self.direction {
            Direction::Read => self.view.read(self.file, at, bytes),
            Direction::Write => self.view.write(self.file, at, bytes).map(|()| bytes.len()),
        }
    }

    fn copy(&self, start: i64) -> Result<i64> {
        let (buffer, mut staging, mut done) = (&self.buffer, Vec::new(), 0);
        while done < buffer.len {
            let len = (buffer.len - done).min(CHUNK as i64) as usize;
            let moved = match buffer
                .if_contiguous(done, len, |run| self.move_bytes(start + done, run))?
            {
                Some(moved) => moved,
                None if self.direction == Direction::Write => {
                    buffer.pack(done, scratch_slice(&mut staging, len)?)?;
                    self.move_bytes(start + done, &mut staging[..len])?
                }
                None => {
                    let moved = self.move_bytes(start + done, scratch_slice(&mut staging, len)?)?;
                    buffer.unpack(done, &staging[..moved])?;
                    moved
                }
            };
            done += moved as i64;
            if moved < len {
                break;
            }
        }
        Ok(done)
    }
}

/// A number of basic elements, with their size in memory and in the file.
#[derive(Clone, Copy, Default)]
struct Amount {
    elements: i64,
    native: i64,
    stored: i64,
}

impl Amount {
    fn add(&mut self, element: Element, count: i64) {
        self.elements += count;
        self.native += count * element.native as i64;
        self.stored += count * element.stored as i64;
    }
}

/// Collects elements until they fill a chunk, and then converts and transfers that chunk.
struct Conversion<'a> {
    transfer: &'a Transfer<'a>,
    start: i64,
    done: Amount,
    pending: Amount,
    runs: Vec<(Element, i64)>,
    native: Vec<u8>,
    stored: Vec<u8>,
}

impl Conversion<'_> {
    const MAX_RUNS: usize = 16 << 10;

    /// Like `flush`, returns false once a read has reached the end of the file.
    fn add(&mut self, element: Element, mut left: i64) -> Result<bool> {
        while left > 0 {
            let space = CHUNK as i64 - self.pending.native.max(self.pending.stored);
            if space <= 0 || self.runs.len() == Self::MAX_RUNS {
                if !self.flush()? {
                    return Ok(false);
                }
                continue;
            }
            let count = (space / element.native.max(element.stored) as i64).clamp(1, left);
            self.runs.push((element, count));
            self.pending.add(element, count);
            left -= count;
        }
        Ok(true)
    }

    fn flush(&mut self) -> Result<bool> {
        if self.runs.is_empty() {
            return Ok(true);
        }
        let (at, len) = (self.start + self.done.stored, self.pending.stored as usize);
        scratch_slice(&mut self.stored, len)?;
        let writes = self.transfer.direction == Direction::Write;
        if writes {
            self.convert()?;
        }
        let moved = self.transfer.move_bytes(at, &mut self.stored[..len])?;
        if moved < len {
            self.keep_whole_elements(moved as i64);
        }
        if !writes && self.pending.elements > 0 {
            self.convert()?;
        }
        self.runs.drain(..).for_each(|(element, count)| self.done.add(element, count));
        self.pending = Amount::default();
        Ok(moved == len)
    }

    /// After a short read of `bytes`, drops the pending elements that were not read completely.
    fn keep_whole_elements(&mut self, mut bytes: i64) {
        self.pending = Amount::default();
        for (element, count) in &mut self.runs {
            let whole = (bytes.max(0) / element.stored as i64).min(*count);
            bytes -= *count * element.stored as i64;
            *count = whole;
            self.pending.add(*element, whole);
        }
    }

    /// Converts the pending elements between the user's buffer and `stored`.
    fn convert(&mut self) -> Result {
        let Transfer { view, buffer, direction, .. } = self.transfer;
        let writes = *direction == Direction::Write;
        let stored = &mut self.stored[..self.pending.stored as usize];
        let Format::Registered(functions) = view.representation.format else {
            let native = scratch_slice(&mut self.native, self.pending.native as usize)?;
            if writes {
                buffer.pack(self.done.native, native)?;
            }
            external32(&self.runs, native, stored, *direction)?;
            return if writes { Ok(()) } else { buffer.unpack(self.done.native, native) };
        };
        let function = if writes { functions.write } else { functions.read };
        if !function.is_null() {
            let (count, position) = (self.pending.elements, self.done.elements);
            let stored = address(stored.as_mut_ptr());
            return function.call(buffer.data, count, stored, position, functions.state);
        }
        ensure!(
            self.runs.iter().all(|(element, _)| element.native == element.stored),
            MPI_ERR_CONVERSION,
            "the data representation changes sizes, but has no conversion function"
        );
        if writes {
            buffer.pack(self.done.native, stored)
        } else {
            buffer.unpack(self.done.native, stored)
        }
    }
}

fn external32(
    runs: &[(Element, i64)],
    native: &mut [u8],
    stored: &mut [u8],
    direction: Direction,
) -> Result {
    let mut at = address(native.as_mut_ptr());
    let (address, size) = (address(stored.as_mut_ptr()), stored.len() as i64);
    let mut packed = Packed { address, size, position: 0, external: true };
    let convert = if direction == Direction::Write { datatypes::pack } else { datatypes::unpack };
    for &(Element { datatype, native, .. }, count) in runs {
        packed.position = convert(Buffer { address: at, count, datatype }, packed)?;
        at += count as Address * native as Address;
    }
    Ok(())
}
