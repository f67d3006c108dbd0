//! The target's side: an engine with no guest. Everything in a packet is checked.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Answer, CHUNK, Question, Target, Wish, encode};
use crate::budget::Budget;
use crate::buffer::Buffer;
use crate::datatype::Runs;
use crate::error::Result;
use crate::node::ArenaMap;
use crate::window::entry::{ENTRIES, Ticket};
use crate::window::{Action, Entry};
use crate::{Node, Seams, Sleep, Slot, sleep};

/// An origin's request for a lock.
struct Claim {
    origin: u64,
    number: u64,
    target: Target,
    ticket: Ticket,
}

/// Serves the one-sided operations of origins that cannot reach this node's memory, so that a
/// computing rank delays nobody. It does no I/O: packets go in by [`serve`](Self::serve) and
/// answers come out of [`poll`](Self::poll).
pub struct Agent {
    seams: Box<dyn Seams>,
    map: ArenaMap,
    budget: Rc<Budget>,
    /// Whether each lock that an origin holds or waits for is exclusive.
    locks: FxHashMap<(u64, Target), bool>,
    waiting: Vec<Claim>,
    answers: VecDeque<(u64, Vec<u8>)>,
}

impl Agent {
    /// An agent whose seams reach all of the node's ranks. It sleeps in the slot after theirs.
    pub fn new(seams: Box<dyn Seams>, node: &Node) -> Self {
        let (locks, waiting, answers) = Default::default();
        Self {
            seams,
            map: ArenaMap::new(node.ranks),
            budget: Budget::new(2 * CHUNK),
            locks,
            waiting,
            answers,
        }
    }

    fn slot(&self) -> Slot {
        self.map.ranks
    }

    fn entry(&self, target: Target) -> Entry<'_> {
        Entry::new(&*self.seams, &self.map, target.owner, target.index, target.key)
    }

    /// Handles a packet from the origin that the host knows by this number.
    ///
    /// # Errors
    ///
    /// If the packet is malformed, so that it cannot even be refused: its link should be closed.
    pub fn serve(&mut self, origin: u64, packet: &[u8]) -> Result<()> {
        let question = postcard::from_bytes(packet);
        let Question { number, target, wish } =
            question.map_err(|cause| error!(Intern, "a packet is malformed: {cause}"))?;
        if let Some(result) = self.grant(origin, number, target, wish).transpose() {
            self.answer(origin, number, result);
        }
        Ok(())
    }

    fn answer(&mut self, origin: u64, number: u64, result: Result<Vec<u8>>) {
        let result = result.map_err(|error| (error.class() as u8, error.to_string()));
        let result =
            result.as_ref().map(Vec::as_slice).map_err(|(class, cause)| (*class, cause.as_str()));
        self.answers.push_back((origin, encode(&Answer { number, result })));
    }

    /// The data to answer with, or `None` if the answer must wait.
    fn grant(
        &mut self,
        origin: u64,
        number: u64,
        target: Target,
        wish: Wish,
    ) -> Result<Option<Vec<u8>>> {
        ensure!(
            target.owner < self.map.ranks && target.index < ENTRIES,
            Win,
            "the node has no such window"
        );
        self.entry(target).ensure_registered()?;
        match wish {
            Wish::Lock { exclusive } => {
                ensure!(
                    !self.locks.contains_key(&(origin, target)),
                    RmaSync,
                    "the origin has asked for this lock already"
                );
                self.locks.insert((origin, target), exclusive);
                let ticket = self.entry(target).take_ticket(exclusive);
                self.waiting.push(Claim { origin, number, target, ticket });
                Ok(None)
            }
            Wish::Unlock => {
                let granted = !self
                    .waiting
                    .iter()
                    .any(|claim| (claim.origin, claim.target) == (origin, target));
                let held = granted.then(|| self.locks.remove(&(origin, target))).flatten();
                let exclusive =
                    held.ok_or_else(|| error!(RmaSync, "the origin does not hold this lock"))?;
                self.entry(target).release(exclusive);
                Ok(Some(Vec::new()))
            }
            Wish::Access { displacement, runs, action, operand, fetch } => {
                let len = total(&runs)?;
                let expected = if action.is_some_and(Action::writes) { len } else { 0 };
                ensure!(
                    operand.len() as u64 == expected,
                    Intern,
                    "a packet has {} bytes for an access of {expected}",
                    operand.len()
                );
                let given = Buffer::zeroed(&self.budget, expected)?;
                given.write(&*self.seams, 0, operand);
                let result = Buffer::zeroed(&self.budget, if fetch { len } else { 0 })?;
                self.entry(target).access_runs(displacement, &runs, action, &given, &result)?;
                Ok(Some(result.to_vec(&*self.seams)))
            }
        }
    }

    fn is_due(&self, claim: &Claim) -> bool {
        claim.ticket.is_due(self.entry(claim.target).releases())
    }

    /// The next answer to send, and its origin.
    pub fn poll(&mut self) -> Option<(u64, Vec<u8>)> {
        if self.answers.is_empty() {
            let mut waiting = std::mem::take(&mut self.waiting);
            for claim in waiting.extract_if(.., |claim| self.is_due(claim)).collect::<Vec<_>>() {
                self.answer(claim.origin, claim.number, Ok(Vec::new()));
            }
            self.waiting = waiting;
        }
        self.answers.pop_front()
    }

    /// How to sleep until a local rank frees a lock that an origin waits for; the host also ends
    /// the sleep for a packet. `None` if there is something to [`poll`](Self::poll).
    pub fn prepare_to_sleep(&self) -> Option<Sleep> {
        sleep::begin(&*self.seams, &self.map, self.slot(), || {
            self.waiting.iter().for_each(|claim| {
                sleep::join_crowd(&*self.seams, &self.map, claim.target.owner, self.slot())
            });
            !self.answers.is_empty() || self.waiting.iter().any(|claim| self.is_due(claim))
        })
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
