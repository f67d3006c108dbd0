//! Rewrites one function's body for threads.

use wasm_encoder::{BlockType, InstructionSink, MemArg};
use wasmparser::{FunctionBody, Operator};

use super::added::{Helper, IMPORTS, Indices};
use crate::splice::Body;
use crate::{Flaw, Variant};

/// A function that calls nothing may use so many bytes below the stack pointer.
const RED_ZONE: i64 = 128;

pub fn rewrite(
    module: &[u8],
    body: &FunctionBody,
    indices: &Indices,
    variant: Variant,
) -> Result<Body, Flaw> {
    let mut operators = body.get_operators_reader()?;
    let first = operators.original_position();
    let (mut code, mut anchors) = (Vec::new(), vec![(0, first)]);
    // Whether a loop has begun, and has not stored or called since.
    let mut loop_only_reads = false;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let (end, before) = (operators.original_position(), code.len());
        loop_only_reads &= !stores_or_calls(&operator);
        if branches(&operator) && std::mem::take(&mut loop_only_reads) {
            forget_loaded_values(&mut InstructionSink::new(&mut code));
        }
        if !replace(&operator, &mut InstructionSink::new(&mut code), indices) {
            code.extend(&module[start..end]);
        }
        match (operator, indices.stack_pointer.zip(indices.stack_limit)) {
            (Operator::Loop { .. }, _) => {
                count_round(&mut code, indices, variant);
                loop_only_reads = indices.initial_pages > 0;
            }
            (Operator::GlobalSet { global_index }, Some((pointer, limit)))
                if global_index == pointer =>
            {
                check_stack(&mut InstructionSink::new(&mut code), pointer, limit)
            }
            _ => {}
        }
        if code.len() - before != end - start {
            anchors.push((code.len(), end));
        }
    }
    Body::new(module[body.range().start..first].into(), code, anchors)
}

/// False if the instruction stays as it is.
fn replace(operator: &Operator, sink: &mut InstructionSink, indices: &Indices) -> bool {
    let mut call_at = |helper, offset: u64| {
        sink.i32_const(offset as i32).call(indices.helper(helper));
    };
    match *operator {
        Operator::MemoryAtomicWait32 { memarg } => call_at(Helper::Wait32, memarg.offset),
        Operator::MemoryAtomicWait64 { memarg } => call_at(Helper::Wait64, memarg.offset),
        Operator::MemoryAtomicNotify { memarg } => call_at(Helper::Notify, memarg.offset),
        Operator::MemoryGrow { .. } => _ = sink.call(indices.helper(Helper::Grow)),
        Operator::Call { function_index } => _ = sink.call(function_index.saturating_add(IMPORTS)),
        Operator::ReturnCall { function_index } => {
            sink.return_call(function_index.saturating_add(IMPORTS));
        }
        Operator::RefFunc { function_index } => {
            sink.ref_func(function_index.saturating_add(IMPORTS));
        }
        _ => return false,
    }
    true
}

/// Without a seed it leaves instructions that do nothing, so that the offsets are the same.
fn count_round(code: &mut Vec<u8>, indices: &Indices, variant: Variant) {
    const NOP: u8 = 0x01;
    let start = code.len();
    InstructionSink::new(code).call(indices.helper(Helper::CountRound));
    if !variant.is_seeded {
        code[start..].fill(NOP);
    }
}

fn stores_or_calls(operator: &Operator) -> bool {
    use Operator::{Call, F32Store, F64Store, I32Store, I64Store, V128Store};
    matches!(
        operator,
        I32Store { .. }
            | I64Store { .. }
            | F32Store { .. }
            | F64Store { .. }
            | V128Store { .. }
            | Call { .. }
    )
}

fn branches(operator: &Operator) -> bool {
    use Operator::{Br, BrIf, BrTable, If};
    matches!(operator, Br { .. } | BrIf { .. } | BrTable { .. } | If { .. })
}

/// WebAssembly has no volatile loads, and Cranelift reuses a value that was loaded or stored before a
/// loop unless the loop may change memory. It takes an atomic load for such a change.
fn forget_loaded_values(sink: &mut InstructionSink) {
    sink.i32_const(0).i32_atomic_load8_u(MemArg { offset: 0, align: 0, memory_index: 0 }).drop();
}

/// Traps as the overflow of a rank's first stack does: out of bounds, with the pointer at the bottom
/// of the memory.
fn check_stack(sink: &mut InstructionSink, pointer: u32, limit: u32) {
    let beyond = MemArg { offset: u32::MAX.into(), align: 0, memory_index: 0 };
    sink.global_get(pointer).global_get(limit).i64_sub().i64_const(RED_ZONE).i64_lt_s();
    sink.if_(BlockType::Empty).i64_const(0).global_set(pointer);
    sink.i32_const(1).i32_load8_u(beyond).drop().end();
}
