//! The relay's switch inside this process, which connects a job to those that it spawns with no
//! socket.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use bytes::Bytes;
use rmpi_wire::{Connection, Switch};

use super::{Doorbell, Link, LinkError};

pub struct LocalSwitch(Arc<Mutex<Connections>>);

struct Connections {
    switch: Switch,
    inboxes: BTreeMap<Connection, Arc<Inbox>>,
    newest: Connection,
}

impl LocalSwitch {
    pub fn new() -> Self {
        let switch = Switch::new(rmpi_relay::random);
        Self(Arc::new(Mutex::new(Connections { switch, inboxes: BTreeMap::new(), newest: 0 })))
    }

    pub fn connect(&self) -> PrivateLink {
        let mut connections = self.0.lock().unwrap();
        connections.newest += 1;
        let (connection, inbox) = (connections.newest, Arc::<Inbox>::default());
        connections.inboxes.insert(connection, inbox.clone());
        PrivateLink { connections: self.0.clone(), connection, inbox }
    }
}

impl Connections {
    fn deliver(&mut self) {
        while let Some((connection, frame)) = self.switch.poll() {
            self.inboxes[&connection].change(|contents| contents.frames.push_back(frame));
        }
    }
}

#[derive(Default)]
struct Inbox {
    contents: Mutex<Contents>,
    changed: Condvar,
}

#[derive(Default)]
struct Contents {
    frames: VecDeque<Bytes>,
    has_rung: bool,
}

impl Inbox {
    fn change(&self, change: impl FnOnce(&mut Contents)) {
        change(&mut self.contents.lock().unwrap());
        self.changed.notify_all();
    }
}

impl Doorbell for Inbox {
    fn wait(&self, limit: Duration) {
        let is_quiet = |contents: &mut Contents| contents.frames.is_empty() && !contents.has_rung;
        let contents = self.contents.lock().unwrap();
        self.changed.wait_timeout_while(contents, limit, is_quiet).unwrap().0.has_rung = false;
    }

    fn ring(&self) {
        self.change(|contents| contents.has_rung = true);
    }
}

pub struct PrivateLink {
    connections: Arc<Mutex<Connections>>,
    connection: Connection,
    inbox: Arc<Inbox>,
}

impl Link for PrivateLink {
    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        let mut connections = self.connections.lock().unwrap();
        connections.switch.receive(self.connection, frame);
        connections.deliver();
        Ok(())
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        Ok(())
    }

    /// The nodes' own credits bound the inboxes.
    fn has_room(&self) -> bool {
        true
    }

    fn receive(&mut self) -> Result<Option<Bytes>, LinkError> {
        Ok(self.inbox.contents.lock().unwrap().frames.pop_front())
    }

    fn doorbell(&self) -> Arc<dyn Doorbell> {
        self.inbox.clone()
    }

    fn close(self: Box<Self>) {}
}

impl Drop for PrivateLink {
    fn drop(&mut self) {
        if let Ok(mut connections) = self.connections.lock() {
            connections.switch.disconnect(self.connection, "closed its connection");
            connections.deliver();
            connections.inboxes.remove(&self.connection);
        }
    }
}
