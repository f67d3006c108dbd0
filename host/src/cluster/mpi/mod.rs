//! Links over the cluster's own MPI, in which each of our nodes is one rank.
//!
//! The launched job's packets go straight from rank to rank. All else, such as names and spawned
//! jobs, goes through a relay's switch on rank 0. MPI has no call that blocks on both a message and
//! a local event, so whoever waits polls.

mod fabric;
mod huge_pages;
mod library;
mod messenger;
mod root;

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{mem, thread};

use bytes::Bytes;
use rmpi_wire::{HEARTBEAT_PERIOD, HEARTBEAT_TIMEOUT, JobInfo, NODE_LIMIT};

use super::buffers::Buffers;
use super::{Doorbell, Link, LinkError};
use fabric::Fabric;
use library::Mpi;
pub use library::abort_if_abandoned;

/// For how long after any traffic a waiting thread polls without sleeping.
const SPIN: Duration = Duration::from_millis(2);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How often the heartbeat thread polls, for the times when no link does.
const IDLE_POLL_PERIOD: Duration = Duration::from_millis(50);

/// The fabric, which its first error replaces for good.
struct Shared(Mutex<Result<Fabric, LinkError>>);

impl Shared {
    fn with<T>(
        &self,
        action: impl FnOnce(&mut Fabric) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        let mut fabric = self.0.lock().unwrap();
        let result = action(fabric.as_mut().map_err(|error| error.clone())?);
        result.inspect_err(|error| {
            if let Ok(mut failed) = mem::replace(&mut *fabric, Err(error.clone())) {
                failed.messenger.mpi.abandon();
            }
        })
    }
}

/// This process's membership of the cluster's MPI.
pub struct Cluster {
    shared: Arc<Shared>,
    buffers: Buffers,
    pub index: u32,
    pub nodes: u32,
    heartbeat: thread::Thread,
    /// Gets a message just before `MPI_Finalize`, and closes when the heartbeat thread ends.
    ending: Mutex<Receiver<()>>,
}

impl Cluster {
    pub fn start() -> Result<Arc<Self>, LinkError> {
        let (report, started) = mpsc::channel();
        let heartbeat = thread::Builder::new().name("fabric".into()).spawn(move || {
            let fabric = match Mpi::start() {
                Ok(mpi) => Fabric::new(mpi),
                Err(error) => return drop(report.send(Err(error))),
            };
            let (index, nodes) = (fabric.messenger.mpi.rank, fabric.messenger.mpi.size);
            let (buffers, heartbeat) = (fabric.messenger.buffers.clone(), thread::current());
            let (shared, (finalizing, ending)) =
                (Arc::new(Shared(Ok(fabric).into())), mpsc::channel());
            let ending = ending.into();
            report
                .send(Ok(Self { shared: shared.clone(), buffers, index, nodes, heartbeat, ending }))
                .ok();
            run_heartbeat(&shared, finalizing).ok();
        });
        heartbeat.map_err(|error| LinkError::new(format!("cannot start a thread: {error}")))?;
        let cluster = started.recv().expect("the heartbeat thread reports how its start went")?;
        if cluster.nodes > NODE_LIMIT {
            let nodes = cluster.nodes;
            return Err(LinkError::new(format!("a job has 1 to {NODE_LIMIT} nodes, not {nodes}")));
        }
        Ok(Arc::new(cluster))
    }

    /// Opens a link. A job of several nodes must span all processes, and gets this one's index.
    pub fn connect(self: &Arc<Self>, job_info: Option<&mut JobInfo>) -> Result<MpiLink, LinkError> {
        let (is_launched, Self { index, nodes, .. }) = (job_info.is_some(), &**self);
        if let Some(job_info) = job_info
            && (*job_info.index.get_or_insert(*index), job_info.nodes) != (*index, *nodes)
        {
            return Err(LinkError::new(format!(
                "the cluster's MPI makes this node {index} of {nodes}, which cannot be changed"
            )));
        }
        let channel = self.shared.with(|fabric| Ok(fabric.connect(is_launched)))??;
        let (has_rung, rung) = Default::default();
        let doorbell =
            Arc::new(PollingDoorbell { shared: self.shared.clone(), channel, has_rung, rung });
        Ok(MpiLink { cluster: self.clone(), doorbell, is_flushed: true, was_emptied: false })
    }

    /// Waits until MPI has been finalized, which takes all processes, or until one is lost.
    fn end(&self) {
        self.shared.with(Fabric::close).ok();
        self.heartbeat.unpark();
        let ending = self.ending.lock().unwrap();
        if ending.recv().is_ok() {
            ending.recv_timeout(HEARTBEAT_TIMEOUT).ok();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.end();
    }
}

/// The heartbeat thread, which also initializes and finalizes MPI. After an error MPI is not
/// finalized, since that would wait for the lost process: see [`abort_if_abandoned`].
fn run_heartbeat(shared: &Shared, finalizing: Sender<()>) -> Result<(), LinkError> {
    let mut last_beat = Instant::now();
    let mut step = |fabric: &mut Fabric| {
        if last_beat.elapsed() >= HEARTBEAT_PERIOD {
            last_beat = Instant::now();
            fabric.tick()?;
        }
        let pause = match (fabric.advance()?, fabric.is_open()) {
            (true, _) => Duration::ZERO,
            (false, true) => IDLE_POLL_PERIOD,
            (false, false) => pause(fabric),
        };
        Ok((!fabric.advance_shutdown()?).then_some(pause))
    };
    while let Some(pause) = shared.with(&mut step)? {
        if pause.is_zero() { thread::yield_now() } else { thread::park_timeout(pause) }
    }
    let ended = Err(LinkError::new("the cluster's MPI has been finalized"));
    let fabric = mem::replace(&mut *shared.0.lock().unwrap(), ended)?;
    finalizing.send(()).ok();
    fabric.messenger.mpi.finalize();
    Ok(())
}

/// How long to sleep before the next poll.
fn pause(fabric: &mut Fabric) -> Duration {
    (fabric.messenger.quiet_time().saturating_sub(SPIN) / 16).min(LONGEST_SLEEP)
}

pub struct MpiLink {
    cluster: Arc<Cluster>,
    doorbell: Arc<PollingDoorbell>,
    /// Whether nothing was left to send at the last look, which saves locking the fabric.
    is_flushed: bool,
    /// Whether the last `receive` took the last frame. The next then leaves MPI alone, so that the
    /// frame reaches its rank sooner.
    was_emptied: bool,
}

impl Link for MpiLink {
    fn used_buffer(&mut self, capacity: usize) -> Vec<u8> {
        self.cluster.buffers.take(capacity)
    }

    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        self.doorbell.shared.with(|fabric| {
            fabric.send(self.doorbell.channel, frame)?;
            self.is_flushed = fabric.messenger.is_flushed();
            Ok(())
        })
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        if !self.is_flushed {
            let flush = |it: &mut Fabric| it.messenger.flush().map(|()| it.messenger.is_flushed());
            self.is_flushed = self.doorbell.shared.with(flush)?;
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        let ask = |fabric: &mut Fabric| {
            let has_room = fabric.messenger.has_room();
            fabric
                .channels
                .entry(self.doorbell.channel)
                .and_modify(|channel| channel.wants_room |= !has_room);
            Ok(has_room)
        };
        // The next call reports the error.
        self.is_flushed || self.doorbell.shared.with(ask).unwrap_or(true)
    }

    fn receive(&mut self) -> Result<Option<Bytes>, LinkError> {
        if mem::take(&mut self.was_emptied) {
            return Ok(None);
        }
        self.doorbell.shared.with(|fabric| {
            self.doorbell.fetch(fabric)?;
            let Some(channel) = fabric.channels.get_mut(&self.doorbell.channel) else {
                return Ok(None);
            };
            self.was_emptied = channel.frames.len() == 1;
            Ok(channel.frames.pop_front())
        })
    }

    fn doorbell(&self) -> Arc<dyn Doorbell> {
        self.doorbell.clone()
    }

    /// The heartbeat thread sends the rest.
    fn close(self: Box<Self>) {}
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        let close_channel = |fabric: &mut Fabric| {
            fabric.close_channel(self.doorbell.channel)?;
            let was_last = fabric.channels.is_empty();
            if was_last { fabric.close().map(|()| true) } else { Ok(false) }
        };
        if self.doorbell.shared.with(close_channel).unwrap_or(true) {
            self.cluster.end();
        }
    }
}

struct PollingDoorbell {
    shared: Arc<Shared>,
    channel: u32,
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl PollingDoorbell {
    /// Takes in messages until one is for this channel, but not for ever if it gets none of them.
    fn fetch(&self, fabric: &mut Fabric) -> Result<(), LinkError> {
        const MOST: usize = 64;
        for _ in 0..MOST {
            let is_empty =
                fabric.channels.get(&self.channel).is_some_and(|channel| channel.frames.is_empty());
            if !(is_empty && fabric.advance()?) {
                break;
            }
        }
        Ok(())
    }

    /// How long to sleep, or `None` if the link has a frame or has got room.
    fn poll(&self, fabric: &mut Fabric) -> Result<Option<Duration>, LinkError> {
        self.fetch(fabric)?;
        let has_room = fabric.messenger.has_room();
        let has_event = fabric.channels.get_mut(&self.channel).is_none_or(|channel| {
            has_room && mem::take(&mut channel.wants_room) || !channel.frames.is_empty()
        });
        Ok((!has_event).then(|| pause(fabric)))
    }
}

impl Doorbell for PollingDoorbell {
    fn wait(&self, limit: Duration) {
        let began = Instant::now();
        while let Ok(Some(pause)) = self.shared.with(|fabric| self.poll(fabric)) {
            let left = limit.saturating_sub(began.elapsed());
            let mut has_rung = self.has_rung.lock().unwrap();
            if !(*has_rung || pause.is_zero()) {
                has_rung = self.rung.wait_timeout(has_rung, pause.min(left)).unwrap().0;
            }
            if mem::take(&mut *has_rung) || left.is_zero() {
                return;
            }
            drop(has_rung);
            thread::yield_now();
        }
    }

    fn ring(&self) {
        if !mem::replace(&mut *self.has_rung.lock().unwrap(), true) {
            self.rung.notify_one();
        }
    }
}
