//! What a straight run of instructions costs. It ends at a label or a jump, and goes on past a branch
//! that is not taken.

use std::collections::HashMap;

use wasmparser::{ContType, FuncType, ModuleArity, Operator, RefType, SubType};

use super::weights;

/// A value follows at most this many locals, which bounds the time that this takes.
const MOST_SOURCES: usize = 8;

/// What is known of a value that the run has computed.
#[derive(Clone, Default)]
struct Value {
    /// Whether it comes from memory that the run has read.
    is_loaded: bool,
    /// The locals that it comes from, as they were before the run, each with the latency since.
    sources: Vec<(u32, i64)>,
    /// The work of its latest additions and shifts, whose results nothing else uses. If it is an address,
    /// a processor does those as a part of the access.
    address_work: i64,
}

#[derive(Default)]
pub struct StraightRun {
    stack: Vec<Value>,
    locals: HashMap<u32, Value>,
    /// The sum of the instructions' weights.
    work: i64,
    /// The longest chain from a local's old value to its new one, which a loop's next round must await.
    recurrence: i64,
    /// What has been counted already, at branches and calls within the run.
    counted: i64,
}

impl StraightRun {
    /// A core predicts a loop's counter well, so only a branch on loaded data counts as mispredicted.
    pub fn has_loaded_condition(&self) -> bool {
        self.stack.last().is_some_and(|value| value.is_loaded)
    }

    /// What the run has cost since this was last called.
    pub fn take_ticks(&mut self) -> i64 {
        let ticks = (self.work.max(self.recurrence) - self.counted).max(0);
        self.counted += ticks;
        ticks
    }

    pub fn follow(&mut self, operator: &Operator) {
        let weight = weights::of(operator);
        self.work += weight.work;
        let Some((taken, given)) = operator.operator_arity(&NoModule) else {
            return self.stack.clear();
        };
        let first_operand = self.stack.len().checked_sub(taken as usize);
        if weights::is_load(operator) || weights::is_store(operator) {
            self.work -= first_operand.map_or(0, |address| self.stack[address].address_work);
        }
        let mut value = Value { is_loaded: weights::is_load(operator), ..Value::default() };
        let mut address_work = weight.work;
        for operand in self.stack.drain(first_operand.unwrap_or(0)..) {
            value.is_loaded |= operand.is_loaded;
            address_work += operand.address_work;
            value.sources.extend(operand.sources.iter().map(|it| (it.0, it.1 + weight.latency)));
        }
        if weights::may_be_part_of_address(operator) {
            value.address_work = address_work.min(weights::MOST_ADDRESS_WORK);
        }
        value.sources.sort_unstable_by_key(|&(local, latency)| (-latency, local));
        value.sources.dedup();
        value.sources.truncate(MOST_SOURCES);
        match *operator {
            Operator::LocalGet { local_index } => {
                let old = Value { sources: vec![(local_index, 0)], ..Value::default() };
                value = self.locals.get(&local_index).cloned().unwrap_or(old);
            }
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                let own = value.sources.iter().find(|it| it.0 == local_index);
                self.recurrence = self.recurrence.max(own.map_or(0, |it| it.1));
                self.locals.insert(local_index, value.clone());
            }
            _ => {}
        }
        self.stack.extend(std::iter::repeat_n(value, given as usize));
    }
}

/// Knows no types, so that calls and blocks have no known operands.
struct NoModule;

impl ModuleArity for NoModule {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        0
    }

    fn label_block(&self, _: u32) -> Option<(wasmparser::BlockType, wasmparser::FrameKind)> {
        None
    }
}
