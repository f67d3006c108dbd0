//! Turns wasmtime's backtraces into ours.

use wasmtime::{FrameInfo, WasmBacktrace};

use crate::{Backtrace, Frame};

pub fn convert(trace: &WasmBacktrace) -> Backtrace {
    Backtrace(trace.frames().iter().flat_map(calls).collect())
}

/// The calls that were inlined into one function, and then that function's.
fn calls(frame: &FrameInfo) -> Vec<Frame> {
    let own_name =
        frame.func_name().map_or_else(|| format!("function {}", frame.func_index()), readable);
    let Some(outermost) = frame.symbols().len().checked_sub(1) else {
        return vec![Frame { function: own_name, file: None, line: None }];
    };
    let calls = frame.symbols().iter().enumerate().map(|(depth, symbol)| Frame {
        // Line tables may have only the last part of a name, where the module has it whole.
        function: match symbol.name() {
            Some(name) if depth < outermost || frame.func_name().is_none() => readable(name),
            _ => own_name.clone(),
        },
        file: symbol.file().map(Into::into),
        line: symbol.line(),
    });
    calls.collect()
}

fn readable(symbol: &str) -> String {
    match symbol {
        "__main_argc_argv" | "__original_main" => "main".into(),
        _ => rustc_demangle::try_demangle(symbol)
            .map_or_else(|_| symbol.into(), |name| format!("{name:#}")),
    }
}
