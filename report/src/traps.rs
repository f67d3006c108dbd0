//! The messages for traps, which are the same in both hosts.

/// The instruction `unreachable`.
pub const UNREACHABLE: &str = "unreachable code: an abort, a failed assertion or a panic";

/// The runtime's own stack is full.
pub const CALLS_EXHAUSTED: &str = "call stack exhausted";

/// The stack in the guest's memory is full.
pub const STACK_OVERFLOW: &str =
    "stack overflow; take large arrays from malloc, or link with -Wl,-z,stack-size=BYTES";
