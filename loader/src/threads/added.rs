//! The imports, globals and functions that a module with threads gets.

use wasm_encoder::ValType::{self, I32, I64};
use wasm_encoder::{
    BlockType, ConstExpr, Encode, EntityType, Function, FunctionSection, GlobalSection, GlobalType,
    ImportSection, TypeSection,
};

use super::INTERFACE;

/// With a seed, a thread gives its turn away after so many rounds of its loops. Each counts as a
/// nanosecond, so that the time passes for which another thread sleeps.
const ROUNDS_PER_TURN: i32 = 100_000;

/// Functions of `wit/threads.wit`: their names, parameters and results. The first three stand for
/// instructions, in the order of [`Helper`].
const IMPORTED: [(&str, &[ValType], &[ValType]); 4] = [
    ("wait", &[I32, I32, I64], &[I32]),
    ("wait-wide", &[I32, I64, I64], &[I32]),
    ("wake", &[I32, I32], &[I32]),
    ("pause", &[I64], &[]),
];
pub const IMPORTS: u32 = IMPORTED.len() as u32;
const PAUSE: u32 = 3;

/// The added functions, in their order. The first three take an instruction's offset after its operands.
#[derive(Clone, Copy)]
pub enum Helper {
    Wait32,
    Wait64,
    Notify,
    Grow,
    CountRound,
}

/// How many of each kind the given module has, and its globals for the stack.
#[derive(Default)]
pub struct Indices {
    pub types: u32,
    pub functions: u32,
    pub globals: u32,
    pub initial_pages: u64,
    pub stack_pointer: Option<u32>,
    pub stack_limit: Option<u32>,
}

impl Indices {
    pub fn helper(&self, helper: Helper) -> u32 {
        self.functions.saturating_add(IMPORTS + helper as u32)
    }

    /// It is the first added global, which the earlier rewritings rely on.
    pub fn site_offset(&self) -> u32 {
        self.globals
    }

    pub fn refused(&self) -> u32 {
        self.globals + 1
    }

    fn rounds(&self) -> u32 {
        self.globals + 2
    }
}

pub fn imports(types: &mut TypeSection, imports: &mut ImportSection, first_type: u32) {
    for (index, (name, params, results)) in (first_type..).zip(IMPORTED) {
        types.ty().function(params.iter().copied(), results.iter().copied());
        imports.import(INTERFACE, name, EntityType::Function(index));
    }
}

pub fn globals(globals: &mut GlobalSection) {
    for _ in 0..3 {
        let kind = GlobalType { val_type: I32, mutable: true, shared: false };
        globals.global(kind, &ConstExpr::i32_const(0));
    }
}

pub fn functions(
    types: &mut TypeSection,
    functions: &mut FunctionSection,
    bodies: &mut Vec<u8>,
    indices: &Indices,
) {
    let mut next_type = indices.types + IMPORTS..;
    let mut add = |params: &[ValType], results: &[ValType], function: Function| {
        types.ty().function(params.iter().copied(), results.iter().copied());
        functions.function(next_type.next().expect("the range has no end"));
        function.encode(bodies);
    };
    for (import, (_, params, results)) in (0..PAUSE).zip(IMPORTED) {
        add(&[params, &[I32]].concat(), results, with_offset(import, params.len() as u32));
    }
    add(&[I32], &[I32], grow(indices.refused()));
    add(&[], &[], count_round(indices.rounds()));
}

/// Calls an import whose first parameter is an address, to which it adds its own last one.
fn with_offset(import: u32, params: u32) -> Function {
    let mut function = Function::new([]);
    let mut sink = function.instructions();
    sink.local_get(0).local_get(params).i32_add();
    for param in 1..params {
        sink.local_get(param);
    }
    sink.call(import).end();
    function
}

fn grow(refused: u32) -> Function {
    let mut function = Function::new([]);
    let mut sink = function.instructions();
    sink.local_get(0).memory_grow(0).local_tee(0).i32_const(-1).i32_eq();
    sink.global_get(refused).i32_or().global_set(refused).local_get(0).end();
    function
}

fn count_round(rounds: u32) -> Function {
    let mut function = Function::new([]);
    let mut sink = function.instructions();
    sink.global_get(rounds).i32_const(1).i32_add().global_set(rounds);
    sink.global_get(rounds).i32_const(ROUNDS_PER_TURN).i32_eq().if_(BlockType::Empty);
    sink.i32_const(0).global_set(rounds).i64_const(ROUNDS_PER_TURN.into()).call(PAUSE).end().end();
    function
}
