//! A namespace: its switch, and the send queues of its connections.

use std::collections::BTreeMap;
use std::task::Waker;

use bytes::Bytes;
use rmpi_wire::{Connection, PACKET_HEADER, Switch};

use crate::send_queue::{BINARY, SendQueue};

pub struct Namespace {
    pub switch: Switch,
    queues: BTreeMap<Connection, SendQueue>,
    newest: Connection,
}

impl Default for Namespace {
    fn default() -> Self {
        Self { switch: Switch::new(crate::random), queues: BTreeMap::new(), newest: 0 }
    }
}

impl Namespace {
    pub fn add(&mut self, queue: SendQueue) -> Connection {
        self.newest += 1;
        self.queues.insert(self.newest, queue);
        self.newest
    }

    /// Forgets a connection. If that fails its job, the report has the node's name and then `why`.
    pub fn remove(&mut self, connection: Connection, why: &str) -> Option<SendQueue> {
        self.deliver(|_, _| {});
        let mut queue = self.queues.remove(&connection)?;
        queue.unblock();
        self.switch.disconnect(connection, why);
        self.deliver(|_, _| {});
        Some(queue)
    }

    pub fn queue(&mut self, connection: Connection) -> &mut SendQueue {
        self.queues.get_mut(&connection).expect("only its own task removes a connection")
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
            queue.push(BINARY, &header, &frame[PACKET_HEADER..]);
            block(target, queue);
        } else {
            self.switch.receive(sender, frame);
            self.deliver(block);
        }
        blocker
    }

    /// Whether one connection's queue still blocks another connection.
    pub fn blocks(&self, blocker: Connection, sender: Connection) -> bool {
        self.queues.get(&blocker).is_some_and(|queue| queue.blocks(sender))
    }

    fn deliver(&mut self, mut after_each: impl FnMut(Connection, &mut SendQueue)) {
        while let Some((target, frame)) = self.switch.poll() {
            let queue = self.queue(target);
            queue.push(BINARY, &[], &frame);
            after_each(target, queue);
        }
    }
}
