//! A namespace: its switch, and the send queues of its connections.

use std::collections::BTreeMap;
use std::task::Waker;

use bytes::Bytes;
use rmpi_wire::{BadAck, Connection, PACKET_HEADER, Resume, Switch};
use tokio::sync::OwnedSemaphorePermit;

use crate::send_queue::SendQueue;

/// A node is one [`Connection`] to the switch, however often it resumes its session.
pub struct Namespace {
    pub switch: Switch,
    members: BTreeMap<Connection, Member>,
    sessions: BTreeMap<u128, Connection>,
    newest: Connection,
}

struct Member {
    queue: SendQueue,
    session: Option<u128>,
    /// How often it has resumed, which tells the task of its present socket from earlier ones.
    generation: u64,
    _permit: OwnedSemaphorePermit,
}

impl Default for Namespace {
    fn default() -> Self {
        let (members, sessions) = Default::default();
        Self { switch: Switch::new(crate::random), members, sessions, newest: 0 }
    }
}

impl Namespace {
    pub fn add(
        &mut self,
        mut queue: SendQueue,
        session: Option<u128>,
        permit: OwnedSemaphorePermit,
    ) -> Connection {
        self.newest += 1;
        if let Some(session) = session {
            queue.make_resumable();
            self.sessions.insert(session, self.newest);
        }
        self.members.insert(self.newest, Member { queue, session, generation: 0, _permit: permit });
        self.newest
    }

    /// The node that has this session, if any. It has acknowledged what it says that it has received.
    pub fn find(&mut self, resume: Resume) -> Result<Option<Connection>, BadAck> {
        let Some(&connection) = self.sessions.get(&resume.session) else { return Ok(None) };
        self.queue(connection).take_ack(resume.received).map(|()| Some(connection))
    }

    /// Moves a node's session to the socket of a fresh queue, and gives its new generation.
    pub fn resume(&mut self, connection: Connection, fresh: SendQueue) -> u64 {
        let member = self.members.get_mut(&connection).expect("it was just found");
        member.queue.resume(fresh);
        member.generation += 1;
        member.generation
    }

    pub fn is_current(&self, connection: Connection, generation: u64) -> bool {
        self.members.get(&connection).is_some_and(|member| member.generation == generation)
    }

    /// Forgets a connection. If that fails its job, the report has the node's name and then `why`.
    pub fn remove(&mut self, connection: Connection, why: &str) -> Option<SendQueue> {
        self.deliver(|_, _| {});
        let Member { mut queue, session, .. } = self.members.remove(&connection)?;
        session.map(|session| self.sessions.remove(&session));
        queue.unblock();
        self.switch.disconnect(connection, why);
        self.deliver(|_, _| {});
        Some(queue)
    }

    pub fn queue(&mut self, connection: Connection) -> &mut SendQueue {
        &mut self
            .members
            .get_mut(&connection)
            .expect("only its own task removes a connection")
            .queue
    }

    /// Handles a frame, and returns the connection whose full queue now blocks the sender, if any.
    pub fn receive(
        &mut self,
        sender: Connection,
        frame: Bytes,
        task: &Waker,
    ) -> Option<Connection> {
        let mut blocker = None;
        let mut block = |target, queue: &mut SendQueue| {
            if blocker.is_none() && queue.block(sender, task) {
                blocker = Some(target);
            }
        };
        if let Some((target, header)) = self.switch.route(sender, &frame) {
            let queue = self.queue(target);
            queue.send(&header, &frame[PACKET_HEADER..]);
            block(target, queue);
        } else {
            self.switch.receive(sender, frame);
            self.deliver(block);
        }
        blocker
    }

    /// Whether one connection's queue still blocks another connection.
    pub fn blocks(&self, blocker: Connection, sender: Connection) -> bool {
        self.members.get(&blocker).is_some_and(|member| member.queue.blocks(sender))
    }

    fn deliver(&mut self, mut after_each: impl FnMut(Connection, &mut SendQueue)) {
        while let Some((target, frame)) = self.switch.poll() {
            let queue = self.queue(target);
            queue.send(&[], &frame);
            after_each(target, queue);
        }
    }
}
