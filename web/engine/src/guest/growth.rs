//! Makes a guest record in a global that `memory.grow` has failed, since a browser tells the host
//! nothing.

use rmpi_loader::{Offsets, splice};
use wasm_encoder::InstructionSink;
use wasmparser::{Operator, Result};

/// Rewrites the contents of a code section to set the global `refused`. The next one is scratch.
pub fn watch(code: &[u8], refused: u32) -> Result<(Vec<u8>, Offsets)> {
    let (mut check, result) = (Vec::new(), refused + 1);
    let mut sink = InstructionSink::new(&mut check);
    sink.global_set(result).global_get(result).i32_const(-1).i32_eq();
    sink.global_get(refused).i32_or().global_set(refused).global_get(result);
    splice(code, |_, operator, place| {
        matches!(operator, Operator::MemoryGrow { .. }).then(|| (place.end, check.clone()))
    })
}
