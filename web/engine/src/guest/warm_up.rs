//! Lets a worker have a function optimized before the program calls it.
//!
//! Chromium and Firefox optimize a function once it has run for a while, but only for its next call. A
//! loop in `main` would thus stay in baseline code for good. So such functions are exported, and start
//! with a loop that runs only while `warm-up.ts` asks for it, after which they return at once.

use wasm_encoder::{BlockType, InstructionSink};
use wasmparser::{FuncType, ValType};

/// A browser optimizes this much code in a few tenths of a second.
pub const MOST_BYTES: usize = 256 << 10;

/// The exported globals, in their order: how many rounds the loop is to run, and whether those are timed.
pub const GLOBALS: [&str; 2] = ["rmpi:warm-up-rounds", "rmpi:warm-up-is-timed"];
/// How the names of the exported functions start.
pub const EXPORT_PREFIX: &str = "rmpi:warm-up#";

/// A timed round computes so many square roots and drops them. Optimized code leaves them out, which
/// is the only sign that a browser gives of having it.
const SQUARE_ROOTS: usize = 64;

/// The code for the start of a function, unless JavaScript cannot call one of this type.
pub fn prologue(kind: &FuncType, rounds: u32) -> Option<Vec<u8>> {
    use ValType::{F32, F64, I32, I64};
    let is_timed = rounds + 1;
    if !kind.params().iter().all(|param| matches!(param, I32 | I64 | F32 | F64)) {
        return None;
    }
    let mut code = Vec::new();
    let mut sink = InstructionSink::new(&mut code);
    sink.global_get(rounds).if_(BlockType::Empty).loop_(BlockType::Empty);
    sink.global_get(is_timed).if_(BlockType::Empty).global_get(rounds).f64_convert_i32_s();
    (0..SQUARE_ROOTS).for_each(|_| _ = sink.f64_sqrt());
    sink.drop().end();
    sink.global_get(rounds).i32_const(1).i32_sub().global_set(rounds);
    sink.global_get(rounds).br_if(0).end();
    for result in kind.results() {
        match result {
            I32 => sink.i32_const(0),
            I64 => sink.i64_const(0),
            F32 => sink.f32_const(0.0.into()),
            F64 => sink.f64_const(0.0.into()),
            _ => return None,
        };
    }
    sink.return_().end();
    Some(code)
}
