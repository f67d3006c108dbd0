//! Lets gdb or lldb debug a rank, over the GDB remote protocol.
//!
//! Gdb knows no WebAssembly, and the machine code is that of a module which the loader has rewritten.
//! So the debugger is shown an x86-64 process instead, on every host. Its memory is the rank's, at the
//! rank's own addresses. Its code has the addresses of the original module's DWARF, and its stack holds the
//! WebAssembly locals of each call. Wasmtime's guest debugging stops the rank and supplies those calls.
//!
//! `layout` places those parts. `elf` writes the program's file, whose debug information `dwarf`
//! converts. `session` follows one rank, `remote` speaks the protocol, and `target` answers its requests.

mod dwarf;
mod elf;
mod layout;
mod registers;
mod remote;
mod session;
mod target;

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rmpi_loader::CodeMap;
use rmpi_loader::python::Script;
use tempfile::TempDir;

use self::layout::Layout;
pub use self::session::Session;
use super::code::{Code, Form, Linked};
use crate::{Error, Program};

/// Lldb would look in the code for a line's branches and calls, and show a register as a function's result.
const LLDB_SETTINGS: &str = r#"settings set target.use-fast-stepping false
settings set thread-stop-format "thread #${thread.index}{, stop reason = ${thread.stop-reason}}\n"
settings set thread-format "thread #${thread.index}{, stop reason = ${thread.stop-reason}}\n"
"#;

/// What a rank needs to run under a debugger.
pub struct Debuggee {
    pub(super) code: Linked,
    map: CodeMap,
    layout: Layout,
    listener: UnixListener,
    /// Tells the user how to connect.
    invitation: String,
}

impl Debuggee {
    /// Also returns the folder that has the socket and the debugger's files.
    pub fn prepare(
        program: &Program,
        form: Form,
        rank: u32,
        temporary_folder: &Path,
    ) -> Result<(Self, TempDir), Error> {
        let module = &program.module;
        let refusal = |cause: &dyn Display| {
            Error::Debugger(format!("cannot debug rank {rank} of {}: {cause}", module.name))
        };
        if Script::read(&module.bytes).is_some() {
            return Err(refusal(&"it is a Python script"));
        }
        if module.info.has_threads {
            return Err(refusal(&"it can start threads\nBuild it without OpenMP or threads."));
        }
        let map = CodeMap::new(&module.code, form.variant).map_err(|flaw| refusal(&flaw))?;
        let layout = Layout::of(module.info.data_model);
        let converted = dwarf::convert(&map, layout)
            .map_err(|cause| refusal(&format_args!("its debug information is damaged: {cause}")))?;
        let file = elf::write(&map, layout, &converted.sections).map_err(|it| refusal(&it))?;
        let (folder, listener, commands) = publish(&file, temporary_folder).map_err(|cause| {
            refusal(&format_args!("no socket in {}: {cause}", temporary_folder.display()))
        })?;

        let mut invitation = format!(
            "rank {rank} waits for a debugger; in another terminal, run one of\n{commands}"
        );
        if !converted.has_variables {
            invitation += "\nThe program does not describe its variables: compile it with -g -O0.";
        }
        let code = Code::of(program, Form { interruptible: true, is_debugged: true, ..form })?;
        Ok((Self { code, map, layout, listener, invitation }, folder))
    }
}

/// Puts the program's file and a socket in a new folder, and gives the commands that use them.
fn publish(program: &[u8], parent: &Path) -> io::Result<(TempDir, UnixListener, String)> {
    // Whoever connects can read and write the rank's memory.
    let private = Permissions::from_mode(0o700);
    let folder =
        tempfile::Builder::new().prefix("rmpi-").permissions(private).tempdir_in(parent)?;
    let path = |name| folder.path().join(name).display().to_string();
    let quoted = |text: &str| shlex::try_quote(text).map(String::from).map_err(io::Error::other);
    fs::write(path("program"), program)?;
    let listener = UnixListener::bind(path("socket"))?;
    listener.set_nonblocking(true)?;

    let (program, socket) = (quoted(&path("program"))?, path("socket"));
    let watching = "set can-use-hw-watchpoints 0";
    fs::write(path("gdb"), format!("{watching}\nfile {program}\ntarget remote {socket}\n"))?;
    let url = quoted(&format!("unix-connect://{socket}"))?;
    let connect = format!("target create {program}\nprocess connect {url}\n");
    fs::write(path("lldb"), format!("{LLDB_SETTINGS}{connect}"))?;
    let commands =
        format!("  gdb -x {}\n  lldb -s {}", quoted(&path("gdb"))?, quoted(&path("lldb"))?);
    Ok((folder, listener, commands))
}
