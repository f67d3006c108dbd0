//! A node's link over sockets: one to its relay, and perhaps others to nodes of its job.

mod direct;
mod doorbell;
mod framed;
mod relayed;

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rmpi_relay::{Endpoint, Socket};
use rmpi_wire::{Event, HEARTBEAT_PERIOD, Hello, NodeIdentity};

use super::buffers::Buffers;
use super::session::await_start;
use super::{Doorbell, Link, LinkError};
use direct::{DirectLinks, Listener};
use doorbell::{SocketDoorbell, Source};
use relayed::RelaySession;

/// Where a node listens for direct links, unless it is told otherwise.
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// How long a relay that lives may take over a node's last frames.
const CLOSING_LIMIT: Duration = Duration::from_secs(60);
/// A frame of this length is written at once, so that it travels while the next is made.
const LONG_FRAME: usize = 32 << 10;

pub struct SocketLink {
    relay: RelaySession,
    direct: Option<DirectLinks>,
    buffers: Buffers,
    doorbell: Arc<SocketDoorbell>,
    /// The sockets that may have a frame. They take turns.
    readable: VecDeque<Source>,
    /// Whether the system has been asked for those since `receive` last gave `None`.
    has_polled: bool,
}

impl SocketLink {
    /// Joins a job over a socket to `endpoint`, or with none to the service. With `listen`, the
    /// node makes direct links.
    pub fn join(
        socket: Socket,
        endpoint: Option<&Endpoint>,
        listen: Option<SocketAddr>,
        hello: Hello,
        waiting: &mut dyn FnMut(String),
        stop: &dyn Fn() -> bool,
    ) -> Result<(NodeIdentity, Box<dyn Link>), LinkError> {
        let doorbell = SocketDoorbell::new()
            .map_err(|error| LinkError::new(format!("cannot wait for the relay: {error}")))?;
        let nodes = hello.job_info.as_ref().map_or(1, |job_info| job_info.nodes);
        let encrypts = endpoint.is_some_and(Endpoint::is_encrypted);
        let listen = listen.filter(|_| nodes > 1);
        let listener = listen.map(|it| Listener::start(it, encrypts, &socket, &doorbell));
        // Nobody has asked for the default, so a system that refuses it still gets its job run.
        let is_optional = listen == Some(DEFAULT_LISTEN);
        let listener = listener.filter(|it| it.is_ok() || !is_optional).transpose()?;

        let mut relay = RelaySession::new(socket, endpoint.cloned(), hello, doorbell.clone());
        let next = || {
            relay.flush();
            let event = relay.receive()?;
            if event.is_none() {
                relay.check()?;
            }
            Ok(event.map(|(event, _)| event))
        };
        let identity = await_start(next, &*doorbell, waiting, stop)?;
        let buffers = Buffers::default();
        let direct = listener.map(|it| it.serve(identity.node, nodes, buffers.clone()));
        let readable = [Source::Relay].into();
        Ok((
            identity,
            Box::new(Self { relay, direct, buffers, doorbell, readable, has_polled: false }),
        ))
    }

    /// The next frame of one socket that is for the node's agent.
    fn read(&mut self, source: Source) -> Result<Option<Bytes>, LinkError> {
        if let (Source::Node(index), Some(direct)) = (source, &mut self.direct) {
            return Ok(direct.receive(index, &mut self.relay));
        }
        while let Some((event, frame)) = self.relay.receive()? {
            match (event, &mut self.direct) {
                (Event::Traffic, None) => return Ok(Some(frame)),
                (Event::Traffic, Some(direct)) => match direct.is_new(&frame) {
                    true => return Ok(Some(frame)),
                    false => continue,
                },
                (Event::Route(from, step), Some(direct)) => {
                    direct.take_step(from, step, &mut self.relay);
                    self.readable.push_back(Source::Node(from));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn poll_sockets(&mut self) -> Result<(), LinkError> {
        self.doorbell.find_readable(&mut self.readable);
        if let Some(direct) = &mut self.direct {
            direct.advance(&mut self.relay, &mut self.readable);
        }
        if self.readable.contains(&Source::Relay) { Ok(()) } else { self.relay.check() }
    }
}

impl Link for SocketLink {
    fn used_buffer(&mut self, capacity: usize) -> Vec<u8> {
        self.buffers.take(capacity)
    }

    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        self.relay.health()?;
        let (is_long, frame) = (frame.len() >= LONG_FRAME, self.buffers.lend(frame));
        match &mut self.direct {
            Some(direct) => direct.send(frame, &mut self.relay),
            None => self.relay.send(frame),
        }
        if is_long { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        if let Some(direct) = &mut self.direct {
            direct.flush(&mut self.relay);
        }
        self.relay.flush();
        self.relay.health()
    }

    fn has_room(&self) -> bool {
        self.relay.has_room() && self.direct.as_ref().is_none_or(DirectLinks::has_room)
    }

    fn receive(&mut self) -> Result<Option<Bytes>, LinkError> {
        self.relay.health()?;
        let had_room = self.has_room();
        loop {
            while let Some(source) = self.readable.pop_front() {
                if let Some(frame) = self.read(source)? {
                    self.readable.push_back(source);
                    self.doorbell.set_may_hold_frames(true);
                    return Ok(Some(frame));
                }
            }
            self.has_polled = !self.has_polled;
            if !self.has_polled {
                // Acknowledgements and replies to heartbeats must not wait for the caller.
                self.flush()?;
                self.doorbell.set_may_hold_frames(!had_room && self.has_room());
                return Ok(None);
            }
            self.poll_sockets()?;
        }
    }

    fn doorbell(&self) -> Arc<dyn Doorbell> {
        self.doorbell.clone()
    }

    /// The relay closes its end once it has read everything.
    fn close(mut self: Box<Self>) {
        self.direct = None;
        let began = Instant::now();
        while began.elapsed() < CLOSING_LIMIT {
            self.relay.close_if_flushed();
            match self.receive() {
                Ok(Some(_)) => {}
                Ok(None) => self.doorbell.wait(HEARTBEAT_PERIOD),
                Err(_) => return,
            }
        }
    }
}
