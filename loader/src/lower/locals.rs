//! The locals that are added to a function, to hold operands while an address under them is narrowed.

use wasm_encoder::{Encode, ValType};
use wasmparser::FunctionBody;

use super::sections::extended;
use super::survey::Survey;
use crate::Flaw;

/// The most locals, with parameters, that runtimes allow a function.
const MAX_LOCALS: u32 = 50_000;

/// The type of an operand.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number(ValType),
    /// The type of the table's elements.
    Element,
}

pub const I32: Kind = Kind::Number(ValType::I32);
pub const I64: Kind = Kind::Number(ValType::I64);

pub struct Locals {
    first: u32,
    /// Each one's type, and which of an instruction's operands it holds.
    added: Vec<(Kind, usize)>,
}

impl Locals {
    pub fn after(params: usize, body: &FunctionBody) -> Result<Self, Flaw> {
        let mut first = params as u32;
        for group in body.get_locals_reader()? {
            first = first.saturating_add(group?.0);
        }
        Ok(Self { first, added: Vec::new() })
    }

    /// The local for an instruction's operand with this index. Instructions share them.
    pub fn holding(&mut self, operand: usize, kind: Kind) -> u32 {
        let index = self.added.iter().position(|&it| it == (kind, operand)).unwrap_or_else(|| {
            self.added.push((kind, operand));
            self.added.len() - 1
        });
        self.first.saturating_add(index as u32)
    }

    /// The function's declarations of locals, given its `old` ones.
    pub fn declare(&self, old: &[u8], survey: &Survey) -> Result<Vec<u8>, Flaw> {
        if self.first.saturating_add(self.added.len() as u32) > MAX_LOCALS {
            return Err(Flaw::TooMany("locals in one function"));
        }
        let mut groups = Vec::new();
        for (kind, _) in &self.added {
            1u32.encode(&mut groups);
            match kind {
                Kind::Number(number) => number.encode(&mut groups),
                Kind::Element => groups.extend(survey.table.iter().flat_map(|it| it.element_type)),
            }
        }
        extended(old, self.added.len() as u32, &groups)
    }
}
