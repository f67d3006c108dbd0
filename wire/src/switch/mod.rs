//! A relay's logic for one name space. Everything from a connection is hostile.

mod directory;
mod gathering;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use bytes::{Bytes, BytesMut};

use crate::words::inert;
use crate::{
    FRAME_LIMIT, FromRelay, JobId, NodeId, PACKET_HEADER, Seat, ToRelay, address, decode, encode,
    greeting, stamp,
};
use directory::Directory;
pub use directory::PUBLISHED_LIMIT;
use gathering::{Gathering, Member};

/// The caller's number for a connection.
pub type Connection = u64;

/// Gathers nodes into jobs, routes their packets, and keeps their names.
///
/// Give it each frame and each lost connection, and after either send all that
/// [`poll`](Self::poll) yields, in order. The heartbeat is the caller's, as is flow control.
pub struct Switch {
    random: Box<dyn FnMut() -> u64 + Send>,
    peers: BTreeMap<Connection, Peer>,
    gatherings: BTreeMap<String, Gathering>,
    jobs: BTreeMap<JobId, Job>,
    directory: Directory,
    outgoing: VecDeque<(Connection, Bytes)>,
}

enum Peer {
    /// For the other nodes of the job with this name.
    Waiting(String),
    Seated {
        node: NodeId,
        label: String,
        watched: BTreeSet<JobId>,
    },
    /// It has left or been refused, and whatever else it sends is ignored.
    Dismissed,
}

/// A job that has started, and still has a node.
struct Job {
    /// By index, those that are still here.
    nodes: BTreeMap<u32, Connection>,
    watchers: BTreeSet<Connection>,
    /// Once this is set, the job is over for outsiders.
    failure: Option<String>,
    /// Whether it is over for its own nodes too.
    has_lost_node: bool,
}

impl Switch {
    /// An empty name space. Jobs' names and secrets come from `random`, and must be unguessable.
    pub fn new(random: impl FnMut() -> u64 + Send + 'static) -> Self {
        Self {
            random: Box::new(random),
            peers: BTreeMap::new(),
            gatherings: BTreeMap::new(),
            jobs: BTreeMap::new(),
            directory: Directory::default(),
            outgoing: VecDeque::new(),
        }
    }

    /// Takes a frame, which is a greeting if the connection is new. A packet is stamped in place,
    /// unless its buffer is shared.
    pub fn receive(&mut self, connection: Connection, frame: impl Into<Bytes>) {
        if let Err(why) = self.handle(connection, frame.into()) {
            self.refuse(connection, &why);
        }
    }

    /// If the frame is a packet to pass on, its destination and the header that it gets. A caller
    /// may then send it itself, and not give it to [`receive`](Self::receive).
    pub fn route(
        &self,
        connection: Connection,
        frame: &[u8],
    ) -> Option<(Connection, [u8; PACKET_HEADER])> {
        let to = address(frame).filter(|_| frame.len() <= FRAME_LIMIT)?;
        let from = self.seat(connection)?;
        let (source, target) = (self.jobs.get(&from.job())?, self.jobs.get(&to.job())?);
        let is_open = if from.job() == to.job() {
            !source.has_lost_node
        } else {
            source.failure.is_none() && target.failure.is_none()
        };
        target.nodes.get(&to.index()).filter(|_| is_open).map(|&target| (target, stamp(from)))
    }

    /// Sends a connection away, and tells it why.
    pub fn refuse(&mut self, connection: Connection, why: &str) {
        if !self.has_dismissed(connection) {
            self.send(connection, &FromRelay::Refused(why.into()));
            self.disconnect(connection, &format!("was refused: {why}"));
            self.peers.insert(connection, Peer::Dismissed);
        }
    }

    /// Forgets a connection, as must be done for each in the end. If its node has not left, the
    /// job fails with `why`, which follows the node's name: "closed its connection".
    pub fn disconnect(&mut self, connection: Connection, why: &str) {
        self.dismiss(connection, Some(why), true);
        self.peers.remove(&connection);
    }

    /// The next frame to send.
    pub fn poll(&mut self) -> Option<(Connection, Bytes)> {
        self.outgoing.pop_front()
    }

    /// The address of a connection's node, from its job's start until it leaves.
    pub fn seat(&self, connection: Connection) -> Option<NodeId> {
        match self.peers.get(&connection)? {
            Peer::Seated { node, .. } => Some(*node),
            _ => None,
        }
    }

    /// Whether a connection has left or been refused, so that it only remains to close it.
    pub fn has_dismissed(&self, connection: Connection) -> bool {
        matches!(self.peers.get(&connection), Some(Peer::Dismissed))
    }

    /// Whether it holds nothing, as when every connection has been forgotten.
    pub fn is_empty(&self) -> bool {
        self.peers.is_empty() && self.gatherings.is_empty() && self.jobs.is_empty()
    }

    fn send(&mut self, connection: Connection, frame: &FromRelay) {
        self.outgoing.push_back((connection, encode(frame, Vec::new()).into()));
    }

    fn handle(&mut self, connection: Connection, frame: Bytes) -> Result<(), String> {
        if let Some((target, header)) = self.route(connection, &frame) {
            let mut frame = BytesMut::from(frame);
            frame[..PACKET_HEADER].copy_from_slice(&header);
            self.outgoing.push_back((target, frame.freeze()));
            return Ok(());
        }
        if frame.len() > FRAME_LIMIT {
            return Err(format!("a frame is longer than {FRAME_LIMIT} bytes"));
        }
        let own = match self.peers.get(&connection) {
            None => return self.greet(connection, &frame),
            Some(Peer::Dismissed) => return Ok(()),
            Some(Peer::Waiting(_)) => None,
            Some(Peer::Seated { node, .. }) => Some(node.job()),
        };
        let (ask, result) = match (decode(&frame).map_err(|error| error.to_string())?.0, own) {
            (ToRelay::Publish { ask, service, port }, Some(own)) => {
                match &self.jobs[&own].failure {
                    None => (ask, self.directory.publish(own, service, port)),
                    Some(_) => (ask, Err("the job has failed".into())),
                }
            }
            (ToRelay::Unpublish { ask, service, port }, Some(own)) => {
                (ask, self.directory.unpublish(own, &service, port))
            }
            (ToRelay::Lookup { ask, service }, Some(_)) => (ask, self.directory.lookup(&service)),
            (other, _) => return self.obey(connection, own, other),
        };
        self.send(connection, &FromRelay::Answer { ask, result });
        Ok(())
    }

    /// Acts on a frame that is no question.
    fn obey(
        &mut self,
        connection: Connection,
        own: Option<JobId>,
        frame: ToRelay,
    ) -> Result<(), String> {
        match (frame, own) {
            (ToRelay::Pulse, _) => {}
            (ToRelay::Leave(why), _) => {
                let why = why.map(|why| format!("failed: {}", inert(&why)));
                self.dismiss(connection, why.as_deref(), false);
            }
            (ToRelay::Packet(to), Some(own)) if to.job() == own => {}
            (ToRelay::Packet(to), Some(_)) => drop(self.tell_if_over(connection, to.job())),
            (ToRelay::Watch(job), Some(own)) if job == own => {}
            (ToRelay::Watch(job), Some(_)) => self.watch(connection, job),
            (ToRelay::Version(_), _) => return Err("it introduced itself twice".into()),
            _ => return Err("it sent a frame before its job had started".into()),
        }
        Ok(())
    }

    fn greet(&mut self, connection: Connection, frame: &[u8]) -> Result<(), String> {
        let hello = greeting(frame)?;
        let index = hello.team.as_ref().and_then(|team| team.index);
        let member = Member { connection, label: inert(&hello.label), index };
        let Some(team) = hello.team else {
            self.start(vec![member]);
            return Ok(());
        };
        let gathering = self.gatherings.entry(team.name.clone());
        let gathering = gathering.or_insert_with(|| Gathering::new(team.clone()));
        if let Some(objection) = gathering.objection(&team) {
            return Err(objection);
        }
        gathering.members.push(member);
        self.peers.insert(connection, Peer::Waiting(team.name.clone()));
        self.review(team.name, Some(connection));
        Ok(())
    }

    /// Starts a job whose nodes have changed, or tells them for whom they wait.
    fn review(&mut self, name: String, newcomer: Option<Connection>) {
        let Some(mut gathering) = self.gatherings.remove(&name) else { return };
        let missing = gathering.missing();
        if missing.is_empty() {
            return self.start(gathering.seated());
        }
        let is_news = mem::replace(&mut gathering.announced, missing.clone()) != missing;
        let frame = Bytes::from(encode(&FromRelay::Waiting(missing), Vec::new()));
        let all = gathering.members.iter().map(|member| member.connection);
        let told = all.filter(|&member| is_news || Some(member) == newcomer);
        self.outgoing.extend(told.map(|member| (member, frame.clone())));
        if !gathering.members.is_empty() {
            self.gatherings.insert(name, gathering);
        }
    }

    fn start(&mut self, members: Vec<Member>) {
        let mut id = JobId::new((self.random)());
        while self.jobs.contains_key(&id) {
            id = JobId::new((self.random)());
        }
        let (secret, mut nodes) = ((self.random)(), BTreeMap::new());
        for (index, Member { connection, label, .. }) in (0..).zip(members) {
            let node = id.node(index);
            nodes.insert(index, connection);
            self.peers.insert(connection, Peer::Seated { node, label, watched: BTreeSet::new() });
            self.send(connection, &FromRelay::Start(Seat { node, secret }));
        }
        let job = Job { nodes, watchers: BTreeSet::new(), failure: None, has_lost_node: false };
        self.jobs.insert(id, job);
    }

    /// Tells an outsider if a job is over, and returns whether it is.
    fn tell_if_over(&mut self, outsider: Connection, job: JobId) -> bool {
        let failure = match self.jobs.get(&job) {
            None => Some("the job does not run".into()),
            Some(Job { failure: None, .. }) => return false,
            Some(Job { failure, .. }) => failure.clone(),
        };
        self.send(outsider, &FromRelay::Ended { job, failure });
        true
    }

    fn watch(&mut self, watcher: Connection, id: JobId) {
        if !self.tell_if_over(watcher, id)
            && let Some(job) = self.jobs.get_mut(&id)
            && let Some(Peer::Seated { watched, .. }) = self.peers.get_mut(&watcher)
        {
            job.watchers.insert(watcher);
            watched.insert(id);
        }
    }

    /// Takes a node out of its job. A failure is worded to follow the node's name.
    fn dismiss(&mut self, connection: Connection, failure: Option<&str>, is_lost: bool) {
        match self.peers.insert(connection, Peer::Dismissed) {
            None | Some(Peer::Dismissed) => {}
            Some(Peer::Waiting(name)) => {
                if let Some(gathering) = self.gatherings.get_mut(&name) {
                    gathering.members.retain(|member| member.connection != connection);
                }
                self.review(name, None);
            }
            Some(Peer::Seated { node, label, watched }) => {
                for id in watched {
                    self.jobs.get_mut(&id).map(|job| job.watchers.remove(&connection));
                }
                let failure = failure.map(|why| format!("node {} ({label}) {why}", node.index()));
                self.unseat(node, failure, is_lost);
            }
        }
    }

    fn unseat(&mut self, node: NodeId, failure: Option<String>, is_lost: bool) {
        let id = node.job();
        let Some(job) = self.jobs.get_mut(&id) else { return };
        job.nodes.remove(&node.index());
        let mut told = Vec::new();
        if is_lost && !mem::replace(&mut job.has_lost_node, true) {
            told.extend(job.nodes.values());
        }
        job.failure = job.failure.take().or(failure);
        let ended = FromRelay::Ended { job: id, failure: job.failure.clone() };
        if job.failure.is_some() || job.nodes.is_empty() {
            for watcher in mem::take(&mut job.watchers) {
                if let Some(Peer::Seated { watched, .. }) = self.peers.get_mut(&watcher) {
                    watched.remove(&id);
                }
                told.push(watcher);
            }
            self.directory.forget(id);
        }
        if job.nodes.is_empty() {
            self.jobs.remove(&id);
        }
        for connection in told {
            self.send(connection, &ended);
        }
    }
}
