//! In a job that survives failures, agents pass on which ranks have failed, and meet for `MPI_Finalize`.

use rmpi_wire::{JobId, NODE_LIMIT, NodeId};
use rustc_hash::FxHashSet;

use super::message::{FailureMessage, Message};
use super::{Agent, Event};
use crate::arena::failures::{self, FinishedCalls, MOST_LISTED};
use crate::error::Result;
use crate::node::{Process, SLOT_LIMIT};
use crate::query::AgentEvent;
use crate::transport::Mailbox;

/// The most ranks of other nodes whose failure is kept, and the most nodes that may ask to be told.
const MOST_FAILED: usize = 1 << 16;
const MOST_SUBSCRIBERS: usize = 1 << 14;

#[derive(Default)]
pub struct Failures {
    /// How many entries of the node's log the other nodes have been told.
    told: u32,
    /// For the next entry: the mailbox's end when it was found. That rank's last packets lie before it.
    after: Option<u32>,
    /// The nodes of other jobs that want to be told too, and those that this one has asked.
    subscribers: FxHashSet<NodeId>,
    subscriptions: FxHashSet<NodeId>,
    remote: FxHashSet<Process>,
    /// The job's nodes whose ranks have all come to `MPI_Finalize` or failed.
    finalizing: FxHashSet<u32>,
}

impl Agent {
    fn other_nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        let own = self.id();
        self.local.node.job_nodes().filter(move |&node| node != own)
    }

    /// The first of a job's nodes that is not known to be lost.
    pub(super) fn first_node(&self, job: JobId) -> NodeId {
        let mut nodes = (0..NODE_LIMIT).map(|index| job.node(index));
        nodes.find(|&node| !self.peers.is_lost(node)).unwrap_or(job.node(0))
    }

    /// Whether [`pass_on_failures`](Self::pass_on_failures) has something to do.
    pub(super) fn has_failure_news(&self) -> bool {
        let (arena, map, failures) = (&self.local.host, &self.local.map, &self.failures);
        self.local.node.survives
            && (failures::logged(arena, map, failures.told).is_some()
                && failures.after.is_none_or(|end| self.reader.has_reached(end))
                || failures::have_all_entered(arena, map)
                    && !failures.finalizing.contains(&self.id().index()))
    }

    pub(super) fn pass_on_failures(&mut self) {
        while let Some(slot) =
            failures::logged(&self.local.host, &self.local.map, self.failures.told)
        {
            let end = *self.failures.after.get_or_insert(Mailbox::own(&self.local).end());
            if !self.reader.has_reached(end) {
                break;
            }
            self.ports.forget(|it| it == self.local.node.process(slot));
            for caller in self.ports.close_all_of(slot) {
                let error = error!(ProcFailed, "the rank that opened the port has failed");
                self.reply(caller.process, caller.number, Err(error));
            }
            for node in self.other_nodes().chain(self.failures.subscribers.clone()) {
                self.tell_failure(node, self.failures.told);
            }
            (self.failures.told, self.failures.after) = (self.failures.told + 1, None);
        }
        if failures::have_all_entered(&self.local.host, &self.local.map)
            && self.note_finalizing(self.id())
        {
            let message = Message::Failure(FailureMessage::Finalizing);
            self.other_nodes().for_each(|node| self.peers.send(node, &message, &[]));
        }
    }

    fn tell_failure(&mut self, node: NodeId, index: u32) {
        let (arena, map) = (&self.local.host, &self.local.map);
        let slot = failures::logged(arena, map, index).expect("the log has this entry");
        let finished = failures::finished_calls(arena, map, slot);
        if self.watch_job(node.job(), None) {
            self.peers.send(
                node,
                &Message::Failure(FailureMessage::Failed { slot, finished }),
                &[],
            );
        }
    }

    /// False if that was known.
    fn note_finalizing(&mut self, node: NodeId) -> bool {
        let is_news =
            self.local.node.is_of_job(node) && self.failures.finalizing.insert(node.index());
        if is_news && self.failures.finalizing.len() == self.local.node.nodes as usize {
            failures::release(&self.local.host, &self.local.map);
        }
        is_news
    }

    /// Asks a node of another job to tell of its ranks' failures, also of earlier ones.
    pub(super) fn subscribe(&mut self, node: NodeId) {
        if self.watch_job(node.job(), None) && self.failures.subscriptions.insert(node) {
            self.peers.send(node, &Message::Failure(FailureMessage::Subscribe), &[]);
        }
    }

    pub(super) fn take_failure_message(
        &mut self,
        from: NodeId,
        message: FailureMessage,
    ) -> Result<()> {
        let (is_of_job, failures) = (self.local.node.is_of_job(from), &mut self.failures);
        match message {
            // The other job may survive failures while this one does not.
            _ if !self.local.node.survives => {}
            FailureMessage::Subscribe if is_of_job || failures.subscribers.contains(&from) => {}
            FailureMessage::Subscribe => {
                failures.subscribers.retain(|node| {
                    !self.peers.is_lost(*node) && Self::runs(&self.jobs, node.job())
                });
                ensure!(
                    failures.subscribers.len() < MOST_SUBSCRIBERS,
                    Intern,
                    "too many nodes watch this one"
                );
                failures.subscribers.insert(from);
                (0..failures.told).for_each(|index| self.tell_failure(from, index));
            }
            FailureMessage::Finalizing if from != self.local.node.id() => {
                _ = self.note_finalizing(from)
            }
            FailureMessage::Finalizing => {}
            FailureMessage::Failed { slot, finished } => {
                let is_expected = from != self.local.node.id()
                    && (is_of_job || failures.subscriptions.contains(&from));
                let is_valid = slot < SLOT_LIMIT
                    && finished.len() <= MOST_LISTED
                    && failures.remote.len() < MOST_FAILED;
                ensure!(is_expected && is_valid, Intern, "it reports a failure that is not valid");
                let process = Process { node: from, slot };
                if failures.remote.insert(process) {
                    self.proxy.forget(&self.local, |it| it == process);
                    self.ports.forget(|it| it == process);
                    self.tell_ranks(from, Some(slot), finished);
                }
            }
        }
        Ok(())
    }

    /// The relay has lost a node of a job that survives that.
    pub(super) fn lose_node(&mut self, node: NodeId, cause: String) {
        if !self.local.node.survives || node == self.id() {
            return self.end_job(node.job(), Some(cause));
        }
        if !self.peers.lose(node) {
            return;
        }
        // The locks that its ranks hold stay taken, since what they guard may be half written.
        self.proxy.forget(&self.local, |process| process.node == node);
        self.ports.forget(|process| process.node == node);
        self.detector.abandon_wave();
        self.tell_ranks(node, None, Vec::new());
        self.note_finalizing(node);
        self.events
            .extend(self.local.node.is_of_job(node).then(|| Event::NodeLost(node.index(), cause)));
    }

    fn tell_ranks(&mut self, node: NodeId, slot: Option<u32>, finished: FinishedCalls) {
        // The ranks of a deadlocked job must stay asleep, so that they can describe their waits.
        let ranks = if self.detector.has_concluded() { 0 } else { self.local.node.ranks };
        let event = AgentEvent::Failed { node, slot, finished };
        (0..ranks).for_each(|rank| self.backlog.send_event(&self.local, rank, &event, &[]));
    }
}
