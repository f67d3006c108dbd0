//! `padding-clang CLANG ARGUMENT...` compiles as clang does, but pads variable arguments. `make` builds
//! the sysroot and libmpi with it, since all code in a module must agree on that.

use std::io::{self, Write};
use std::process::ExitCode;

use rmpi_toolchain::{Processes, run_clang};

fn main() -> io::Result<ExitCode> {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let (clang, args) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut tools = Processes { scratch: &std::env::temp_dir(), is_invalid_module: |_| false };
    let output = run_clang(&mut tools, clang.as_ref(), args, &[])?;
    io::stdout().write_all(&output.stdout)?;
    io::stderr().write_all(&output.stderr)?;
    Ok(output.status.into())
}
