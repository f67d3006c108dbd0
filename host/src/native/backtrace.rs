//! Turns wasmtime's backtraces into ours.

use rmpi_common::symbols::{Symbol, frames};
use wasmtime::{FrameInfo, WasmBacktrace};

use crate::{Backtrace, Frame};

pub fn convert(trace: &WasmBacktrace) -> Backtrace {
    Backtrace(trace.frames().iter().flat_map(calls).collect())
}

fn calls(frame: &FrameInfo) -> Vec<Frame> {
    let symbols = frame.symbols().iter().map(|symbol| Symbol {
        name: symbol.name().map(Into::into),
        file: symbol.file().map(Into::into),
        line: symbol.line(),
    });
    frames(frame.func_index(), frame.func_name(), symbols.collect())
}
