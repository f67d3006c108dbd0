//! Control messages: what ranks and agents say to each other besides MPI messages. Each is a `postcard`
//! header, which bulk data may follow.

use std::fmt;
use std::str::FromStr;

use rmpi_wire::{JobId, NodeId};
use serde::{Deserialize, Serialize};

use crate::arena::failures::FinishedCalls;
use crate::{Error, Slot};

/// The secret part of a port's name.
pub type PortKey = [u64; 2];

/// What a rank asks of an agent. It travels with a number, which the [`Reply`] repeats.
#[derive(Serialize, Deserialize)]
pub enum Query {
    /// An RMA request follows, and then its operand.
    Window,
    /// Several RMA requests follow, each with its operand. The reply holds all that they fetch.
    Accesses,
    /// The same for one that fetches nothing. It has no reply, and a fence's barrier follows it.
    FencedAccess,
    /// The reply is one byte if the message with this cancel token will never be received, and else
    /// empty.
    Cancel {
        token: u64,
    },
    ClosePort(PortKey),
    /// An accept or a connect. The reply is an [`IntercommInfo`](crate::IntercommInfo), once a caller
    /// on the other side has come.
    Connect {
        port: PortKey,
        accepting: bool,
        seconds: Option<f64>,
        group: Vec<u64>,
    },
    /// This query and those below go only to a rank's own agent.
    OpenPort,
    /// Has no reply. The agent sends [`AgentEvent::Ended`] when the job ends.
    Watch(JobId),
    /// Has none either. The agent sends [`AgentEvent::Failed`] for each rank of that node that fails.
    WatchRanks(NodeId),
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
    /// The reply is an [`IntercommInfo`](crate::IntercommInfo).
    Spawn {
        programs: Vec<AppContext>,
        group: Vec<u64>,
    },
}

/// The reply's data follows, unless there is a failure: an error's class and its cause.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub number: u64,
    pub failure: Option<(u8, String)>,
}

/// What an agent tells a rank.
#[derive(Serialize, Deserialize)]
pub enum AgentEvent {
    /// That node's [`Reply`] follows, unchecked.
    Reply(NodeId),
    Ended {
        job: JobId,
        failure: Option<String>,
    },
    /// A rank of another node has failed, or without a slot that whole node.
    Failed {
        node: NodeId,
        slot: Option<Slot>,
        finished: FinishedCalls,
    },
}

/// One program of a job that is to be spawned, and the consecutive ranks that run it.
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
