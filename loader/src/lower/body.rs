//! Lowers one function's body.

use wasmparser::{FunctionBody, Operator};

use super::Added;
use super::access::Access;
use super::bulk::Bulk;
use super::indirect::{Call, Signatures};
use super::locals::Locals;
use super::operands::Operands;
use super::parameters::Parameters;
use super::sums::Sums;
use super::survey::Survey;
use crate::Flaw;
use crate::splice::Body;

/// What all bodies share.
pub struct Context<'a, 'm> {
    pub survey: &'m Survey<'m>,
    pub signatures: &'a mut Signatures<'m>,
    pub parameters: &'a Parameters,
    pub added: &'a mut Added,
    pub null_access: u32,
    pub is_metered: bool,
}

pub fn lower(context: Context, index: usize, body: &FunctionBody) -> Result<Body, Flaw> {
    let Context { survey, signatures, parameters, added, null_access, is_metered } = context;
    let function = (survey.imported_functions() + index) as u32;
    let params = survey.type_of_body(index).map_or(0, |kind| kind.params().len());
    let (mut locals, mut operands) = (Locals::after(params, body)?, Operands::new(survey, index));
    let has_sums = !is_metered && survey.has_stack_margin();
    let sums = if has_sums { Sums::find(survey, index, body)? } else { Sums::default() };
    let mut operators = body.get_operators_reader()?;
    let first = operators.original_position();
    let (mut code, mut anchors) = (Vec::new(), vec![(0, first - survey.code)]);
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let (end, before) = (operators.original_position(), code.len());
        let instruction = &survey.module[start..end];
        if let Some(access) = Access::read(instruction)? {
            let address = sums.addresses.get(&start).copied();
            access.lower(&mut code, &mut locals, (&operands, address), survey.site_offset);
        } else if let Some(bulk) = Bulk::of(&operator, survey.has_table64()) {
            bulk.lower(instruction, &mut code, &mut locals, &operands, null_access);
        } else if let Some(call) = indirect_call(&operator) {
            signatures.lower(call, &mut code, &mut locals, added);
        } else {
            parameters.lower(function, (&operator, instruction), &mut code, &mut locals);
        }
        sums.copy_term(start, &mut code, &mut locals);
        if code.len() - before != instruction.len() {
            anchors.push((code.len(), end - survey.code));
        }
        operands.pass(&operator);
    }
    let locals = locals.declare(&survey.module[body.range().start..first], survey)?;
    Body::new(locals, code, anchors)
}

fn indirect_call(operator: &Operator) -> Option<Call> {
    match *operator {
        Operator::CallIndirect { type_index, table_index: 0 } => {
            Some(Call { type_index, is_tail: false })
        }
        Operator::ReturnCallIndirect { type_index, table_index: 0 } => {
            Some(Call { type_index, is_tail: true })
        }
        _ => None,
    }
}
