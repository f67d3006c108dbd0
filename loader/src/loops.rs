//! Finds the program's own functions that have loops, for a host that optimizes only some functions.

use wasmparser::{FunctionBody, Operator, Parser, Payload, Result};

use crate::symbols::Names;

/// The indices of their bodies, which no rewriting changes. `main` comes first, and the rest in the
/// module's order, for as long as they have at most `most_bytes` together.
pub fn own_functions_with_loops(module: &[u8], most_bytes: usize) -> Result<Vec<u32>> {
    let (names, mut found, mut index) = (Names::read(module), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(module) {
        let Payload::CodeSectionEntry(body) = payload? else { continue };
        let frame = names.frame_without_line(names.imported as u32 + index);
        let is_main = frame.function == "main" || frame.function.ends_with("::main");
        // The C library has no line tables.
        if frame.is_user_code() && (frame.file.is_some() || is_main) && has_loop(&body)? {
            found.push((!is_main, index, body.range().len()));
        }
        index += 1;
    }
    found.sort_unstable();
    let mut room = most_bytes;
    found.retain(|&(.., bytes)| room.checked_sub(bytes).map(|left| room = left).is_some());
    Ok(found.into_iter().map(|(_, index, _)| index).collect())
}

fn has_loop(body: &FunctionBody) -> Result<bool> {
    let mut operators = body.get_operators_reader()?.into_iter();
    Ok(operators.any(|operator| matches!(operator, Ok(Operator::Loop { .. }))))
}
