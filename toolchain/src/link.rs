//! Runs the linker, again if its messages show that the program has COMMON blocks.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::defaults::TARGET;
use crate::fortran::common_blocks;
use crate::{Output, Tools, threads};

/// Runs a job of the driver's that may be a link.
pub fn run(
    tools: &mut dyn Tools,
    clang: &Path,
    job: &[OsString],
    stdin: &[u8],
) -> io::Result<Output> {
    let with = |argument: &str| [job, &[argument.into()]].concat();
    let first = threads::link(tools, job, stdin)?;
    let mut messages = String::from_utf8_lossy(&first.stderr).into_owned();
    if messages.contains("too many errors emitted") {
        messages =
            String::from_utf8_lossy(&tools.run(&with("--error-limit=0"), stdin)?.stderr).into();
    }
    let Some(blocks) = common_blocks::definitions(&messages) else { return Ok(first) };

    let flags = [TARGET, "-matomics", "-Wno-override-module", "-c", "-x", "ir", "-", "-o", "-"];
    let command = [vec![clang.into()], flags.map(OsString::from).into()].concat();
    let object = tools.run(&command, blocks.as_bytes())?;
    if object.status != 0 {
        return Ok(object);
    }
    threads::link(tools, &with("/dev/stdin"), &object.stdout)
}
