//! A node's agent: an endpoint with no guest that stands between the node's ranks and all other nodes.
//!
//! To the ranks it is one more peer with a mailbox, and a proxy for every process on another node. So a
//! rank needs only one transport. To other agents it sends [`Message`]s. It checks all that comes from
//! outside, so a rank's engine can trust what it finds in its mailbox. It also serves one-sided
//! operations and moves long messages itself, so a rank that computes delays nobody.

mod backlog;
mod deadlock;
mod failures;
mod message;
mod peers;
mod ports;
mod proxy;
mod queries;

use std::collections::VecDeque;

use rmpi_wire::{FromRelay, JobId, NodeId, ToRelay, decode};
use rustc_hash::{FxHashMap, FxHashSet};

use backlog::Backlog;
use deadlock::DeadlockDetector;
use failures::Failures;
use message::Message;
use peers::Peers;
use ports::Ports;
use proxy::Proxy;
use queries::PendingQueries;
pub use queries::SpawnRequest;

use crate::endpoint::{Endpoint, MEMORY_LIMIT};
use crate::error::Result;
use crate::group::Group;
use crate::node::Process;
use crate::query::AgentEvent;
use crate::transport::{Inline, Mailbox, Packet, Reader};
use crate::window::RmaServer;
use crate::{Node, Platform, Sleep, Slot, sleep};

/// An announcement travels in pieces of this size, and a node may send this many pieces in all.
const ANNOUNCEMENT_PIECE: usize = 256 << 10;
const ANNOUNCEMENT_LIMIT: u32 = 256;

/// What the agent needs its host to do or to know.
#[derive(Debug)]
pub enum Event {
    /// Start a job, and then call [`Agent::spawned`].
    Spawn(SpawnRequest),
    /// No rank of the job can ever go on.
    Deadlock,
    /// What the job's node with this index has [announced](Agent::announce).
    Announcement(u32, Vec<u8>),
    /// The job has lost a node, for this reason.
    Lost(String),
    /// A job that survives that has lost the node with this index, for this reason.
    NodeLost(u32, String),
}

/// What the agent knows of another job.
enum KnownJob {
    /// With the local ranks that must be told when it ends.
    Running(FxHashSet<Slot>),
    Ended(Option<String>),
}

/// Joins a node to others. It does no I/O: frames from the relay go in by
/// [`receive`](Self::receive), and frames for it come out of [`transmit`](Self::transmit).
///
/// Like an [`Engine`](crate::Engine), it may move between threads as a whole.
pub struct Agent {
    local: Endpoint,
    reader: Reader,
    /// For each rank, the part of a control message that has come so far.
    controls: Vec<Vec<u8>>,
    backlog: Backlog,
    peers: Peers,
    jobs: FxHashMap<JobId, KnownJob>,
    proxy: Proxy,
    windows: RmaServer,
    ports: Ports,
    pending: PendingQueries,
    detector: DeadlockDetector,
    failures: Failures,
    /// What each of the job's nodes has begun to announce, and how many pieces it has sent in all.
    announcements: FxHashMap<u32, (Vec<u8>, u32)>,
    events: VecDeque<Event>,
}

impl Agent {
    /// An agent whose platform reaches the memories of all of the node's ranks. Its slot is the one
    /// after theirs.
    pub fn new(platform: Box<dyn Platform>, node: Node) -> Self {
        let runs = node.parent.iter().flat_map(|parent| Group::encoded_runs(&parent.remote));
        let parents: Vec<_> = runs.map(|(first, ..)| first.node.job()).collect();
        let slot = node.ranks;
        let mut agent = Self {
            local: Endpoint::new(platform, node, slot, MEMORY_LIMIT),
            reader: Reader::default(),
            controls: vec![Vec::new(); slot as usize],
            backlog: Backlog::default(),
            peers: Peers::default(),
            jobs: FxHashMap::default(),
            proxy: Proxy::default(),
            windows: RmaServer::default(),
            ports: Ports::default(),
            pending: PendingQueries::default(),
            detector: DeadlockDetector::default(),
            failures: Failures::default(),
            announcements: FxHashMap::default(),
            events: VecDeque::new(),
        };
        parents.into_iter().for_each(|job| _ = agent.watch_job(job, None));
        agent
    }

    fn id(&self) -> NodeId {
        self.local.node.id()
    }

    /// Takes a frame that the relay's client has passed on.
    pub fn receive(&mut self, frame: &[u8]) {
        match decode(frame) {
            // A direct link may outlast its node's session with the relay.
            Ok((FromRelay::Packet(from), _)) if self.peers.is_lost(from) => {}
            Ok((FromRelay::NodeLost { node, cause }, _)) => self.lose_node(node, cause),
            Ok((FromRelay::Packet(from), packet)) if self.watch_job(from.job(), None) => {
                if let Err(fault) = self.take_packet(from, packet) {
                    let cause = format!("node {} broke the protocol: {fault}", from.index());
                    self.end_job(from.job(), Some(cause));
                }
            }
            Ok((FromRelay::Ended { job, failure }, _)) => self.end_job(job, failure),
            Ok((FromRelay::Answer { request, result }, _)) => {
                self.take_relay_answer(request, result)
            }
            Ok(_) => {}
            Err(fault) => self.events.push_back(Event::Lost(format!("the relay failed: {fault}"))),
        }
    }

    fn take_packet(&mut self, from: NodeId, packet: &[u8]) -> Result<()> {
        let (message, data) =
            decode::<Message>(packet).map_err(|fault| error!(Intern, "{fault}"))?;
        self.peers.count_in(from, &message, packet.len())?;
        let process = |slot| Process { node: from, slot };
        match message {
            Message::Credit(bytes) => self.peers.credit(from, bytes),
            Message::Transfer(step) => self.take_step(from, step, data)?,
            Message::Query { from: slot } => self.serve(process(slot), data)?,
            Message::Reply { to } => {
                self.check_slot(to)?;
                self.backlog.send_event(&self.local, to, &AgentEvent::Reply(from), data);
            }
            Message::Detector(step) => self.take_detector_message(from, step),
            Message::Failure(message) => self.take_failure_message(from, message)?,
            Message::Announcement { last } => self.take_announcement(from, data, last)?,
        }
        Ok(())
    }

    fn check_slot(&self, slot: Slot) -> Result<()> {
        ensure!(slot < self.local.slot, Intern, "it names a rank that this node lacks");
        Ok(())
    }

    /// Makes sure that a job's end will be noticed, and told to `watcher`. False if it has ended.
    fn watch_job(&mut self, job: JobId, watcher: Option<Slot>) -> bool {
        if job == self.id().job() {
            return !self.jobs.contains_key(&job);
        }
        let known = self.jobs.entry(job).or_insert_with(|| {
            self.peers.tell_relay(&ToRelay::Watch(job));
            KnownJob::Running(FxHashSet::default())
        });
        match (known, watcher) {
            (KnownJob::Running(watchers), _) => {
                watchers.extend(watcher);
                return true;
            }
            (KnownJob::Ended(failure), Some(watcher)) => {
                let event = AgentEvent::Ended { job, failure: failure.clone() };
                self.backlog.send_event(&self.local, watcher, &event, &[]);
            }
            (KnownJob::Ended(_), None) => {}
        }
        false
    }

    fn runs(jobs: &FxHashMap<JobId, KnownJob>, job: JobId) -> bool {
        matches!(jobs.get(&job), Some(KnownJob::Running(_)))
    }

    /// Forgets a job, and tells those who watch it.
    fn end_job(&mut self, job: JobId, failure: Option<String>) {
        if matches!(self.jobs.get(&job), Some(KnownJob::Ended(_))) {
            return;
        }
        let known = self.jobs.insert(job, KnownJob::Ended(failure.clone()));
        // The ranks of a deadlocked job must stay asleep, so that they can describe their waits.
        if let (Some(KnownJob::Running(watchers)), false) = (known, self.detector.has_concluded()) {
            watchers.into_iter().for_each(|watcher| _ = self.watch_job(job, Some(watcher)));
        }
        self.peers.forget(job);
        self.proxy.forget(&self.local, |process| process.node.job() == job);
        self.windows.forget(&self.local, job);
        self.ports.forget(|process| process.node.job() == job);
        self.detector.abandon_wave();
        if job == self.id().job() {
            self.events.push_back(Event::Lost(failure.unwrap_or("the relay ended it".into())));
        }
    }

    /// Takes what the ranks have posted, and posts what they have room for.
    pub fn advance(&mut self) {
        let mut count = 0;
        while count < Reader::BACKLOG && self.has_readable_packet() {
            let mut cell: Inline = [0; _];
            let (packet, from, whole) = self.reader.read(Mailbox::own(&self.local), &mut cell);
            let (to, payload) = whole.split(&*self.local.host);
            if let Packet::Control { last } = packet {
                payload.append_to(&*self.local.host, &mut self.controls[from as usize]);
                if last {
                    let control = std::mem::take(&mut self.controls[from as usize]);
                    self.take_query(from, to.node, &control);
                }
            } else {
                self.forward(from, to, packet, &payload);
            }
            self.reader.advance(Mailbox::own(&self.local), whole.len());
            count += 1;
        }
        if self.has_failure_news() {
            self.pass_on_failures();
        }
        for (origin, number) in self.windows.take_granted(&self.local) {
            self.reply(origin, number, Ok(Vec::new()));
        }
        self.backlog.flush(&self.local);
    }

    /// Leaving packets in the mailbox slows the ranks down to the pace of the network.
    fn has_readable_packet(&self) -> bool {
        !self.peers.is_full() && self.reader.has_packet(Mailbox::own(&self.local))
    }

    /// The next frame for the relay. Call it only while the link has room. For a long frame it asks
    /// `buffer` for a vector of a given length to reuse, whose contents do not matter.
    pub fn transmit(&mut self, buffer: impl FnOnce(usize) -> Vec<u8>) -> Option<Vec<u8>> {
        self.peers.next_frame(&self.local, &mut self.backlog, buffer)
    }

    /// The word to sleep on until a rank has something for the agent. The host must also end the sleep
    /// when a frame comes, and when the link has room again. `None` if there is work already, and it
    /// should call [`advance`](Self::advance) again.
    pub fn prepare_to_sleep(&self) -> Option<Sleep> {
        let local = &self.local;
        sleep::begin(&local.host, &local.map, local.slot, || {
            for owner in self.backlog.full_ranks().chain(self.windows.contested_owners()) {
                sleep::join_waiters(&*local.host, &local.map, owner, local.slot);
            }
            self.reader.is_being_written(Mailbox::own(local))
                || self.has_readable_packet()
                || self.has_failure_news()
                || self.backlog.has_room(local)
                || self.windows.has_grant(local)
        })
    }

    /// Does what depends on time. Call it about every 50 ms.
    pub fn tick(&mut self) {
        for (caller, number, error) in self.ports.take_expired(self.local.host.now()) {
            self.reply(caller, number, Err(error));
        }
        self.peers.tick();
        self.lift_throttles();
        self.look_for_deadlock();
    }

    /// The next thing for the host to do or to know.
    pub fn event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Broadcasts bytes of the host's own to the job's other nodes, ahead of any message that waits.
    pub fn announce(&mut self, bytes: &[u8]) {
        let pieces = bytes.len().div_ceil(ANNOUNCEMENT_PIECE);
        for node in self.local.node.job_nodes().filter(|&node| node != self.local.node.id()) {
            for (at, piece) in bytes.chunks(ANNOUNCEMENT_PIECE).enumerate() {
                self.peers.send(node, &Message::Announcement { last: at + 1 == pieces }, piece);
            }
        }
    }

    fn take_announcement(&mut self, from: NodeId, piece: &[u8], last: bool) -> Result<()> {
        ensure!(
            self.local.node.is_of_job(from),
            Intern,
            "it speaks for a job that it is no part of"
        );
        let (begun, pieces) = self.announcements.entry(from.index()).or_default();
        *pieces += 1;
        ensure!(*pieces <= ANNOUNCEMENT_LIMIT, Intern, "it announces too much");
        begun.extend(piece);
        if last {
            self.events.push_back(Event::Announcement(from.index(), std::mem::take(begun)));
        }
        Ok(())
    }

    /// Whether all that the ranks have sent has been transmitted.
    pub fn is_drained(&self) -> bool {
        !self.reader.has_packet(Mailbox::own(&self.local))
            && self.peers.is_drained()
            && !self.has_failure_news()
    }

    /// Gives the node's last frames: its announcement, if that has not left, and the frame that tells
    /// the relay that it leaves, with the cause if the job has failed. Nothing is transmitted after
    /// these.
    pub fn leave(&mut self, failure: Option<String>) -> Vec<Vec<u8>> {
        self.peers.tell_relay(&ToRelay::Leave(failure));
        self.peers.close()
    }
}
