//! Reads a browser's stack traces and its messages for traps.

use rmpi_loader::{MAX_FRAMES, Stack};
use rmpi_report::traps::{
    CALLS_EXHAUSTED, EMPTY_ENTRY, OUT_OF_BOUNDS, STACK_OVERFLOW, UNREACHABLE,
};

use crate::guest::{self, Offsets};

/// The guest's calls in a stack trace.
pub fn parse(trace: &str, offsets: &Offsets) -> Stack {
    let calls = trace.lines().filter_map(guest_call).take(MAX_FRAMES);
    Stack(calls.map(|(function, offset)| (function, offsets.given(offset) as u32)).collect())
}

/// The function's index and the offset in a line such as
/// `at wasm://wasm/rmpi-guest-5e1f:wasm-function[7]:0x2a4`. The Web API fixes the last part.
fn guest_call(line: &str) -> Option<(u32, usize)> {
    let (module, place) = line.rsplit_once("wasm-function[")?;
    let (function, offset) = place.trim_end_matches(')').split_once("]:0x")?;
    let call = (function.parse().ok()?, usize::from_str_radix(offset, 16).ok()?);
    module.contains(guest::NAME).then_some(call)
}

/// The native host's text for a trap, given Chromium's or Firefox's message.
pub fn trap_reason(message: &str) -> &str {
    const REASONS: &[(&str, &[&str])] = &[
        (UNREACHABLE, &["unreachable"]),
        ("undefined element: out of bounds table access", &["table index"]),
        (OUT_OF_BOUNDS, &["memory access out", "index out of", "data segment"]),
        (CALLS_EXHAUSTED, &["call stack size", "too much recursion"]),
        (STACK_OVERFLOW, &["stack overflow"]),
        ("integer divide by zero", &["by zero"]),
        ("integer overflow", &["result unrepresentable", "integer overflow"]),
        ("invalid conversion to integer", &["float unrepresentable"]),
        ("indirect call type mismatch", &["signature mismatch"]),
        (EMPTY_ENTRY, &["null function", "call to null"]),
    ];
    let known = REASONS.iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    known.map_or(message, |(reason, _)| reason)
}
