//! What ranks and agents say to each other besides messages. Each is a `postcard` header, which
//! bulk data may follow.

use std::fmt;
use std::str::FromStr;

use rmpi_wire::{JobId, NodeId};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::window::Wish;

/// The secret part of a port's name.
pub type PortKey = [u64; 2];

/// What a rank asks of an agent. It travels with a number, which the [`Answer`] repeats.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// The operand follows.
    Window(Wish),
    /// Several [`Wish`]es follow, each with its operand. Is answered with all that they fetch.
    Accesses,
    /// Is answered with a byte if the message with this ticket will never be received.
    Cancel {
        ticket: u64,
    },
    ClosePort(PortKey),
    /// Is answered with a [`IntercommInfo`] once a caller on the other side has come.
    Meet {
        port: PortKey,
        accepting: bool,
        seconds: Option<f64>,
        group: Vec<u64>,
    },
    /// The questions that only a rank's own agent takes.
    OpenPort,
    /// Has no answer but [`Tidings::Ended`].
    Watch(JobId),
    Publish {
        service: String,
        port: String,
    },
    Unpublish {
        service: String,
        port: String,
    },
    Lookup {
        service: String,
    },
    /// Is answered with a [`IntercommInfo`].
    Spawn {
        programs: Vec<AppContext>,
        group: Vec<u64>,
    },
}

/// The data follows, unless there is an error's class and cause.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub number: u64,
    pub failure: Option<(u8, String)>,
}

/// What an agent tells a rank.
#[derive(Serialize, Deserialize)]
pub enum Tidings {
    /// That node's [`Answer`] follows, unchecked.
    Answer(NodeId),
    Ended {
        job: JobId,
        failure: Option<String>,
    },
}

/// One side's view of a new intercommunicator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IntercommInfo {
    pub(crate) context: u64,
    pub(crate) remote: Vec<u64>,
}

/// Some consecutive ranks of a job that is to be spawned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppContext {
    /// The name that the guest gave for the module.
    pub command: String,
    /// The program's arguments, after its name.
    pub arguments: Vec<String>,
    /// How many ranks run it; at least 1.
    pub ranks: u32,
}

/// Where a port is, and the secret that opens it.
pub struct PortName {
    pub node: NodeId,
    pub key: PortKey,
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rmpi-{:016x}-{:016x}-{:016x}", self.node.0, self.key[0], self.key[1])
    }
}

impl FromStr for PortName {
    type Err = Error;

    /// Allows white space around the name, since people pass it on in files and by hand.
    fn from_str(name: &str) -> Result<Self, Error> {
        let words = name.trim().strip_prefix("rmpi-").unwrap_or_default().split('-');
        match words.map(|word| u64::from_str_radix(word, 16)).collect::<Vec<_>>()[..] {
            [Ok(node), Ok(high), Ok(low)] => Ok(Self { node: NodeId(node), key: [high, low] }),
            _ => Err(error!(Port, "{name:?} is not the name of a port")),
        }
    }
}
