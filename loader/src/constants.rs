//! Evaluates the 64-bit constant expressions of globals and of segments' offsets.

use wasmparser::{ConstExpr, GlobalSectionReader, Operator, Result};

/// What each global starts as, if that is a 64-bit integer. A rank imports no globals.
#[derive(Default)]
pub struct Constants(Vec<Option<u64>>);

impl Constants {
    pub fn read(globals: GlobalSectionReader) -> Result<Self> {
        let mut constants = Self::default();
        for global in globals {
            let value = constants.evaluate(&global?.init_expr);
            constants.0.push(value);
        }
        Ok(constants)
    }

    pub fn global(&self, index: u32) -> Option<u64> {
        *self.0.get(index as usize)?
    }

    /// `None` if the expression is invalid or has another type.
    pub fn evaluate(&self, expression: &ConstExpr) -> Option<u64> {
        let mut stack: Vec<u64> = Vec::new();
        for operator in expression.get_operators_reader() {
            let mut apply = |operation: fn(u64, u64) -> u64| {
                let right = stack.pop()?;
                Some(operation(stack.pop()?, right))
            };
            let value = match operator.ok()? {
                Operator::I64Const { value } => value as u64,
                Operator::GlobalGet { global_index } => self.global(global_index)?,
                Operator::I64Add => apply(u64::wrapping_add)?,
                Operator::I64Sub => apply(u64::wrapping_sub)?,
                Operator::I64Mul => apply(u64::wrapping_mul)?,
                Operator::End => break,
                _ => return None,
            };
            stack.push(value);
        }
        stack.pop().filter(|_| stack.is_empty())
    }
}
