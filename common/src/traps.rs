//! The reasons for a trap that both hosts word alike.

/// The instruction `unreachable`.
pub const UNREACHABLE: &str = "unreachable code: an abort, a failed assertion or a panic";

/// The runtime's own stack is full.
pub const CALLS_EXHAUSTED: &str = "call stack exhausted";

/// The stack in the guest's memory is full.
pub const STACK_OVERFLOW: &str =
    "stack overflow; take large arrays from malloc, or link with -Wl,-z,stack-size=BYTES";

/// The export that tells the one from a wild pointer, in a module that `cc` has linked.
pub const STACK_POINTER: &str = "__stack_pointer";

/// Whether a stack that began at `top` and grows down to address 0 is full. A small function that
/// calls nothing uses up to 128 bytes without moving the pointer.
pub fn has_overflowed(top: u32, pointer: u32) -> bool {
    !(128..=top).contains(&pointer)
}
