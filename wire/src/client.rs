//! A node's end of the protocol.

use std::time::Duration;

use crate::text::{escaped, nodes};
use crate::{FromRelay, Hello, Malformed, NodeIdentity, ToRelay, VERSION, decode, encode};

/// How often the relay sends a heartbeat, which the node answers.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);

/// How long one end may be silent before the other counts it as lost.
pub const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// The same time-out, in heartbeats.
pub const MAX_MISSED_HEARTBEATS: u32 =
    (HEARTBEAT_TIMEOUT.as_millis() / HEARTBEAT_PERIOD.as_millis()) as u32;

/// What a frame from the relay means to a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A heartbeat, which needs only the [`reply`](Client::reply).
    Heartbeat,
    /// The job has not started: "waiting for nodes 1 and 3 of job X".
    Waiting(String),
    /// The job starts.
    Start(NodeIdentity),
    /// The frame is a `Packet`, an `Ended` or an `Answer`, for the running job.
    Traffic,
}

/// Why a node can use its relay no longer.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The relay has ended the connection, and said why.
    #[error("the relay refused this node: {0}")]
    Refused(String),
    /// The relay has stopped or is unreachable.
    #[error("the relay has been silent for {} s", HEARTBEAT_TIMEOUT.as_secs())]
    Silent,
    /// A frame cannot be read.
    #[error("the relay does not follow the protocol: {0}")]
    Malformed(#[from] Malformed),
    /// A frame makes no sense at this point.
    #[error("the relay does not follow the protocol: a frame came out of turn")]
    OutOfTurn,
}

/// A node's end of one connection. Its methods take the time since any fixed moment.
#[derive(Debug)]
pub struct Client {
    job: String,
    has_started: bool,
    last_received: Duration,
    last_reply: Duration,
    owes_heartbeat: bool,
}

impl Client {
    /// Gives the client, and the first frame to send.
    pub fn new(hello: &Hello, now: Duration) -> (Self, Vec<u8>) {
        let job =
            hello.job_info.as_ref().map(|job_info| escaped(&job_info.name)).unwrap_or_default();
        let client = Self {
            job,
            has_started: false,
            last_received: now,
            last_reply: now,
            owes_heartbeat: false,
        };
        (client, encode(hello, encode(&ToRelay::Version(VERSION), Vec::new())))
    }

    /// Takes a frame from the relay. Ask for the [`reply`](Self::reply) afterwards.
    pub fn receive(&mut self, frame: &[u8], now: Duration) -> Result<Event, ClientError> {
        let event = match (decode(frame)?.0, self.has_started) {
            (FromRelay::Heartbeat, _) => Event::Heartbeat,
            (FromRelay::Refused(why), _) => return Err(ClientError::Refused(escaped(&why))),
            (FromRelay::Waiting(missing), false) => {
                Event::Waiting(format!("waiting for {} of job {}", nodes(&missing), self.job))
            }
            (FromRelay::Start(identity), false) => {
                self.has_started = true;
                Event::Start(identity)
            }
            (FromRelay::Packet(_) | FromRelay::Ended { .. } | FromRelay::Answer { .. }, true) => {
                Event::Traffic
            }
            _ => return Err(ClientError::OutOfTurn),
        };
        self.last_received = now;
        // A node with a backlog sees the relay's heartbeats late, so any frame may prompt a reply.
        if event == Event::Heartbeat || now.saturating_sub(self.last_reply) >= 2 * HEARTBEAT_PERIOD
        {
            (self.owes_heartbeat, self.last_reply) = (true, now);
        }
        Ok(event)
    }

    /// The frame to send in return, if any. It needs no timer, which a hidden tab would throttle.
    pub fn reply(&mut self) -> Option<Vec<u8>> {
        std::mem::take(&mut self.owes_heartbeat).then(|| encode(&ToRelay::Heartbeat, Vec::new()))
    }

    /// Fails if the relay has been silent for too long. Call it when no frame is left to read.
    pub fn check(&self, now: Duration) -> Result<(), ClientError> {
        if now.saturating_sub(self.last_received) > HEARTBEAT_TIMEOUT {
            Err(ClientError::Silent)
        } else {
            Ok(())
        }
    }
}
