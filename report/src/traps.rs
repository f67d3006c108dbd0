//! The messages for traps, which are the same in both hosts.

use rmpi_engine::DataModel;
use rmpi_loader::{Backtrace, Frame, Stack, Symbols};

/// An access outside the memory, of which nothing more is known.
pub const OUT_OF_BOUNDS: &str = "out of bounds memory access";

/// An indirect call to an entry of the table that holds no function.
pub const EMPTY_ENTRY: &str = "uninitialized element";

/// The instruction `unreachable`.
pub const UNREACHABLE: &str = "unreachable code: an abort, a failed assertion or a panic";

/// The runtime's own stack is full.
pub const CALLS_EXHAUSTED: &str = "call stack exhausted";

/// The stack in the guest's memory is full.
pub const STACK_OVERFLOW: &str =
    "stack overflow; take large arrays from malloc, or link with -Wl,-z,stack-size=BYTES";

const NULL_ACCESS: &str = "memory access through a null pointer";
const WILD_ACCESS: &str = "out of bounds memory access, outside all that the rank has allocated";
const NULL_OR_WILD_ACCESS: &str =
    "out of bounds memory access, through a null pointer or another wild address";
const NULL_CALL: &str = "call through a null pointer";
const MISMATCHED_CALL: &str =
    "a call's types are not those of its function; declare the function with its parameters";
const PANIC: &str = "a Rust panic";
const ASSERTION: &str = "a failed assertion";
const ABORT: &str = "abort was called";
const COMPILERS_TRAP: &str = "unreachable code: `__builtin_trap`, or undefined behaviour that the \
    compiler has found, such as the use of a null pointer";

/// The reason for an access out of bounds in an LP64 guest, from a host that learns the address of
/// a fault. A copy or a fill that fails has none.
pub fn for_fault(address: Option<u64>) -> &'static str {
    // The loader moves the null region to 4 GiB. A base and an offset may each nearly fill it.
    let null = 1 << 32..(1 << 32) + 2 * u64::from(DataModel::Lp64.null_region());
    if address.is_some_and(|it| null.contains(&it)) { NULL_ACCESS } else { WILD_ACCESS }
}

/// A more exact reason than the one that a host has given, if there is one.
pub(crate) fn explain(reason: &str, stack: &Stack, symbols: &Symbols) -> Option<&'static str> {
    match reason {
        _ if stack.0.is_empty() => None,
        OUT_OF_BOUNDS if symbols.has_found_null(stack) => Some(NULL_ACCESS),
        OUT_OF_BOUNDS if symbols.traps_null() => Some(NULL_OR_WILD_ACCESS),
        EMPTY_ENTRY if symbols.traps_null() => Some(NULL_CALL),
        UNREACHABLE if symbols.has_names() => Some(explain_unreachable(&symbols.backtrace(stack))),
        _ => None,
    }
}

fn explain_unreachable(Backtrace(frames): &Backtrace) -> &'static str {
    let calls = |names: &[&str]| frames.iter().any(|frame| names.contains(&&*frame.function));
    // A panic and an assertion both end by calling `abort`, so that comes last.
    if frames.first().is_some_and(Frame::is_mismatched_call) {
        MISMATCHED_CALL
    } else if frames.iter().any(Frame::is_panicking) {
        PANIC
    } else if calls(&["__assert_fail"]) {
        ASSERTION
    } else if calls(&["abort", "std::process::abort"]) {
        ABORT
    } else {
        COMPILERS_TRAP
    }
}
