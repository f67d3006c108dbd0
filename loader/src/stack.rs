//! Detects an overflow of the stack that C keeps in a guest's linear memory.

use rmpi_engine::DataModel;

/// The exported global that tells a stack overflow from a wild pointer, in a module that `cc` has linked.
pub const STACK_POINTER: &str = "__stack_pointer";

/// In a loop, an access to so many bytes at the far end of an LP64 guest's stack may already trap,
/// which lets accesses with nearby addresses share their check for a null pointer.
pub(crate) const MARGIN: u32 = 4096;

/// Whether a stack that begins at `top` can spare the [`MARGIN`].
pub(crate) fn has_margin(model: DataModel, top: u64) -> bool {
    model == DataModel::Lp64 && top >= 2 * u64::from(model.null_region())
}

/// Whether a stack that began at `top` and grows down to the null region is full. A small function
/// that calls nothing uses up to 128 bytes without moving the pointer.
pub fn has_overflowed(model: DataModel, top: u32, pointer: u32) -> bool {
    let margin = if has_margin(model, top.into()) { MARGIN } else { 0 };
    !(model.null_region() + margin + 128..=top).contains(&pointer)
}
