//! Finds the checks in a loop whose outcome in all rounds can be known before it starts.

use super::function::{Block, suffixed};
use super::instruction::{Instruction, Operand};
use super::linear::Linear;
use super::loops::Loop;

const ADDRESS_REPORT: &str = "__asan_report_";
const UNDEFINED_REPORT: &str = "__ubsan_handle_";

/// An `icmp` of linear values.
pub struct Comparison<'a> {
    pub predicate: &'a str,
    pub operands: [Linear<'a>; 2],
}

/// What makes a check pass.
pub enum Condition<'a> {
    /// The operation that gives this value does not overflow.
    Fits(Linear<'a>),
    /// A value from before the loop is true, or is false.
    Is(&'a str, bool),
    Holds(Comparison<'a>),
    /// The address sanitizer allows a `load` or a `store` of so many bytes.
    Allowed {
        address: Linear<'a>,
        what: &'a str,
        size: u32,
    },
}

pub struct Check<'a> {
    /// The indices of its block, and of its line there.
    pub place: (usize, usize),
    pub condition: Condition<'a>,
    /// What stands for that line in the copy without checks.
    pub replacement: Vec<String>,
}

/// A loop that is to get a copy.
pub struct Plan<'a> {
    pub body: &'a Loop<'a>,
    /// What holds as long as the loop goes on.
    pub goes_on: Comparison<'a>,
    pub checks: Vec<Check<'a>>,
    /// As [`Loop::results`] gives them.
    pub results: Vec<(&'a str, &'a str)>,
}

impl<'a> Plan<'a> {
    pub fn of(body: &'a Loop<'a>) -> Option<Self> {
        if !body.blocks().flat_map(|block| &block.lines).all(|line| can_copy(body, line)) {
            return None;
        }
        let exiting = body.block(body.exiting);
        let condition = Instruction::parse(exiting.lines.last()?).condition()?;
        let goes_on = comparison(body, condition, exiting.successors[0] != body.exit)?;
        let places = body
            .members
            .iter()
            .flat_map(|&block| (0..body.block(block).lines.len()).map(move |line| (block, line)));
        let checks: Vec<_> = places.filter_map(|place| check(body, place)).collect();
        let results = body.results()?;
        (!checks.is_empty()).then_some(Self { body, goes_on, checks, results })
    }
}

/// Not if the instruction may change what the address sanitizer allows, or is part of catching an exception.
fn can_copy(body: &Loop, line: &str) -> bool {
    let instruction = Instruction::parse(line);
    let is_harmless = |callee: &str| {
        ["llvm.", ADDRESS_REPORT, UNDEFINED_REPORT].iter().any(|start| callee.starts_with(start))
    };
    match instruction.opcode {
        "call" => {
            !line.contains("\"funclet\"") && instruction.call().is_some_and(|it| is_harmless(it.0))
        }
        // A variable's scope begins and ends with a store to the shadow memory.
        "store" => {
            instruction.operand(1).is_some_and(|to| body.defined_by(to.value, "inttoptr").is_none())
        }
        "invoke" | "callbr" | "indirectbr" | "switch" | "alloca" | "musttail" | "notail" => false,
        opcode => !opcode.starts_with("catch") && !opcode.starts_with("cleanup"),
    }
}

/// The comparison that holds if `value` is `wanted`.
fn comparison<'a>(body: &Loop<'a>, value: &str, wanted: bool) -> Option<Comparison<'a>> {
    const OPPOSITES: [[&str; 2]; 5] =
        [["eq", "ne"], ["slt", "sge"], ["sgt", "sle"], ["ult", "uge"], ["ugt", "ule"]];
    let icmp = body.defined_by(value, "icmp")?;
    let written = icmp.items[0].trim_start_matches("samesign ").split(' ').next()?;
    let pair = OPPOSITES.iter().find(|pair| pair.contains(&written))?;
    let predicate = pair.iter().find(|&&it| (it == written) == wanted)?;
    let [left, right] = icmp.pair()?.map(|operand| Linear::of(body, operand));
    Some(Comparison { predicate, operands: [left?, right?] })
}

fn check<'a>(body: &Loop<'a>, place: (usize, usize)) -> Option<Check<'a>> {
    let block = body.block(place.0);
    let line = block.lines[place.1];
    let instruction = Instruction::parse(line);
    if let Some((operation, pair @ [Operand { kind, value: left }, right])) =
        instruction.checked_operation()
    {
        let name = instruction.name?;
        let exact = suffixed(name, "exact");
        let replacement = vec![
            format!("{exact} = {operation} nsw {kind} {left}, {}", right.value),
            format!("{name} = insertvalue {{ {kind}, i1 }} zeroinitializer, {kind} {exact}, 0"),
        ];
        let condition = Condition::Fits(Linear::of_operation(body, operation, pair)?);
        return Some(Check { place, condition, replacement });
    }
    let value = instruction.condition().filter(|_| place.0 != body.exiting)?;
    let [if_true, if_false] = [0, 1].map(|index| body.block(block.successors[index]));
    let (condition, passes_if) = match shadow_test(body, value) {
        Some(address) => (access(body, address, if_true)?, false),
        None => {
            let passes_if = report(if_false, UNDEFINED_REPORT).is_some();
            if passes_if == report(if_true, UNDEFINED_REPORT).is_some() {
                return None;
            }
            match body.definitions.contains_key(value) {
                true => (Condition::Holds(comparison(body, value, passes_if)?), passes_if),
                false => (Condition::Is(value, passes_if), passes_if),
            }
        }
    };
    let replacement = vec![line.replacen(value, &passes_if.to_string(), 1)];
    Some(Check { place, condition, replacement })
}

/// The rest of the name of the first function that a block calls, if it starts with `start`.
fn report<'a>(block: &Block<'a>, start: &str) -> Option<&'a str> {
    block.lines.iter().find_map(|line| Instruction::parse(line).call())?.0.strip_prefix(start)
}

/// If `value` says that an address has a mark in the shadow memory, that address.
fn shadow_test<'a>(body: &Loop<'a>, value: &str) -> Option<Operand<'a>> {
    let test = body.defined_by(value, "icmp").filter(|it| it.items[0].starts_with("ne "))?;
    let [mark, _] = test.pair().filter(|pair| pair[1].value == "0")?;
    let pointer = body.defined_by(mark.value, "load")?.operand(1)?;
    let sum = body.defined_by(pointer.value, "inttoptr")?.source()?;
    let granule = body.defined_by(sum.value, "add")?.operand(0)?;
    let [address, shift] = body.defined_by(granule.value, "lshr")?.pair()?;
    (shift.value == "3").then_some(address)
}

/// `if_marked` makes the report, or first compares a short access with the mark.
fn access<'a>(
    body: &Loop<'a>,
    address: Operand<'a>,
    if_marked: &Block<'a>,
) -> Option<Condition<'a>> {
    let later = || report(body.block(*if_marked.successors.first()?), ADDRESS_REPORT);
    let name = report(if_marked, ADDRESS_REPORT).or_else(later)?.strip_suffix("_noabort")?;
    let what = ["load", "store"].into_iter().find(|what| name.starts_with(what))?;
    // An access of an unusual size has a check for its first byte, and another for its last.
    let size = if name.ends_with("_n") { 1 } else { name[what.len()..].parse().ok()? };
    Some(Condition::Allowed { address: Linear::of(body, address)?, what, size })
}
