//! The target's side, in its node's agent. Everything in a wish is checked.

use rmpi_wire::{JobId, decode};
use rustc_hash::FxHashMap;

use super::{CHUNK, Deed, Target, Wish};
use crate::Slot;
use crate::datatype::Runs;
use crate::error::Result;
use crate::node::Process;
use crate::rank::Rank;
use crate::window::entry::{ENTRIES, Ticket};
use crate::window::{Action, Entry};

/// The most locks that origins on other nodes may hold or wait for.
const LOCK_LIMIT: usize = 1 << 20;

/// An origin's request for a lock.
struct Claim {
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
pub struct Keeper {
    /// For each lock that an origin has asked for: once it holds it, whether it is exclusive.
    locks: FxHashMap<(Process, Target), Option<bool>>,
    waiting: Vec<Claim>,
}

impl Target {
    /// The entry, if it is still this window's.
    fn find(self, rank: &Rank) -> Result<Entry<'_>> {
        let exists = self.owner < rank.map.ranks && self.index < ENTRIES;
        ensure!(exists, Win, "the node has no such window");
        let entry = self.entry(rank);
        entry.ensure_registered().map(|()| entry)
    }

    fn entry(self, rank: &Rank) -> Entry<'_> {
        Entry::new(&rank.seams, &rank.map, self.owner, self.index, self.key)
    }

    fn release(self, rank: &Rank, exclusive: bool) {
        // The entry may be another window's by now.
        if self.entry(rank).ensure_registered().is_ok() {
            self.entry(rank).release(exclusive);
        }
    }
}

impl Claim {
    fn is_due(&self, rank: &Rank) -> bool {
        let entry = self.target.entry(rank);
        entry.ensure_registered().is_err() || self.ticket.is_due(entry.releases())
    }
}

impl Keeper {
    /// The data to answer with, or `None` if the answer must wait.
    pub fn grant(
        &mut self,
        rank: &Rank,
        origin: Process,
        number: u64,
        Wish { target, deed }: Wish,
        operand: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let entry = target.find(rank)?;
        match deed {
            Deed::Lock { exclusive } => {
                let repeated = self.locks.contains_key(&(origin, target));
                ensure!(!repeated, RmaSync, "the origin has asked for this lock already");
                ensure!(
                    self.locks.len() < LOCK_LIMIT,
                    NoMem,
                    "the target's node keeps {LOCK_LIMIT} locks"
                );
                self.locks.insert((origin, target), None);
                let ticket = entry.take_ticket(exclusive);
                self.waiting.push(Claim {
                    origin,
                    number,
                    target,
                    exclusive,
                    ticket,
                    abandoned: false,
                });
                Ok(None)
            }
            Deed::Unlock => {
                let held = self.locks.get(&(origin, target)).copied().flatten();
                entry.release(
                    held.ok_or_else(|| error!(RmaSync, "the origin does not hold this lock"))?,
                );
                self.locks.remove(&(origin, target));
                Ok(Some(Vec::new()))
            }
            Deed::Access { displacement, runs, action, fetch } => {
                let len = total(&runs)?;
                let expected = if action.is_some_and(Action::writes) { len } else { 0 };
                ensure!(
                    operand.len() as u64 == expected,
                    Intern,
                    "a packet has {} bytes for an access of {expected}",
                    operand.len()
                );
                let result = rank.scratch(if fetch { len } else { 0 })?;
                entry.access_runs(
                    displacement,
                    &runs,
                    action,
                    &rank.buffer_of(operand)?,
                    &result,
                )?;
                Ok(Some(result.to_vec(&*rank.seams)))
            }
        }
    }

    /// Carries out a batch of accesses, each followed by its operand. Gives all that they fetch.
    pub fn grant_batch(
        &mut self,
        rank: &Rank,
        origin: Process,
        mut rest: &[u8],
    ) -> Result<Vec<u8>> {
        let (mut fetched, mut room) = (Vec::new(), CHUNK);
        while !rest.is_empty() {
            let wish: Wish;
            (wish, rest) = decode(rest).map_err(|fault| error!(Intern, "{fault}"))?;
            let Deed::Access { runs, action: Some(action), .. } = &wish.deed else {
                return Err(error!(Intern, "a batch holds something other than an access"));
            };
            let len = total(runs)?;
            ensure!(len <= room, Intern, "a batch names more than {CHUNK} bytes");
            room -= len;
            let operand = (rest.split_off(..if action.writes() { len as usize } else { 0 }))
                .ok_or_else(|| error!(Intern, "a batch ends inside an operand"))?;
            fetched.extend(self.grant(rank, origin, 0, wish, operand)?.unwrap_or_default());
        }
        Ok(fetched)
    }

    /// The origins that now hold their locks, with the numbers of their questions.
    pub fn take_granted(&mut self, rank: &Rank) -> Vec<(Process, u64)> {
        let mut granted = Vec::new();
        for claim in self.waiting.extract_if(.., |claim| claim.is_due(rank)) {
            if claim.abandoned {
                claim.target.release(rank, claim.exclusive);
            } else {
                self.locks.insert((claim.origin, claim.target), Some(claim.exclusive));
                granted.push((claim.origin, claim.number));
            }
        }
        granted
    }

    pub fn has_grant(&self, rank: &Rank) -> bool {
        self.waiting.iter().any(|claim| claim.is_due(rank))
    }

    /// The ranks whose locks origins wait for.
    pub fn contested_owners(&self) -> impl Iterator<Item = Slot> {
        self.waiting.iter().map(|claim| claim.target.owner)
    }

    /// Gives back the locks of a job that has ended.
    pub fn forget(&mut self, rank: &Rank, job: JobId) {
        for ((_, target), held) in self.locks.extract_if(|(origin, _), _| origin.node.job() == job)
        {
            held.into_iter().for_each(|exclusive| target.release(rank, exclusive));
        }
        self.waiting.iter_mut().for_each(|claim| claim.abandoned |= claim.origin.node.job() == job);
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
