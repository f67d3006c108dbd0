//! Meters one function's body.

use wasm_encoder::{BlockType, InstructionSink};
use wasmparser::{FunctionBody, Operator};

use super::straight::StraightRun;
use super::{Indices, weights};
use crate::Flaw;
use crate::splice::Body;

/// A loop synchronizes once it has run for a million cycles. So a thread that spins on a flag lets its
/// writer run, and threads that outnumber their cores take turns.
const LONGEST_RUN: i64 = 1_000_000 * rmpi_engine::TICKS_PER_CYCLE as i64;

/// `branches` counts the module's branches on loaded data.
pub fn rewrite(
    module: &[u8],
    body: &FunctionBody,
    indices: Indices,
    branches: &mut u32,
) -> Result<Body, Flaw> {
    use Operator::*;
    let mut operators = body.get_operators_reader()?;
    let first = operators.original_position();
    let (mut code, mut anchors) = (Vec::new(), vec![(0, first)]);
    let mut run = StraightRun::default();
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let (end, before) = (operators.original_position(), code.len());
        let sink = &mut InstructionSink::new(&mut code);
        match operator {
            BrIf { .. } | If { .. } if run.has_loaded_condition() => {
                count_misprediction(sink, indices, indices.branch_history(*branches));
                *branches = branches.wrapping_add(1);
            }
            MemoryCopy { .. } | MemoryFill { .. } => _ = sink.call(indices.length_counter()),
            _ => {}
        }
        run.follow(&operator);
        let calls_import =
            matches!(operator, Call { function_index } if function_index < indices.imports);
        if (calls_import || is_jump_or_label(&operator))
            && let ticks @ 1.. = run.take_ticks()
        {
            add_to_count(sink.i64_const(ticks), indices);
        }
        if calls_import || is_jump_or_label(&operator) && !matches!(operator, BrIf { .. }) {
            run = StraightRun::default();
        }
        if code.len() != before {
            anchors.push((code.len(), start));
        }
        let (before, sink) = (code.len(), &mut InstructionSink::new(&mut code));
        match operator {
            Call { function_index } => _ = sink.call(indices.function(function_index)),
            ReturnCall { function_index } => _ = sink.return_call(indices.function(function_index)),
            RefFunc { function_index } => _ = sink.ref_func(indices.function(function_index)),
            _ => code.extend(&module[start..end]),
        }
        if let Loop { .. } = operator {
            let sink = &mut InstructionSink::new(&mut code);
            sink.global_get(indices.ticks()).i64_const(LONGEST_RUN).i64_ge_u();
            sink.if_(BlockType::Empty).i32_const(0).call(indices.synchronizer()).end();
        }
        if code.len() - before != end - start {
            anchors.push((code.len(), end));
        }
    }
    Body::new(module[body.range().start..first].into(), code, anchors)
}

fn is_jump_or_label(operator: &Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        Loop { .. }
            | If { .. }
            | Else
            | End
            | Br { .. }
            | BrIf { .. }
            | BrTable { .. }
            | Return
            | ReturnCall { .. }
            | ReturnCallIndirect { .. }
            | Throw { .. }
            | ThrowRef
            | Unreachable
    )
}

fn add_to_count(sink: &mut InstructionSink, indices: Indices) {
    sink.global_get(indices.ticks()).i64_add().global_set(indices.ticks());
}

/// Counts a misprediction if the condition on the stack differs from the branch's last one.
fn count_misprediction(sink: &mut InstructionSink, indices: Indices, history: u32) {
    sink.global_get(history).global_set(indices.scratch()).i32_eqz().global_set(history);
    sink.global_get(history).global_get(indices.scratch()).i32_xor();
    sink.i64_extend_i32_u().i64_const(weights::MISPREDICTION).i64_mul();
    add_to_count(sink, indices);
    sink.global_get(history).i32_eqz();
}
