//! The termination protocol, by which the nodes of a job agree on its outcome.
//!
//! A node whose ranks have all exited or deadlocked broadcasts a [`Summary`]. Each node merges the
//! summaries of all in the order of their indices, and so arrives at the same outcome. A node that
//! fails broadcasts an abort instead, which ends the others without waiting for their ranks.
//! In a job that survives failures, the others make up the summary of a node that is lost.

use std::collections::BTreeMap;

use rmpi_engine::Node;
use rmpi_loader::{Symbols, is_openshmem};
use rmpi_report::{Cause, Outcome, WaitSnapshot};
use serde::{Deserialize, Serialize};

use crate::ranks::Losses;

/// How the ranks of one node, or of several, have ended.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    /// A failure that has not aborted the job: an exit after `MPI_Finalize`, or a spawned job's.
    pub failure: Option<Outcome>,
    pub is_deadlocked: bool,
    /// What the deadlocked ranks wait for, and which ranks exited without `MPI_Finalize`.
    pub snapshot: WaitSnapshot,
    pub losses: Losses,
}

impl Summary {
    fn merge(self, later: Self) -> Self {
        Self {
            failure: self.failure.or(later.failure),
            is_deadlocked: self.is_deadlocked || later.is_deadlocked,
            snapshot: self.snapshot.join(later.snapshot),
            losses: Losses {
                ranks: [self.losses.ranks, later.losses.ranks].concat(),
                first: self.losses.first.or(later.losses.first),
            },
        }
    }

    /// The outcome of a node's job, whose ranks run `module`, if this sums up all of its nodes.
    pub fn outcome(self, node: &Node, module: &[u8]) -> Outcome {
        let Self { failure, is_deadlocked, snapshot, losses: Losses { mut ranks, first } } = self;
        ranks.sort_unstable();
        match failure {
            Some(failure) => failure,
            None if is_deadlocked => {
                snapshot.diagnose(node.world_size, &Symbols::on_node(module, node))
            }
            None if ranks.len() >= node.world_size as usize
                && let Some(first) = first =>
            {
                // As with any rank that exits with MPI open.
                match first.cause {
                    Cause::Exit(0) => Outcome::Unfinalized(ranks),
                    _ => Outcome::Failed(first),
                }
            }
            None if !ranks.is_empty() => Outcome::Survived(ranks),
            None if snapshot.unfinalized.is_empty() => Outcome::Success,
            None if is_openshmem(module) => Outcome::UnfinalizedPes(snapshot.unfinalized),
            None => Outcome::Unfinalized(snapshot.unfinalized),
        }
    }
}

/// It is generic so that it can be sent from references.
#[derive(Serialize, Deserialize)]
enum Message<S, O> {
    Summary(S),
    Abort(O),
}

fn encode(message: Message<&Summary, &Outcome>) -> Vec<u8> {
    serde_json::to_vec(&message).expect("only an outcome of plain data goes to other nodes")
}

/// One node's side of the protocol.
pub struct Termination {
    index: u32,
    nodes: u32,
    survives: bool,
    summaries: BTreeMap<u32, Summary>,
    /// The first thing from outside this node that has aborted the job.
    pub remote_failure: Option<Outcome>,
}

impl Termination {
    pub fn new(node: &Node) -> Self {
        let (index, nodes, survives) = (node.id().index(), node.nodes, node.survives);
        Self { index, nodes, survives, summaries: BTreeMap::new(), remote_failure: None }
    }

    /// Takes what the node `from` has broadcast, which may be any bytes.
    pub fn receive(&mut self, from: u32, bytes: &[u8]) {
        match serde_json::from_slice(bytes) {
            Ok(Message::Summary(summary)) => _ = self.summaries.insert(from, summary),
            Ok(Message::Abort(outcome)) => _ = self.remote_failure.get_or_insert(outcome),
            Err(fault) => self.lose(format!("node {from} sent a bad report: {fault}")),
        }
    }

    /// Notes that another node or the relay is gone.
    pub fn lose(&mut self, cause: String) {
        self.remote_failure.get_or_insert(Outcome::Lost(cause));
    }

    /// Notes that a node with these ranks is gone, in a job that survives that. False if they had
    /// all ended, or the job is being aborted.
    pub fn survive(&mut self, index: u32, ranks: &[u32]) -> bool {
        let is_loss = !self.summaries.contains_key(&index) && self.remote_failure.is_none();
        let losses = Losses { ranks: ranks.into(), first: None };
        self.summaries.entry(index).or_insert(Summary { losses, ..Summary::default() });
        is_loss
    }

    /// Records this node's summary, and gives the message for the other nodes, if there are any.
    pub fn contribute(&mut self, summary: Summary) -> Option<Vec<u8>> {
        let message = (self.nodes > 1).then(|| encode(Message::Summary(&summary)));
        self.summaries.insert(self.index, summary);
        message
    }

    /// The summary of the whole job, once every node has contributed. A loss no longer matters then.
    pub fn take_merged(&mut self) -> Option<Summary> {
        let is_complete = self.summaries.len() >= self.nodes as usize;
        is_complete
            .then(|| std::mem::take(&mut self.summaries))?
            .into_values()
            .reduce(Summary::merge)
    }

    /// The message that aborts the other nodes, if there are any and `outcome` is a failure.
    pub fn abort(&self, outcome: &Outcome) -> Option<Vec<u8>> {
        let lost = |what| Outcome::Lost(format!("node {} {what}", self.index));
        // What happened to this node's process is a lost node to the others.
        let outcome = match outcome {
            _ if outcome.is_success() || self.nodes == 1 => return None,
            Outcome::Cancelled | Outcome::OutputFailed(_) | Outcome::Lost(_) if self.survives => {
                return None;
            }
            Outcome::Cancelled => &lost("was stopped".into()),
            Outcome::OutputFailed(error) => &lost(format!("cannot write its output: {error}")),
            _ => outcome,
        };
        Some(encode(Message::Abort(outcome)))
    }
}
