//! The loader never panics, a valid module stays valid, and a lowered one computes the same.
//!
//! An input that starts like a module is taken as one. Any other steers the generation of a valid
//! module with a 64-bit memory, which is then tried whole and with a few bytes changed.

#![no_main]

mod generate;
mod interpret;

use arbitrary::{Result, Unstructured};
use rmpi_loader::{Stack, Symbols, instrument};
use wasmparser::validate;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(b"\0asm") {
        load(input);
    } else {
        load_generated(&mut Unstructured::new(input)).ok();
    }
});

fn load_generated(choices: &mut Unstructured) -> Result<()> {
    let changes: [(u16, u8); 2] = choices.arbitrary()?;
    let mut module = generate::module(choices)?;
    if let Some(lowered) = load(&module) {
        interpret::compare(&module, &lowered);
    }
    for (at, byte) in changes {
        let at = usize::from(at) % module.len();
        module[at] = byte;
        load(&module);
    }
    Ok(())
}

/// The rewritten module, if the given one is valid and has not been refused.
fn load(module: &[u8]) -> Option<Vec<u8>> {
    let stack = (0..8).map(|function| (function, module.len() as u32 / 4 * function));
    Symbols::read(module).backtrace(&Stack(stack.collect())).outside_mpi();
    let rewritten = instrument(module).ok()?;
    validate(module).ok()?;
    let types = validate(&rewritten).expect("a valid module stays valid");
    assert!(!types.as_ref().memory_at(0).memory64);
    Some(rewritten)
}
