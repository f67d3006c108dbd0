//! Detects an overflow of the stack that C keeps in a guest's linear memory.

use rmpi_engine::DataModel;

/// The exported global that tells a stack overflow from a wild pointer, in a module that `cc` has linked.
pub const STACK_POINTER: &str = "__stack_pointer";

/// Whether a stack that began at `top` and grows down to the null region is full. A small function
/// that calls nothing uses up to 128 bytes without moving the pointer.
pub fn has_overflowed(model: DataModel, top: u32, pointer: u32) -> bool {
    !(model.null_region() + 128..=top).contains(&pointer)
}
