//! Writes a loop's two copies, and the block in which they meet again.
//!
//! That block gets the label of the one that left the loop, and defines the values that are used later
//! under their old names. So the rest of the function stays as it is.

use std::collections::{HashMap, HashSet};

use super::checks::Plan;
use super::function::{rename, suffixed, write_block};
use super::guard;

const CHECKED: &str = "checked";
const UNCHECKED: &str = "unchecked";

/// `guards` has the label that stands for each loop's header, since this one may lead to another.
pub fn write(plan: &Plan, guards: &HashMap<&str, String>) -> String {
    let body = plan.body;
    let labels = || body.blocks().map(|block| block.label);
    let [to_checked, to_unchecked] = guard::entries(body);

    // Debug records after the loop may name any of its values, so this copy keeps most of the names.
    let renamed = labels().chain(plan.results.iter().map(|it| it.0)).collect();
    let mut text = copy(plan, CHECKED, &to_checked, &renamed, &HashMap::new());
    let renamed = labels().chain(body.definitions.keys().copied()).collect();
    let replaced = plan.checks.iter().map(|check| (check.place, &check.replacement[..])).collect();
    text += &copy(plan, UNCHECKED, &to_unchecked, &renamed, &replaced);

    let (exiting, exit) = (body.block(body.exiting).label, body.block(body.exit).label);
    let phis = plan.results.iter().map(|(name, kind)| {
        let [checked, unchecked] = [CHECKED, UNCHECKED]
            .map(|copy| format!("[ {}, {} ]", suffixed(name, copy), suffixed(exiting, copy)));
        format!("{name} = phi {kind} {checked}, {unchecked}")
    });
    let branch = format!("br label {}", guards.get(exit).map_or(exit, String::as_str));
    text + &write_block(exiting, phis.chain([branch]))
}

/// The block `entry`, and the loop after it, in which the `renamed` names have the suffix.
fn copy(
    plan: &Plan,
    suffix: &str,
    entry: &str,
    renamed: &HashSet<&str>,
    replaced: &HashMap<(usize, usize), &[String]>,
) -> String {
    let body = plan.body;
    let [entering, exiting, exit] =
        [body.entering, body.exiting, body.exit].map(|it| body.block(it).label);
    let mut text =
        write_block(entry, [format!("br label {}", suffixed(body.header().label, suffix))]);
    for &index in &body.members {
        let block = body.block(index);
        let mut lines = Vec::new();
        for (number, line) in block.lines.iter().enumerate() {
            let is_branch = line.starts_with("br ");
            let new_name = |name: &str| match name {
                _ if renamed.contains(name) => Some(suffixed(name, suffix)),
                _ if is_branch => (name == exit).then(|| exiting.into()),
                _ => (name == entering).then(|| entry.into()),
            };
            match replaced.get(&(index, number)) {
                Some(new) => lines.extend(new.iter().map(|line| rename(line, new_name))),
                None => lines.push(rename(line, new_name)),
            }
        }
        text += &write_block(&suffixed(block.label, suffix), lines);
    }
    text
}
