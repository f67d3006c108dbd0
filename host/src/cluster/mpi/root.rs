//! What MPI rank 0 does in place of a relay: it runs the switch, and detects lost processes.

use std::collections::{BTreeMap, BTreeSet};

use rmpi_wire::{Connection, HEARTBEAT_TIMEOUT, MAX_MISSED_HEARTBEATS, Switch, parse_hello};

use super::messenger::{Messenger, Tag};
use crate::cluster::LinkError;

pub const ROOT: u32 = 0;

pub struct Root {
    switch: Switch,
    connections: BTreeSet<Connection>,
    /// The connections that wait for the launched job to start.
    waiting: BTreeSet<Connection>,
    /// The processes that are neither done nor lost, and how many heartbeats each has missed.
    live: BTreeMap<u32, u32>,
    /// Why the launched job can no longer start, once any process has gone.
    cannot_start: Option<String>,
    pub has_lost_process: bool,
}

fn connection(process: u32, channel: u32) -> Connection {
    u64::from(process) << 32 | u64::from(channel)
}

impl Root {
    pub fn new(processes: u32) -> Self {
        Self {
            switch: Switch::new(rmpi_relay::random),
            connections: BTreeSet::new(),
            waiting: BTreeSet::new(),
            live: (0..processes).map(|process| (process, 0)).collect(),
            cannot_start: None,
            has_lost_process: false,
        }
    }

    pub fn is_needed(&self) -> bool {
        !self.live.is_empty()
    }

    /// Notes that a process lives, and returns whether it still takes part.
    pub fn heard_from(&mut self, process: u32) -> bool {
        self.live.get_mut(&process).map(|silent| *silent = 0).is_some()
    }

    pub fn receive(&mut self, process: u32, channel: u32, frame: Vec<u8>) {
        let connection = connection(process, channel);
        if self.connections.insert(connection)
            && parse_hello(&frame).is_ok_and(|it| it.job_info.is_some())
        {
            self.waiting.insert(connection);
        }
        self.switch.receive(connection, frame);
        if self.waiting.contains(&connection) && self.switch.identity(connection).is_some() {
            self.waiting.clear();
        }
    }

    pub fn close_channel(&mut self, process: u32, channel: u32) {
        self.forget(connection(process, channel), "closed its connection");
    }

    fn forget(&mut self, connection: Connection, why: &str) {
        self.connections.remove(&connection);
        self.waiting.remove(&connection);
        self.switch.disconnect(connection, why);
    }

    /// Removes a process that is done or lost. In messages, `why` follows its name.
    pub fn remove(&mut self, process: u32, why: &str) {
        self.live.remove(&process);
        self.cannot_start
            .get_or_insert_with(|| format!("the job cannot start: node {process} {why}"));
        let channels =
            self.connections.range(connection(process, 0)..=connection(process, u32::MAX));
        for connection in channels.copied().collect::<Vec<_>>() {
            self.forget(connection, why);
        }
    }

    /// Counts a heartbeat period, and gives up the processes that have been silent for too many.
    pub fn tick(&mut self) {
        self.live.values_mut().for_each(|silent| *silent += 1);
        while let Some((&process, _)) = self.live.iter().find(|it| *it.1 > MAX_MISSED_HEARTBEATS) {
            self.has_lost_process = true;
            self.remove(process, &format!("has been silent for {} s", HEARTBEAT_TIMEOUT.as_secs()));
        }
    }

    /// Sends what the switch has to say.
    pub fn deliver(&mut self, messenger: &mut Messenger) -> Result<(), LinkError> {
        if let Some(why) = &self.cannot_start {
            while let Some(connection) = self.waiting.pop_first() {
                self.switch.refuse(connection, why);
            }
        }
        while let Some((connection, frame)) = self.switch.poll() {
            let mut bytes = Vec::from(frame);
            bytes.extend((connection as u32).to_le_bytes());
            messenger.send((connection >> 32) as u32, Tag::FromSwitch, bytes)?;
        }
        Ok(())
    }
}
