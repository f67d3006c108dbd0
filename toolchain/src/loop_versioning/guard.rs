//! Writes the code that chooses between a loop's two copies.
//!
//! It estimates the number of rounds, makes sure that the loop ends by then, and tests each check's
//! condition in the first round and in the last. All that is computed in 64 bits, on numbers that are
//! required to be too small to overflow there.

use std::collections::HashMap;

use super::checks::{Comparison, Condition, Plan};
use super::function::{suffixed, write_block};
use super::instruction::bits;
use super::linear::{Form, Linear};
use super::loops::Loop;

/// These are in `guest-sdk/c/sanitizer/checks.c`.
pub const DECLARATIONS: &str = "\
declare zeroext i1 @__asan_allows_loads(i64, i64, i64, i64) nounwind willreturn memory(read)
declare zeroext i1 @__asan_allows_stores(i64, i64, i64, i64) nounwind willreturn memory(read)
";

/// A shorter loop takes less time with its checks than the guard would.
const MIN_ROUNDS: u32 = 8;
/// The width that any number must fit, and the one for factors, whose product then fits 64 bits.
const VALUE_BITS: u32 = 48;
const FACTOR_BITS: u32 = 32;

/// The label of the guard's first block.
pub fn label(body: &Loop) -> String {
    suffixed(body.header().label, "guard")
}

/// The labels of the blocks that lead into the copy with checks, and into the one without.
pub fn entries(body: &Loop) -> [String; 2] {
    ["to-checked", "to-unchecked"].map(|suffix| suffixed(body.header().label, suffix))
}

pub fn write(plan: &Plan) -> String {
    let mut guard = Guard { name: label(plan.body), ..Guard::default() };
    let [checked, unchecked] = entries(plan.body);
    let [numbers, marks] = ["numbers", "marks"].map(|suffix| suffixed(&guard.name, suffix));

    let leaving = guard.estimate_rounds(&plan.goes_on);
    guard.require(format!("icmp uge i64 {leaving}, {MIN_ROUNDS}"));
    let mut text = guard.end_block(&label(plan.body), &numbers, &checked);

    guard.require_bits(&leaving, FACTOR_BITS);
    let goes_on = guard.compare(&plan.goes_on, &leaving);
    guard.require(format!("xor i1 {goes_on}, true"));
    let last_whole = guard.emit(format!("sub i64 {leaving}, 1"));
    let mut calls = Vec::new();
    for check in &plan.checks {
        let runs_when_leaving = plan.body.before_exit.contains(&check.place.0);
        let last = if runs_when_leaving { &leaving } else { &last_whole };
        calls.extend(guard.require_passing(&check.condition, last));
    }
    text += &guard.end_block(&numbers, &marks, &checked);

    calls.into_iter().for_each(|call| guard.require(call));
    text + &guard.end_block(&marks, &unchecked, &checked)
}

#[derive(Default)]
struct Guard {
    /// The start of its values' names.
    name: String,
    /// The name of each instruction so far, since many are asked for again.
    values: HashMap<String, String>,
    /// Those of the current block, and what must hold at its end.
    lines: Vec<String>,
    required: Vec<String>,
}

impl Guard {
    fn emit(&mut self, instruction: String) -> String {
        let number = self.values.len().to_string();
        let entry = self.values.entry(instruction).or_insert_with_key(|instruction| {
            let name = suffixed(&self.name, &number);
            self.lines.push(format!("{name} = {instruction}"));
            name
        });
        entry.clone()
    }

    fn require(&mut self, instruction: String) {
        let value = self.emit(instruction);
        self.required.push(value);
    }

    /// Requires that a signed number fits so many bits.
    fn require_bits(&mut self, value: &str, bits: u32) {
        let moved = self.emit(format!("add i64 {value}, {}", 1u64 << (bits - 1)));
        self.require(format!("icmp ult i64 {moved}, {}", 1u64 << bits));
    }

    fn end_block(&mut self, label: &str, if_all_holds: &str, otherwise: &str) -> String {
        let required = std::mem::take(&mut self.required).into_iter();
        let all =
            required.fold("true".to_string(), |all, it| self.emit(format!("and i1 {all}, {it}")));
        self.lines.push(format!("br i1 {all}, label {if_all_holds}, label {otherwise}"));
        write_block(label, self.lines.drain(..))
    }

    /// The number of the round that leaves the loop, counted from 0, if the loop is a usual one.
    fn estimate_rounds(&mut self, goes_on: &Comparison) -> String {
        let [first, second] = ["0", "1"].map(|round| self.difference(goes_on, round));
        // An estimate need not be right, and a short loop should not pay for more.
        self.required.clear();
        let step = self.emit(format!("sub i64 {second}, {first}"));
        let [distance, step] = [first, step].map(|value| {
            let is_negative = self.emit(format!("icmp slt i64 {value}, 0"));
            let negated = self.emit(format!("sub i64 0, {value}"));
            self.emit(format!("select i1 {is_negative}, i64 {negated}, i64 {value}"))
        });
        let is_still = self.emit(format!("icmp eq i64 {step}, 0"));
        let step = self.emit(format!("select i1 {is_still}, i64 -1, i64 {step}"));
        let includes_end = matches!(goes_on.predicate, "sle" | "sge" | "ule" | "uge");
        let distance = self.emit(format!("sub i64 {distance}, {}", u8::from(!includes_end)));
        let steps = self.emit(format!("udiv i64 {distance}, {step}"));
        self.emit(format!("add i64 {steps}, 1"))
    }

    /// The left operand minus the right one.
    fn difference(&mut self, comparison: &Comparison, round: &str) -> String {
        let [left, right] = comparison.operands.each_ref().map(|operand| {
            let value = self.evaluate(operand, round);
            if comparison.predicate.starts_with('u') {
                self.require(format!("icmp sge i64 {value}, 0"));
            }
            value
        });
        self.emit(format!("sub i64 {left}, {right}"))
    }

    fn compare(&mut self, comparison: &Comparison, round: &str) -> String {
        let difference = self.difference(comparison, round);
        self.emit(format!("icmp {} i64 {difference}, 0", comparison.predicate.replace('u', "s")))
    }

    /// For the address sanitizer's checks, also gives a call that must return true.
    fn require_passing(&mut self, condition: &Condition, last: &str) -> Option<String> {
        match condition {
            Condition::Fits(value) => _ = ["0", last].map(|round| self.evaluate(value, round)),
            Condition::Is(value, wanted) => {
                let value = self.emit(format!("freeze i1 {value}"));
                self.require(format!("icmp eq i1 {value}, {wanted}"));
            }
            Condition::Holds(comparison) => {
                let ends = ["0", last].map(|round| self.compare(comparison, round));
                self.required.extend(ends);
                // Numbers that differ at both ends meet in between if they change their order.
                if comparison.predicate == "ne" {
                    let [first, last] = ["0", last].map(|round| self.difference(comparison, round));
                    let signs = self.emit(format!("xor i64 {first}, {last}"));
                    self.require(format!("icmp sge i64 {signs}, 0"));
                }
            }
            Condition::Allowed { address, what, size } => {
                let [from, to] = ["0", last].map(|round| self.evaluate(address, round));
                let arguments = format!("i64 {from}, i64 {to}, i64 {last}, i64 {size}");
                return Some(format!("call zeroext i1 @__asan_allows_{what}s({arguments})"));
            }
        }
        None
    }

    /// A value in some round. It requires that nothing overflows in computing it.
    fn evaluate(&mut self, Linear { kind, form }: &Linear, round: &str) -> String {
        let value = match form {
            Form::Invariant(value) => {
                // It may be undefined, if the loop only uses it under a condition.
                let value = self.emit(format!("freeze {kind} {value}"));
                match *kind {
                    "i64" => value,
                    "ptr" => self.emit(format!("ptrtoint ptr {value} to i64")),
                    _ => self.emit(format!("sext {kind} {value} to i64")),
                }
            }
            Form::Result(pair) => {
                let value = self.emit(format!("extractvalue {{ {kind}, i1 }} {pair}, 0"));
                self.evaluate(&Linear { kind, form: Form::Invariant(&value) }, round)
            }
            Form::Counter { start, step } => {
                let (start, step) = (self.evaluate(start, round), self.evaluate(step, round));
                let way = self.operation("mul", [step, round.into()]);
                self.operation("add", [start, way])
            }
            Form::Operation(name, pair) => {
                let pair = pair.each_ref().map(|operand| self.evaluate(operand, round));
                self.operation(name, pair)
            }
            Form::Conversion { source, is_unsigned } => {
                let value = self.evaluate(source, round);
                if *is_unsigned {
                    self.require(format!("icmp sge i64 {value}, 0"));
                }
                value
            }
            Form::Element(element, operands) => self.element(element, operands, round),
        };
        self.require_bits(&value, bits(kind).unwrap_or(VALUE_BITS).min(VALUE_BITS));
        value
    }

    fn operation(&mut self, name: &str, [left, right]: [String; 2]) -> String {
        if name == "mul" {
            self.require_bits(&left, FACTOR_BITS);
            self.require_bits(&right, FACTOR_BITS);
        }
        self.emit(format!("{name} i64 {left}, {right}"))
    }

    fn element(&mut self, element: &str, operands: &[Linear], round: &str) -> String {
        let mut instruction = format!("getelementptr {element}, ptr null");
        for index in &operands[1..] {
            instruction += &match index.form {
                // A structure's field must be named by a constant.
                Form::Invariant(value) if value.parse::<i32>().is_ok() => {
                    format!(", {} {value}", index.kind)
                }
                _ => {
                    let value = self.evaluate(index, round);
                    self.require_bits(&value, FACTOR_BITS);
                    format!(", i64 {value}")
                }
            };
        }
        let offset = self.emit(instruction);
        let offset = self.emit(format!("ptrtoint ptr {offset} to i64"));
        let base = self.evaluate(&operands[0], round);
        self.operation("add", [base, offset])
    }
}
