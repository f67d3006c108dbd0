//! The termination protocol, by which the nodes of a job agree on its outcome.
//!
//! A node whose ranks have all exited or deadlocked broadcasts a [`Summary`]. Each node merges the
//! summaries of all in the order of their indices, and so arrives at the same outcome. A node that
//! fails broadcasts an abort instead, which ends the others without waiting for their ranks.

use std::collections::BTreeMap;

use rmpi_engine::Node;
use rmpi_loader::{Symbols, is_openshmem};
use rmpi_report::{Outcome, WaitSnapshot};
use serde::{Deserialize, Serialize};

/// How the ranks of one node, or of several, have ended.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// A failure that has not aborted the job: an exit after `MPI_Finalize`, or a spawned job's.
    pub failure: Option<Outcome>,
    pub is_deadlocked: bool,
    /// What the deadlocked ranks wait for, and which ranks exited without `MPI_Finalize`.
    pub snapshot: WaitSnapshot,
}

impl Summary {
    fn merge(self, later: Self) -> Self {
        Self {
            failure: self.failure.or(later.failure),
            is_deadlocked: self.is_deadlocked || later.is_deadlocked,
            snapshot: self.snapshot.join(later.snapshot),
        }
    }

    /// The outcome of a node's job, whose ranks run `module`, if this sums up all of its nodes.
    pub fn outcome(self, node: &Node, module: &[u8]) -> Outcome {
        let Self { failure, is_deadlocked, snapshot } = self;
        match failure {
            Some(failure) => failure,
            None if is_deadlocked => {
                snapshot.diagnose(node.world_size, &Symbols::on_node(module, node))
            }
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
    summaries: BTreeMap<u32, Summary>,
    /// The first thing from outside this node that has aborted the job.
    pub remote_failure: Option<Outcome>,
}

impl Termination {
    pub fn new(index: u32, nodes: u32) -> Self {
        Self { index, nodes, summaries: BTreeMap::new(), remote_failure: None }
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
            Outcome::Cancelled => &lost("was stopped".into()),
            Outcome::OutputFailed(error) => &lost(format!("cannot write its output: {error}")),
            _ => outcome,
        };
        Some(encode(Message::Abort(outcome)))
    }
}
