//! Drives a node's agent, and carries its frames over a link.
//!
//! A thread of its own waits for the network. A rank that has something to send does the agent's
//! work itself, which saves waking that thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rmpi_engine::Node;
use rmpi_node::Envoy;

use super::seams::RankSeams;
use crate::Outcome;
use crate::cluster::{Doorbell, Link, LinkError};

/// The time between the agent's looks at its clock.
const TICK: Duration = Duration::from_millis(50);
/// So many frames are read before the agent gets to answer them.
const BATCH: usize = 16;

pub struct Embassy {
    desk: Mutex<Desk>,
    doorbell: Arc<dyn Doorbell>,
    closed: AtomicBool,
    /// Is woken when the envoy has heard something.
    monitor: Thread,
}

struct Desk {
    envoy: Envoy,
    /// `None` once it has failed or been closed.
    link: Option<Box<dyn Link>>,
}

// SAFETY: an envoy is `!Send` only for `Rc`s that never leave it, so they all move together, and
// its seams are `RankSeams`, which are `Send`.
unsafe impl Send for Desk {}

impl Embassy {
    /// An embassy whose monitor is this thread.
    pub fn new(seams: RankSeams, node: &Node, link: Box<dyn Link>) -> Arc<Self> {
        Arc::new(Self {
            doorbell: link.doorbell(),
            desk: Mutex::new(Desk { envoy: Envoy::new(Box::new(seams), node), link: Some(link) }),
            closed: AtomicBool::new(false),
            monitor: thread::current(),
        })
    }

    fn desk(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap()
    }

    /// The body of the embassy's thread, which lasts until [`close`](Self::close).
    pub fn serve(&self) {
        let mut due = Instant::now();
        while !self.closed.load(Ordering::SeqCst) {
            let (mut desk, now) = (self.desk(), Instant::now());
            if now >= due {
                desk.envoy.agent.tick();
                due = now + TICK;
            }
            let is_idle = self.work(&mut desk, BATCH);
            let is_linked = desk.link.is_some();
            drop(desk);
            if !is_linked {
                return;
            }
            if is_idle {
                self.doorbell.wait(due - now);
            }
        }
    }

    /// Ends the agent's sleep.
    pub fn wake(&self) {
        let is_idle = match self.desk.try_lock() {
            Ok(mut desk) => self.work(&mut desk, 0),
            Err(TryLockError::WouldBlock | TryLockError::Poisoned(_)) => false,
        };
        if !is_idle {
            self.doorbell.ring();
        }
    }

    /// Lets the monitor ask the envoy something, and sends what that has led to.
    pub fn consult<T>(&self, question: impl FnOnce(&mut Envoy) -> T) -> T {
        let mut desk = self.desk();
        let answer = question(&mut desk.envoy);
        if !self.work(&mut desk, 0) {
            self.doorbell.ring();
        }
        answer
    }

    /// Reads up to `frames` frames, and writes some. True if nothing is left to do.
    fn work(&self, desk: &mut Desk, frames: usize) -> bool {
        let Desk { envoy, link: Some(link) } = desk else { return true };
        let result = catch_unwind(AssertUnwindSafe(|| exchange(envoy, &mut **link, frames)))
            .map_or(Err("the node's agent met a fault in rmpi-wasm itself".into()), |result| {
                result.map_err(|error| error.to_string())
            });
        if envoy.listen() || result.is_err() {
            self.monitor.unpark();
        }
        result.unwrap_or_else(|cause| {
            desk.envoy.lose(cause);
            desk.link = None;
            true
        })
    }

    /// Tells the others how the job has ended. From then on the agent touches no rank's memory.
    pub fn close(&self, outcome: &Outcome) {
        self.closed.store(true, Ordering::SeqCst);
        self.doorbell.ring();
        let mut desk = self.desk();
        let (frames, link) = (desk.envoy.leave(outcome), desk.link.take());
        drop(desk);
        if let Some(mut link) = link
            && frames.into_iter().try_for_each(|frame| link.send(frame)).is_ok()
        {
            link.close();
        }
    }
}

fn exchange(
    Envoy { agent, .. }: &mut Envoy,
    link: &mut dyn Link,
    frames: usize,
) -> Result<bool, LinkError> {
    let mut read = 0;
    while read < frames
        && let Some(frame) = link.receive()?
    {
        agent.receive(&frame);
        read += 1;
    }
    agent.advance();
    let mut written = 0;
    link.flush()?;
    while written < BATCH
        && link.has_room()
        && let Some(frame) = agent.transmit(|len| link.used_buffer(len))
    {
        link.send(frame)?;
        written += 1;
    }
    let may_have_more = written == BATCH || !link.has_room();
    if written > 0 {
        link.flush()?;
    }
    let has_more = read == BATCH || (may_have_more && link.has_room());
    Ok(!has_more && agent.prepare_to_sleep().is_some())
}
