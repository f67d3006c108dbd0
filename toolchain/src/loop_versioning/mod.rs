//! Takes the sanitizers' checks out of counted loops, by changing a file's optimised LLVM IR.
//!
//! Checks make a numerical loop ten times as slow, mostly because they keep it from being vectorised.
//! So an innermost loop gets a copy without those checks whose outcome can be known beforehand, and a
//! *guard* that enters the copy if all of them will pass. Otherwise the original loop runs, and reports
//! the mistake at the access that makes it.

mod checks;
mod copies;
mod function;
mod guard;
mod instruction;
mod linear;
mod loops;

use std::collections::HashMap;

use self::checks::Plan;
use self::function::Function;

/// The new IR, which needs optimising again, or `None` if no loop has changed.
pub fn version_loops(ir: &[u8]) -> Option<String> {
    let mut rest = str::from_utf8(ir).ok()?;
    // Numbered values and blocks get names, which would break these uses of numbers.
    let is_numbered_type =
        |line: &str| line.strip_prefix('%').is_some_and(|it| it.starts_with(char::is_numeric));
    if rest.contains("blockaddress(") || rest.lines().any(is_numbered_type) {
        return None;
    }
    let (mut new, mut has_changed) = (String::new(), false);
    while let Some(start) = rest.find("\ndefine ") {
        let end = start + rest[start..].find("\n}")?;
        let versioned = version_function(&rest[start + 1..end]);
        has_changed |= versioned.is_some();
        new += &rest[..=start];
        new += versioned.as_deref().unwrap_or(&rest[start + 1..end]);
        rest = &rest[end..];
    }
    has_changed.then(|| new + rest + guard::DECLARATIONS)
}

fn version_function(text: &str) -> Option<String> {
    let named = function::name_numbers(text)?;
    let function = Function::parse(&named)?;
    let loops = loops::innermost(&function);
    let plans: Vec<_> = loops.iter().filter_map(Plan::of).collect();
    if plans.is_empty() {
        return None;
    }
    let guards: HashMap<_, _> =
        plans.iter().map(|plan| (plan.body.header().label, guard::label(plan.body))).collect();
    let mut replaced: HashMap<&str, String> = HashMap::new();
    for plan in &plans {
        replaced.extend(plan.body.blocks().map(|block| (block.label, String::new())));
        replaced
            .insert(plan.body.header().label, guard::write(plan) + &copies::write(plan, &guards));
    }
    let mut new = format!("{}\n", function.head);
    for block in &function.blocks {
        match replaced.get(block.label) {
            Some(text) => new += text,
            None => new += &block.write(|label| guards.get(label).cloned()),
        }
    }
    Some(new)
}
