//! A node's agent: an engine with no guest that stands between its ranks and all other nodes.
//!
//! To the ranks it is one more peer with a mailbox, which plays the part of every process that they
//! cannot reach. To other agents it speaks in [`Message`]s. It checks all that comes from outside, so
//! a rank's engine can trust what it finds in its mailbox. It also serves one-sided operations and
//! moves long messages itself, so a rank that computes delays nobody.

mod census;
mod mail;
mod message;
mod peers;
mod ports;
mod proxy;
mod questions;

use std::collections::VecDeque;

use rmpi_wire::{FromRelay, JobId, NodeId, ToRelay, decode};
use rustc_hash::{FxHashMap, FxHashSet};

use census::Census;
use mail::Mail;
use message::Message;
use peers::Peers;
use ports::Ports;
use proxy::Proxy;
use questions::Pending;
pub use questions::SpawnRequest;

use crate::error::Result;
use crate::far::talk::Tidings;
use crate::node::Process;
use crate::rank::Rank;
use crate::transport::{Inline, Packet, Reader};
use crate::window::Keeper;
use crate::{Node, Platform, Settings, Sleep, Slot, sleep};

/// An announcement travels in pieces of this size, and a node may send so many.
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
}

/// What the agent knows of another job.
enum Acquaintance {
    /// With the ranks that want to hear of its end.
    Running(FxHashSet<Slot>),
    Ended(Option<String>),
}

/// Joins a node to others. It does no I/O: frames from the relay go in by
/// [`receive`](Self::receive), and frames for it come out of [`transmit`](Self::transmit).
///
/// Like an [`Engine`](crate::Engine), it may move between threads as a whole.
pub struct Agent {
    rank: Rank,
    reader: Reader,
    /// The note that each rank has begun.
    notes: Vec<Vec<u8>>,
    mail: Mail,
    peers: Peers,
    jobs: FxHashMap<JobId, Acquaintance>,
    proxy: Proxy,
    windows: Keeper,
    ports: Ports,
    pending: Pending,
    census: Census,
    /// What each of the job's nodes has begun to announce, and how many pieces it has sent in all.
    announcements: FxHashMap<u32, (Vec<u8>, u32)>,
    events: VecDeque<Event>,
}

impl Agent {
    /// An agent whose seams reach all of the node's ranks. Its slot is the one after theirs.
    pub fn new(seams: Box<dyn Platform>, node: Node) -> Self {
        let (slot, parents) = (node.ranks, node.parent_jobs());
        let mut agent = Self {
            rank: Rank::new(seams, node, slot, Settings::default()),
            reader: Reader::default(),
            notes: vec![Vec::new(); slot as usize],
            mail: Mail::default(),
            peers: Peers::default(),
            jobs: FxHashMap::default(),
            proxy: Proxy::default(),
            windows: Keeper::default(),
            ports: Ports::default(),
            pending: Pending::default(),
            census: Census::default(),
            announcements: FxHashMap::default(),
            events: VecDeque::new(),
        };
        parents.into_iter().for_each(|job| _ = agent.meet(job, None));
        agent
    }

    fn id(&self) -> NodeId {
        self.rank.node.id()
    }

    /// Takes a frame that the relay's client has passed on.
    pub fn receive(&mut self, frame: &[u8]) {
        match decode(frame) {
            Ok((FromRelay::Packet(from), packet)) if self.meet(from.job(), None) => {
                if let Err(fault) = self.take_packet(from, packet) {
                    let cause = format!("node {} broke the protocol: {fault}", from.index());
                    self.lose(from.job(), Some(cause));
                }
            }
            Ok((FromRelay::Ended { job, failure }, _)) => self.lose(job, failure),
            Ok((FromRelay::Answer { ask, result }, _)) => self.take_relay_answer(ask, result),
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
            Message::Question { from: slot } => self.serve(process(slot), data)?,
            Message::Answer { to } => {
                self.check_slot(to)?;
                self.mail.tell(&self.rank, to, &Tidings::Answer(from), data);
            }
            Message::Census(step) => self.take_census_step(from, step),
            Message::Announcement { last } => self.take_announcement(from, data, last)?,
        }
        Ok(())
    }

    fn check_slot(&self, slot: Slot) -> Result<()> {
        ensure!(slot < self.rank.slot, Intern, "it names a rank that this node lacks");
        Ok(())
    }

    /// Makes sure that a job's end will be noticed, and told to `watcher`. False if it has ended.
    fn meet(&mut self, job: JobId, watcher: Option<Slot>) -> bool {
        if job == self.id().job() {
            return !self.jobs.contains_key(&job);
        }
        let known = self.jobs.entry(job).or_insert_with(|| {
            self.peers.tell_relay(&ToRelay::Watch(job));
            Acquaintance::Running(FxHashSet::default())
        });
        match (known, watcher) {
            (Acquaintance::Running(watchers), _) => {
                watchers.extend(watcher);
                return true;
            }
            (Acquaintance::Ended(failure), Some(watcher)) => {
                let tidings = Tidings::Ended { job, failure: failure.clone() };
                self.mail.tell(&self.rank, watcher, &tidings, &[]);
            }
            (Acquaintance::Ended(_), None) => {}
        }
        false
    }

    /// Forgets a job, and tells those who watch it.
    fn lose(&mut self, job: JobId, failure: Option<String>) {
        if matches!(self.jobs.get(&job), Some(Acquaintance::Ended(_))) {
            return;
        }
        if let Some(Acquaintance::Running(watchers)) =
            self.jobs.insert(job, Acquaintance::Ended(failure.clone()))
 // Deadlocked ranks stay as they are, to describe their waits.
 && !self.census.has_concluded()
        {
            watchers.into_iter().for_each(|watcher| _ = self.meet(job, Some(watcher)));
        }
        self.peers.forget(job);
        self.proxy.forget(&self.rank, job);
        self.windows.forget(&self.rank, job);
        self.ports.forget(job);
        self.census.abandon_wave();
        if job == self.id().job() {
            self.events.push_back(Event::Lost(failure.unwrap_or("the relay ended it".into())));
        }
    }

    /// Takes what the ranks have posted, and posts what they have room for.
    pub fn advance(&mut self) {
        let mut count = 0;
        while count < Reader::BACKLOG && self.has_readable_packet() {
            let mut cell: Inline = [0; _];
            let (packet, from, whole) =
                self.reader.read(self.rank.mailbox(self.rank.slot), &mut cell);
            let (to, payload) = whole.split(&*self.rank.seams);
            if let Packet::Note { last } = packet {
                payload.append_to(&*self.rank.seams, &mut self.notes[from as usize]);
                if last {
                    let note = std::mem::take(&mut self.notes[from as usize]);
                    self.take_question(from, to.node, &note);
                }
            } else {
                self.forward(from, to, packet, &payload);
            }
            self.reader.advance(self.rank.mailbox(self.rank.slot), whole.len());
            count += 1;
        }
        for (origin, number) in self.windows.take_granted(&self.rank) {
            self.answer(origin, number, Ok(Vec::new()));
        }
        self.mail.flush(&self.rank);
    }

    /// Leaving packets in the mailbox slows the ranks down to the pace of the network.
    fn has_readable_packet(&self) -> bool {
        !self.peers.is_full() && self.reader.has_packet(self.rank.mailbox(self.rank.slot))
    }

    /// The next frame for the relay. Call it only while the link has room. A long frame is built in
    /// what `buffer` gives for its length, whatever that holds.
    pub fn transmit(&mut self, buffer: impl FnOnce(usize) -> Vec<u8>) -> Option<Vec<u8>> {
        self.peers.next_frame(&self.rank, &mut self.mail, buffer)
    }

    /// How to sleep until a rank has something for the agent; the host also ends the sleep for a
    /// frame, and for room in the link. `None` if it should [`advance`](Self::advance) again.
    pub fn prepare_to_sleep(&self) -> Option<Sleep> {
        let rank = &self.rank;
        sleep::begin(&rank.seams, &rank.map, rank.slot, || {
            for owner in self.mail.full_ranks().chain(self.windows.contested_owners()) {
                sleep::join_crowd(&*rank.seams, &rank.map, owner, rank.slot);
            }
            self.has_readable_packet() || self.mail.has_room(rank) || self.windows.has_grant(rank)
        })
    }

    /// Does what depends on time. Call it about every 50 ms.
    pub fn tick(&mut self) {
        for (caller, number, error) in self.ports.take_expired(self.rank.seams.now()) {
            self.answer(caller, number, Err(error));
        }
        self.lift_hushes();
        self.look_for_deadlock();
    }

    /// The next thing for the host to do or to know.
    pub fn event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Tells the job's other nodes something, ahead of any message that waits.
    pub fn announce(&mut self, bytes: &[u8]) {
        let pieces = bytes.len().div_ceil(ANNOUNCEMENT_PIECE);
        for node in self.rank.node.job_nodes().filter(|&node| node != self.rank.node.id()) {
            for (at, piece) in bytes.chunks(ANNOUNCEMENT_PIECE).enumerate() {
                self.peers.send(node, &Message::Announcement { last: at + 1 == pieces }, piece);
            }
        }
    }

    fn take_announcement(&mut self, from: NodeId, piece: &[u8], last: bool) -> Result<()> {
        ensure!(
            self.rank.node.is_of_job(from),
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
        !self.reader.has_packet(self.rank.mailbox(self.rank.slot)) && self.peers.is_drained()
    }

    /// Makes the node's last frames: its announcement, if that has not left, and its farewell, with
    /// the cause if the job failed. Nothing else is transmitted from then on.
    pub fn leave(&mut self, failure: Option<String>) -> Vec<Vec<u8>> {
        self.peers.tell_relay(&ToRelay::Leave(failure));
        self.peers.close()
    }
}
