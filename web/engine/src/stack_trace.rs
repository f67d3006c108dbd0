//! Reads a browser's stack traces and its messages for traps.

use rmpi_loader::{MAX_FRAMES, Stack};
use rmpi_report::traps::{
    CALLS_EXHAUSTED, EMPTY_ENTRY, OUT_OF_BOUNDS, STACK_OVERFLOW, UNREACHABLE,
};

use crate::guest::{self, Offsets};

/// The guest's calls in a stack trace.
pub fn parse(trace: &str, offsets: &Offsets) -> Stack {
    let calls = trace.lines().filter_map(guest_call).take(MAX_FRAMES);
    let given = |offset: Option<_>| offset.map_or(Stack::NO_OFFSET, |it| offsets.given(it) as u32);
    Stack(calls.map(|(function, offset)| (function, given(offset))).collect())
}

/// The function's index and the offset in a line such as
/// `at wasm://wasm/rmpi-guest-5e1f:wasm-function[7]:0x2a4`. The Web API fixes the last part, but
/// WebKit leaves the offset out.
fn guest_call(line: &str) -> Option<(u32, Option<usize>)> {
    let (module, place) = line.rsplit_once("wasm-function[")?;
    let (function, rest) = place.trim_end_matches(')').split_once(']')?;
    let offset = rest.strip_prefix(":0x").and_then(|it| usize::from_str_radix(it, 16).ok());
    module.contains(guest::NAME).then_some((function.parse().ok()?, offset))
}

/// The native host's text for a trap, given Chromium's, Firefox's or WebKit's message.
pub fn trap_reason(message: &str) -> &str {
    const REASONS: &[(&str, &[&str])] = &[
        (UNREACHABLE, &["unreachable", "Unreachable"]),
        (
            "undefined element: out of bounds table access",
            &["table index", "bounds table", "bounds call_indirect"],
        ),
        (OUT_OF_BOUNDS, &["memory access out", "index out of", "data segment", "bounds memory"]),
        (CALLS_EXHAUSTED, &["call stack size", "too much recursion"]),
        (STACK_OVERFLOW, &["stack overflow"]),
        ("integer divide by zero", &["by zero"]),
        ("integer overflow", &["result unrepresentable", "integer overflow", "Integer overflow"]),
        ("invalid conversion to integer", &["float unrepresentable", "bounds Trunc"]),
        ("indirect call type mismatch", &["signature mismatch", "signature that does not"]),
        (EMPTY_ENTRY, &["null function", "call to null", "null table entry"]),
    ];
    // WebKit adds the JavaScript that has called the guest.
    let message = message.split(" (evaluating ").next().unwrap_or(message);
    let known = REASONS.iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    known.map_or(message, |(reason, _)| reason)
}
