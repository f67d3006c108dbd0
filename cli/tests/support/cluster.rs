//! A relay and an MPI launcher for tests that span processes.

pub mod machines;
pub mod proxy;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use super::{rmpi_wasm, start, target, under};

/// `rmpi-wasm relay` on a free port, which ends when this is dropped.
pub struct RelayProcess {
    pub child: Child,
    pub url: String,
}

impl RelayProcess {
    pub fn command() -> Command {
        let mut command = rmpi_wasm();
        command.args(["relay", "--listen", "127.0.0.1:0"]).env_remove("RMPI_WASM_TOKEN");
        command
    }

    pub fn start() -> Self {
        Self::new(&mut Self::command())
    }

    pub fn new(command: &mut Command) -> Self {
        let mut child = start(command);
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url }
    }
}

impl Drop for RelayProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// MPICH's `mpiexec` for so many processes on this machine, to which their command can be added.
pub fn mpiexec(processes: u32) -> Command {
    let mpich = target().join("peers/mpich");
    assert!(mpich.exists(), "run `make mpich` first");
    let mut command = Command::new(mpich.join("bin/mpiexec"));
    command.args(["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]);
    command.env("RMPI_WASM_MPI_LIBRARY", mpich.join("lib/libmpi_abi.so.1"));
    command.env("UCX_TLS", "self,posix").args(["-n", &processes.to_string()]);
    command
}

/// Another command, as each process of `mpiexec`.
pub fn under_mpiexec(processes: u32, inner: &Command) -> Command {
    under(mpiexec(processes), inner)
}
