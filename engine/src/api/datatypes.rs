//! The interface `datatypes`: constructors, queries, and packing.

use std::ops::ControlFlow;
use std::rc::Rc;

use crate::Engine;
use crate::abi::{self, combiner};
use crate::buffer::Runs;
use crate::datatype::external::{self, Direction};
use crate::datatype::{Datatype, Origin};
use crate::error::Result;
use crate::guest::{Address, List};
use crate::wit::{Buffer, Conversion, Datatypes, Outline, Packed, Stretch};

/// The most stretches that one `trace` gives.
const STRETCH_LIMIT: u32 = 4096;

impl Engine {
    fn datatype(&self, handle: u32) -> Result<&Rc<Datatype>> {
        self.lifecycle.ensure_open()?;
        self.datatypes.get(handle)
    }

    /// Packs or unpacks, and returns the new position.
    fn repack(&self, data: Buffer, packed: Packed, direction: Direction) -> Result<i64> {
        self.lifecycle.ensure_open()?;
        let datatype = self.datatypes.committed(data.datatype)?;
        let native = self.buffer(data)?;
        let Packed { address, size, position, external } = packed;
        ensure!(size >= 0, Count, "the packed buffer's size {size} is negative");
        ensure!(
            (0..=size).contains(&position),
            Arg,
            "position {position} is outside a buffer of {size} bytes"
        );
        let bytes =
            if external { data.count as u64 * datatype.external_size } else { native.len() };
        let room = (size - position) as u64;
        ensure!(
            bytes <= room,
            Truncate,
            "the data takes {bytes} bytes, but {room} are left in the packed buffer"
        );
        if bytes == 0 {
            return Ok(position);
        }
        // Only the part in use need exist: programs overstate the size.
        let packed =
            self.rank.guest_bytes(address, position as u64 + bytes)?.slice(position as u64, bytes);
        let (from, to) =
            if direction == Direction::Pack { (&native, &packed) } else { (&packed, &native) };
        self.observer.examine_copy(from, to);
        let memory = &*self.rank.host;
        match direction {
            _ if external => external::convert(memory, datatype, &native, &packed, direction),
            Direction::Pack => packed.copy_from(memory, &native),
            Direction::Unpack => native.copy_from(memory, &packed),
        }
        Ok(position + bytes as i64)
    }
}

impl Datatypes for Engine {
    fn create(
        &mut self,
        combiner: i32,
        numbers: List<i64>,
        parts: List<u32>,
        large: bool,
    ) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let handles = self.rank.read_list(parts)?;
        let parts =
            handles.iter().map(|&part| self.datatypes.get(part).cloned()).collect::<Result<_>>()?;
        let made = Datatype::derive(
            combiner,
            self.rank.read_list(numbers)?,
            parts,
            large,
            &self.rank.budget,
        )?;
        let committed = combiner == combiner::DUP && self.datatypes.is_committed(handles[0]);
        self.datatypes.insert(Rc::new(made), committed)
    }

    fn commit(&mut self, datatype: u32) -> Result<()> {
        self.lifecycle.ensure_open()?;
        self.datatypes.commit(datatype)
    }

    fn free(&mut self, datatype: u32) -> Result<()> {
        self.lifecycle.ensure_open()?;
        self.datatypes.free(datatype)
    }

    fn describe(&mut self, datatype: u32) -> Result<Outline> {
        let Datatype { map, origin, .. } = &**self.datatype(datatype)?;
        let (low, high) = map.span(1);
        let (combiner, numbers, parts, large) = match origin {
            Origin::Named(_) => (combiner::NAMED, 0, 0, false),
            Origin::Derived(contents) => {
                (contents.combiner, contents.numbers.len(), contents.parts.len(), contents.large)
            }
        };
        Ok(Outline {
            size: map.size() as i64,
            lower_bound: map.lower_bound(),
            extent: map.extent(),
            true_lower_bound: low as i64,
            true_extent: (high - low) as i64,
            combiner,
            numbers: numbers as u32,
            parts: parts as u32,
            large,
        })
    }

    fn contents(&mut self, datatype: u32, numbers: Address, parts: Address) -> Result<()> {
        let datatype = self.datatype(datatype)?.clone();
        let Origin::Derived(contents) = &datatype.origin else {
            return Err(error!(Type, "{} is a named type, which has no contents", datatype.name()));
        };
        self.rank.write_list(numbers, &contents.numbers)?;
        self.rank.guest_bytes(parts, 4 * contents.parts.len() as u64)?;
        let handles = contents.parts.iter().map(|part| self.datatypes.insert(part.clone(), true));
        self.rank.write_list(parts, &handles.collect::<Result<Vec<_>>>()?)
    }

    fn convert(&mut self, datatype: u32, how: Conversion, amount: i64) -> Result<i64> {
        let datatype = self.datatypes.get(datatype)?;
        ensure!(amount >= 0, Count, "the count {amount} is negative");
        let amount = amount as u64;
        let or_undefined =
            |count: Option<u64>| Ok(count.map_or(abi::UNDEFINED.into(), |count| count as i64));
        let bytes = match how {
            Conversion::BytesToItems if datatype.size() == 0 => {
                return or_undefined((amount == 0).then_some(0));
            }
            Conversion::BytesToItems => {
                return or_undefined(
                    amount.is_multiple_of(datatype.size()).then(|| amount / datatype.size()),
                );
            }
            Conversion::BytesToElements => return or_undefined(datatype.elements_in(amount)),
            Conversion::ElementsToBytes => datatype.bytes_of(amount),
            Conversion::ItemsToBytes => amount.checked_mul(datatype.size()),
            Conversion::ItemsToExternalBytes => amount.checked_mul(datatype.external_size),
        };
        let bytes = bytes.and_then(|bytes| i64::try_from(bytes).ok());
        bytes.ok_or_else(|| {
            error!(Count, "the size of {amount} of this datatype cannot be counted in bytes")
        })
    }

    fn trace(
        &mut self,
        datatype: u32,
        start: i64,
        len: i64,
        into: Address,
        capacity: u32,
    ) -> Result<u32> {
        let map = &self.datatypes.committed(datatype)?.map;
        ensure!(start >= 0 && len >= 0, Arg, "{len} bytes from byte {start} on are no range");
        let (start, len, capacity) =
            (start as u64, len as u64, capacity.min(STRETCH_LIMIT) as usize);
        if len == 0 || capacity == 0 {
            return Ok(0);
        }
        ensure!(map.size() > 0, Type, "the datatype holds no data");
        let mut stretches = Vec::new();
        let items = map.contiguous((start + len).div_ceil(map.size()))?;
        let _ =
            items.layout().try_walk(0, start, len, &mut |Runs { offset, block, stride, count }| {
                stretches.push(Stretch {
                    offset,
                    block: block as i64,
                    stride,
                    count: count as i64,
                });
                if stretches.len() < capacity {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
        self.rank.write_list(into, &stretches)?;
        Ok(stretches.len() as u32)
    }

    fn pack(&mut self, data: Buffer, into: Packed) -> Result<i64> {
        self.repack(data, into, Direction::Pack)
    }

    fn unpack(&mut self, data: Buffer, out_of: Packed) -> Result<i64> {
        self.repack(data, out_of, Direction::Unpack)
    }
}
