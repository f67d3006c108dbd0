//! The target's side, in its node's agent. Requests come from other nodes, so all of their fields are
//! checked.

use rmpi_wire::{JobId, decode};
use rustc_hash::FxHashMap;

use super::{CHUNK, RmaOperation, RmaRequest, Target};
use crate::Slot;
use crate::buffer::Runs;
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::node::Process;
use crate::window::entry::{ENTRIES, Ticket};
use crate::window::{Action, Entry};

/// The most locks that origins on other nodes may hold or wait for.
const LOCK_LIMIT: usize = 1 << 20;

/// An origin's request for a lock.
struct LockRequest {
    origin: Process,
    number: u64,
    target: Target,
    exclusive: bool,
    ticket: Ticket,
    /// Its origin's job has ended.
    abandoned: bool,
}

/// Holds locks and carries out accesses for origins on other nodes.
#[derive(Default)]
pub struct RmaServer {
    /// Each lock that an origin has asked for: `None` while it waits, and then whether it is exclusive.
    locks: FxHashMap<(Process, Target), Option<bool>>,
    waiting: Vec<LockRequest>,
}

impl Target {
    /// The entry, if it is still this window's.
    fn find(self, local: &Endpoint) -> Result<Entry<'_>> {
        let exists = self.owner < local.map.ranks && self.index < ENTRIES;
        ensure!(exists, Win, "the node has no such window");
        let entry = self.entry(local);
        entry.ensure_registered().map(|()| entry)
    }

    fn entry(self, local: &Endpoint) -> Entry<'_> {
        Entry::new(&local.host, &local.map, self.owner, self.index, self.key)
    }

    fn release(self, local: &Endpoint, exclusive: bool) {
        // The entry may be another window's by now.
        if self.entry(local).ensure_registered().is_ok() {
            self.entry(local).release(exclusive);
        }
    }
}

impl LockRequest {
    fn is_due(&self, local: &Endpoint) -> bool {
        let entry = self.target.entry(local);
        entry.ensure_registered().is_err() || self.ticket.is_due(entry.releases())
    }
}

impl RmaServer {
    /// Serves one request, which its operand follows. Gives the data to reply with, or `None` if the
    /// reply must wait for a lock.
    pub fn serve_one(
        &mut self,
        local: &Endpoint,
        origin: Process,
        number: u64,
        data: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let (request, operand) = decode(data).map_err(|fault| error!(Intern, "{fault}"))?;
        self.serve(local, origin, number, request, operand)
    }

    fn serve(
        &mut self,
        local: &Endpoint,
        origin: Process,
        number: u64,
        RmaRequest { target, operation }: RmaRequest,
        operand: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let entry = target.find(local)?;
        match operation {
            RmaOperation::Lock { exclusive } => {
                let repeated = self.locks.contains_key(&(origin, target));
                ensure!(!repeated, RmaSync, "the origin has asked for this lock already");
                ensure!(
                    self.locks.len() < LOCK_LIMIT,
                    NoMem,
                    "the target's node keeps {LOCK_LIMIT} locks"
                );
                self.locks.insert((origin, target), None);
                let ticket = entry.take_ticket(exclusive);
                self.waiting.push(LockRequest {
                    origin,
                    number,
                    target,
                    exclusive,
                    ticket,
                    abandoned: false,
                });
                Ok(None)
            }
            RmaOperation::Unlock => {
                let held = self.locks.get(&(origin, target)).copied().flatten();
                entry.release(
                    held.ok_or_else(|| error!(RmaSync, "the origin does not hold this lock"))?,
                );
                self.locks.remove(&(origin, target));
                Ok(Some(Vec::new()))
            }
            RmaOperation::Access { displacement, runs, action, fetch } => {
                let len = total(&runs)?;
                let expected = if action.is_some_and(Action::writes) { len } else { 0 };
                ensure!(
                    operand.len() as u64 == expected,
                    Intern,
                    "a packet has {} bytes for an access of {expected}",
                    operand.len()
                );
                let result = local.scratch(if fetch { len } else { 0 })?;
                entry.access_runs(
                    displacement,
                    &runs,
                    action,
                    &local.buffer_of(operand)?,
                    &result,
                )?;
                Ok(Some(result.to_vec(&*local.host)))
            }
        }
    }

    /// Carries out a batch of accesses, each followed by its operand. Gives all that they fetch.
    pub fn serve_batch(
        &mut self,
        local: &Endpoint,
        origin: Process,
        mut rest: &[u8],
    ) -> Result<Vec<u8>> {
        let (mut fetched, mut room) = (Vec::new(), CHUNK);
        while !rest.is_empty() {
            let rma_request: RmaRequest;
            (rma_request, rest) = decode(rest).map_err(|fault| error!(Intern, "{fault}"))?;
            let RmaOperation::Access { runs, action: Some(action), .. } = &rma_request.operation
            else {
                return Err(error!(Intern, "a batch holds something other than an access"));
            };
            let len = total(runs)?;
            ensure!(len <= room, Intern, "a batch names more than {CHUNK} bytes");
            room -= len;
            let operand = (rest.split_off(..if action.writes() { len as usize } else { 0 }))
                .ok_or_else(|| error!(Intern, "a batch ends inside an operand"))?;
            fetched.extend(self.serve(local, origin, 0, rma_request, operand)?.unwrap_or_default());
        }
        Ok(fetched)
    }

    /// The origins that now hold their locks, with the numbers of the queries to reply to.
    pub fn take_granted(&mut self, local: &Endpoint) -> Vec<(Process, u64)> {
        let mut granted = Vec::new();
        for request in self.waiting.extract_if(.., |request| request.is_due(local)) {
            if request.abandoned {
                request.target.release(local, request.exclusive);
            } else {
                self.locks.insert((request.origin, request.target), Some(request.exclusive));
                granted.push((request.origin, request.number));
            }
        }
        granted
    }

    pub fn has_grant(&self, local: &Endpoint) -> bool {
        self.waiting.iter().any(|request| request.is_due(local))
    }

    /// The ranks whose locks origins wait for.
    pub fn contested_owners(&self) -> impl Iterator<Item = Slot> {
        self.waiting.iter().map(|request| request.target.owner)
    }

    /// Releases the locks of a job that has ended.
    pub fn forget(&mut self, local: &Endpoint, job: JobId) {
        for ((_, target), held) in self.locks.extract_if(|(origin, _), _| origin.node.job() == job)
        {
            held.into_iter().for_each(|exclusive| target.release(local, exclusive));
        }
        self.waiting
            .iter_mut()
            .for_each(|request| request.abandoned |= request.origin.node.job() == job);
    }
}

/// The bytes in some runs, none of which may be empty.
fn total(runs: &[Runs]) -> Result<u64> {
    runs.iter().try_fold(0, |total: u64, runs| {
        let bytes = runs.block.saturating_mul(runs.count);
        ensure!(
            bytes > 0 && bytes <= CHUNK - total,
            Intern,
            "a packet names no data, or more than {CHUNK} bytes"
        );
        Ok(total + bytes)
    })
}
