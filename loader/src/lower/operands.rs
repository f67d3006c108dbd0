//! Follows where the values on a function's operand stack come from, and whether a loop is open.

use wasmparser::{
    BlockType, ContType, FrameKind, FuncType, ModuleArity, Operator, RefType, SubType,
};

use super::survey::Survey;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Constant(u64),
    /// An `i64.load`, directly or through a local.
    Loaded,
    Unknown,
}

pub struct Operands<'a> {
    survey: &'a Survey<'a>,
    body: usize,
    /// The top of the stack. It is emptied at each branch and at the end of each block.
    stack: Vec<Origin>,
    /// How many blocks are open from the outermost loop inwards.
    blocks_in_loop: u32,
}

impl<'a> Operands<'a> {
    pub fn new(survey: &'a Survey<'a>, body: usize) -> Self {
        Self { survey, body, stack: Vec::new(), blocks_in_loop: 0 }
    }

    /// The origin of the value that has `depth` others above it.
    pub fn origin(&self, depth: usize) -> Origin {
        self.stack.iter().rev().nth(depth).copied().unwrap_or(Origin::Unknown)
    }

    pub fn is_in_loop(&self) -> bool {
        self.blocks_in_loop > 0
    }

    /// Moves past an instruction, for [`is_in_loop`](Self::is_in_loop) alone.
    pub fn count_blocks(&mut self, operator: &Operator) {
        match operator {
            Operator::Loop { .. } => self.blocks_in_loop += 1,
            Operator::Block { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                self.blocks_in_loop += u32::from(self.is_in_loop())
            }
            Operator::End => self.blocks_in_loop = self.blocks_in_loop.saturating_sub(1),
            _ => {}
        }
    }

    /// Moves past an instruction.
    pub fn pass(&mut self, operator: &Operator) {
        self.count_blocks(operator);
        let result = match *operator {
            Operator::I64Const { value } => Origin::Constant(value as u64),
            Operator::I64Load { .. } => Origin::Loaded,
            Operator::LocalTee { .. } => self.origin(0),
            Operator::LocalGet { local_index }
                if self.is_in_loop()
                    && self.survey.loaded_locals.contains(&(self.body, local_index)) =>
            {
                Origin::Loaded
            }
            _ => Origin::Unknown,
        };
        match operator.operator_arity(self.survey) {
            Some((taken, given @ (0 | 1))) => {
                self.stack.truncate(self.stack.len().saturating_sub(taken as usize));
                self.stack.extend((given == 1).then_some(result));
            }
            _ => self.stack.clear(),
        }
    }
}

/// Answers for calls. Without labels, an instruction that branches or ends a block has no arity.
impl ModuleArity for Survey<'_> {
    fn sub_type_at(&self, index: u32) -> Option<&SubType> {
        self.types.get(index as usize)
    }

    fn type_index_of_function(&self, function: u32) -> Option<u32> {
        self.functions.get(function as usize).copied()
    }

    /// A loop's parameters have other values in each round.
    fn block_type_arity(&self, _: BlockType) -> Option<(u32, u32)> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        1
    }

    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }
}
