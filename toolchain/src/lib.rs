//! Drives clang so that C and C++ written for gcc on x86-64 Linux compile to a rank's module,
//! and flang so that Fortran for gfortran does.
//! `rmpi-wasm cc` and the playground both use it, each with its own [`Tools`].
//!
//! The result is a wasm64 module, which the loader lowers to a 32-bit memory when it is run.

#![forbid(unsafe_code)]

mod common_symbols;
mod defaults;
mod diagnostics;
mod dialect;
mod driver;
mod fortran;
mod intmax;
mod ir;
mod link;
mod linker_options;
mod loop_versioning;
mod mismatched_calls;
#[cfg(unix)]
mod processes;
mod remedies;
mod sanitizers;
mod threads;
mod type_tags;
mod variadic;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

pub use defaults::{Defaults, Language};
pub use dialect::Arguments;
pub use driver::run_clang;
pub use fortran::Fortran;
#[cfg(unix)]
pub use processes::Processes;
use remedies::Remedies;

/// Where clang and the linker run.
pub trait Tools {
    /// Runs a program, whose name is the first word, to its end.
    fn run(&mut self, command: &[OsString], stdin: &[u8]) -> io::Result<Output>;

    /// Whether the file is a module that does not validate.
    fn is_invalid_module(&mut self, path: &Path) -> bool;
}

/// What a program has printed, and how it has ended.
#[derive(Default)]
pub struct Output {
    /// Its exit status.
    pub status: u8,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// The file that the linker has written, if it has run.
    pub linked: Option<PathBuf>,
}

impl Output {
    fn refusing(reason: &str) -> Self {
        Self { status: 1, stderr: format!("rmpi-wasm: {reason}\n").into(), ..Self::default() }
    }

    /// Adds what a later step has printed, and its failure.
    fn extend(&mut self, later: Self) {
        self.status = self.status.max(later.status);
        self.stdout.extend(later.stdout);
        self.stderr.extend(later.stderr);
        self.linked = later.linked.or(self.linked.take());
    }
}

/// Compiles or links as the arguments say. Where clang refuses what gcc accepts, it is run again
/// with a remedy. `stdin` is the source that an argument `-` stands for.
pub fn compile(
    tools: &mut dyn Tools,
    clang: &Path,
    defaults: &Defaults,
    arguments: &Arguments,
    stdin: &[u8],
) -> io::Result<Output> {
    if let Some(refusal) = arguments.refusal() {
        return Ok(Output::refusing(&refusal));
    }
    let mut remedies = Remedies::default();
    loop {
        let args = defaults.around(remedies.apply(&arguments.args), arguments.has_input());
        let mut output = run_clang(tools, clang, &args, stdin)?;
        let mut more = remedies.clone().and_for(&String::from_utf8_lossy(&output.stderr));
        let linked = output.linked.as_ref().filter(|_| arguments.has_libraries());
        more.whole_libraries |= linked.is_some_and(|path| tools.is_invalid_module(path));
        if more == remedies {
            let notes = remedies.notes();
            let notes: String = notes.map(|note| format!("rmpi-wasm: note: {note}\n")).collect();
            output.stderr = [notes.into(), diagnostics::revised(output.stderr)].concat();
            return Ok(output);
        }
        remedies = more;
    }
}
