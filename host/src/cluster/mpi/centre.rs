//! What MPI rank 0 does in place of a relay.

use std::collections::{BTreeMap, BTreeSet};

use rmpi_wire::{Connection, SILENCE_LIMIT, SILENT_PULSES, Switch, greeting};

use super::post::{Post, Tag};
use crate::cluster::LinkError;

pub const CENTRE: u32 = 0;

pub struct Centre {
    switch: Switch,
    connections: BTreeSet<Connection>,
    /// The connections that wait for the launched job to start.
    gathering: BTreeSet<Connection>,
    /// The processes that are neither done nor lost, and for how many pulses each has been silent.
    present: BTreeMap<u32, u32>,
    /// Why the launched job can no longer start, once any process has gone.
    absence: Option<String>,
    pub has_lost_process: bool,
}

fn connection(process: u32, line: u32) -> Connection {
    u64::from(process) << 32 | u64::from(line)
}

impl Centre {
    pub fn new(processes: u32) -> Self {
        Self {
            switch: Switch::new(rmpi_relay::random),
            connections: BTreeSet::new(),
            gathering: BTreeSet::new(),
            present: (0..processes).map(|process| (process, 0)).collect(),
            absence: None,
            has_lost_process: false,
        }
    }

    pub fn is_needed(&self) -> bool {
        !self.present.is_empty()
    }

    /// Notes that a process lives, and returns whether it still takes part.
    pub fn hear(&mut self, process: u32) -> bool {
        self.present.get_mut(&process).map(|silent| *silent = 0).is_some()
    }

    pub fn receive(&mut self, process: u32, line: u32, frame: Vec<u8>) {
        let connection = connection(process, line);
        if self.connections.insert(connection) && greeting(&frame).is_ok_and(|it| it.team.is_some())
        {
            self.gathering.insert(connection);
        }
        self.switch.receive(connection, frame);
        if self.gathering.contains(&connection) && self.switch.seat(connection).is_some() {
            self.gathering.clear();
        }
    }

    pub fn hang_up(&mut self, process: u32, line: u32) {
        self.forget(connection(process, line), "closed its connection");
    }

    fn forget(&mut self, connection: Connection, why: &str) {
        self.connections.remove(&connection);
        self.gathering.remove(&connection);
        self.switch.disconnect(connection, why);
    }

    /// A process takes no further part. `why` follows its name.
    pub fn dismiss(&mut self, process: u32, why: &str) {
        self.present.remove(&process);
        self.absence.get_or_insert_with(|| format!("the job cannot start: node {process} {why}"));
        let lines = self.connections.range(connection(process, 0)..=connection(process, u32::MAX));
        for connection in lines.copied().collect::<Vec<_>>() {
            self.forget(connection, why);
        }
    }

    /// Counts a pulse, and gives up the processes that have been silent for too many.
    pub fn tick(&mut self) {
        self.present.values_mut().for_each(|silent| *silent += 1);
        while let Some((&process, _)) = self.present.iter().find(|it| *it.1 > SILENT_PULSES) {
            self.has_lost_process = true;
            self.dismiss(process, &format!("has been silent for {} s", SILENCE_LIMIT.as_secs()));
        }
    }

    /// Sends what the switch has to say.
    pub fn deliver(&mut self, post: &mut Post) -> Result<(), LinkError> {
        if let Some(why) = &self.absence {
            while let Some(connection) = self.gathering.pop_first() {
                self.switch.refuse(connection, why);
            }
        }
        while let Some((connection, frame)) = self.switch.poll() {
            let mut bytes = Vec::from(frame);
            bytes.extend((connection as u32).to_le_bytes());
            post.send((connection >> 32) as u32, Tag::Down, bytes)?;
        }
        Ok(())
    }
}
