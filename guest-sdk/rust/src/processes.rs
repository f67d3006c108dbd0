//! Dynamic processes: ports, name publishing and spawning.

use std::fmt;
use std::time::Duration;

use rmpi_sys::abi::{MPI_COMM_NULL, MPI_MAX_PORT_NAME};
use rmpi_sys::types::{Address, Request};
use rmpi_sys::{address, communicators, processes};

use crate::envelope::number;
use crate::error::host;
use crate::progress::wait_for;
use crate::{Comm, Intercomm, Rank, Result, Universe};

/// A port name, at which two groups can connect (section 11.9). It is text, which a program may
/// pass on in any way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Port(String);

impl Port {
    /// The port with this name.
    pub fn named(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    fn written_by(
        start: impl FnOnce(Address, u32) -> std::result::Result<Request, i32>,
    ) -> Result<Self> {
        let mut bytes = [0u8; MPI_MAX_PORT_NAME as usize];
        let status = wait_for(start(address(bytes.as_mut_ptr()), bytes.len() as u32))?;
        Ok(Self(String::from_utf8_lossy(&bytes[..status.bytes as usize]).into_owned()))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Some ranks of a job that is to be spawned.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    /// The job's own module, or one that it was granted.
    pub command: &'a str,
    /// What follows the command.
    pub arguments: &'a [&'a str],
    /// How many ranks run it.
    pub ranks: usize,
}

/// Ports and names (section 11.9).
impl Universe {
    /// A new port, which is open until it is closed or the job ends (`MPI_Open_port`).
    pub fn open_port(&self) -> Result<Port> {
        Port::written_by(processes::open_port)
    }

    /// Closes a port, and fails the calls that are waiting on it (`MPI_Close_port`).
    pub fn close_port(&self, port: &Port) -> Result {
        wait_for(processes::close_port(&port.0)).map(drop)
    }

    /// Publishes a port under a service name (`MPI_Publish_name`).
    pub fn publish(&self, service: &str, port: &Port) -> Result {
        wait_for(processes::publish(service, &port.0)).map(drop)
    }

    /// Unpublishes a service name (`MPI_Unpublish_name`).
    pub fn unpublish(&self, service: &str, port: &Port) -> Result {
        wait_for(processes::unpublish(service, &port.0)).map(drop)
    }

    /// The port that a name stands for (`MPI_Lookup_name`).
    pub fn lookup(&self, service: &str) -> Result<Port> {
        Port::written_by(|into, capacity| processes::lookup(service, into, capacity))
    }

    /// The intercommunicator with the parent job, if this one was spawned (`MPI_Comm_get_parent`).
    /// Only the first call returns it.
    pub fn parent(&self) -> Result<Option<Intercomm<'_>>> {
        let handle = if self.gave_parent.replace(true) {
            MPI_COMM_NULL
        } else {
            host(communicators::parent())?
        };
        (handle != MPI_COMM_NULL).then(|| Intercomm::adopt(handle)).transpose()
    }
}

/// Connecting to other jobs and spawning them (sections 11.8 and 11.9). All arguments but `root`
/// are significant only at the root.
impl<'mpi> Comm<'mpi> {
    /// Waits for a group to connect to the port (`MPI_Comm_accept`).
    pub fn accept(
        &self,
        root: Rank,
        port: &Port,
        timeout: Option<Duration>,
    ) -> Result<Intercomm<'mpi>> {
        self.accept_or_connect(root, port, true, timeout)
    }

    /// Waits for a group to accept at the port (`MPI_Comm_connect`).
    pub fn connect(
        &self,
        root: Rank,
        port: &Port,
        timeout: Option<Duration>,
    ) -> Result<Intercomm<'mpi>> {
        self.accept_or_connect(root, port, false, timeout)
    }

    fn accept_or_connect(
        &self,
        root: Rank,
        port: &Port,
        accepting: bool,
        timeout: Option<Duration>,
    ) -> Result<Intercomm<'mpi>> {
        let seconds = timeout.map_or(-1.0, |timeout| timeout.as_secs_f64());
        Intercomm::adopt(
            wait_for(processes::meet(self.handle, number(root), &port.0, accepting, seconds))?.made,
        )
    }

    /// Starts a job whose ranks run these programs, in order (`MPI_Comm_spawn_multiple`).
    pub fn spawn(&self, root: Rank, programs: &[Program]) -> Result<Intercomm<'mpi>> {
        let words = programs
            .iter()
            .flat_map(|program| [&program.command].into_iter().chain(program.arguments));
        let words: String = words.flat_map(|word| [word, "\0"]).collect();
        let counts = |program: &Program| processes::Program {
            words: program.arguments.len() as u32 + 1,
            ranks: number(program.ranks),
        };
        if programs.iter().any(|program| {
            [program.command].iter().chain(program.arguments).any(|word| word.contains('\0'))
        }) {
            // The host refuses an empty list on all ranks, whereas returning here would leave them
            // waiting.
            return self.spawn(root, &[]);
        }
        let programs = Vec::from_iter(programs.iter().map(counts));
        Intercomm::adopt(
            wait_for(processes::spawn(self.handle, number(root), &programs, &words))?.made,
        )
    }
}
