//! A node's session with its relay, over as many connections as it takes.

use std::io;
use std::net::Shutdown;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rmpi_relay::{Endpoint, Socket, random};
use rmpi_wire::{Client, ClientError, Event, Hello, Resume};

use super::doorbell::{SocketDoorbell, Source};
use crate::cluster::link::UNWRITTEN_LIMIT;
use crate::cluster::{Doorbell, LinkError};

/// The time for one attempt to connect again, and the pause before the next.
const REDIAL_LIMIT: Duration = Duration::from_secs(3);
const REDIAL_PAUSE: Duration = Duration::from_millis(100);

enum Connection {
    Open {
        socket: Box<Socket>,
        /// Whether it has more to write than it has taken.
        is_blocked: bool,
        /// Reported only after all has been read, which may include the relay's reason.
        write_error: Option<io::Error>,
    },
    /// A thread dials until it succeeds, or this is dropped.
    Redialling { socket: Receiver<Socket>, _is_wanted: Arc<()> },
    /// The first error, which every later call repeats.
    Failed(LinkError),
}

pub struct RelaySession {
    client: Client,
    connection: Connection,
    /// `None` for the relay of the service that runs this process.
    endpoint: Option<Endpoint>,
    doorbell: Arc<SocketDoorbell>,
    began: Instant,
    /// Whether the node has sent its last frame, and whether the connection's last has followed.
    is_leaving: bool,
    is_closing: bool,
}

impl RelaySession {
    pub fn new(
        socket: Socket,
        endpoint: Option<Endpoint>,
        mut hello: Hello,
        doorbell: Arc<SocketDoorbell>,
    ) -> Self {
        let session = u128::from(random()) << 64 | u128::from(random());
        hello.resume = (!socket.is_local()).then_some(Resume { session, received: 0 });
        let (client, first) = Client::new(&hello, Duration::ZERO);
        let connection = open(socket, first, &doorbell);
        Self {
            client,
            connection,
            endpoint,
            doorbell,
            began: Instant::now(),
            is_leaving: false,
            is_closing: false,
        }
    }

    pub fn health(&self) -> Result<(), LinkError> {
        if let Connection::Failed(error) = &self.connection { Err(error.clone()) } else { Ok(()) }
    }

    pub fn send(&mut self, frame: Bytes) {
        self.client.send(frame);
    }

    pub fn has_room(&self) -> bool {
        let Connection::Open { socket, .. } = &self.connection else {
            return self.client.unsent_bytes() < UNWRITTEN_LIMIT;
        };
        self.client.unsent_bytes() + socket.queued() < UNWRITTEN_LIMIT
    }

    pub fn flush(&mut self) {
        let Connection::Open { socket, is_blocked, write_error: write_error @ None } =
            &mut self.connection
        else {
            return;
        };
        while let Some(frame) = self.client.transmit().filter(|_| !self.is_closing) {
            socket.send(frame);
        }
        let blocks = !socket.flush().unwrap_or_else(|error| {
            *write_error = Some(error);
            true
        });
        if std::mem::replace(is_blocked, blocks) != blocks {
            self.doorbell.watch(Source::Relay, socket.tcp(), true, blocks);
        }
    }

    /// The next frame, with what it means.
    pub fn receive(&mut self) -> Result<Option<(Event, Bytes)>, LinkError> {
        let Connection::Open { socket, write_error, .. } = &mut self.connection else {
            return self.health().map(|()| None);
        };
        let error = match socket.receive() {
            Ok(Some(frame)) => {
                let event = self.client.receive(&frame, self.began.elapsed());
                return event.map(|event| Some((event, frame))).map_err(|error| self.fail(error));
            }
            Ok(None) if write_error.is_none() => return Ok(None),
            Ok(None) => write_error.take().expect("it was just found"),
            Err(error) => error,
        };
        let place = self.endpoint.as_ref().map_or("the service".into(), Endpoint::to_string);
        let cause = format!("lost the relay at {place}: {error}");
        if self.is_done() {
            return Err(self.fail(ClientError::Dropped(cause)));
        }
        self.client.dropped(cause, self.began.elapsed()).map_err(|error| self.fail(error))?;
        self.redial().map(|()| None)
    }

    /// Notices silence, and takes up a new connection. Call it when no frame is left to read.
    pub fn check(&mut self) -> Result<(), LinkError> {
        if self.client.check(self.began.elapsed()).map_err(|error| self.fail(error))? {
            if self.is_done() {
                return Err(self.fail(ClientError::Silent));
            }
            self.redial()?;
        }
        if let Connection::Redialling { socket, .. } = &self.connection
            && let Ok(socket) = socket.try_recv()
        {
            self.connection = open(socket, self.client.resume(), &self.doorbell);
            self.flush();
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.is_leaving && self.client.is_flushed()
    }

    fn redial(&mut self) -> Result<(), LinkError> {
        let endpoint = self.endpoint.clone().expect("the service's socket is local");
        let ((sender, socket), is_wanted) = (mpsc::channel(), Arc::new(()));
        let (wanted, doorbell) = (Arc::downgrade(&is_wanted), self.doorbell.clone());
        self.replace(Connection::Redialling { socket, _is_wanted: is_wanted });
        let started = thread::Builder::new().name("rmpi-redial".into()).spawn(move || {
            if dial(&endpoint, &wanted).is_some_and(|socket| sender.send(socket).is_ok()) {
                doorbell.ring();
            }
        });
        let problem = |error| ClientError::Dropped(format!("cannot dial the relay again: {error}"));
        started.map(drop).map_err(|error| self.fail(problem(error)))
    }

    fn fail(&mut self, error: ClientError) -> LinkError {
        let error = LinkError::new(error);
        self.replace(Connection::Failed(error.clone()));
        error
    }

    /// A thread that waits may still hold the old socket, and must not keep it open.
    fn replace(&mut self, new: Connection) {
        if let Connection::Open { socket, .. } = std::mem::replace(&mut self.connection, new) {
            socket.tcp().shutdown(Shutdown::Both).ok();
            self.doorbell.forget(Source::Relay);
        }
    }

    /// Begins to close the connection, once the relay cannot need any frame again.
    pub fn close_if_flushed(&mut self) {
        self.is_leaving = true;
        self.flush();
        if let Connection::Open { socket, .. } = &mut self.connection
            && self.client.is_flushed()
            && !std::mem::replace(&mut self.is_closing, true)
        {
            socket.close();
            self.flush();
        }
    }
}

/// Tells the relay that this is no drop, so that it need not wait for the node to resume.
impl Drop for RelaySession {
    fn drop(&mut self) {
        if let Connection::Open { socket, .. } = &mut self.connection {
            socket.close();
            socket.flush().ok();
        }
        self.fail(ClientError::Silent);
    }
}

fn open(mut socket: Socket, first_frame: Vec<u8>, doorbell: &SocketDoorbell) -> Connection {
    socket.send(first_frame.into());
    doorbell.watch(Source::Relay, socket.tcp(), true, false);
    Connection::Open { socket: Box::new(socket), is_blocked: false, write_error: None }
}

fn dial(endpoint: &Endpoint, wanted: &Weak<()>) -> Option<Socket> {
    while wanted.strong_count() > 0 {
        thread::sleep(REDIAL_PAUSE);
        let began = Instant::now();
        let stop = || began.elapsed() > 2 * REDIAL_LIMIT || wanted.strong_count() == 0;
        if let Ok(socket) = endpoint.connect_within(REDIAL_LIMIT, &stop) {
            return Some(socket);
        }
    }
    None
}
