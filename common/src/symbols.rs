//! Makes the frames of a backtrace from what a module says of its code.

use crate::Frame;

/// The most calls that a backtrace holds, not counting inlined ones.
pub const MOST_CALLS: usize = 100;

/// The reason for a trap at `unreachable`.
pub const UNREACHABLE: &str = "unreachable code: an abort, a failed assertion or a panic";

/// What the line tables say of one call at an instruction.
pub struct Symbol {
    /// The function's name, perhaps mangled.
    pub name: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

/// The calls that were inlined into one function, and then that function's. `name` is from the
/// module's name section, and `symbols` start with the innermost.
pub fn frames(index: u32, name: Option<&str>, symbols: Vec<Symbol>) -> Vec<Frame> {
    let own_name = name.map_or_else(|| format!("function {index}"), readable);
    let Some(outermost) = symbols.len().checked_sub(1) else {
        return vec![Frame { function: own_name, file: None, line: None }];
    };
    let calls = symbols.into_iter().enumerate().map(|(depth, symbol)| Frame {
        // Line tables may have only the last part of a name, where the module has it whole.
        function: match symbol.name {
            Some(inner) if depth < outermost || name.is_none() => readable(&inner),
            _ => own_name.clone(),
        },
        file: symbol.file,
        line: symbol.line,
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
