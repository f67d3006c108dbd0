//! The ports that a node's ranks have opened, where `MPI_Comm_accept` is matched with
//! `MPI_Comm_connect`.
//!
//! A port's name holds its node's address, so one agent decides each match and each time-out.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::node::Process;
use crate::query::{PortKey, PortName};
use crate::{Error, Slot};

/// The most open ports on a node, and the most bytes of callers that wait at them.
const PORT_LIMIT: usize = 1 << 12;
const WAITING_LIMIT: usize = 16 << 20;

pub struct Caller {
    pub process: Process,
    pub number: u64,
    pub accepting: bool,
    /// When it times out.
    pub until: Option<f64>,
    pub group: Vec<u64>,
}

impl Caller {
    fn bytes(&self) -> usize {
        1024 + 8 * self.group.len()
    }

    fn is_late(&self, now: f64) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    fn time_out(&self) -> Error {
        error!(Port, "nobody {} in time", if self.accepting { "connected" } else { "accepted" })
    }
}

struct Port {
    /// The rank that has opened it.
    owner: Slot,
    /// They all accept or all connect, since two that differ match.
    callers: VecDeque<Caller>,
}

#[derive(Default)]
pub struct Ports(FxHashMap<PortKey, Port>);

fn unknown() -> Error {
    error!(Port, "the port is not open")
}

impl Ports {
    pub fn open(&mut self, local: &Endpoint, owner: Slot) -> Result<String> {
        ensure!(
            self.0.len() < PORT_LIMIT,
            NoMem,
            "a node may have {PORT_LIMIT} open ports; close some"
        );
        let key = [(); 2].map(|()| local.host.random());
        self.0.insert(key, Port { owner, callers: VecDeque::new() });
        Ok(PortName { node: local.node.id(), key }.to_string())
    }

    /// Closes a port, and gives the callers that were waiting at it.
    pub fn close(&mut self, port: PortKey) -> Result<VecDeque<Caller>> {
        Ok(self.0.remove(&port).ok_or_else(unknown)?.callers)
    }

    /// The same for all ports of a rank that has failed.
    pub fn close_all_of(&mut self, owner: Slot) -> Vec<Caller> {
        self.0
            .extract_if(|_, port| port.owner == owner)
            .flat_map(|(_, port)| port.callers)
            .collect()
    }

    /// Gives the two callers if one that waits matches this one, which otherwise waits itself.
    pub fn call(&mut self, port: PortKey, caller: Caller, now: f64) -> Result<Option<[Caller; 2]>> {
        let waiting: usize = self.callers().map(Caller::bytes).sum();
        let queue = &mut self.0.get_mut(&port).ok_or_else(unknown)?.callers;
        if let Some(other) = queue.pop_front_if(|other| other.accepting != caller.accepting) {
            return Ok(Some([other, caller]));
        }
        if caller.is_late(now) {
            return Err(caller.time_out());
        }
        ensure!(waiting < WAITING_LIMIT, Port, "too many callers wait at the node's ports");
        queue.push_back(caller);
        Ok(None)
    }

    pub fn take_expired(&mut self, now: f64) -> Vec<(Process, u64, Error)> {
        let late = self.callers().filter(|caller| caller.is_late(now));
        let late = late.map(|caller| (caller.process, caller.number, caller.time_out())).collect();
        self.0.values_mut().for_each(|port| port.callers.retain(|caller| !caller.is_late(now)));
        late
    }

    pub fn forget(&mut self, is_gone: impl Fn(Process) -> bool) {
        self.0.values_mut().for_each(|port| port.callers.retain(|it| !is_gone(it.process)));
    }

    pub fn callers(&self) -> impl Iterator<Item = &Caller> {
        self.0.values().flat_map(|port| &port.callers)
    }
}
