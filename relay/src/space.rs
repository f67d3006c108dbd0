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
        self.deliver();
        let mut outbox = self.outboxes.remove(&connection)?;
        outbox.release();
        self.switch.disconnect(connection, why);
        self.deliver();
        Some(outbox)
    }

    pub fn outbox(&mut self, connection: Connection) -> &mut Outbox {
        self.outboxes.get_mut(&connection).expect("only its own task removes a connection")
    }

    /// Acts on a frame, and returns a connection whose queue that has left full.
    pub fn receive(&mut self, connection: Connection, frame: Bytes) -> Option<Connection> {
        let Some((target, header)) = self.switch.route(connection, &frame) else {
            self.switch.receive(connection, frame);
            return self.deliver();
        };
        let outbox = self.outbox(target);
        outbox.push(BINARY, &header, &frame[PACKET_HEADER..]);
        outbox.is_full().then_some(target)
    }

    /// Whether a connection's queue is still full, in which case the sender will be woken.
    pub fn holds_up(&mut self, connection: Connection, sender: &Waker) -> bool {
        let full = self.outboxes.get_mut(&connection).filter(|outbox| outbox.is_full());
        full.map(|outbox| outbox.hold(sender)).is_some()
    }

    fn deliver(&mut self) -> Option<Connection> {
        let mut full = None;
        while let Some((target, frame)) = self.switch.poll() {
            let outbox = self.outbox(target);
            outbox.push(BINARY, &[], &frame);
            full = full.or(outbox.is_full().then_some(target));
        }
        full
    }
}
