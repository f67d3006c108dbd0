//! Recognises the values that change by the same amount in each round of a loop.
//!
//! That holds only while no operation overflows. If none does in the first round or in the last, then
//! none does between them, and each value stays between its first and its last.

use std::cell::Cell;

use super::instruction::{Instruction, Operand, bits};
use super::loops::Loop;

/// Bounds the time that one value takes.
const MAX_NODES: u32 = 64;

pub struct Linear<'a> {
    /// The type, which is `ptr` or an integer's.
    pub kind: &'a str,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    /// A constant, or a value from before the loop.
    Invariant(&'a str),
    /// The number in a pair of a result and its overflow flag, from before the loop.
    Result(&'a str),
    /// `start + round * step`.
    Counter { start: Box<Linear<'a>>, step: Box<Linear<'a>> },
    /// `add`, `sub`, `mul` with an invariant, or `shl` by a small constant.
    Operation(&'a str, Box<[Linear<'a>; 2]>),
    /// The same number in another type. If it `is_unsigned`, that needs it not to be negative.
    Conversion { source: Box<Linear<'a>>, is_unsigned: bool },
    /// A `getelementptr`: its type, and its pointer and indices.
    Element(&'a str, Vec<Linear<'a>>),
}

impl<'a> Linear<'a> {
    pub fn of(body: &Loop<'a>, operand: Operand<'a>) -> Option<Self> {
        Reader { body, nodes: Cell::new(0) }.operand(operand)
    }

    /// The result of `add`, `sub` or `mul`.
    pub fn of_operation(body: &Loop<'a>, name: &'a str, pair: [Operand<'a>; 2]) -> Option<Self> {
        let form = Reader { body, nodes: Cell::new(0) }.operation(name, pair)?;
        Some(Self { kind: pair[0].kind, form })
    }

    fn varies(&self) -> bool {
        match &self.form {
            Form::Invariant(_) | Form::Result(_) => false,
            Form::Counter { .. } => true,
            Form::Operation(_, pair) => pair.iter().any(Self::varies),
            Form::Conversion { source, .. } => source.varies(),
            Form::Element(_, operands) => operands.iter().any(Self::varies),
        }
    }
}

struct Reader<'b, 'a> {
    body: &'b Loop<'a>,
    nodes: Cell<u32>,
}

impl<'a> Reader<'_, 'a> {
    fn operand(&self, own @ Operand { kind, value }: Operand<'a>) -> Option<Linear<'a>> {
        let is_supported = kind == "ptr" || matches!(bits(kind), Some(8..=64));
        if !is_supported || self.nodes.replace(self.nodes.get() + 1) > MAX_NODES {
            return None;
        }
        let Some((_, instruction)) = self.body.definitions.get(value) else {
            return Some(Linear { kind, form: Form::Invariant(value) });
        };
        let form = match instruction.opcode {
            "phi" => {
                let (first, next) = self.recurrence(value)?;
                self.counter(own, Form::Invariant(first), next)?
            }
            // A counter whose start was checked for overflow too goes round together with its flag.
            "extractvalue" if let Some((first, next)) = self.recurrence(pair_of(instruction)?) => {
                self.counter(own, Form::Result(first), next)?
            }
            "sext" | "zext" | "trunc" | "ptrtoint" | "inttoptr" => Form::Conversion {
                source: self.operand(instruction.source()?)?.into(),
                is_unsigned: matches!(instruction.opcode, "zext" | "inttoptr"),
            },
            "getelementptr" => {
                let operands =
                    (1..instruction.items.len()).map(|at| self.operand(instruction.operand(at)?));
                Form::Element(without_flags(instruction.items[0]), operands.collect::<Option<_>>()?)
            }
            _ => {
                let (name, pair) = self.arithmetic(instruction)?;
                self.operation(name, pair)?
            }
        };
        Some(Linear { kind, form })
    }

    fn arithmetic(&self, instruction: &Instruction<'a>) -> Option<(&'a str, [Operand<'a>; 2])> {
        match (instruction.opcode, &instruction.items[..]) {
            (name @ ("add" | "sub" | "mul" | "shl"), _) => Some((name, instruction.pair()?)),
            ("or", [first, _]) if first.starts_with("disjoint ") => {
                Some(("add", instruction.pair()?))
            }
            ("extractvalue", _) => {
                self.body.defined_by(pair_of(instruction)?, "call")?.checked_operation()
            }
            _ => None,
        }
    }

    fn operation(&self, name: &'a str, [left, right]: [Operand<'a>; 2]) -> Option<Form<'a>> {
        let pair = [self.operand(left)?, self.operand(right)?];
        let is_linear = match name {
            "mul" => !pair.iter().all(Linear::varies),
            "shl" => matches!(right.value.parse(), Ok(0..16)),
            _ => true,
        };
        is_linear.then(|| Form::Operation(name, pair.into()))
    }

    /// The value that a `phi` of the header has in the first round, and the instruction that gives its next.
    fn recurrence(&self, value: &str) -> Option<(&'a str, &Instruction<'a>)> {
        let (_, phi) = self
            .body
            .definitions
            .get(value)
            .filter(|it| it.0 == self.body.header && it.1.opcode == "phi")?;
        let entering = self.body.block(self.body.entering).label;
        let (first, later): (Vec<_>, Vec<_>) =
            phi.incoming()?.into_iter().partition(|it| it.1 == entering);
        let next = later.first().filter(|next| later.iter().all(|it| it.0 == next.0))?.0;
        Some((first.first()?.0, &self.body.definitions.get(next)?.1))
    }

    fn counter(
        &self,
        own: Operand<'a>,
        start: Form<'a>,
        next: &Instruction<'a>,
    ) -> Option<Form<'a>> {
        let (name, [left, right]) = match (next.opcode, &next.items[..]) {
            ("getelementptr", [element, _, _]) if without_flags(element) == "i8" => {
                ("add", [next.operand(1)?, next.operand(2)?])
            }
            ("call", _) => next.checked_operation()?,
            _ => self.arithmetic(next)?,
        };
        let step = match name {
            "add" if left.value == own.value => self.operand(right)?,
            "add" if right.value == own.value => self.operand(left)?,
            "sub" if left.value == own.value => {
                Linear { kind: own.kind, form: self.operation(name, [own.with("0"), right])? }
            }
            _ => return None,
        };
        let start = Linear { kind: own.kind, form: start }.into();
        (!step.varies()).then(|| Form::Counter { start, step: step.into() })
    }
}

/// The pair of a result and its overflow flag, if an `extractvalue` takes the result from one.
fn pair_of<'a>(extraction: &Instruction<'a>) -> Option<&'a str> {
    let [pair, "0"] = extraction.items[..] else { return None };
    Some(pair.split_once(", i1 } ")?.1)
}

/// The type in the first item of a `getelementptr`.
fn without_flags(item: &str) -> &str {
    ["inbounds ", "nusw ", "nuw "].iter().fold(item, |rest, flag| rest.trim_start_matches(flag))
}
