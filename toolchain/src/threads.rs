//! Gives a program a shared memory if it starts threads, and only then.
//!
//! `pthread_create` needs symbols that the linker defines only for a shared memory, and the linker
//! discards it from a program that cannot reach it. So the first link tells.

use std::ffi::OsString;
use std::io;

use crate::{Output, Tools};

const SIGN: &str = "undefined symbol: __tls_size";

const FLAGS: [&str; 4] = [
    "--shared-memory",
    "--max-memory=4294967296",
    "--export=wasi_thread_start",
    "--export=__stack_limit",
];

/// Runs a link.
pub fn link(tools: &mut dyn Tools, job: &[OsString], stdin: &[u8]) -> io::Result<Output> {
    let output = tools.run(job, stdin)?;
    if output.status == 0 || !String::from_utf8_lossy(&output.stderr).contains(SIGN) {
        return Ok(output);
    }
    tools.run(&[job, &FLAGS.map(OsString::from)].concat(), stdin)
}
