//! Detects an overflow of the stack that C keeps in a guest's linear memory.

/// The exported global that tells a stack overflow from a wild pointer, in a module that `cc` has linked.
pub const STACK_POINTER: &str = "__stack_pointer";

/// Whether a stack that began at `top` and grows down to address 0 is full. A small function that
/// calls nothing uses up to 128 bytes without moving the pointer.
pub fn has_overflowed(top: u32, pointer: u32) -> bool {
    !(128..=top).contains(&pointer)
}
