//! Lowers the instructions on whole ranges of the memory or the table, and on their sizes.
//!
//! These are slow enough that their operands are checked in full: one that does not fit in 32 bits
//! becomes the largest that does, which is out of bounds too.

use wasm_encoder::{BlockType, Function, InstructionSink};
use wasmparser::Operator;

use super::locals::{I32, I64, Kind, Locals};
use super::operands::{Operands, Origin};
use super::{NULL_REGION, at_offset, push_saturated};

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    /// In the memory. The last operand is the length of the range that starts here.
    Address,
    /// A 64-bit length, or an index into the table.
    Wide,
    Unchanged(Kind),
}

/// An instruction's operands, and whether its result is a size.
pub struct Bulk(&'static [Operand], bool);

impl Bulk {
    pub fn of(operator: &Operator, has_table64: bool) -> Option<Self> {
        use Operand::{Address, Unchanged, Wide};
        Some(match operator {
            Operator::MemorySize { .. } => Self(&[], true),
            Operator::MemoryGrow { .. } => Self(&[Wide], true),
            Operator::MemoryCopy { .. } => Self(&[Address, Address, Wide], false),
            Operator::MemoryFill { .. } => Self(&[Address, Unchanged(I32), Wide], false),
            Operator::MemoryInit { .. } => Self(&[Address, Unchanged(I32), Unchanged(I32)], false),
            _ if !has_table64 => return None,
            Operator::TableSize { .. } => Self(&[], true),
            Operator::TableGrow { .. } => Self(&[Wide], true),
            Operator::TableGet { .. } => Self(&[Wide], false),
            Operator::TableSet { .. } => Self(&[Wide, Unchanged(Kind::Element)], false),
            Operator::TableFill { .. } => Self(&[Wide, Unchanged(Kind::Element), Wide], false),
            Operator::TableCopy { .. } => Self(&[Wide, Wide, Wide], false),
            Operator::TableInit { .. } => Self(&[Wide, Unchanged(I32), Unchanged(I32)], false),
            _ => return None,
        })
    }

    /// `null_access` is the index of the function that [`null_access`] makes.
    pub fn lower(
        &self,
        instruction: &[u8],
        code: &mut Vec<u8>,
        locals: &mut Locals,
        operands: &Operands,
        null_access: u32,
    ) {
        let Self(shape, gives_size) = *self;
        let sink = &mut InstructionSink::new(code);
        let hold = |(index, &operand)| match operand {
            Operand::Unchanged(kind) => (operand, locals.holding(index, kind)),
            _ => (operand, locals.holding(index, I64)),
        };
        let held: Vec<_> = shape.iter().enumerate().map(hold).collect();
        for &(_, local) in held.iter().rev() {
            sink.local_set(local);
        }
        if let [(Operand::Address, _), .., length] = held[..] {
            check_for_null(sink, &held, length, null_access);
        }
        for (index, &(operand, local)) in held.iter().enumerate() {
            match (operand, operands.origin(held.len() - 1 - index)) {
                (Operand::Unchanged(_), _) => _ = sink.local_get(local),
                // A runtime may do a copy of a constant length inline.
                (_, Origin::Constant(value)) if value <= u64::from(u32::MAX) => {
                    sink.i32_const(value as i32);
                }
                _ => push_saturated(sink, local),
            }
        }
        code.extend(instruction);
        if gives_size {
            // Sizes are far below 2³¹, and a failure to grow is -1.
            InstructionSink::new(code).i64_extend_i32_s();
        }
    }
}

fn check_for_null(
    sink: &mut InstructionSink,
    held: &[(Operand, u32)],
    length: (Operand, u32),
    null_access: u32,
) {
    let addresses = held.iter().filter(|(operand, _)| *operand == Operand::Address);
    for (index, &(_, address)) in addresses.enumerate() {
        sink.local_get(address).i64_const(NULL_REGION.into()).i64_lt_u();
        if index > 0 {
            sink.i32_or();
        }
    }
    match length {
        (Operand::Wide, length) => sink.local_get(length).i64_const(0).i64_ne(),
        (_, length) => sink.local_get(length).i32_const(0).i32_ne(),
    };
    sink.i32_and().if_(BlockType::Empty).call(null_access).unreachable().end();
}

/// A function that traps as a load through a null pointer does. Hosts then look for a stack
/// overflow, which they would not after `unreachable`.
pub fn null_access() -> Function {
    let mut function = Function::new([]);
    let mut sink = function.instructions();
    sink.i32_const(-(NULL_REGION as i32)).i32_load8_u(at_offset(NULL_REGION)).drop().end();
    function
}
