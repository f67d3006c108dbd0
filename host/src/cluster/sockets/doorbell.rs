//! Waits for any of a link's sockets.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmpi_wire::HEARTBEAT_PERIOD;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::cluster::Doorbell;

/// Where a socket leads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Relay,
    /// To the job's node with this index.
    Node(u32),
}

pub struct SocketDoorbell {
    sockets: Mutex<BTreeMap<Source, (Arc<TcpStream>, PollFlags)>>,
    /// Holds a byte while `has_rung` is set.
    pipe: (PipeReader, PipeWriter),
    has_rung: AtomicBool,
    /// Whether the link may have read more frames than it has handed out.
    may_hold_frames: AtomicBool,
}

impl SocketDoorbell {
    pub fn new() -> io::Result<Arc<Self>> {
        let pipe = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe.0, true)?;
        let (sockets, has_rung, may_hold_frames) = Default::default();
        Ok(Arc::new(Self { sockets, pipe, has_rung, may_hold_frames }))
    }

    /// Says what to wait for on a socket. A thread that waits already starts again.
    pub fn watch(&self, source: Source, tcp: &Arc<TcpStream>, reads: bool, writes: bool) {
        let mut wanted = PollFlags::empty();
        wanted.set(PollFlags::IN, reads);
        wanted.set(PollFlags::OUT, writes);
        if wanted.is_empty() {
            // The system would report its end all the same, again and again.
            return self.forget(source);
        }
        self.sockets.lock().unwrap().insert(source, (tcp.clone(), wanted));
        self.ring();
    }

    pub fn forget(&self, source: Source) {
        self.sockets.lock().unwrap().remove(&source);
        self.ring();
    }

    pub fn set_may_hold_frames(&self, may: bool) {
        self.may_hold_frames.store(may, SeqCst);
    }

    /// Adds the sockets that have input or have ended.
    pub fn find_readable(&self, found: &mut VecDeque<Source>) {
        let sockets = self.sockets.lock().unwrap();
        let mut polled =
            Vec::from_iter(sockets.values().map(|(tcp, _)| PollFd::new(tcp, PollFlags::IN)));
        // If this fails, reading each socket is slow but right.
        let has_failed = poll(&mut polled, Some(&Timespec::default())).is_err();
        let ready =
            sockets.keys().zip(&polled).filter(|(_, it)| has_failed || !it.revents().is_empty());
        found.extend(ready.map(|(&source, _)| source));
    }
}

impl Doorbell for SocketDoorbell {
    fn wait(&self, limit: Duration) {
        if self.may_hold_frames.swap(false, SeqCst) {
            return;
        }
        let sockets = Vec::from_iter(self.sockets.lock().unwrap().values().cloned());
        let mut polled = vec![PollFd::new(&self.pipe.0, PollFlags::IN)];
        polled.extend(sockets.iter().map(|(tcp, wanted)| PollFd::new(tcp, *wanted)));
        // Silence must be noticed too, and a signal only ends the wait early.
        let limit = Timespec::try_from(limit.min(HEARTBEAT_PERIOD)).unwrap_or_default();
        poll(&mut polled, Some(&limit)).ok();
        if !polled[0].revents().is_empty() && (&self.pipe.0).read_exact(&mut [0]).is_ok() {
            self.has_rung.swap(false, SeqCst);
        }
    }

    fn ring(&self) {
        if !self.has_rung.swap(true, SeqCst) {
            (&self.pipe.1).write_all(&[0]).expect("an empty pipe takes a byte");
        }
    }
}
