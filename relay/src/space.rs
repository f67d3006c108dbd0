//! A name space: its switch, and the ways out to its nodes.

use std::collections::BTreeMap;
use std::task::Waker;

use bytes::Bytes;
use rmpi_wire::{Connection, PACKET_HEADER, Switch};

use crate::outbox::{BINARY, Outbox};

pub struct Space {
    pub switch: Switch,
    outboxes: BTreeMap<Connection, Outbox>,
    newest: Connection,
}

impl Default for Space {
    fn default() -> Self {
        Self { switch: Switch::new(crate::random), outboxes: BTreeMap::new(), newest: 0 }
    }
}

impl Space {
    pub fn add(&mut self, outbox: Outbox) -> Connection {
        self.newest += 1;
        self.outboxes.insert(self.newest, outbox);
        self.newest
    }

    /// Forgets a connection. `why` follows the node's name if its job fails through this.
    pub fn remove(&mut self, connection: Connection, why: &str) -> Option<Outbox> {
        self.deliver(|_, _| {});
        let mut outbox = self.outboxes.remove(&connection)?;
        outbox.release();
        self.switch.disconnect(connection, why);
        self.deliver(|_, _| {});
        Some(outbox)
    }

    pub fn outbox(&mut self, connection: Connection) -> &mut Outbox {
        self.outboxes.get_mut(&connection).expect("only its own task removes a connection")
    }

    /// Acts on a frame, and returns a connection whose full queue now holds the sender up.
    pub fn receive(
        &mut self,
        sender: Connection,
        frame: Bytes,
        task: &Waker,
    ) -> Option<Connection> {
        let mut holder = None;
        let mut hold = |target, outbox: &mut Outbox| {
            if holder.is_none() && outbox.hold(sender, task) {
                holder = Some(target);
            }
        };
        if let Some((target, header)) = self.switch.route(sender, &frame) {
            let outbox = self.outbox(target);
            outbox.push(BINARY, &header, &frame[PACKET_HEADER..]);
            hold(target, outbox);
        } else {
            self.switch.receive(sender, frame);
            self.deliver(hold);
        }
        holder
    }

    /// Whether one connection still holds another up.
    pub fn holds(&self, holder: Connection, sender: Connection) -> bool {
        self.outboxes.get(&holder).is_some_and(|outbox| outbox.holds(sender))
    }

    fn deliver(&mut self, mut after_each: impl FnMut(Connection, &mut Outbox)) {
        while let Some((target, frame)) = self.switch.poll() {
            let outbox = self.outbox(target);
            outbox.push(BINARY, &[], &frame);
            after_each(target, outbox);
        }
    }
}
