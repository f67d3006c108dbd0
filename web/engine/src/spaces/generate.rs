//! Writes the copy module, which imports all of a job's memories. An instruction names its memory
//! in the code, so there is a function for each memory or pair of memories.

use std::mem::discriminant;
use std::ops::Range;

use wasm_encoder::ValType::{I32, I64, V128};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, ElementSection, Elements, EntityType, Function,
    FunctionSection, GlobalType, ImportSection, InstructionSink, MemArg, MemoryType, Module,
    RefType, TableType, TypeSection, ValType,
};

use super::{ARENA, ARENA_START, IMPORTS, Routine, VIEWS};

/// The routines that JavaScript supplies where a module may import only one memory.
const VIEW_ROUTINES: [(&str, Routine); 3] = [
    ("pages", Routine::Pages(0)),
    ("freshPages", Routine::FreshPages(0)),
    ("copy", Routine::Copy { to: 0, from: 0 }),
];

/// The module for this many memories. It puts its functions in the engine's table. One that
/// `uses_views` imports only the arena, for its atomics, and leaves the rest to JavaScript.
pub fn module(memories: u32, uses_views: bool) -> Vec<u8> {
    let (imported, arena, supplied) = if uses_views {
        (ARENA..ARENA + 1, 0, &VIEW_ROUTINES[..])
    } else {
        (0..memories, ARENA, &[][..])
    };
    let (mut types, mut last_signature) = (TypeSection::new(), None);
    let mut type_of = |routine| {
        let signature @ (params, results) = signature(routine);
        if last_signature.replace(signature) != Some(signature) {
            types.ty().function(params.iter().copied(), results.iter().copied());
        }
        types.len() - 1
    };
    let mut imports = imports(imported, memories);
    for &(name, routine) in supplied {
        imports.import(VIEWS, name, EntityType::Function(type_of(routine)));
    }

    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    let mut entries = Vec::new();
    for routine in Routine::all(memories) {
        debug_assert_eq!(routine.index(memories) as usize, entries.len());
        let import = supplied.iter().position(|(_, it)| discriminant(it) == discriminant(&routine));
        entries.push(import.unwrap_or(supplied.len() + functions.len() as usize) as u32);
        if import.is_none() {
            functions.function(type_of(routine));
            code.function(&body(routine, arena));
        }
    }
    let mut elements = ElementSection::new();
    elements.active(None, &ConstExpr::global_get(0), Elements::Functions(entries.into()));

    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions);
    module.section(&elements).section(&code);
    module.finish()
}

/// Named by number, so that an array can supply them: the memories, the table, the first free index.
fn imports(imported: Range<u32>, memories: u32) -> ImportSection {
    let mut imports = ImportSection::new();
    for memory in imported {
        let maximum = Some(1 << 16);
        let kind =
            MemoryType { minimum: 0, maximum, memory64: false, shared: true, page_size_log2: None };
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
        Routine::Pages(_) | Routine::FreshPages(_) => (&[I32], &[I32]),
        Routine::Copy { .. } => (&[I32; 7], &[]),
    }
}

fn body(routine: Routine, arena: u32) -> Function {
    if let Routine::Copy { to, from } = routine {
        return copy(to, from);
    }
    let mut function = Function::new([]);
    let mut code = function.instructions();
    if !matches!(routine, Routine::Pages(_) | Routine::FreshPages(_)) {
        for param in 0..signature(routine).0.len() {
            code.local_get(param as u32);
        }
    }
    let word = MemArg { offset: ARENA_START.into(), align: 3, memory_index: arena };
    let half_word = MemArg { align: 2, ..word };
    match routine {
        Routine::Load => code.i64_atomic_load(word),
        Routine::Store => code.i64_atomic_store(word),
        Routine::FetchAdd => code.i64_atomic_rmw_add(word),
        Routine::CompareExchange => code.i64_atomic_rmw_cmpxchg(word),
        Routine::Wait => code.memory_atomic_wait32(half_word),
        Routine::Notify => code.memory_atomic_notify(half_word),
        Routine::Pages(memory) => code.memory_size(memory),
        Routine::FreshPages(memory) => code.i32_const(0).memory_grow(memory),
        Routine::Copy { .. } => unreachable!("it has a body of its own"),
    }
    .end();
    function
}

// The parameters of a copy, and its one local. Only JavaScript needs the last parameter, which
// holds the numbers of both memories.
const TO: u32 = 0;
const FROM: u32 = 1;
const BLOCK: u32 = 2;
const COUNT: u32 = 3;
const TO_STRIDE: u32 = 4;
const FROM_STRIDE: u32 = 5;
const REST: u32 = 7;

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
