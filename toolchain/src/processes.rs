//! The tools as processes of this machine.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use crate::{Output, Tools};

/// Runs each tool as a child process.
pub struct Processes<'a> {
    /// A folder of the caller's own for the objects of a link. Clang's driver only names them, and in
    /// a shared folder another user could take such a name first.
    pub scratch: &'a Path,
    /// For [`Tools::is_invalid_module`].
    pub is_invalid_module: fn(&Path) -> bool,
}

impl Tools for Processes<'_> {
    fn run(&mut self, command: &[OsString], stdin: &[u8]) -> io::Result<Output> {
        let (program, args) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut child = Command::new(program)
            .args(args)
            .env("TMPDIR", self.scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("cannot run {}: {error}", program.display()))
            })?;
        let pipe = child.stdin.take();
        let mut ended = thread::scope(|scope| {
            // A tool that does not read its input closes the pipe, which is no error.
            scope.spawn(|| pipe.map(|mut pipe| pipe.write_all(stdin)));
            child.wait_with_output()
        })?;
        if ended.status.code().is_none() {
            writeln!(ended.stderr, "error: {} was ended by {}", program.display(), ended.status)?;
        }
        let status = ended.status.code().map_or(1, |code| code as u8);
        Ok(Output { status, stdout: ended.stdout, stderr: ended.stderr, linked: None })
    }

    fn is_invalid_module(&mut self, path: &Path) -> bool {
        (self.is_invalid_module)(path)
    }
}
