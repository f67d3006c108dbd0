//! A node's end of the protocol.

use std::time::Duration;

use crate::words::{inert, nodes};
use crate::{FromRelay, Hello, Malformed, Seat, ToRelay, VERSION, decode, encode};

/// How often each end shows that it lives.
pub const PULSE_PERIOD: Duration = Duration::from_secs(1);

/// How long an end may be silent before the other gives it up.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(10);

/// The same in pulses.
pub const SILENT_PULSES: u32 = (SILENCE_LIMIT.as_millis() / PULSE_PERIOD.as_millis()) as u32;

/// What a frame from the relay means to a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Nothing.
    Pulse,
    /// The job has not started: "waiting for nodes 1 and 3 of job X".
    Waiting(String),
    /// The job starts.
    Start(Seat),
    /// The frame is a `Packet`, an `Ended` or an `Answer`, for the running job.
    Traffic,
}

/// Why a node can use its relay no longer.
#[derive(Debug, thiserror::Error)]
pub enum Broken {
    /// The relay has ended the connection, and said why.
    #[error("the relay refused this node: {0}")]
    Refused(String),
    /// The relay is frozen or cut off.
    #[error("the relay has been silent for {} s", SILENCE_LIMIT.as_secs())]
    Silent,
    /// A frame cannot be read.
    #[error("the relay does not follow the protocol: {0}")]
    Malformed(#[from] Malformed),
    /// A frame makes no sense at this point.
    #[error("the relay does not follow the protocol: a frame came out of turn")]
    OutOfTurn,
}

/// A node's end of one connection. Times count from any fixed moment.
#[derive(Debug)]
pub struct Client {
    job: String,
    has_started: bool,
    heard: Duration,
    answered: Duration,
    owes_pulse: bool,
}

impl Client {
    /// Gives the client, and the first frame to send.
    pub fn new(hello: &Hello, now: Duration) -> (Self, Vec<u8>) {
        let job = hello.team.as_ref().map(|team| inert(&team.name)).unwrap_or_default();
        let client = Self { job, has_started: false, heard: now, answered: now, owes_pulse: false };
        (client, encode(hello, encode(&ToRelay::Version(VERSION), Vec::new())))
    }

    /// Takes a frame from the relay. Ask for the [`reply`](Self::reply) afterwards.
    pub fn receive(&mut self, frame: &[u8], now: Duration) -> Result<Event, Broken> {
        let event = match (decode(frame)?.0, self.has_started) {
            (FromRelay::Pulse, _) => Event::Pulse,
            (FromRelay::Refused(why), _) => return Err(Broken::Refused(inert(&why))),
            (FromRelay::Waiting(missing), false) => {
                Event::Waiting(format!("waiting for {} of job {}", nodes(&missing), self.job))
            }
            (FromRelay::Start(seat), false) => {
                self.has_started = true;
                Event::Start(seat)
            }
            (FromRelay::Packet(_) | FromRelay::Ended { .. } | FromRelay::Answer { .. }, true) => {
                Event::Traffic
            }
            _ => return Err(Broken::OutOfTurn),
        };
        self.heard = now;
        // A slow reader finds the relay's pulses far back in its queue, so any frame prompts one.
        if event == Event::Pulse || now.saturating_sub(self.answered) >= 2 * PULSE_PERIOD {
            (self.owes_pulse, self.answered) = (true, now);
        }
        Ok(event)
    }

    /// The frame to send in return, if any. It needs no timer, which a hidden tab would throttle.
    pub fn reply(&mut self) -> Option<Vec<u8>> {
        std::mem::take(&mut self.owes_pulse).then(|| encode(&ToRelay::Pulse, Vec::new()))
    }

    /// Fails if the relay has been silent for too long. Call it when no frame is left to read.
    pub fn check(&self, now: Duration) -> Result<(), Broken> {
        if now.saturating_sub(self.heard) > SILENCE_LIMIT { Err(Broken::Silent) } else { Ok(()) }
    }
}
