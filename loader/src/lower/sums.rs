//! Finds the addresses in loops that have the form `base + (index << scale) + constant`.
//!
//! A processor computes such a sum, narrows it and subtracts the null region in one instruction, but
//! only if the compiler sees all of that in 32 bits. So the sum is computed again in that form, from
//! copies of its terms, and the compiler drops the 64-bit one unless something else uses it. The low
//! part of the constant moves into the access's offset, where it costs nothing.

use std::collections::HashMap;

use wasm_encoder::InstructionSink;
use wasmparser::{FunctionBody, Operator, Result};

use super::access::Access;
use super::locals::{I64, Locals};
use super::operands::Operands;
use super::survey::Survey;
use crate::stack::MARGIN;

const MAX_SCALE: u32 = 3;
/// The most locals that hold terms. Each run of code without branches uses the same ones.
const MAX_COPIES: usize = 256;
/// Those come after the locals that hold an instruction's operands.
const FIRST_COPY: usize = 8;

/// A value, by the offset of the instruction that has pushed it.
type Term = usize;

/// A value's low 32 bits.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    base: Option<Term>,
    index: Option<(Term, u32)>,
    constant: u32,
}

impl Sum {
    fn of(term: Term) -> Self {
        Self { base: Some(term), ..Self::default() }
    }

    /// `None` if the result would have too many terms.
    fn plus(self, other: Self) -> Option<Self> {
        let mut bases = self.base.into_iter().chain(other.base);
        let base = bases.next();
        let mut indices = self.index.into_iter().chain(other.index).chain(bases.map(|it| (it, 0)));
        let sum = Self {
            base,
            index: indices.next(),
            constant: self.constant.wrapping_add(other.constant),
        };
        indices.next().is_none().then_some(sum)
    }

    fn shifted(self, scale: u32) -> Option<Self> {
        let term = self.base.filter(|_| self.index.is_none() && scale <= MAX_SCALE)?;
        Some(Self { base: None, index: Some((term, scale)), constant: self.constant << scale })
    }
}

/// A value as a term of its own, and as a sum of others.
#[derive(Clone, Copy)]
struct Value(Term, Sum);

impl Value {
    fn forms(self) -> [Sum; 2] {
        [self.1, Sum::of(self.0)]
    }
}

/// An address in a loop, in terms that have been copied to numbered locals.
#[derive(Clone, Copy, Default)]
pub struct Address {
    /// With none, the address is the one on the stack.
    terms: [Option<(usize, u32)>; 2],
    constant: u32,
}

impl Address {
    /// Replaces the 64-bit address on top of the stack by the low 32 bits of one that is up to
    /// [`MARGIN`] bytes higher, and returns by how many. Addresses that differ only a little in their
    /// constants thus get the same one, which the compiler then computes once.
    pub fn narrow(self, sink: &mut InstructionSink, locals: &mut Locals) -> u32 {
        for (number, (copy, scale)) in self.terms.into_iter().flatten().enumerate() {
            if number == 0 {
                sink.drop();
            }
            sink.local_get(locals.holding(copy, I64)).i32_wrap_i64();
            if scale != 0 {
                sink.i32_const(scale as i32).i32_shl();
            }
            if number == 1 {
                sink.i32_add();
            }
        }
        if self.terms == [None; 2] {
            sink.i32_wrap_i64();
        }
        let excess = MARGIN - self.constant.wrapping_add(MARGIN / 2) % MARGIN;
        sink.i32_const(self.constant.wrapping_add(excess) as i32).i32_add();
        excess
    }
}

/// By the offsets of a function's instructions.
#[derive(Default)]
pub struct Sums {
    /// Where each term is to be copied.
    copies: HashMap<Term, usize>,
    pub addresses: HashMap<usize, Address>,
}

/// What is known since the last branch, or the last place that one can reach.
#[derive(Default)]
struct Run {
    stack: Vec<Option<Value>>,
    locals: HashMap<u32, Value>,
    copies: usize,
}

impl Run {
    fn operand(&self, depth: usize) -> Option<Value> {
        *self.stack.iter().rev().nth(depth)?
    }

    fn result(&self, operator: &Operator) -> Option<Sum> {
        match *operator {
            Operator::I64Const { value } => Some(Sum { constant: value as u32, ..Sum::default() }),
            Operator::I64Add => {
                let (left, right) = (self.operand(1)?.forms(), self.operand(0)?.forms());
                right.into_iter().find_map(|right| left.into_iter().find_map(|it| it.plus(right)))
            }
            Operator::I64Shl => {
                let Sum { base: None, index: None, constant } = self.operand(0)?.1 else {
                    return None;
                };
                self.operand(1)?.forms().into_iter().find_map(|it| it.shifted(constant))
            }
            _ => None,
        }
    }

    fn pass(&mut self, operator: &Operator, at: Term, survey: &Survey) {
        let own = Value(at, self.result(operator).unwrap_or(Sum::of(at)));
        let value = match *operator {
            Operator::LocalGet { local_index } => {
                Some(*self.locals.entry(local_index).or_insert(own))
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                match self.operand(0) {
                    Some(value) => self.locals.insert(local_index, value),
                    None => self.locals.remove(&local_index),
                };
                self.operand(0)
            }
            _ => Some(own),
        };
        match operator.operator_arity(survey) {
            Some((taken, given @ (0 | 1))) if !is_control(operator) => {
                self.stack.truncate(self.stack.len().saturating_sub(taken as usize));
                self.stack.extend((given == 1).then_some(value));
            }
            _ => *self = Self::default(),
        }
    }
}

/// These may have an arity, though the code after them has other predecessors, or none.
fn is_control(operator: &Operator) -> bool {
    use Operator::*;
    matches!(operator, Block { .. } | Loop { .. } | If { .. } | Else | End | TryTable { .. })
        || matches!(operator, Unreachable | Throw { .. } | ThrowRef | Return)
        || matches!(operator, ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. })
}

impl Sums {
    pub fn find(survey: &Survey, index: usize, body: &FunctionBody) -> Result<Self> {
        let (mut sums, mut run) = (Self::default(), Run::default());
        let (mut operators, mut loops) =
            (body.get_operators_reader()?, Operands::new(survey, index));
        while !operators.eof() {
            let (operator, at) = operators.read_with_offset()?;
            if loops.is_in_loop() {
                if let Some(access) =
                    Access::read(&survey.module[at..operators.original_position()])?
                {
                    sums.add(at, run.operand(access.depth()), &mut run.copies);
                }
                run.pass(&operator, at, survey);
            }
            loops.count_blocks(&operator);
        }
        Ok(sums)
    }

    fn add(&mut self, at: usize, address: Option<Value>, used: &mut usize) {
        let mut found = Address::default();
        if let Some(Value(own, Sum { base, index, constant })) = address
            && base != Some(own)
            && *used + 2 <= MAX_COPIES
        {
            let mut copy = |(term, scale)| {
                let next = || FIRST_COPY + std::mem::replace(used, *used + 1);
                (*self.copies.entry(term).or_insert_with(next), scale)
            };
            match [base.map(|term| (term, 0)), index] {
                [None, None] => return,
                terms => found = Address { terms: terms.map(|it| it.map(&mut copy)), constant },
            }
        }
        self.addresses.insert(at, found);
    }

    /// Call it after each instruction has been lowered.
    pub fn copy_term(&self, at: usize, code: &mut Vec<u8>, locals: &mut Locals) {
        if let Some(&copy) = self.copies.get(&at) {
            InstructionSink::new(code).local_tee(locals.holding(copy, I64));
        }
    }
}
