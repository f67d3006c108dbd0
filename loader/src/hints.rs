//! Tells the compiler which branches lead to a sanitizer's report, by WebAssembly's branch hints.
//!
//! It otherwise keeps each report in line, and a checked loop jumps over one at every access.

use wasm_encoder::{BranchHint, BranchHints};
use wasmparser::{FunctionBody, Operator, Parser, Payload, Result};

use crate::symbols::Names;

const REPORTS: [&str; 2] = ["__asan_report_", "__ubsan_handle_"];

/// Appends the hints, so that no offset changes. `names` must number the functions as the module does.
pub fn append(module: &mut Vec<u8>, names: &Names) -> Result<()> {
    let is_report = |name: &str| REPORTS.iter().any(|start| name.starts_with(start));
    let reports = names.functions_named(is_report);
    if reports.is_empty() {
        return Ok(());
    }
    let (mut section, mut function) = (BranchHints::new(), names.imported as u32);
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload? {
            section.function_hints(
                function,
                taken_branches(&body, |callee| reports.contains(&callee))?,
            );
            function += 1;
        }
    }
    let mut bytes = wasm_encoder::Module::new();
    let header = bytes.as_slice().len();
    module.extend(&bytes.section(&section).as_slice()[header..]);
    Ok(())
}

/// The branches that jump over a report. The check of a short access has two, to the same place.
fn taken_branches(body: &FunctionBody, is_report: impl Fn(u32) -> bool) -> Result<Vec<BranchHint>> {
    let (mut hints, mut branches, mut target) = (Vec::new(), Vec::new(), None);
    for read in body.get_operators_reader()?.into_iter_with_offsets() {
        match read? {
            (Operator::BrIf { relative_depth }, at) => {
                if target.replace(relative_depth) != Some(relative_depth) {
                    branches.clear();
                }
                let branch_func_offset = (at - body.range().start) as u32;
                branches.push(BranchHint { branch_func_offset, branch_hint_value: 1 });
            }
            (Operator::Call { function_index }, _) if is_report(function_index) => {
                hints.append(&mut branches)
            }
            (Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. }, _)
            | (Operator::Else | Operator::End | Operator::Call { .. }, _) => branches.clear(),
            _ => {}
        }
    }
    Ok(hints)
}
