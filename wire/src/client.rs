//! A node's end of the protocol.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use crate::text::{escaped, nodes};
use crate::{
    BadAck, FromRelay, Hello, Malformed, NodeIdentity, RESEND_WINDOW, RouteStep, Sequencer,
    ToRelay, VERSION, decode, encode,
};

/// How often the relay sends a heartbeat, which the node answers.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);

/// How long one end may be silent before the other counts it as lost.
pub const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// The same time-out, in heartbeats.
pub const MAX_MISSED_HEARTBEATS: u32 =
    (HEARTBEAT_TIMEOUT.as_millis() / HEARTBEAT_PERIOD.as_millis()) as u32;

/// After this much silence a node tries another connection. One whose address has changed, or that
/// a router has forgotten, reports no error.
const REDIAL_AFTER: Duration = Duration::from_secs(4);

/// What a frame from the relay means to a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A heartbeat or an acknowledgement, which concerns only the client.
    Heartbeat,
    /// The job has not started: "waiting for nodes 1 and 3 of job X".
    Waiting(String),
    /// The job starts.
    Start(NodeIdentity),
    /// The frame is a `Packet`, an `Ended`, a `NodeLost` or an `Answer`, for the running job.
    Traffic,
    /// A step for the node's [`Routes`](crate::Routes), from the job's node with this index.
    Route(u32, RouteStep),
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
    /// The connection has dropped for this reason, and was not resumed.
    #[error("{0}")]
    Dropped(String),
    /// A frame cannot be read.
    #[error("the relay does not follow the protocol: {0}")]
    Malformed(#[from] Malformed),
    /// The relay has miscounted the node's frames.
    #[error("the relay does not follow the protocol: {0}")]
    BadAck(#[from] BadAck),
    /// A frame makes no sense at this point.
    #[error("the relay does not follow the protocol: a frame came out of turn")]
    OutOfTurn,
}

/// A node's end of its session with a relay. If its [`Hello`] has a [`Resume`](crate::Resume), the
/// session outlives a connection. Its methods take the time since any fixed moment.
#[derive(Debug)]
pub struct Client {
    hello: Hello,
    has_started: bool,
    last_received: Duration,
    last_reply: Duration,
    owes_reply: bool,
    unsent: VecDeque<Bytes>,
    unsent_bytes: usize,
    sequencer: Sequencer,
    /// What the present connection must carry again, before any frame that is unsent.
    resends: VecDeque<Bytes>,
    /// Set from a connection's end until the relay has answered on another.
    outage: Option<ClientError>,
    /// Whether the present connection has been the relay's last sign of life, with no frame since.
    /// Its silence may then be a long frame on a slow network, which a redial would only restart.
    has_just_resumed: bool,
}

fn first_frame(hello: &Hello) -> Vec<u8> {
    encode(hello, encode(&ToRelay::Version(VERSION), Vec::new()))
}

impl Client {
    /// Gives the client, and the first frame to send.
    pub fn new(hello: &Hello, now: Duration) -> (Self, Vec<u8>) {
        let client = Self {
            hello: hello.clone(),
            has_started: false,
            last_received: now,
            last_reply: now,
            owes_reply: false,
            unsent: VecDeque::new(),
            unsent_bytes: 0,
            sequencer: Sequencer::default(),
            resends: VecDeque::new(),
            outage: None,
            has_just_resumed: false,
        };
        (client, first_frame(hello))
    }

    fn can_resume(&self) -> bool {
        self.hello.resume.is_some()
    }

    /// Takes a frame from the relay. [`transmit`](Self::transmit) may then have a reply, so the
    /// protocol needs no timer, which a hidden tab would throttle.
    pub fn receive(&mut self, frame: &[u8], now: Duration) -> Result<Event, ClientError> {
        let header = decode(frame)?.0;
        self.last_received = now;
        let event = match (header, self.has_started) {
            (FromRelay::Refused(why), _) => return Err(ClientError::Refused(escaped(&why))),
            (FromRelay::Ack(count), _) => return self.take_ack(count).map(|()| Event::Heartbeat),
            _ if self.outage.is_some() => return Err(ClientError::OutOfTurn),
            (FromRelay::Heartbeat, _) => Event::Heartbeat,
            (FromRelay::Waiting(missing), false) => {
                let job = self.hello.job_info.as_ref().map_or("", |job_info| &job_info.name);
                Event::Waiting(format!("waiting for {} of job {}", nodes(&missing), escaped(job)))
            }
            (FromRelay::Start(identity), false) => {
                self.has_started = true;
                Event::Start(identity)
            }
            (
                FromRelay::Packet(_)
                | FromRelay::Ended { .. }
                | FromRelay::Answer { .. }
                | FromRelay::NodeLost { .. },
                true,
            ) => Event::Traffic,
            (FromRelay::Route { from, step }, true) => Event::Route(from, step),
            _ => return Err(ClientError::OutOfTurn),
        };
        self.has_just_resumed = false;
        let is_due = event == Event::Heartbeat || self.can_resume() && self.sequencer.count(frame);
        // A node with a backlog sees the relay's heartbeats late, so any frame may prompt a reply.
        if is_due || now.saturating_sub(self.last_reply) >= 2 * HEARTBEAT_PERIOD {
            (self.owes_reply, self.last_reply) = (true, now);
        }
        Ok(event)
    }

    fn take_ack(&mut self, count: u64) -> Result<(), ClientError> {
        self.sequencer.acknowledge(count)?;
        if self.outage.take().is_some() {
            self.resends = self.sequencer.kept().cloned().collect();
            self.has_just_resumed = true;
        }
        Ok(())
    }

    /// Queues a frame for [`transmit`](Self::transmit).
    pub fn send(&mut self, frame: Bytes) {
        self.unsent_bytes += frame.len();
        self.unsent.push_back(frame);
    }

    /// The next frame to write to the connection.
    pub fn transmit(&mut self) -> Option<Bytes> {
        if self.outage.is_some() {
            return None;
        }
        if std::mem::take(&mut self.owes_reply) {
            let ack = self.can_resume().then(|| ToRelay::Ack(self.sequencer.ack()));
            return Some(encode(&ack.unwrap_or(ToRelay::Heartbeat), Vec::new()).into());
        }
        if let Some(frame) = self.resends.pop_front() {
            return Some(frame);
        }
        let frame = self.unsent.pop_front_if(|_| self.sequencer.kept_bytes() < RESEND_WINDOW)?;
        self.unsent_bytes -= frame.len();
        if self.can_resume() {
            self.sequencer.keep(frame.clone());
        }
        Some(frame)
    }

    /// The bytes that wait for a connection, or for room in the window. A sender bounds them.
    pub fn unsent_bytes(&self) -> usize {
        self.unsent_bytes
    }

    /// Whether no frame is left that the client may have to transmit.
    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty() && self.sequencer.kept_bytes() == 0
    }

    /// The connection has ended, for this reason. Unless this fails, open another.
    pub fn dropped(&mut self, cause: String, now: Duration) -> Result<(), ClientError> {
        if !self.can_resume() {
            return Err(ClientError::Dropped(cause));
        }
        if self.outage.is_none() {
            (self.outage, self.last_received) = (Some(ClientError::Dropped(cause)), now);
        }
        Ok(())
    }

    /// The first frame for a connection that replaces another.
    pub fn resume(&mut self) -> Vec<u8> {
        self.hello.resume.iter_mut().for_each(|resume| resume.received = self.sequencer.ack());
        first_frame(&self.hello)
    }

    /// Fails if the relay has been silent for too long, and else returns whether to abandon the
    /// connection and open another. Call it when no frame is left to read.
    pub fn check(&mut self, now: Duration) -> Result<bool, ClientError> {
        let silence = now.saturating_sub(self.last_received);
        if silence > HEARTBEAT_TIMEOUT {
            return Err(self.outage.replace(ClientError::Silent).unwrap_or(ClientError::Silent));
        }
        let may_redial = self.can_resume() && self.outage.is_none() && !self.has_just_resumed;
        let redials = may_redial && silence > REDIAL_AFTER;
        if redials {
            self.outage = Some(ClientError::Silent);
        }
        Ok(redials)
    }
}
