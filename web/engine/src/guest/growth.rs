//! Makes a guest record in a global that `memory.grow` has failed, since a browser tells the host
//! nothing.

use wasm_encoder::InstructionSink;

/// The code to follow each `memory.grow`, which sets the global `refused`. The next one is scratch.
pub fn check(refused: u32) -> Vec<u8> {
    let (mut code, result) = (Vec::new(), refused + 1);
    let mut sink = InstructionSink::new(&mut code);
    sink.global_set(result).global_get(result).i32_const(-1).i32_eq();
    sink.global_get(refused).i32_or().global_set(refused).global_get(result);
    code
}
