//! The deadlock detector for jobs that span nodes, or that are connected to other jobs.
//!
//! It is the four-counter method of termination detection. A job's first node asks, in a *wave*, every
//! node that could ever wake one of its ranks: those of its job, of the jobs that they are connected
//! to, and so on. If two waves in a row find all of them idle and unchanged, with as many messages
//! received as sent, nothing can ever happen again.

use std::collections::BTreeMap;

use rmpi_wire::{NODE_LIMIT, NodeId};

use super::message::{DetectorMessage, IdleState, Message};
use super::{Agent, Event, KnownJob};
use crate::context::derive_context;
use crate::transport::Mailbox;
use crate::{Reach, sleep};

/// The seconds from the start of one wave to the next, and those added for each node that it asks.
const PAUSE: f64 = 0.15;
const PAUSE_A_NODE: f64 = 0.002;
/// A wave that would ask more nodes than this is given up.
const WAVE_LIMIT: usize = 1 << 16;

/// Each node that has been asked, with its state once it has replied.
type Wave = BTreeMap<NodeId, Option<IdleState>>;

#[derive(Default)]
pub struct DeadlockDetector {
    number: u64,
    wave: Wave,
    unanswered: usize,
    previous: Wave,
    due: f64,
    concluded: bool,
}

impl DeadlockDetector {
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
    fn idle_state(&self) -> Option<IdleState> {
        let (local, open) = (&self.local, self.local.node.reach == Reach::Open);
        // A rank posts its packets before it sleeps. Reading the mailbox after the sleep words
        // therefore misses none of them.
        let sleeps = sleep::snapshot(&*local.host, &local.map)?;
        let expects =
            |caller: &super::ports::Caller| caller.until.is_some() || (open && caller.accepting);
        let idle = !self.reader.has_packet(Mailbox::own(local))
            && !self.peers.is_streaming()
            && !self.has_failure_news()
            && self.backlog.is_empty()
            && self.pending.is_empty()
            && !self.windows.has_grant(local)
            && !self.ports.callers().any(expects);
        let running = self.jobs.iter().filter(|(_, known)| matches!(known, KnownJob::Running(_)));
        let mut jobs: Vec<_> = running.map(|(&job, _)| job).collect();
        jobs.sort_unstable();
        let (sent, received) = self.peers.traffic();
        idle.then(|| IdleState {
            sleeps: derive_context(0, &sleeps),
            has_sleeper: sleep::has_sleeper(&sleeps),
            sent,
            received,
            nodes: local.node.nodes,
            jobs,
        })
    }

    pub(super) fn look_for_deadlock(&mut self) {
        let is_first = self.first_node(self.id().job()) == self.id();
        let (detector, now) = (&mut self.detector, self.local.host.now());
        if is_first && detector.wave.is_empty() && !detector.concluded && now >= detector.due {
            detector.due = now + PAUSE;
            self.start_wave();
        }
    }

    fn start_wave(&mut self) {
        let own = self.idle_state().filter(|own| own.has_sleeper || own.nodes > 1);
        self.detector.number += 1;
        self.detector.wave.insert(self.id(), None);
        self.detector.unanswered = 1;
        self.take_reply(self.id(), own);
    }

    pub(super) fn take_detector_message(&mut self, from: NodeId, step: DetectorMessage) {
        match step {
            DetectorMessage::Ask { wave } => {
                let reply = DetectorMessage::Reply { wave, state: self.idle_state() };
                self.peers.send(from, &Message::Detector(reply), &[]);
            }
            DetectorMessage::Reply { wave, state } => {
                if wave == self.detector.number && self.detector.wave.get(&from) == Some(&None) {
                    self.take_reply(from, state);
                }
            }
            DetectorMessage::Deadlock => {
                // A node of another job could claim this falsely. Ignoring it loses nothing, since each
                // job runs its own detector.
                if from == self.first_node(self.id().job())
                    || self.local.node.reach == Reach::Private
                {
                    self.conclude();
                }
            }
        }
    }

    fn take_reply(&mut self, from: NodeId, state: Option<IdleState>) {
        let Some(state) = state.filter(|_| self.detector.wave.len() < WAVE_LIMIT) else {
            return self.detector.abandon_wave();
        };
        let siblings =
            if from == self.first_node(from.job()) { state.nodes.min(NODE_LIMIT) } else { 0 };
        let siblings = (0..siblings).map(|index| from.job().node(index));
        let firsts = state.jobs.iter().take(WAVE_LIMIT).map(|&job| self.first_node(job));
        for node in Vec::from_iter(siblings.chain(firsts)) {
            if self.detector.wave.contains_key(&node) || self.peers.is_lost(node) {
                continue;
            }
            if !self.watch_job(node.job(), None) {
                return self.detector.abandon_wave();
            }
            self.detector.wave.insert(node, None);
            self.detector.unanswered += 1;
            self.detector.due += PAUSE_A_NODE;
            self.peers.send(
                node,
                &Message::Detector(DetectorMessage::Ask { wave: self.detector.number }),
                &[],
            );
        }
        self.detector.wave.insert(from, Some(state));
        self.detector.unanswered -= 1;
        if self.detector.unanswered == 0 {
            self.evaluate_wave();
        }
    }

    fn evaluate_wave(&mut self) {
        let wave = std::mem::take(&mut self.detector.wave);
        let states = || wave.iter().filter_map(|(node, state)| Some((node, state.as_ref()?)));
        let in_flight = states().fold(0u64, |sum, (_, state)| {
            sum.wrapping_add(state.sent).wrapping_sub(state.received)
        });
        let stuck =
            states().any(|(node, state)| node.job() == self.id().job() && state.has_sleeper);
        if in_flight != 0 || !stuck {
            self.detector.abandon_wave();
        } else if wave == self.detector.previous {
            for &node in wave.keys().filter(|&&node| node != self.local.node.id()) {
                self.peers.send(node, &Message::Detector(DetectorMessage::Deadlock), &[]);
            }
            self.conclude();
        } else {
            self.detector.previous = wave;
        }
    }

    fn conclude(&mut self) {
        // A job whose ranks have all left has nothing to report.
        let is_stuck =
            self.local.node.nodes > 1 || self.idle_state().is_some_and(|own| own.has_sleeper);
        if is_stuck && !std::mem::replace(&mut self.detector.concluded, true) {
            self.events.push_back(Event::Deadlock);
        }
    }
}
