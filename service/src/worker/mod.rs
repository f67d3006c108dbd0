//! The worker's side of its protocol with the service. The code that runs the job is in the
//! command.
//!
//! A worker starts in its job's folder, and writes [`Report`]s to its stdout. Its stdin is a Unix
//! socket, which brings the job's input and carries the descriptors of relay connections back. The
//! service trusts nothing that a worker sends.

mod sandbox;

use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};

pub(crate) use sandbox::has_landlock;

use crate::protocol::json_line;
use crate::{Event, Limit, Limits, Message, Spec, Text};

/// The subcommand that starts a worker.
pub const COMMAND: &str = "worker";
/// The one that first compiles the interpreter for a Python job. That is our own module, so it is
/// done outside the job's limits, and once for all tenants.
pub const PREPARE_COMMAND: &str = "prepare-python";
/// The most bytes of a rank's output in one report.
pub const PIECE: usize = 64 << 10;
/// The most that a job's code cache holds, which is its tenant's.
pub const CACHE_LIMIT: u64 = 256 << 20;

/// The worker's file, in the job's folder.
pub(crate) const ASSIGNMENT: &str = "assignment";
/// The most bytes in a report's line.
pub(crate) const MAX_REPORT_BYTES: usize = 1 << 20;

/// What a worker is to do.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// How to run the job.
    pub spec: Spec,
    /// The name and file of its program, and then of those that it may spawn.
    pub modules: Vec<(String, PathBuf)>,
    /// Its tenant's limits.
    pub limits: Limits,
    /// On a cluster, the name by which the nodes that the service has started find each other.
    pub allocation: Option<String>,
    /// The one folder that its ranks get.
    pub scratch: PathBuf,
    /// Where the private `/tmp` of its ranks is made.
    pub tmp: PathBuf,
    /// The folder for machine code.
    pub cache: PathBuf,
    /// The folder with the machine code of the Python interpreters, which all tenants read.
    pub python_cache: PathBuf,
    /// The process of its supervisor.
    pub(crate) parent: u32,
}

impl Assignment {
    /// Reads this process's assignment, and sandboxes the process. No other thread may have
    /// started. It may still read the folder with the Python `interpreters`.
    pub fn accept(interpreters: &Path) -> Result<Self> {
        let assignment = Self::read()?;
        sandbox::enter(&assignment, interpreters)?;
        Ok(assignment)
    }

    /// Reads it without a sandbox, for [`PREPARE_COMMAND`].
    pub fn read() -> Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(ASSIGNMENT)?)?)
    }
}

/// What a worker tells the service.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The modules are compiled.
    Compiled,
    /// A line for the log.
    Event(Event),
    /// The next piece of the node's trace.
    Trace(Text),
    /// The job has ended, since the worker got a signal.
    Terminated,
    /// The job has hit a limit, and is to be stopped.
    Exceeded(Limit),
    /// The job has ended. The worker stays until the service has measured and killed it.
    #[allow(missing_docs, reason = "as in a job's status")]
    Ended { exit_status: u8, limit: Option<Limit>, report: Option<Message> },
}

impl Report {
    /// Sends it to the service.
    pub fn send(mut self) -> io::Result<()> {
        let mut line = json_line(&self);
        if line.len() > MAX_REPORT_BYTES
            && let Self::Event(Event::Notice(message)) | Self::Ended { report: Some(message), .. } =
                &mut self
        {
            message.text.truncate(message.text.floor_char_boundary(PIECE));
            message.facts = None;
            line = json_line(&self);
        }
        io::stdout().lock().write_all(&line)
    }
}

/// The job's standard input, which tells the client when it is first wanted.
#[derive(Default)]
pub struct Input {
    has_asked: bool,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.has_asked, true) {
            Report::Event(Event::Reading).send()?;
        }
        io::stdin().read(buffer)
    }
}

/// A new connection to the tenant's namespace in the relay.
pub fn link_to_relay() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let passed = [theirs.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    sendmsg(io::stdin(), &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(ours)
}
