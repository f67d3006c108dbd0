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
    match (symbol, symbol.rsplit_once("::h")) {
        ("__main_argc_argv" | "__original_main", _) => "main".into(),
        // The linker demangles libmpi's Rust names as if they were C++, which leaves their hashes.
        (_, Some((name, hash))) if hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() => {
            name.into()
        }
        _ => rustc_demangle::try_demangle(symbol)
            .map_or_else(|_| symbol.into(), |name| format!("{name:#}")),
    }
}
