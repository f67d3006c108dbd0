//! Links over the cluster's own MPI, whose ranks are the nodes.
//!
//! The launched job's packets go straight from rank to rank. All else goes through a switch on
//! rank 0. MPI has nothing to sleep on, so whoever waits polls.

mod centre;
mod fabric;
mod library;
mod post;

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{mem, thread};

use bytes::Bytes;
use rmpi_wire::{NODE_LIMIT, PULSE_PERIOD, SILENCE_LIMIT, Team};

use super::buffers::Buffers;
use super::{Doorbell, Link, LinkError};
use fabric::Fabric;
use library::Mpi;

/// For how long after any traffic a waiting thread polls without sleeping.
const SPIN: Duration = Duration::from_millis(2);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How often the keeper polls, for the times when no link does.
const KEEPER_PERIOD: Duration = Duration::from_millis(50);

/// The fabric, or after its first error only that.
struct Shared(Mutex<Result<Fabric, LinkError>>);

impl Shared {
    fn with<T>(
        &self,
        action: impl FnOnce(&mut Fabric) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        let mut fabric = self.0.lock().unwrap();
        let result = action(fabric.as_mut().map_err(|error| error.clone())?);
        result.inspect_err(|error| *fabric = Err(error.clone()))
    }
}

/// This process's membership of the cluster's MPI.
pub struct Cluster {
    shared: Arc<Shared>,
    buffers: Buffers,
    pub index: u32,
    pub nodes: u32,
    keeper: thread::Thread,
    /// Gets a message before `MPI_Finalize`, and closes when the keeper ends.
    ending: Mutex<Receiver<()>>,
}

impl Cluster {
    pub fn start() -> Result<Arc<Self>, LinkError> {
        let (report, started) = mpsc::channel();
        let keeper = thread::Builder::new().name("fabric".into()).spawn(move || {
            let fabric = match Mpi::start() {
                Ok(mpi) => Fabric::new(mpi),
                Err(error) => return drop(report.send(Err(error))),
            };
            let (index, nodes) = (fabric.post.mpi.rank, fabric.post.mpi.size);
            let (buffers, keeper) = (fabric.post.buffers.clone(), thread::current());
            let (shared, (finalizing, ending)) =
                (Arc::new(Shared(Ok(fabric).into())), mpsc::channel());
            let ending = ending.into();
            report
                .send(Ok(Self { shared: shared.clone(), buffers, index, nodes, keeper, ending }))
                .ok();
            keep(&shared, finalizing).ok();
        });
        keeper.map_err(|error| LinkError::new(format!("cannot start a thread: {error}")))?;
        let cluster = started.recv().expect("the keeper reports how its start went")?;
        if cluster.nodes > NODE_LIMIT {
            let nodes = cluster.nodes;
            return Err(LinkError::new(format!("a job has 1 to {NODE_LIMIT} nodes, not {nodes}")));
        }
        Ok(Arc::new(cluster))
    }

    /// Opens a link. A team must be all of the processes, and gets this one's index.
    pub fn connect(self: &Arc<Self>, team: Option<&mut Team>) -> Result<MpiLink, LinkError> {
        let (is_own, Self { index, nodes, .. }) = (team.is_some(), &**self);
        if let Some(team) = team
            && (*team.index.get_or_insert(*index), team.nodes) != (*index, *nodes)
        {
            return Err(LinkError::new(format!(
                "the cluster's MPI makes this node {index} of {nodes}, which cannot be changed"
            )));
        }
        let line = self.shared.with(|fabric| Ok(fabric.connect(is_own)))??;
        let (has_rung, rung) = Default::default();
        let bell = Arc::new(Bell { shared: self.shared.clone(), line, has_rung, rung });
        Ok(MpiLink { cluster: self.clone(), bell })
    }

    /// Waits until MPI has been finalized, which takes all processes, or until one is lost.
    fn end(&self) {
        self.shared.with(Fabric::close).ok();
        self.keeper.unpark();
        let ending = self.ending.lock().unwrap();
        if ending.recv().is_ok() {
            ending.recv_timeout(SILENCE_LIMIT).ok();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.end();
    }
}

/// The keeper's thread: the heartbeat, and the end. After an error MPI is not finalized, since that
/// would wait for the lost process, and the launcher ends all of them when this one exits.
fn keep(shared: &Shared, finalizing: Sender<()>) -> Result<(), LinkError> {
    let mut pulsed = Instant::now();
    let mut step = |fabric: &mut Fabric| {
        if pulsed.elapsed() >= PULSE_PERIOD {
            pulsed = Instant::now();
            fabric.tick()?;
        }
        let pause = match (fabric.advance()?, fabric.is_open()) {
            (true, _) => Duration::ZERO,
            (false, true) => KEEPER_PERIOD,
            (false, false) => pause(fabric),
        };
        Ok((!fabric.wind_down()?).then_some(pause))
    };
    while let Some(pause) = shared.with(&mut step)? {
        if pause.is_zero() { thread::yield_now() } else { thread::park_timeout(pause) }
    }
    let ended = Err(LinkError::new("the cluster's MPI has been finalized"));
    let fabric = mem::replace(&mut *shared.0.lock().unwrap(), ended)?;
    finalizing.send(()).ok();
    fabric.post.mpi.finalize();
    Ok(())
}

/// How long to sleep before the next poll.
fn pause(fabric: &Fabric) -> Duration {
    (fabric.post.active.elapsed().saturating_sub(SPIN) / 16).min(LONGEST_SLEEP)
}

pub struct MpiLink {
    cluster: Arc<Cluster>,
    bell: Arc<Bell>,
}

impl Link for MpiLink {
    fn used_buffer(&mut self, capacity: usize) -> Vec<u8> {
        self.cluster.buffers.take(capacity)
    }

    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        self.bell.shared.with(|fabric| fabric.send(self.bell.line, frame))
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        self.bell.shared.with(|fabric| fabric.post.flush())
    }

    fn has_room(&self) -> bool {
        let ask = |fabric: &mut Fabric| {
            let has_room = fabric.post.has_room();
            fabric.lines.entry(self.bell.line).and_modify(|line| line.wants_room |= !has_room);
            Ok(has_room)
        };
        // The next call reports the error.
        self.bell.shared.with(ask).unwrap_or(true)
    }

    fn receive(&mut self) -> Result<Option<Bytes>, LinkError> {
        self.bell.shared.with(|fabric| {
            self.bell.fetch(fabric)?;
            Ok(fabric.lines.get_mut(&self.bell.line).and_then(|line| line.frames.pop_front()))
        })
    }

    fn doorbell(&self) -> Arc<dyn Doorbell> {
        self.bell.clone()
    }

    /// The keeper sends the rest.
    fn close(self: Box<Self>) {}
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        let hang_up = |fabric: &mut Fabric| {
            fabric.hang_up(self.bell.line)?;
            let was_last = fabric.lines.is_empty();
            if was_last { fabric.close().map(|()| true) } else { Ok(false) }
        };
        if self.bell.shared.with(hang_up).unwrap_or(true) {
            self.cluster.end();
        }
    }
}

struct Bell {
    shared: Arc<Shared>,
    line: u32,
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell {
    /// Takes in messages until one is for this line, but not for ever if it gets none of them.
    fn fetch(&self, fabric: &mut Fabric) -> Result<(), LinkError> {
        const MOST: usize = 64;
        for _ in 0..MOST {
            let is_empty = fabric.lines.get(&self.line).is_some_and(|line| line.frames.is_empty());
            if !(is_empty && fabric.advance()?) {
                break;
            }
        }
        Ok(())
    }

    /// How long to sleep, unless there is news.
    fn poll(&self, fabric: &mut Fabric) -> Result<Option<Duration>, LinkError> {
        self.fetch(fabric)?;
        let has_room = fabric.post.has_room();
        let has_news = fabric.lines.get_mut(&self.line).is_none_or(|line| {
            has_room && mem::take(&mut line.wants_room) || !line.frames.is_empty()
        });
        Ok((!has_news).then(|| pause(fabric)))
    }
}

impl Doorbell for Bell {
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
