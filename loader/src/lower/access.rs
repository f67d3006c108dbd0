//! Lowers loads, stores and atomic operations, so that they trap in the null region.
//!
//! That takes no branch. The region's size is subtracted from the 32-bit base and added to the
//! instruction's offset. A base inside the region wraps round, and since the sum of base and offset
//! does not, the access lands just past 4 GiB.

use rmpi_engine::debug::SITE_ADDRESS;
use wasm_encoder::ValType::{self, F32, F64, I32, I64, V128};
use wasm_encoder::{Encode, InstructionSink};
use wasmparser::{BinaryReader, Result};

use super::locals::{self, Kind, Locals};
use super::operands::{Operands, Origin};
use super::sums::Address;
use super::{NULL_REGION, at_offset};
use crate::stack::MARGIN;

const I32_LOAD: u8 = 0x28;
const I64_LOAD: u8 = 0x29;
const I32_STORE: u8 = 0x36;
const SIMD: u8 = 0xfd;
const ATOMIC: u8 = 0xfe;

/// An instruction that takes an address and has an offset.
pub struct Access<'a> {
    /// Its bytes before the offset, and after it.
    head: &'a [u8],
    tail: &'a [u8],
    offset: u64,
    /// The types of its operands after the address.
    values: &'static [ValType],
}

impl<'a> Access<'a> {
    /// Reads one whole instruction. The opcodes give shorter rules than the hundred operators would.
    pub fn read(instruction: &'a [u8]) -> Result<Option<Self>> {
        const NAMES_ITS_MEMORY: u32 = 1 << 6;
        let mut reader = BinaryReader::new(instruction, 0);
        let Some(values) = read_opcode(&mut reader)? else { return Ok(None) };
        if reader.read_var_u32()? & NAMES_ITS_MEMORY != 0 {
            reader.read_var_u32()?;
        }
        let head = &instruction[..reader.current_position()];
        let offset = reader.read_var_u64()?;
        Ok(Some(Self { head, tail: &instruction[reader.current_position()..], offset, values }))
    }

    /// How many operands lie above its address.
    pub fn depth(&self) -> usize {
        self.values.len()
    }

    pub fn lower(
        &self,
        code: &mut Vec<u8>,
        locals: &mut Locals,
        (operands, address): (&Operands, Option<Address>),
        site_offset: Option<u32>,
    ) {
        let follows_pointer = operands.origin(0) == Origin::Loaded && operands.is_in_loop();
        if self.head[0] == I64_LOAD && follows_pointer && self.offset < u64::from(NULL_REGION) {
            return self.lower_linked_load(code, locals);
        }
        let sink = &mut InstructionSink::new(code);
        let mut holder = |index: usize| locals.holding(index + 1, Kind::Number(self.values[index]));
        for index in (0..self.values.len()).rev() {
            sink.local_set(holder(index));
        }
        let is_constant = matches!(operands.origin(self.depth()), Origin::Constant(_));
        let offset = match address.filter(|_| !is_constant && u32::try_from(self.offset).is_ok()) {
            Some(address) if self.offset >= u64::from(NULL_REGION) => {
                self.offset as u32 - address.narrow(sink, locals)
            }
            Some(address) => {
                // The base is too high by up to the margin, so the region grows by as much.
                let excess = address.narrow(sink, locals);
                sink.i32_const(-((NULL_REGION + MARGIN) as i32)).i32_add();
                self.offset as u32 + NULL_REGION + MARGIN - excess
            }
            None => self.narrow_base(sink.i32_wrap_i64(), operands, site_offset),
        };
        for (index, &value) in self.values.iter().enumerate() {
            sink.local_get(locals.holding(index + 1, Kind::Number(value)));
        }
        code.extend(self.head);
        offset.encode(code);
        code.extend(self.tail);
    }

    /// In `p = p->next` each load waits for the one before, and would wait for a subtraction too. So
    /// a second load does the check, and nothing waits for that one. It comes last, which keeps the
    /// base alive: a processor narrows a value into another register in no time, but not in place.
    fn lower_linked_load(&self, code: &mut Vec<u8>, locals: &mut Locals) {
        let base = locals.holding(0, locals::I32);
        InstructionSink::new(code).i32_wrap_i64().local_tee(base);
        code.extend(self.head);
        self.offset.encode(code);
        let mut sink = InstructionSink::new(code);
        sink.local_get(base).i32_const(NULL_REGION as i32).i32_sub();
        sink.i32_load8_u(at_offset(self.offset as u32 + NULL_REGION)).drop();
    }

    /// Adjusts the 32-bit base on top of the stack, and returns the offset that goes with it.
    fn narrow_base(
        &self,
        sink: &mut InstructionSink,
        operands: &Operands,
        site_offset: Option<u32>,
    ) -> u32 {
        let Ok(offset) = u32::try_from(self.offset) else {
            // No base brings such an offset back into the memory.
            sink.drop().i32_const(i32::MIN);
            return u32::MAX;
        };
        match operands.origin(self.values.len()) {
            _ if offset >= NULL_REGION => offset,
            Origin::Constant(base) if self.is_of_site(base.saturating_add(self.offset)) => {
                site_offset.inspect(|&global| _ = sink.global_get(global).i32_add());
                offset
            }
            Origin::Constant(base) if is_past_null(base.saturating_add(self.offset)) => offset,
            _ => {
                // Cranelift merges an addition into the one before it, and not a subtraction.
                sink.i32_const(-(NULL_REGION as i32)).i32_add();
                offset + NULL_REGION
            }
        }
    }

    /// The word for the call site lies in the null region.
    fn is_of_site(&self, address: u64) -> bool {
        address == u64::from(SITE_ADDRESS) && matches!(self.head[0], I32_LOAD | I32_STORE)
    }
}

fn is_past_null(address: u64) -> bool {
    (u64::from(NULL_REGION)..=u64::from(u32::MAX)).contains(&address)
}

/// If the opcode is that of an access, gives the types of its operands after the address.
fn read_opcode(reader: &mut BinaryReader) -> Result<Option<&'static [ValType]>> {
    // Atomic operations come in groups of seven widths.
    let is_i32 = |code: u32| matches!((code - 0x10) % 7, 0 | 2 | 3);
    Ok(Some(match reader.read_u8()? {
        I32_LOAD..I32_STORE => &[],
        I32_STORE | 0x3a | 0x3b => &[I32],
        0x37 | 0x3c..=0x3e => &[I64],
        0x38 => &[F32],
        0x39 => &[F64],
        SIMD => match reader.read_var_u32()? {
            // Loads of whole vectors; then `v128.store` and the accesses to one lane.
            0x00..=0x0a | 0x5c | 0x5d => &[],
            0x0b | 0x54..=0x5b => &[V128],
            _ => return Ok(None),
        },
        ATOMIC => match reader.read_var_u32()? {
            // `notify`, `wait32` and `wait64`.
            0x00 => &[I32],
            0x01 => &[I32, I64],
            0x02 => &[I64, I64],
            // Loads; then stores and read-modify-writes; then compare-exchanges.
            0x10..=0x16 => &[],
            code @ 0x17..=0x47 if is_i32(code) => &[I32],
            0x17..=0x47 => &[I64],
            code @ 0x48..=0x4e if is_i32(code) => &[I32, I32],
            0x48..=0x4e => &[I64, I64],
            _ => return Ok(None),
        },
        _ => return Ok(None),
    }))
}
