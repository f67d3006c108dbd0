//! The progress thread, which drives a node's [`Agent`] and carries its frames over a [`Link`].
//!
//! A rank that has something to send does the agent's work itself, and so does a worker whose ranks
//! wait. That saves waking the thread, which waits for the network only while no worker polls it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rmpi_engine::{Agent, Event as AgentEvent, Node};
use rmpi_executor::Network;
use rmpi_node::Event;

use super::events::EventSender;
use super::platform::NativePlatform;
use crate::cluster::{Doorbell, Link, LinkError};

/// The time between calls of [`Agent::tick`].
const TICK: Duration = Duration::from_millis(50);
/// The most frames that are read, or written, before the other direction gets its turn.
const BATCH: usize = 16;
/// The thread takes the link back when no worker has polled it for this long, as when all compute.
const TAKEOVER: Duration = Duration::from_micros(500);

pub struct Progress {
    endpoint: Mutex<Endpoint>,
    doorbell: Arc<dyn Doorbell>,
    closed: AtomicBool,
    /// Whether the agent has work that nobody has begun. Whoever unlocks the endpoint looks here.
    is_wanted: AtomicBool,
    /// How many threads wait for the endpoint, which workers that poll would starve.
    waiters: AtomicUsize,
    /// Whether a worker has polled since the thread last looked.
    is_polled: AtomicBool,
    /// Whether one is polling now, which with long frames outlasts [`TAKEOVER`].
    is_in_poll: AtomicBool,
    /// Whether the thread is amid a run of frames, which a worker that waits should take over.
    is_busy: AtomicBool,
    /// Whether the thread waits at the doorbell, where each frame would wake it.
    is_listening: AtomicBool,
    thread: OnceLock<Thread>,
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
        let executor = platform.executor.clone();
        let (agent, doorbell) = (Agent::new(Box::new(platform), node.clone()), link.doorbell());
        let progress = Arc::new(Self {
            endpoint: Mutex::new(Endpoint { agent, link: Some(link) }),
            doorbell,
            closed: false.into(),
            is_wanted: false.into(),
            waiters: 0.into(),
            is_polled: false.into(),
            is_in_poll: false.into(),
            is_busy: false.into(),
            is_listening: false.into(),
            thread: OnceLock::new(),
            events: events.clone(),
        });
        executor.set_network(Arc::<Self>::downgrade(&progress));
        progress
    }

    fn endpoint(&self) -> MutexGuard<'_, Endpoint> {
        self.waiters.fetch_add(1, Relaxed);
        let endpoint = self.endpoint.lock().unwrap();
        self.waiters.fetch_sub(1, Relaxed);
        endpoint
    }

    /// The body of the progress thread, which lasts until [`close`](Self::close).
    pub fn serve(&self) {
        self.thread.get_or_init(thread::current);
        let mut due = Instant::now();
        while !self.closed.load(SeqCst) {
            let now = Instant::now();
            if now >= due {
                self.with_agent(Agent::tick);
                due = now + TICK;
            }
            let is_polled = self.is_polled.swap(false, SeqCst) || self.is_in_poll.load(SeqCst);
            if is_polled {
                thread::park_timeout(TAKEOVER);
                continue;
            }
            let mut endpoint = self.endpoint();
            let Exchange { has_traffic, is_idle } = self.work(&mut endpoint, BATCH);
            self.is_busy.store(has_traffic && !is_idle, Relaxed);
            let is_linked = endpoint.link.is_some();
            drop(endpoint);
            if !is_linked {
                return;
            }
            self.do_wanted_work();
            if is_idle {
                self.is_listening.store(true, Relaxed);
                self.doorbell.wait(due - now);
                self.is_listening.store(false, Relaxed);
            }
        }
    }

    /// Has the agent serve its mailbox: on the caller's thread if the agent is free, and else on
    /// the one that has it.
    pub fn wake(&self) {
        self.is_wanted.store(true, SeqCst);
        self.do_wanted_work();
    }

    fn do_wanted_work(&self) {
        loop {
            // Orders the flag with the lock, so that a waker or the lock's holder sees the other.
            fence(SeqCst);
            let endpoint = self.is_wanted.load(SeqCst).then(|| self.endpoint.try_lock());
            let Some(Ok(mut endpoint)) = endpoint else { return };
            self.is_wanted.store(false, SeqCst);
            if !self.work(&mut endpoint, 0).is_idle {
                self.doorbell.ring();
            }
        }
    }

    /// Lets the monitor call the agent, and transmits the frames that the call has led to.
    pub fn with_agent<T>(&self, call: impl FnOnce(&mut Agent) -> T) -> T {
        let answer = call(&mut self.endpoint().agent);
        self.wake();
        answer
    }

    /// Reads up to `frames` frames, and writes some.
    fn work(&self, endpoint: &mut Endpoint, frames: usize) -> Exchange {
        let Endpoint { agent, link: Some(link) } = endpoint else { return Exchange::NONE };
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
            Exchange::NONE
        })
    }

    /// Leaves the network, with the reason if the job has failed. From then on the agent touches no
    /// rank's memory.
    pub fn close(&self, failure: Option<String>) {
        self.closed.store(true, SeqCst);
        self.stop_polling();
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

impl Network for Progress {
    fn poll(&self) -> bool {
        self.is_polled.store(true, Relaxed);
        if self.is_listening.load(Relaxed) && self.is_listening.swap(false, Relaxed) {
            self.doorbell.ring();
        }
        let endpoint = (self.waiters.load(Relaxed) == 0).then(|| self.endpoint.try_lock());
        let Some(Ok(mut endpoint)) = endpoint else { return self.is_busy.load(Relaxed) };
        self.is_busy.store(false, Relaxed);
        self.is_in_poll.store(true, Relaxed);
        let Exchange { has_traffic, is_idle } = self.work(&mut endpoint, BATCH);
        self.is_polled.store(true, Relaxed);
        self.is_in_poll.store(false, Relaxed);
        drop(endpoint);
        if !is_idle {
            self.doorbell.ring();
        }
        self.do_wanted_work();
        has_traffic
    }

    fn stop_polling(&self) {
        self.is_polled.store(false, SeqCst);
        self.thread.get().inspect(|thread| thread.unpark());
    }
}

struct Exchange {
    /// Whether any frame came or went.
    has_traffic: bool,
    /// Whether nothing is left to do.
    is_idle: bool,
}

impl Exchange {
    const NONE: Self = Self { has_traffic: false, is_idle: true };
}

fn exchange(agent: &mut Agent, link: &mut dyn Link, frames: usize) -> Result<Exchange, LinkError> {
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
    let is_idle = !has_more && agent.prepare_to_sleep().is_some();
    Ok(Exchange { has_traffic: read + written > 0, is_idle })
}
