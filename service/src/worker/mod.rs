//! A job's process, as far as the service has a say in it.
//!
//! It starts in its job's folder. Its stdout takes [`Report`]s. Its stdin is a socket, which brings
//! the job's input and takes the ends of links to the relay. The service believes none of it.

mod confine;

use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::Result;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::{Deserialize, Serialize};

pub(crate) use confine::has_landlock;

use crate::protocol::json_line;
use crate::{Event, Limit, Limits, Message, Spec};

/// The subcommand that starts a worker.
pub const COMMAND: &str = "worker";
/// The most bytes of a rank's output in one report.
pub const PIECE: usize = 64 << 10;
/// The most that a job's code cache holds, which is its tenant's.
pub const CACHE_LIMIT: u64 = 256 << 20;

/// The worker's file, in the job's folder.
pub(crate) const ASSIGNMENT: &str = "assignment";
/// The most bytes in a report's line.
pub(crate) const LONGEST_REPORT: usize = 1 << 20;

/// What a worker is to do.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// How to run the job.
    pub spec: Spec,
    /// The name and file of its program, and then of those that it may spawn.
    pub modules: Vec<(String, PathBuf)>,
    /// Its tenant's limits.
    pub limits: Limits,
    /// The one folder that its ranks get.
    pub scratch: PathBuf,
    /// The folder for machine code.
    pub cache: PathBuf,
    /// The service's process.
    pub(crate) parent: u32,
}

impl Assignment {
    /// Reads this process's assignment, and takes from the process all that the job does not need.
    /// No other thread may have started.
    pub fn accept() -> Result<Self> {
        let assignment = serde_json::from_slice(&std::fs::read(ASSIGNMENT)?)?;
        confine::confine(&assignment)?;
        Ok(assignment)
    }
}

/// What a worker tells the service.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The modules are compiled.
    Compiled,
    /// A line for the log.
    Event(Event),
    /// The job has been refused something, and is to be stopped.
    Past(Limit),
    /// The job has ended. The worker stays until the service has measured and killed it.
    #[allow(missing_docs, reason = "as in a job's status")]
    Ended { exit_status: u8, limit: Option<Limit>, report: Option<Message> },
}

impl Report {
    /// Sends it to the service.
    pub fn send(mut self) -> io::Result<()> {
        let mut line = json_line(&self);
        if line.len() > LONGEST_REPORT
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

/// A new connection to the tenant's part of the relay.
pub fn link_to_relay() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let passed = [theirs.as_fd()];
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    sendmsg(io::stdin(), &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(ours)
}
