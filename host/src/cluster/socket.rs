//! A link through a relay.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rmpi_relay::Socket;
use rmpi_wire::{HEARTBEAT_PERIOD, HEARTBEAT_TIMEOUT};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::buffers::Buffers;
use super::link::UNWRITTEN_LIMIT;
use super::{Doorbell, Link, LinkError};

/// How long a relay that lives may take over a node's last frames.
const CLOSING_LIMIT: Duration = Duration::from_secs(60);
/// A frame of this length is written at once, so that it travels while the next is made.
const LONG_FRAME: usize = 32 << 10;

pub struct SocketLink {
    socket: Socket,
    buffers: Buffers,
    doorbell: Arc<SocketDoorbell>,
    url: String,
    /// Reported only after all has been read, which may include the relay's reason.
    write_error: Option<io::Error>,
}

impl SocketLink {
    /// `url` says in messages where the relay is.
    pub fn new(socket: Socket, url: String) -> Result<Self, LinkError> {
        let doorbell = SocketDoorbell::new(socket.tcp())
            .map_err(|error| LinkError::new(format!("cannot wait for the relay: {error}")))?;
        Ok(Self {
            socket,
            buffers: Buffers::default(),
            doorbell: Arc::new(doorbell),
            url,
            write_error: None,
        })
    }
}

impl Link for SocketLink {
    fn used_buffer(&mut self, capacity: usize) -> Vec<u8> {
        self.buffers.take(capacity)
    }

    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        let is_long = frame.len() >= LONG_FRAME;
        self.socket.send(self.buffers.lend(frame));
        if is_long { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        if self.write_error.is_some() {
            return Ok(());
        }
        let is_blocked = !self.socket.flush().unwrap_or_else(|error| {
            self.write_error = Some(error);
            false
        });
        // A thread that waits already must change what it waits for, or learn of the room.
        if self.doorbell.is_blocked.swap(is_blocked, SeqCst) != is_blocked {
            self.doorbell.ring();
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.socket.queued() < UNWRITTEN_LIMIT
    }

    fn receive(&mut self) -> Result<Option<Bytes>, LinkError> {
        let lost =
            |error: &io::Error| LinkError::new(format!("lost the relay at {}: {error}", self.url));
        let frame = self.socket.receive().map_err(|error| lost(&error))?;
        self.doorbell.may_hold_frames.store(frame.is_some(), SeqCst);
        match &self.write_error {
            Some(error) if frame.is_none() => Err(lost(error)),
            _ => Ok(frame),
        }
    }

    fn doorbell(&self) -> Arc<dyn Doorbell> {
        self.doorbell.clone()
    }

    /// The relay closes its end once it has read everything.
    fn close(mut self: Box<Self>) {
        self.socket.close();
        let (began, mut heard) = (Instant::now(), Instant::now());
        while began.elapsed() < CLOSING_LIMIT && heard.elapsed() < HEARTBEAT_TIMEOUT {
            match self.flush().and_then(|()| self.receive()) {
                Ok(Some(_)) => heard = Instant::now(),
                Ok(None) => self.doorbell.wait(HEARTBEAT_PERIOD),
                Err(_) => return,
            }
        }
    }
}

/// The doorbell may outlive the link, and must not keep the connection open.
impl Drop for SocketLink {
    fn drop(&mut self) {
        self.socket.tcp().shutdown(Shutdown::Both).ok();
    }
}

struct SocketDoorbell {
    tcp: TcpStream,
    /// Holds a byte while `has_rung` is set.
    pipe: (PipeReader, PipeWriter),
    has_rung: AtomicBool,
    /// Whether the link has more to write than the socket took.
    is_blocked: AtomicBool,
    /// Whether the link may have read more frames than it has handed out.
    may_hold_frames: AtomicBool,
}

impl SocketDoorbell {
    fn new(tcp: &TcpStream) -> io::Result<Self> {
        let pipe = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe.0, true)?;
        let [has_rung, is_blocked, may_hold_frames] = Default::default();
        Ok(Self { tcp: tcp.try_clone()?, pipe, has_rung, is_blocked, may_hold_frames })
    }
}

impl Doorbell for SocketDoorbell {
    fn wait(&self, limit: Duration) {
        if self.may_hold_frames.swap(false, SeqCst) {
            return;
        }
        let mut wanted = PollFlags::IN;
        wanted.set(PollFlags::OUT, self.is_blocked.load(SeqCst));
        let mut sources =
            [PollFd::new(&self.tcp, wanted), PollFd::new(&self.pipe.0, PollFlags::IN)];
        // Silence must be noticed too, and a signal only ends the wait early.
        let limit = Timespec::try_from(limit.min(HEARTBEAT_PERIOD)).unwrap_or_default();
        poll(&mut sources, Some(&limit)).ok();
        if !sources[1].revents().is_empty() && (&self.pipe.0).read_exact(&mut [0]).is_ok() {
            self.has_rung.swap(false, SeqCst);
        }
    }

    fn ring(&self) {
        if !self.has_rung.swap(true, SeqCst) {
            (&self.pipe.1).write_all(&[0]).expect("an empty pipe takes a byte");
        }
    }
}
