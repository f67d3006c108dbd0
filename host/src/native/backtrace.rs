//! Turns wasmtime's backtraces into ours.

use rmpi_loader::Stack;
use wasmtime::{FrameInfo, WasmBacktrace};

pub fn convert(trace: &WasmBacktrace) -> Stack {
    let call = |frame: &FrameInfo| (frame.func_index(), frame.module_offset().unwrap_or(0) as u32);
    Stack(trace.frames().iter().map(call).collect())
}
