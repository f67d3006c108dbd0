//! Moves data between the program's buffer and a view, a bounded piece at a time.

use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::address;
use rmpi_sys::datatypes::{self, Packed};
use rmpi_sys::types::Buffer;

use super::descriptor::Descriptor;
use super::memory::Memory;
use super::representation::Format;
use super::signature::{Element, Signature};
use super::types::Held;
use super::view::View;
use super::{PIECE, room};
use crate::error::{Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

/// A checked read or write that has no place yet.
pub struct Transfer<'a> {
    file: &'a Descriptor,
    view: &'a View,
    direction: Direction,
    memory: Memory,
    /// `None` if the file holds the same bytes as memory.
    signature: Option<Signature>,
    /// How far it moves a file pointer.
    pub etypes: i64,
}

impl<'a> Transfer<'a> {
    pub fn new(
        file: &'a Descriptor,
        view: &'a View,
        direction: Direction,
        data: Buffer,
    ) -> Result<Self> {
        let memory = Memory::new(data)?;
        let signature = match view.representation.format {
            Format::Native => None,
            format => {
                Some(Signature::new(&Held::copy_of(memory.data.datatype)?, data.count, format)?)
            }
        };
        let etypes =
            view.etypes_in(signature.as_ref().map_or(Ok(memory.len), Signature::stored_len)?)?;
        Ok(Self { file, view, direction, memory, signature, etypes })
    }

    /// Carries it out from an etype on. Returns how many of the buffer's bytes it moved.
    pub fn run(&self, offset: i64) -> Result<i64> {
        let start = self.view.bytes_before(offset)?;
        let Some(signature) = &self.signature else { return self.copy(start) };
        let done = Amount::default();
        let (waiting, runs, native, stored) = Default::default();
        let mut conversion =
            Conversion { transfer: self, start, done, waiting, runs, native, stored };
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
        let (memory, mut staging, mut done) = (&self.memory, Vec::new(), 0);
        while done < memory.len {
            let len = (memory.len - done).min(PIECE as i64) as usize;
            let moved =
                match memory.in_place(done, len, |run| self.move_bytes(start + done, run))? {
                    Some(moved) => moved,
                    None if self.direction == Direction::Write => {
                        memory.gather(done, room(&mut staging, len)?)?;
                        self.move_bytes(start + done, &mut staging[..len])?
                    }
                    None => {
                        let moved = self.move_bytes(start + done, room(&mut staging, len)?)?;
                        memory.scatter(done, &staging[..moved])?;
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

/// Some elements, with their bytes in memory and in the file.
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

/// Collects elements until they make a piece, and converts and moves that.
struct Conversion<'a> {
    transfer: &'a Transfer<'a>,
    start: i64,
    done: Amount,
    waiting: Amount,
    runs: Vec<(Element, i64)>,
    native: Vec<u8>,
    stored: Vec<u8>,
}

impl Conversion<'_> {
    const MOST_RUNS: usize = 16 << 10;

    /// Like `flush`, returns whether the file goes on.
    fn add(&mut self, element: Element, mut left: i64) -> Result<bool> {
        while left > 0 {
            let room = PIECE as i64 - self.waiting.native.max(self.waiting.stored);
            if room <= 0 || self.runs.len() == Self::MOST_RUNS {
                if !self.flush()? {
                    return Ok(false);
                }
                continue;
            }
            let count = (room / element.native.max(element.stored) as i64).clamp(1, left);
            self.runs.push((element, count));
            self.waiting.add(element, count);
            left -= count;
        }
        Ok(true)
    }

    fn flush(&mut self) -> Result<bool> {
        if self.runs.is_empty() {
            return Ok(true);
        }
        let (at, len) = (self.start + self.done.stored, self.waiting.stored as usize);
        room(&mut self.stored, len)?;
        let writes = self.transfer.direction == Direction::Write;
        if writes {
            self.convert()?;
        }
        let moved = self.transfer.move_bytes(at, &mut self.stored[..len])?;
        if moved < len {
            self.keep_whole_elements(moved as i64);
        }
        if !writes && self.waiting.elements > 0 {
            self.convert()?;
        }
        self.runs.drain(..).for_each(|(element, count)| self.done.add(element, count));
        self.waiting = Amount::default();
        Ok(moved == len)
    }

    /// Drops the elements that are not wholly among the first bytes.
    fn keep_whole_elements(&mut self, mut bytes: i64) {
        self.waiting = Amount::default();
        for (element, count) in &mut self.runs {
            let whole = (bytes.max(0) / element.stored as i64).min(*count);
            bytes -= *count * element.stored as i64;
            *count = whole;
            self.waiting.add(*element, whole);
        }
    }

    /// Converts the waiting elements between the program's buffer and `stored`.
    fn convert(&mut self) -> Result {
        let Transfer { view, memory, direction, .. } = self.transfer;
        let writes = *direction == Direction::Write;
        let stored = &mut self.stored[..self.waiting.stored as usize];
        let Format::Registered(functions) = view.representation.format else {
            let native = room(&mut self.native, self.waiting.native as usize)?;
            if writes {
                memory.gather(self.done.native, native)?;
            }
            external32(&self.runs, native, stored, *direction)?;
            return if writes { Ok(()) } else { memory.scatter(self.done.native, native) };
        };
        let function = if writes { functions.write } else { functions.read };
        if !function.is_null() {
            let Amount { elements, .. } = self.waiting;
            let stored = address(stored.as_mut_ptr());
            return function.call(
                memory.data,
                elements,
                stored,
                self.done.elements,
                functions.state,
            );
        }
        ensure!(
            self.runs.iter().all(|(element, _)| element.native == element.stored),
            MPI_ERR_CONVERSION,
            "the data representation changes sizes, but has no conversion function"
        );
        if writes {
            memory.gather(self.done.native, stored)
        } else {
            memory.scatter(self.done.native, stored)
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
