//! The progress thread, which drives a node's [`Agent`] and carries its frames over a [`Link`].
//!
//! The thread waits for the network. A rank that has something to send does the agent's work itself,
//! which saves waking the thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use rmpi_engine::{Agent, Event as AgentEvent, Node};
use rmpi_node::Event;

use super::events::EventSender;
use super::platform::NativePlatform;
use crate::cluster::{Doorbell, Link, LinkError};

/// The time between calls of [`Agent::tick`].
const TICK: Duration = Duration::from_millis(50);
/// The most frames that are read, or written, before the other direction gets its turn.
const BATCH: usize = 16;

pub struct Progress {
    endpoint: Mutex<Endpoint>,
    doorbell: Arc<dyn Doorbell>,
    closed: AtomicBool,
    events: EventSender,
}

struct Endpoint {
    agent: Agent,
    /// `None` once it has failed or been closed.
    link: Option<Box<dyn Link>>,
}

// SAFETY: an agent is `!Send` only for `Rc`s that never leave it, so they all move together, and
// its platform is a `NativePlatform`, which is `Send`.
unsafe impl Send for Endpoint {}

impl Progress {
    pub fn new(
        platform: NativePlatform,
        node: &Node,
        link: Box<dyn Link>,
        events: &EventSender,
    ) -> Arc<Self> {
        let (agent, doorbell) = (Agent::new(Box::new(platform), node.clone()), link.doorbell());
        let endpoint = Mutex::new(Endpoint { agent, link: Some(link) });
        Arc::new(Self { endpoint, doorbell, closed: false.into(), events: events.clone() })
    }

    fn endpoint(&self) -> MutexGuard<'_, Endpoint> {
        self.endpoint.lock().unwrap()
    }

    /// The body of the progress thread, which lasts until [`close`](Self::close).
    pub fn serve(&self) {
        let mut due = Instant::now();
        while !self.closed.load(Ordering::SeqCst) {
            let (mut endpoint, now) = (self.endpoint(), Instant::now());
            if now >= due {
                endpoint.agent.tick();
                due = now + TICK;
            }
            let is_idle = self.work(&mut endpoint, BATCH);
            let is_linked = endpoint.link.is_some();
            drop(endpoint);
            if !is_linked {
                return;
            }
            if is_idle {
                self.doorbell.wait(due - now);
            }
        }
    }

    /// Has the agent serve its mailbox: on the caller's thread if the agent is free, and else on
    /// its own.
    pub fn wake(&self) {
        let is_idle = match self.endpoint.try_lock() {
            Ok(mut endpoint) => self.work(&mut endpoint, 0),
            Err(TryLockError::WouldBlock | TryLockError::Poisoned(_)) => false,
        };
        if !is_idle {
            self.doorbell.ring();
        }
    }

    /// Lets the monitor call the agent, and transmits the frames that the call has led to.
    pub fn with_agent<T>(&self, call: impl FnOnce(&mut Agent) -> T) -> T {
        let mut endpoint = self.endpoint();
        let answer = call(&mut endpoint.agent);
        if !self.work(&mut endpoint, 0) {
            self.doorbell.ring();
        }
        answer
    }

    /// Reads up to `frames` frames, and writes some. True if nothing is left to do.
    fn work(&self, endpoint: &mut Endpoint, frames: usize) -> bool {
        let Endpoint { agent, link: Some(link) } = endpoint else { return true };
        let result = catch_unwind(AssertUnwindSafe(|| exchange(agent, &mut **link, frames)))
            .map_or(Err("the node's agent met a fault in rmpi-wasm itself".into()), |result| {
                result.map_err(|error| error.to_string())
            });
        while let Some(event) = agent.event() {
            self.events.send(Event::Agent(event));
        }
        result.unwrap_or_else(|cause| {
            self.events.send(Event::Agent(AgentEvent::Lost(cause)));
            endpoint.link = None;
            true
        })
    }

    /// Leaves the network, with the reason if the job has failed. From then on the agent touches no
    /// rank's memory.
    pub fn close(&self, failure: Option<String>) {
        self.closed.store(true, Ordering::SeqCst);
        self.doorbell.ring();
        let mut endpoint = self.endpoint();
        let (frames, link) = (endpoint.agent.leave(failure), endpoint.link.take());
        drop(endpoint);
        if let Some(mut link) = link
            && frames.into_iter().try_for_each(|frame| link.send(frame)).is_ok()
        {
            link.close();
        }
    }
}

fn exchange(agent: &mut Agent, link: &mut dyn Link, frames: usize) -> Result<bool, LinkError> {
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
