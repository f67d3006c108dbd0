//! Writes the copy module, which imports all of a job's memories. An instruction names its memory
//! in the code, so there is a function for each memory or pair of memories.

use std::borrow::Cow;

use wasm_encoder::ValType::{I32, I64, V128};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, ElementSection, Elements, Function, FunctionSection,
    GlobalType, ImportSection, InstructionSink, MemArg, MemoryType, Module, RefType, TableType,
    TypeSection, ValType,
};

use super::{ARENA, ENGINE, IMPORTS, Routine};

const WORD: MemArg = MemArg { offset: 0, align: 3, memory_index: ARENA };
const HALF_WORD: MemArg = MemArg { align: 2, ..WORD };

/// The module for this many memories. It puts its functions in the engine's table.
pub fn module(memories: u32) -> Vec<u8> {
    let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
    let (mut code, mut signatures) = (CodeSection::new(), Vec::new());
    for routine in Routine::all(memories) {
        let signature @ (params, results) = signature(routine);
        if signatures.last() != Some(&signature) {
            signatures.push(signature);
            types.ty().function(params.iter().copied(), results.iter().copied());
        }
        debug_assert_eq!(routine.index(memories), functions.len());
        functions.function(types.len() - 1);
        code.function(&body(routine));
    }
    let mut elements = ElementSection::new();
    let all = Elements::Functions(Cow::Owned((0..functions.len()).collect()));
    elements.active(None, &ConstExpr::global_get(0), all);

    let mut module = Module::new();
    module.section(&types).section(&imports(memories)).section(&functions);
    module.section(&elements).section(&code);
    module.finish()
}

/// Named by number, so that an array can supply them: the memories, the table, the first free index.
fn imports(memories: u32) -> ImportSection {
    let mut imports = ImportSection::new();
    for memory in 0..memories {
        let shared = memory != ENGINE;
        let maximum = shared.then_some(1 << 16);
        let kind =
            MemoryType { minimum: 0, maximum, memory64: false, shared, page_size_log2: None };
        imports.import(IMPORTS, &memory.to_string(), kind);
    }
    let table = TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: 0,
        maximum: None,
        shared: false,
    };
    imports.import(IMPORTS, &memories.to_string(), table);
    let first = GlobalType { val_type: I32, mutable: false, shared: false };
    imports.import(IMPORTS, &(memories + 1).to_string(), first);
    imports
}

fn signature(routine: Routine) -> (&'static [ValType], &'static [ValType]) {
    match routine {
        Routine::Load => (&[I32], &[I64]),
        Routine::Store => (&[I32, I64], &[]),
        Routine::FetchAdd => (&[I32, I64], &[I64]),
        Routine::CompareExchange => (&[I32, I64, I64], &[I64]),
        Routine::Wait => (&[I32, I32, I64], &[I32]),
        Routine::Notify => (&[I32, I32], &[I32]),
        Routine::Pages(_) | Routine::FreshPages(_) => (&[], &[I32]),
        Routine::Copy { .. } => (&[I32; 6], &[]),
    }
}

fn body(routine: Routine) -> Function {
    if let Routine::Copy { to, from } = routine {
        return copy(to, from);
    }
    let mut function = Function::new([]);
    let mut code = function.instructions();
    for param in 0..signature(routine).0.len() {
        code.local_get(param as u32);
    }
    match routine {
        Routine::Load => code.i64_atomic_load(WORD),
        Routine::Store => code.i64_atomic_store(WORD),
        Routine::FetchAdd => code.i64_atomic_rmw_add(WORD),
        Routine::CompareExchange => code.i64_atomic_rmw_cmpxchg(WORD),
        Routine::Wait => code.memory_atomic_wait32(HALF_WORD),
        Routine::Notify => code.memory_atomic_notify(HALF_WORD),
        Routine::Pages(memory) => code.memory_size(memory),
        Routine::FreshPages(memory) => code.i32_const(0).memory_grow(memory),
        Routine::Copy { .. } => unreachable!("it has a body of its own"),
    }
    .end();
    function
}

// The parameters of a copy, and its one local.
const TO: u32 = 0;
const FROM: u32 = 1;
const BLOCK: u32 = 2;
const COUNT: u32 = 3;
const TO_STRIDE: u32 = 4;
const FROM_STRIDE: u32 = 5;
const REST: u32 = 6;

/// Copies `COUNT` blocks, one or more. `memory.copy` is a call into the browser, so a small block
/// goes as two pieces that may overlap: its first bytes and its last.
fn copy(to: u32, from: u32) -> Function {
    let mut function = Function::new([(1, I32)]);
    let code = &mut function.instructions();
    code.loop_(BlockType::Empty).block(BlockType::Empty);
    for (piece, width) in [(I64, 8), (V128, 16), (I32, 4)] {
        code.local_get(BLOCK).i32_const(width).i32_sub().local_tee(REST);
        code.i32_const(width).i32_le_u().if_(BlockType::Empty);
        // Both loads come before both stores, since the ranges may overlap too.
        code.local_get(TO).local_get(FROM);
        load(code, piece, from);
        code.local_get(TO).local_get(REST).i32_add().local_get(FROM).local_get(REST).i32_add();
        load(code, piece, from);
        store(code, piece, to);
        store(code, piece, to);
        code.br(1).end();
    }
    code.local_get(TO).local_get(FROM).local_get(BLOCK).memory_copy(to, from).end();
    for (address, stride) in [(TO, TO_STRIDE), (FROM, FROM_STRIDE)] {
        code.local_get(address).local_get(stride).i32_add().local_set(address);
    }
    code.local_get(COUNT).i32_const(1).i32_sub().local_tee(COUNT).br_if(0).end().end();
    function
}

fn load(code: &mut InstructionSink, piece: ValType, memory_index: u32) {
    let unaligned = MemArg { offset: 0, align: 0, memory_index };
    match piece {
        I32 => code.i32_load(unaligned),
        I64 => code.i64_load(unaligned),
        _ => code.v128_load(unaligned),
    };
}

fn store(code: &mut InstructionSink, piece: ValType, memory_index: u32) {
    let unaligned = MemArg { offset: 0, align: 0, memory_index };
    match piece {
        I32 => code.i32_store(unaligned),
        I64 => code.i64_store(unaligned),
        _ => code.v128_store(unaligned),
    };
}
