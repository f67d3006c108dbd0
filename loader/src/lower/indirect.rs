//! Lowers indirect calls, and makes one through a pointer of another type work as on x86-64.
//!
//! WebAssembly traps unless the callee has exactly the type that the call names. C programs call a
//! function that takes a `long` through a pointer that says `int`, or pass arguments that it lacks.
//!
//! Each signature in the table gets a number. A start function writes each entry's number to a byte
//! of the null region, which the program cannot reach. A call compares that byte with its own type's
//! number, and if they differ it goes through an adapter for its type. That passes the arguments to
//! one dispatching function as x86-64's registers would hold them: the integers in their order, and
//! apart from them the floating-point numbers in theirs. Whatever is missing is zero.

use std::collections::HashMap;

use wasm_encoder::ValType::{self, F32, F64, I32, I64};
use wasm_encoder::{BlockType, Function, InstructionSink, MemArg};
use wasmparser::{ElementItems, ElementKind, FuncType, Operator};

use super::locals::{self, Locals};
use super::survey::Survey;
use super::{Added, NULL_REGION, at_offset, push_saturated};

/// How many of the table's entries have a byte, and the address of the first byte. Calls to later
/// entries need the right type.
const NUMBERED_ENTRIES: u32 = NULL_REGION / 2;
const NUMBERS: u32 = NULL_REGION - NUMBERED_ENTRIES;

/// The byte of an entry that is null, or whose function cannot be adapted.
const NO_NUMBER: u8 = 0;

/// Longer signatures are not adapted, which bounds the size of the added code.
const MAX_PARAMS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub type_index: u32,
    pub is_tail: bool,
}

impl Call {
    fn indirect(self, sink: &mut InstructionSink) {
        match self.is_tail {
            true => sink.return_call_indirect(0, self.type_index),
            false => sink.call_indirect(0, self.type_index),
        };
    }
}

/// A type that can be adapted: one of numbers only, with at most one result.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Signature {
    params: Vec<ValType>,
    result: Option<ValType>,
}

impl Signature {
    fn of(kind: &FuncType) -> Option<Self> {
        let number = |value: &wasmparser::ValType| match value {
            wasmparser::ValType::I32 => Some(I32),
            wasmparser::ValType::I64 => Some(I64),
            wasmparser::ValType::F32 => Some(F32),
            wasmparser::ValType::F64 => Some(F64),
            _ => None,
        };
        let result = match kind.results() {
            _ if kind.params().len() > MAX_PARAMS => return None,
            [] => None,
            [result] => Some(number(result)?),
            _ => return None,
        };
        Some(Self { params: kind.params().iter().map(number).collect::<Option<_>>()?, result })
    }

    /// The indices and types of the parameters that widen to `wide`.
    fn params_of(&self, wide: ValType) -> impl Iterator<Item = (u32, ValType)> {
        (0..).zip(self.params.iter().copied()).filter(move |&(_, param)| widened(param) == wide)
    }
}

pub struct Signatures<'a> {
    survey: &'a Survey<'a>,
    /// The signatures of the table's functions, each with the index of one such type. The first has
    /// the number 1.
    numbered: Vec<(Signature, u32)>,
    numbers: HashMap<Signature, u8>,
    /// The number of each entry of the table.
    entries: Vec<u8>,
    /// The index of the dispatching function, and how many integers and floats it takes.
    dispatcher: u32,
    integers: usize,
    floats: usize,
    adapters: HashMap<Call, u32>,
}

impl<'a> Signatures<'a> {
    /// Numbers the table's entries, and adds the dispatching function.
    pub fn new(survey: &'a Survey<'a>, added: &mut Added) -> Self {
        let (numbered, numbers, entries, adapters) = Default::default();
        let (dispatcher, integers, floats) = (0, 0, 0);
        let mut new =
            Self { survey, numbered, numbers, entries, dispatcher, integers, floats, adapters };
        // The bytes could not follow a table that changes. No C compiler writes to one.
        if !survey.changes_table && survey.initial_pages > 0 && new.number_entries().is_none() {
            new.numbered.clear();
            new.entries.clear();
        }
        if !new.numbered.is_empty() {
            let most = |wide| new.numbered.iter().map(|it| it.0.params_of(wide).count()).max();
            (new.integers, new.floats) = (most(I64).unwrap_or(0), most(F64).unwrap_or(0));
            let params = [vec![I64; new.integers], vec![F64; new.floats], vec![I32; 2]].concat();
            new.dispatcher = added.push(&params, &[I64, F64], new.dispatching_function());
        }
        new
    }

    /// Gives up on a table that is not of functions, or whose segments it cannot follow.
    fn number_entries(&mut self) -> Option<()> {
        let survey = self.survey;
        survey.table.as_ref().filter(|table| table.ty.element_type.is_func_ref())?;
        for segment in &survey.elements {
            let ElementKind::Active { offset_expr, .. } = &segment.kind else { continue };
            let ElementItems::Functions(functions) = segment.items.clone() else { return None };
            let mut operators = offset_expr.get_operators_reader();
            let first = match (operators.read().ok()?, operators.read().ok()?) {
                (Operator::I32Const { value }, Operator::End) => (value as u32).into(),
                _ => survey.constants.evaluate(offset_expr)?,
            };
            for (entry, function) in (first..NUMBERED_ENTRIES.into()).zip(functions) {
                let number = self.number(*survey.functions.get(function.ok()? as usize)?);
                self.entries.resize(self.entries.len().max(entry as usize + 1), NO_NUMBER);
                self.entries[entry as usize] = number.unwrap_or(NO_NUMBER);
            }
        }
        Some(())
    }

    fn number(&mut self, type_index: u32) -> Option<u8> {
        let signature = Signature::of(self.survey.func_type(type_index)?)?;
        if let Some(&number) = self.numbers.get(&signature) {
            return Some(number);
        }
        let number = u8::try_from(self.numbered.len() + 1).ok()?;
        self.numbers.insert(signature.clone(), number);
        self.numbered.push((signature, type_index));
        Some(number)
    }

    /// A function that writes the entries' numbers, and then calls the module's own start function.
    /// A data segment down there would make a runtime's image of the memory span the whole stack.
    pub fn start_function(&self) -> Function {
        let mut function = Function::new([]);
        let mut sink = function.instructions();
        for (address, numbers) in (NUMBERS..).step_by(8).zip(self.entries.chunks(8)) {
            let mut word = [NO_NUMBER; 8];
            word[..numbers.len()].copy_from_slice(numbers);
            sink.i32_const(0).i64_const(i64::from_le_bytes(word));
            sink.i64_store(MemArg { align: 3, ..at_offset(address) });
        }
        if let Some(own) = self.survey.start {
            sink.call(own);
        }
        sink.end();
        function
    }

    pub fn lower(
        &mut self,
        call: Call,
        code: &mut Vec<u8>,
        locals: &mut Locals,
        added: &mut Added,
    ) {
        let sink = &mut InstructionSink::new(code);
        if self.survey.has_table64() {
            let wide = locals.holding(0, locals::I64);
            push_saturated(sink.local_set(wide), wide);
        }
        let kind = self.survey.func_type(call.type_index).filter(|_| !self.numbered.is_empty());
        let Some(signature) = kind.and_then(Signature::of) else { return call.indirect(sink) };
        let adapter = self.adapter(call, &signature, added);
        let adapt = |sink: &mut InstructionSink| match call.is_tail {
            true => _ = sink.return_call(adapter),
            false => _ = sink.call(adapter),
        };
        let Some(&number) = self.numbers.get(&signature) else { return adapt(sink) };
        // An entry past the numbered ones reads another's byte, and either branch does right by it.
        let entry = locals.holding(0, locals::I32);
        sink.local_tee(entry).i32_const(NUMBERED_ENTRIES as i32 - 1).i32_and();
        sink.i32_load8_u(at_offset(NUMBERS)).i32_const(number.into()).i32_eq();
        call.indirect(sink.if_(BlockType::FunctionType(call.type_index)).local_get(entry));
        adapt(sink.else_().local_get(entry));
        sink.end();
        if call.is_tail {
            sink.unreachable();
        }
    }

    /// The index of the function that takes a call's arguments and then its entry.
    fn adapter(&mut self, call: Call, signature: &Signature, added: &mut Added) -> u32 {
        if let Some(&adapter) = self.adapters.get(&call) {
            return adapter;
        }
        let entry = signature.params.len() as u32;
        let (number, float_result) = (entry + 1, entry + 2);
        let mut function = Function::new([(1, I32), (1, F64)]);
        let sink = &mut function.instructions();
        sink.local_get(entry).i32_const(NUMBERED_ENTRIES as i32).i32_lt_u().if_(BlockType::Empty);
        sink.local_get(entry).i32_load8_u(at_offset(NUMBERS)).local_set(number).end();

        // Without a number, the call is made as it stands. It traps if the pointer is null.
        sink.local_get(number).i32_eqz().if_(BlockType::Empty);
        (0..=entry).for_each(|param| _ = sink.local_get(param));
        call.indirect(sink);
        sink.return_().end();

        for (wide, count) in [(I64, self.integers), (F64, self.floats)] {
            let mut params = signature.params_of(wide);
            for _ in 0..count {
                match params.next() {
                    Some((index, param)) => widen(sink.local_get(index), param),
                    None => push_zero(sink, wide),
                }
            }
        }
        sink.local_get(entry).local_get(number).call(self.dispatcher).local_set(float_result);
        match signature.result {
            Some(result @ (I32 | I64)) => narrow(sink, result),
            Some(result) => narrow(sink.drop().local_get(float_result), result),
            None => _ = sink.drop(),
        }
        sink.end();
        let params = [&signature.params[..], &[I32]].concat();
        let adapter = added.push(&params, signature.result.as_slice(), function);
        self.adapters.insert(call, adapter);
        adapter
    }

    /// Takes the widened arguments, the entry and its number. Gives an integer and a float, of which
    /// one may be the callee's result.
    fn dispatching_function(&self) -> Function {
        let entry = (self.integers + self.floats) as u32;
        let (mut function, cases) = (Function::new([]), self.numbered.len() as u32);
        let sink = &mut function.instructions();
        (0..=cases).for_each(|_| _ = sink.block(BlockType::Empty));
        sink.local_get(entry + 1).i32_const(1).i32_sub().br_table(0..cases, cases).end();
        for (signature, type_index) in &self.numbered {
            let is_float = signature.result.is_some_and(|result| widened(result) == F64);
            if is_float || signature.result.is_none() {
                push_zero(sink, I64);
            }
            let (mut integer, mut float) = (0, self.integers as u32);
            for &param in &signature.params {
                let next = if widened(param) == I64 { &mut integer } else { &mut float };
                narrow(sink.local_get(*next), param);
                *next += 1;
            }
            sink.local_get(entry).call_indirect(0, *type_index);
            signature.result.into_iter().for_each(|result| widen(sink, result));
            if !is_float {
                push_zero(sink, F64);
            }
            sink.return_().end();
        }
        sink.unreachable().end();
        function
    }
}

fn widened(number: ValType) -> ValType {
    if matches!(number, I32 | I64) { I64 } else { F64 }
}

fn widen(sink: &mut InstructionSink, from: ValType) {
    match from {
        I32 => sink.i64_extend_i32_s(),
        F32 => sink.f64_promote_f32(),
        _ => sink,
    };
}

fn narrow(sink: &mut InstructionSink, to: ValType) {
    match to {
        I32 => sink.i32_wrap_i64(),
        F32 => sink.f32_demote_f64(),
        _ => sink,
    };
}

fn push_zero(sink: &mut InstructionSink, wide: ValType) {
    match wide {
        I64 => sink.i64_const(0),
        _ => sink.f64_const(0.0.into()),
    };
}
