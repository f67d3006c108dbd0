//! Whatever module the loader is given, it does not panic, and a valid one stays valid.
//!
//! `fuzz/` checks the same for longer, and with modules of more kinds.

use fastrand::Rng;
use rmpi_loader::{Flaw, Stack, Symbols, instrument};
use wasm_encoder::Encode;
use wasmparser::{Parser, Payload, validate};

/// Has every kind of section and of instruction that the lowering treats apart.
const MODULE: &str = r#"(module
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") i64 3 100000) (table i64 8 0x100000000 funcref) (tag $error (param i64))
    (global $base i64 (i64.const 131072)) (global (export "__stack_pointer") (mut i64) (i64.const 131072))
    (data (offset (i64.add (global.get $base) (i64.const 8))) "data") (data $later "later")
    (elem (i64.const 1) $exit $half $MPI_Barrier) (elem $spare func $half) (start $main)
    (func $half (param f32 i64) (result f64) (f64.promote_f32 (local.get 0)))
    (func $MPI_Barrier (param i64) (result i32) (return_call_indirect (param i64) (result i32) (local.get 0) (i64.const 3)))
    (func $many (param i32 i64 i32 i32 i32 f32 i32) (result i32) (local.set 6 (local.tee 4 (local.get 6))) (local.get 4))
    (func $pair (result i64 i32) (call_indirect (result i64 i32) (i64.const 2)))
    (func $main (export "_start") (local $p i64) (local v128)
        (drop (call $MPI_Barrier (i64.const 0)))
        (loop (br_if 0 (i64.eqz (local.tee $p (i64.load offset=8 (local.get $p))))))
        (block (result i64) (try_table (catch $error 0) (throw $error (i64.const 8))) (i64.const 1))
        (i32.store (i32.const 1))
        (call $pair) (i32.store16 offset=0x100000000)
        (f64.store (local.get $p) (call_indirect (param f32 i64) (result f64) (f32.const 1) (i64.const 2) (local.get $p)))
        (v128.store8_lane 3 (local.get $p) (v128.load32_lane 1 (i64.const 70000) (local.get 1)))
        (drop (i64.atomic.rmw16.cmpxchg_u (local.get $p) (i64.const 1) (i64.const 2)))
        (memory.copy (memory.size) (memory.grow (local.get $p)) (i64.const 4))
        (memory.fill (local.get $p) (i32.const 0) (table.size))
        (memory.init $later (local.get $p) (i32.const 0) (i32.const 1))
        (drop (table.get (local.get $p)))
        ;; changes
        unreachable (drop (call $many)) (i64.store) (memory.copy) (call_indirect (param i32))))"#;

const TABLE_CHANGES: &str = "
    (table.set (table.grow (ref.null func) (i64.const 1)) (ref.func $half))
    (table.fill (local.get $p) (ref.null func) (i64.const 1))
    (table.copy (local.get $p) (i64.const 1) (i64.const 1))
    (table.init $spare (local.get $p) (i32.const 0) (i32.const 1))";

/// Whether the module was valid and has been accepted.
fn stays_valid(module: &[u8]) -> bool {
    let (is_valid, rewritten) = (validate(module).is_ok(), instrument(module));
    let stack = Stack((0..8).map(|function| (function, 90 * function)).collect());
    Symbols::read(module).backtrace(&stack).inside_main();
    let Some(rewritten) = rewritten.ok().filter(|_| is_valid) else { return false };
    let types = validate(&rewritten).unwrap_or_else(|error| panic!("{error} in {module:02x?}"));
    assert!(!types.as_ref().memory_at(0).memory64);
    true
}

#[test]
fn modules_with_a_few_bytes_changed() {
    let mut random = Rng::with_seed(1);
    for changes in ["", TABLE_CHANGES] {
        let original = wat::parse_str(MODULE.replace(";; changes", changes)).unwrap();
        assert!(stays_valid(&original));
        let mut mutant = || {
            let mut module = original.clone();
            for _ in 0..random.u32(1..=3) {
                let (at, other) = (random.usize(8..module.len()), random.usize(..module.len()));
                let choices = [random.u8(..), module[other], module[at] ^ 1 << random.u8(..8)];
                module[at] = choices[random.usize(..choices.len())];
            }
            module
        };
        let accepted = (0..5000).filter(|_| stays_valid(&mutant())).count();
        assert!(accepted > 300, "only {accepted} mutants were valid");
    }
}

/// A module whose only function has these instructions.
fn module_of(instructions: &[u8]) -> Vec<u8> {
    let empty = r#"(module (memory (export "memory") i64 1) (func (export "_start")))"#;
    let mut module = wat::parse_str(empty).unwrap();
    let code = Parser::new(0).parse_all(&module).find_map(|payload| match payload {
        Ok(Payload::CodeSectionStart { range, .. }) => Some(range),
        _ => None,
    });
    module.truncate(code.unwrap().start - 1);
    let mut section = vec![1];
    [&[0], instructions, &[0x0b]].concat().encode(&mut section);
    section.encode(&mut module);
    module
}

#[test]
fn every_opcode_that_takes_an_address() {
    let vector = [&[0xfd, 0x0c][..], &[0; 16]].concat();
    let (int, long) = (&[0x41, 0][..], &[0x42, 0][..]);
    let (float, double) = (&[0x43, 0, 0, 0, 0][..], &[0x44, 0, 0, 0, 0, 0, 0, 0, 0][..]);
    let pairs = [[int, int], [int, long], [long, long]].map(|pair| pair.concat());
    let values = [&[], int, long, float, double, &vector, &pairs[0], &pairs[1], &pairs[2]];
    let prefixed =
        [0xfd, 0xfe].into_iter().flat_map(|prefix| (0..0x60).map(move |it| vec![prefix, it]));
    let opcodes = (0x28..=0x3e).map(|opcode| vec![opcode]).chain(prefixed);
    // The offset is no opcode, so only an instruction that has one can be valid. The byte after it is
    // a lane, or else `unreachable`.
    let is_access = |opcode: &Vec<u8>| {
        let shapes = values.iter().flat_map(|values| (0..4).map(move |align| (values, align)));
        let modules = shapes.map(|(values, align)| {
            module_of(&[long, values, opcode, &[align, 0xff, 0x7f, 0, 0]].concat())
        });
        modules.filter(|module| stays_valid(module)).count() > 0
    };
    // 23 plain accesses, 22 of vectors and 66 atomic ones.
    assert_eq!(opcodes.filter(is_access).count(), 23 + 22 + 66);
}

#[test]
fn a_function_that_grows_past_the_limit_is_refused() {
    let (dead, fill) = (0x00, [0xfc, 0x0b, 0x00]);
    let module = module_of(&[vec![dead], fill.repeat(200_000)].concat());
    assert!(validate(&module).is_ok());
    assert!(matches!(instrument(&module), Err(Flaw::TooMany(_))));
}
