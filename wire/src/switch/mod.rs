//! A relay's logic for one namespace. No frame from a connection is trusted.

mod name_service;
mod pending;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use bytes::{Bytes, BytesMut};

use crate::text::escaped;
use crate::{
    FRAME_LIMIT, FromRelay, JobId, NAME_LIMIT, NodeId, NodeIdentity, PACKET_HEADER, RouteStep,
    ToRelay, address, decode, encode, parse_hello, source_header,
};
use name_service::NameService;
pub use name_service::PUBLISHED_LIMIT;
use pending::{Member, PendingJob};

/// The caller's number for a connection.
pub type Connection = u64;

/// Starts a job once all of its nodes have connected, routes packets, and serves published names.
///
/// Give it each frame and each lost connection, and after either send all that
/// [`poll`](Self::poll) yields, in order. The heartbeat is the caller's, as is flow control.
pub struct Switch {
    random: Box<dyn FnMut() -> u64 + Send>,
    peers: BTreeMap<Connection, Peer>,
    pending_jobs: BTreeMap<String, PendingJob>,
    jobs: BTreeMap<JobId, Job>,
    name_service: NameService,
    outgoing: VecDeque<(Connection, Bytes)>,
}

enum Peer {
    /// Waits for the other nodes of the job with this name.
    Waiting(String),
    Running {
        node: NodeId,
        label: String,
        watched: BTreeSet<JobId>,
    },
    /// It has left or been refused, and whatever else it sends is ignored.
    Closing,
}

/// A job that has started, and still has a node.
struct Job {
    /// The nodes that are still connected, by index.
    nodes: BTreeMap<u32, Connection>,
    watchers: BTreeSet<Connection>,
    /// Once this is set, no packet passes between this job and others.
    failure: Option<String>,
    /// Once this is set, none passes between its own nodes either.
    has_lost_node: bool,
    /// For a job that survives losses, which sets neither of the two while it has a node: the frames
    /// that have reported them.
    losses: Option<Vec<FromRelay>>,
}

impl Switch {
    /// An empty namespace. Jobs' ids and secrets come from `random`, and must be unguessable.
    pub fn new(random: impl FnMut() -> u64 + Send + 'static) -> Self {
        Self {
            random: Box::new(random),
            peers: BTreeMap::new(),
            pending_jobs: BTreeMap::new(),
            jobs: BTreeMap::new(),
            name_service: NameService::default(),
            outgoing: VecDeque::new(),
        }
    }

    /// Takes a frame, which must be the handshake if the connection is new. A packet's header is
    /// rewritten in place, unless its buffer is shared.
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
        let from = self.identity(connection)?;
        let (source, target) = (self.jobs.get(&from.job())?, self.jobs.get(&to.job())?);
        let is_open = if from.job() == to.job() {
            !source.has_lost_node
        } else {
            source.failure.is_none() && target.failure.is_none()
        };
        target
            .nodes
            .get(&to.index())
            .filter(|_| is_open)
            .map(|&target| (target, source_header(from)))
    }

    /// Refuses a connection, and tells it why.
    pub fn refuse(&mut self, connection: Connection, why: &str) {
        if !self.is_closing(connection) {
            self.send(connection, &FromRelay::Refused(why.into()));
            self.disconnect(connection, &format!("was refused: {why}"));
            self.peers.insert(connection, Peer::Closing);
        }
    }

    /// Forgets a connection; call this for each in the end. Unless its node has sent `Leave`, the
    /// job fails with `why`, a text that follows the node's name: "closed its connection".
    pub fn disconnect(&mut self, connection: Connection, why: &str) {
        self.detach(connection, Some(why), true);
        self.peers.remove(&connection);
    }

    /// The next frame to send.
    pub fn poll(&mut self) -> Option<(Connection, Bytes)> {
        self.outgoing.pop_front()
    }

    /// The address of a connection's node, from its job's start until it leaves.
    pub fn identity(&self, connection: Connection) -> Option<NodeId> {
        match self.peers.get(&connection)? {
            Peer::Running { node, .. } => Some(*node),
            _ => None,
        }
    }

    /// Whether a connection has left or been refused, so that it only remains to close it.
    pub fn is_closing(&self, connection: Connection) -> bool {
        matches!(self.peers.get(&connection), Some(Peer::Closing))
    }

    /// Whether it holds nothing, as when every connection has been forgotten.
    pub fn is_empty(&self) -> bool {
        self.peers.is_empty() && self.pending_jobs.is_empty() && self.jobs.is_empty()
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
            None => return self.handshake(connection, &frame),
            Some(Peer::Closing) => return Ok(()),
            Some(Peer::Waiting(_)) => None,
            Some(Peer::Running { node, .. }) => Some(node.job()),
        };
        let (request, result) = match (decode(&frame).map_err(|error| error.to_string())?.0, own) {
            (ToRelay::Publish { request, service, port }, Some(own)) => {
                match &self.jobs[&own].failure {
                    None => (request, self.name_service.publish(own, service, port)),
                    Some(_) => (request, Err("the job has failed".into())),
                }
            }
            (ToRelay::Unpublish { request, service, port }, Some(own)) => {
                (request, self.name_service.unpublish(own, &service, port))
            }
            (ToRelay::Lookup { request, service }, Some(_)) => {
                (request, self.name_service.lookup(&service))
            }
            (other, _) => return self.handle_control(connection, own, other),
        };
        self.send(connection, &FromRelay::Answer { request, result });
        Ok(())
    }

    /// Handles a frame that is not for the name service.
    fn handle_control(
        &mut self,
        connection: Connection,
        own: Option<JobId>,
        frame: ToRelay,
    ) -> Result<(), String> {
        match (frame, own) {
            (ToRelay::Heartbeat | ToRelay::Ack(_), _) => {}
            (ToRelay::Route { to, step }, Some(_)) => self.pass_step(connection, to, step)?,
            (ToRelay::Leave(why), _) => {
                let why = why.map(|why| format!("failed: {}", escaped(&why)));
                self.detach(connection, why.as_deref(), false);
            }
            (ToRelay::Packet(to), Some(own)) if to.job() == own => {}
            (ToRelay::Packet(to), Some(_)) => drop(self.notify_if_ended(connection, to.job())),
            (ToRelay::Watch(job), Some(own)) if job == own => {}
            (ToRelay::Watch(job), Some(_)) => self.watch(connection, job),
            (ToRelay::Version(_), _) => return Err("it introduced itself twice".into()),
            _ => return Err("it sent a frame before its job had started".into()),
        }
        Ok(())
    }

    /// Nodes are named by their indices, so no step leaves its job.
    fn pass_step(&mut self, sender: Connection, to: u32, step: RouteStep) -> Result<(), String> {
        if let RouteStep::Offer(offer) = &step
            && offer.public_key.as_ref().is_some_and(|key| key.len() > NAME_LIMIT)
        {
            return Err(format!("it offers a key of more than {NAME_LIMIT} bytes"));
        }
        if let Some(from) = self.identity(sender)
            && let Some(job) = self.jobs.get(&from.job()).filter(|job| !job.has_lost_node)
            && let Some(&target) = job.nodes.get(&to)
        {
            self.send(target, &FromRelay::Route { from: from.index(), step });
        }
        Ok(())
    }

    fn handshake(&mut self, connection: Connection, frame: &[u8]) -> Result<(), String> {
        let hello = parse_hello(frame)?;
        let index = hello.job_info.as_ref().and_then(|job_info| job_info.index);
        let member = Member { connection, label: escaped(&hello.label), index };
        let Some(job_info) = hello.job_info else {
            self.start(vec![member], false);
            return Ok(());
        };
        let pending = self.pending_jobs.entry(job_info.name.clone());
        let pending = pending.or_insert_with(|| PendingJob::new(job_info.clone()));
        if let Some(conflict) = pending.conflict(&job_info) {
            return Err(conflict);
        }
        pending.members.push(member);
        self.peers.insert(connection, Peer::Waiting(job_info.name.clone()));
        self.update_pending(job_info.name, Some(connection));
        Ok(())
    }

    /// After a node has joined or left a pending job: starts it, or tells its nodes which are
    /// missing.
    fn update_pending(&mut self, name: String, newcomer: Option<Connection>) {
        let Some(mut pending) = self.pending_jobs.remove(&name) else { return };
        let missing = pending.missing();
        if missing.is_empty() {
            let survives = pending.survives();
            return self.start(pending.into_members(), survives);
        }
        let has_changed = mem::replace(&mut pending.announced, missing.clone()) != missing;
        let frame = Bytes::from(encode(&FromRelay::Waiting(missing), Vec::new()));
        let all = pending.members.iter().map(|member| member.connection);
        let told = all.filter(|&member| has_changed || Some(member) == newcomer);
        self.outgoing.extend(told.map(|member| (member, frame.clone())));
        if !pending.members.is_empty() {
            self.pending_jobs.insert(name, pending);
        }
    }

    fn start(&mut self, members: Vec<Member>, survives: bool) {
        let mut id = JobId::new((self.random)());
        while self.jobs.contains_key(&id) {
            id = JobId::new((self.random)());
        }
        let (secret, mut nodes) = ((self.random)(), BTreeMap::new());
        for (index, Member { connection, label, .. }) in (0..).zip(members) {
            let node = id.node(index);
            nodes.insert(index, connection);
            self.peers.insert(connection, Peer::Running { node, label, watched: BTreeSet::new() });
            self.send(connection, &FromRelay::Start(NodeIdentity { node, secret }));
        }
        let (watchers, losses) = (BTreeSet::new(), survives.then(Vec::new));
        let job = Job { nodes, watchers, failure: None, has_lost_node: false, losses };
        self.jobs.insert(id, job);
    }

    /// Sends `Ended` to a node of another job if `job` is over, and returns whether it is.
    fn notify_if_ended(&mut self, asker: Connection, job: JobId) -> bool {
        let failure = match self.jobs.get(&job) {
            None => Some("the job does not run".into()),
            Some(Job { failure: None, .. }) => return false,
            Some(Job { failure, .. }) => failure.clone(),
        };
        self.send(asker, &FromRelay::Ended { job, failure });
        true
    }

    fn watch(&mut self, watcher: Connection, id: JobId) {
        if !self.notify_if_ended(watcher, id)
            && let Some(job) = self.jobs.get_mut(&id)
            && let Some(Peer::Running { watched, .. }) = self.peers.get_mut(&watcher)
        {
            watched.insert(id);
            let is_new = job.watchers.insert(watcher);
            let losses = job.losses.clone().filter(|_| is_new);
            losses.iter().flatten().for_each(|loss| self.send(watcher, loss));
        }
    }

    /// Takes a node out of its job. `failure` is a text that follows the node's name.
    fn detach(&mut self, connection: Connection, failure: Option<&str>, is_lost: bool) {
        match self.peers.insert(connection, Peer::Closing) {
            None | Some(Peer::Closing) => {}
            Some(Peer::Waiting(name)) => {
                if let Some(pending) = self.pending_jobs.get_mut(&name) {
                    pending.members.retain(|member| member.connection != connection);
                }
                self.update_pending(name, None);
            }
            Some(Peer::Running { node, label, watched }) => {
                for id in watched {
                    self.jobs.get_mut(&id).map(|job| job.watchers.remove(&connection));
                }
                let failure = failure.map(|why| format!("node {} ({label}) {why}", node.index()));
                self.remove_node(node, failure, is_lost);
            }
        }
    }

    fn remove_node(&mut self, node: NodeId, failure: Option<String>, is_lost: bool) {
        let id = node.job();
        let Some(job) = self.jobs.get_mut(&id) else { return };
        job.nodes.remove(&node.index());
        if let (Some(losses), Some(cause), false) =
            (&mut job.losses, &failure, job.nodes.is_empty())
        {
            let loss = FromRelay::NodeLost { node, cause: cause.clone() };
            losses.push(loss.clone());
            let told = Vec::from_iter(job.nodes.values().chain(&job.watchers).copied());
            return told.into_iter().for_each(|connection| self.send(connection, &loss));
        }
        let mut told = Vec::new();
        if is_lost && !mem::replace(&mut job.has_lost_node, true) {
            told.extend(job.nodes.values());
        }
        job.failure = job.failure.take().or(failure);
        let ended = FromRelay::Ended { job: id, failure: job.failure.clone() };
        if job.failure.is_some() || job.nodes.is_empty() {
            for watcher in mem::take(&mut job.watchers) {
                if let Some(Peer::Running { watched, .. }) = self.peers.get_mut(&watcher) {
                    watched.remove(&id);
                }
                told.push(watcher);
            }
            self.name_service.forget(id);
        }
        if job.nodes.is_empty() {
            self.jobs.remove(&id);
        }
        for connection in told {
            self.send(connection, &ended);
        }
    }
}
