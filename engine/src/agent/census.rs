//! Finds a deadlock across nodes and jobs.
//!
//! A job's first node asks, in a wave, every node that could ever wake one of its ranks: those of
//! its job, of the jobs that they have met, and so on. If two waves in a row find all of them
//! still, unchanged and with no message on its way, nothing can ever happen again.

use std::collections::BTreeMap;

use rmpi_wire::{NODE_LIMIT, NodeId};

use super::message::{Count, Message, Stillness};
use super::{Acquaintance, Agent, Event};
use crate::comm::derive_context;
use crate::{Reach, sleep};

/// The seconds from the start of one wave to the next, and those added for each node that it asks.
const PAUSE: f64 = 0.15;
const PAUSE_A_NODE: f64 = 0.002;
/// A wave that meets more nodes than this finds nothing.
const WAVE_LIMIT: usize = 1 << 16;

/// Each node that has been asked, with its state once it has replied.
type Wave = BTreeMap<NodeId, Option<Stillness>>;

#[derive(Default)]
pub struct Census {
    number: u64,
    wave: Wave,
    unanswered: usize,
    previous: Wave,
    due: f64,
    concluded: bool,
}

impl Census {
    pub fn has_concluded(&self) -> bool {
        self.concluded
    }

    pub fn abandon_wave(&mut self) {
        *self = Self {
            number: self.number + 1,
            due: self.due,
            concluded: self.concluded,
            ..Self::default()
        };
    }
}

impl Agent {
    /// The node's state, if only another node can make anything happen on it.
    fn stillness(&self) -> Option<Stillness> {
        let (rank, open) = (&self.rank, self.rank.node.reach == Reach::Open);
        // A rank posts before it sleeps, so the mailbox comes second.
        let sleeps = sleep::snapshot(&*rank.seams, &rank.map)?;
        let expects =
            |caller: &super::ports::Caller| caller.until.is_some() || (open && caller.accepting);
        let idle = !self.reader.has_packet(rank.mailbox(rank.slot))
            && !self.peers.is_streaming()
            && self.mail.is_empty()
            && self.pending.is_empty()
            && !self.windows.has_grant(rank)
            && !self.ports.callers().any(expects);
        let running =
            self.jobs.iter().filter(|(_, known)| matches!(known, Acquaintance::Running(_)));
        let mut jobs: Vec<_> = running.map(|(&job, _)| job).collect();
        jobs.sort_unstable();
        let (sent, received) = self.peers.traffic();
        idle.then(|| Stillness {
            sleeps: derive_context(0, &sleeps),
            has_sleeper: sleep::has_sleeper(&sleeps),
            sent,
            received,
            nodes: rank.node.nodes,
            jobs,
        })
    }

    pub(super) fn look_for_deadlock(&mut self) {
        let (census, now) = (&mut self.census, self.rank.seams.now());
        if self.rank.node.id().index() == 0
            && census.wave.is_empty()
            && !census.concluded
            && now >= census.due
        {
            census.due = now + PAUSE;
            self.start_wave();
        }
    }

    fn start_wave(&mut self) {
        let own = self.stillness().filter(|own| own.has_sleeper || own.nodes > 1);
        self.census.number += 1;
        self.census.wave.insert(self.id(), None);
        self.census.unanswered = 1;
        self.take_reply(self.id(), own);
    }

    pub(super) fn take_census_step(&mut self, from: NodeId, step: Count) {
        match step {
            Count::Ask { wave } => {
                let reply = Count::Reply { wave, state: self.stillness() };
                self.peers.send(from, &Message::Census(reply), &[]);
            }
            Count::Reply { wave, state } => {
                if wave == self.census.number && self.census.wave.get(&from) == Some(&None) {
                    self.take_reply(from, state);
                }
            }
            Count::Deadlock => {
                // A stranger could say so falsely, and each job will find out by itself.
                if from == self.id().job().node(0) || self.rank.node.reach == Reach::Private {
                    self.conclude();
                }
            }
        }
    }

    fn take_reply(&mut self, from: NodeId, state: Option<Stillness>) {
        let Some(state) = state.filter(|_| self.census.wave.len() < WAVE_LIMIT) else {
            return self.census.abandon_wave();
        };
        let fellows = if from.index() == 0 { 1..state.nodes.min(NODE_LIMIT) } else { 0..0 };
        let fellows = fellows.map(|index| from.job().node(index));
        for node in fellows.chain(state.jobs.iter().take(WAVE_LIMIT).map(|job| job.node(0))) {
            if self.census.wave.contains_key(&node) {
                continue;
            }
            if !self.meet(node.job(), None) {
                return self.census.abandon_wave();
            }
            self.census.wave.insert(node, None);
            self.census.unanswered += 1;
            self.census.due += PAUSE_A_NODE;
            self.peers.send(node, &Message::Census(Count::Ask { wave: self.census.number }), &[]);
        }
        self.census.wave.insert(from, Some(state));
        self.census.unanswered -= 1;
        if self.census.unanswered == 0 {
            self.judge_wave();
        }
    }

    fn judge_wave(&mut self) {
        let wave = std::mem::take(&mut self.census.wave);
        let states = || wave.iter().filter_map(|(node, state)| Some((node, state.as_ref()?)));
        let in_flight = states().fold(0u64, |sum, (_, state)| {
            sum.wrapping_add(state.sent).wrapping_sub(state.received)
        });
        let stuck =
            states().any(|(node, state)| node.job() == self.id().job() && state.has_sleeper);
        if in_flight != 0 || !stuck {
            self.census.abandon_wave();
        } else if wave == self.census.previous {
            for &node in wave.keys().filter(|&&node| node != self.rank.node.id()) {
                self.peers.send(node, &Message::Census(Count::Deadlock), &[]);
            }
            self.conclude();
        } else {
            self.census.previous = wave;
        }
    }

    fn conclude(&mut self) {
        // A job whose ranks have all left has nothing to report.
        let is_stuck =
            self.rank.node.nodes > 1 || self.stillness().is_some_and(|own| own.has_sleeper);
        if is_stuck && !std::mem::replace(&mut self.census.concluded, true) {
            self.events.push_back(Event::Deadlock);
        }
    }
}
