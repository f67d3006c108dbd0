//! Widens the 32-bit parameters that wasmtime passes on the stack to 64 bits.
//!
//! On x86-64 its caller stores four bytes and its callee loads eight. The processor cannot forward such a
//! store, so the load waits until all earlier stores are done. `MPI_Send`'s tag is such a parameter.
//!
//! Only functions that are always called directly can change their types.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use wasm_encoder::{Encode, InstructionSink, ValType};
use wasmparser::{ElementItems, FuncType, Operator};

use super::Added;
use super::locals::{Kind, Locals};
use super::survey::Survey;

/// How many integer parameters travel in registers.
const IN_REGISTERS: usize = 4;
/// Each call moves the arguments through locals, so a longer list would cost too much code.
const MOST_PARAMETERS: usize = 32;
/// The numbers of the locals that hold arguments start after all other operands'.
const FIRST_HOLDER: usize = 1 << 16;

/// A function type with some parameters widened.
struct Widened {
    /// The new type's index.
    index: u32,
    /// Each parameter's old type, and whether it is now an `i64`.
    parameters: Vec<(ValType, bool)>,
}

#[derive(Default)]
pub struct Parameters {
    /// By the index of the old type.
    types: HashMap<u32, Widened>,
    /// The old type of each function that has a new one.
    functions: HashMap<u32, u32>,
}

/// `None` if one of the types is a reference.
fn numbers(types: &[wasmparser::ValType]) -> Option<Vec<ValType>> {
    let number = |&kind| ValType::try_from(kind).ok().filter(|it| !it.is_reference());
    types.iter().map(number).collect()
}

fn widen(old: &FuncType, added: &mut Added) -> Option<Widened> {
    if !(IN_REGISTERS + 1..=MOST_PARAMETERS).contains(&old.params().len()) {
        return None;
    }
    let (results, mut integers) = (numbers(old.results())?, 0);
    let mark = |kind| {
        integers += usize::from(matches!(kind, ValType::I32 | ValType::I64));
        (kind, kind == ValType::I32 && integers > IN_REGISTERS)
    };
    let parameters: Vec<_> = numbers(old.params())?.into_iter().map(mark).collect();
    parameters.iter().find(|(_, is_widened)| *is_widened)?;
    let new =
        parameters.iter().map(|&(old, is_widened)| if is_widened { ValType::I64 } else { old });
    Some(Widened { index: added.push_type(&new.collect::<Vec<_>>(), &results), parameters })
}

/// The functions that something other than a direct call may reach. `None` if that is not known.
fn referenced(survey: &Survey) -> Option<HashSet<u32>> {
    if survey.has_initial_references {
        return None;
    }
    let mut functions: HashSet<u32> = survey.exported_functions.iter().copied().collect();
    for segment in &survey.elements {
        let ElementItems::Functions(items) = segment.items.clone() else { return None };
        for function in items {
            functions.insert(function.ok()?);
        }
    }
    Some(functions)
}

impl Parameters {
    pub fn new(survey: &Survey, added: &mut Added) -> Self {
        let mut new = Self::default();
        let Some(referenced) = referenced(survey) else { return new };
        for (function, &kind) in (0..).zip(&survey.functions).skip(survey.imported_functions()) {
            if referenced.contains(&function) {
                continue;
            }
            if let Entry::Vacant(entry) = new.types.entry(kind) {
                let Some(widened) = survey.func_type(kind).and_then(|old| widen(old, added)) else {
                    continue;
                };
                entry.insert(widened);
            }
            new.functions.insert(function, kind);
        }
        new
    }

    fn of(&self, function: u32) -> Option<&Widened> {
        self.types.get(self.functions.get(&function)?)
    }

    /// The contents of the function section, without the added functions.
    pub fn function_section(&self, survey: &Survey) -> Vec<u8> {
        let defined = (0..).zip(&survey.functions).skip(survey.imported_functions());
        let types = defined.map(|(function, &old)| self.of(function).map_or(old, |it| it.index));
        let mut section = Vec::new();
        types.collect::<Vec<_>>().encode(&mut section);
        section
    }

    /// Copies an instruction of `function`, with what it needs if it calls a widened function or uses
    /// a widened parameter.
    pub fn lower(
        &self,
        function: u32,
        (operator, instruction): (&Operator, &[u8]),
        code: &mut Vec<u8>,
        locals: &mut Locals,
    ) {
        let is_widened = |local: u32| {
            let parameter = self.of(function).and_then(|it| it.parameters.get(local as usize));
            parameter.is_some_and(|(_, is_widened)| *is_widened)
        };
        match *operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                self.of(function_index).inspect(|callee| callee.widen_arguments(code, locals));
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index }
                if is_widened(local_index) =>
            {
                InstructionSink::new(code).i64_extend_i32_u();
            }
            _ => {}
        }
        code.extend(instruction);
        if let Operator::LocalGet { local_index } | Operator::LocalTee { local_index } = *operator
            && is_widened(local_index)
        {
            InstructionSink::new(code).i32_wrap_i64();
        }
    }
}

impl Widened {
    fn widen_arguments(&self, code: &mut Vec<u8>, locals: &mut Locals) {
        let mut sink = InstructionSink::new(code);
        let mut holder = |at: usize, kind| locals.holding(FIRST_HOLDER + at, Kind::Number(kind));
        let from_first_widened = self.parameters.iter().enumerate().skip_while(|(_, it)| !it.1);
        let above: Vec<_> = from_first_widened.skip(1).collect();
        for &(at, &(kind, _)) in above.iter().rev() {
            sink.local_set(holder(at, kind));
        }
        sink.i64_extend_i32_u();
        for (at, &(kind, is_widened)) in above {
            sink.local_get(holder(at, kind));
            if is_widened {
                sink.i64_extend_i32_u();
            }
        }
    }
}
