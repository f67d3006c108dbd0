//! Formatting for the protocol's messages.

use crate::WAITING_LIMIT;

/// A peer's text, truncated and with its control characters escaped, so that it can neither forge a
/// line of output nor send escape sequences to a terminal.
pub fn escaped(text: &str) -> String {
    const MAX_CHARS: usize = 2000;
    let escaped = |c: char| if c.is_control() { c.escape_default().collect() } else { vec![c] };
    text.chars().flat_map(escaped).take(MAX_CHARS).collect()
}

/// "node 2", "nodes 1 and 3", or some nodes "and more".
pub fn nodes(indices: &[u32]) -> String {
    let mut items: Vec<_> = indices.iter().take(WAITING_LIMIT).map(u32::to_string).collect();
    if let Some(last) = items.get_mut(WAITING_LIMIT - 1) {
        *last = "more".into();
    }
    match items.split_last() {
        None => "the start".into(),
        Some((only, [])) => format!("node {only}"),
        Some((last, others)) => format!("nodes {} and {last}", others.join(", ")),
    }
}
