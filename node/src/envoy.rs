//! How the nodes of a job agree on its end. Each reports how its own ranks have ended, and each
//! draws the same outcome from all the reports.

use std::collections::BTreeMap;

use rmpi_engine::{Agent, Event, Node, Platform, SpawnRequest};
use rmpi_report::Outcome;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Report<O> {
    /// Whether it ends the job without waiting for the other nodes.
    fatal: bool,
    outcome: O,
}

/// How a node's job stands, beyond what its own ranks show.
#[derive(Clone, Copy)]
pub struct Standing {
    /// Whether something outside the node has ended it.
    pub has_failed: bool,
    /// Whether none of its ranks can ever go on.
    pub is_deadlocked: bool,
    /// Whether all that the node's ranks have sent has left.
    pub is_drained: bool,
}

impl Standing {
    /// Of a node with no agent.
    pub const ALONE: Self = Self { has_failed: false, is_deadlocked: false, is_drained: true };
}

/// A node's agent, and what it has heard of the job.
pub struct Envoy {
    /// For the host to pass frames in and out.
    pub agent: Agent,
    index: u32,
    nodes: u32,
    reports: BTreeMap<u32, Outcome>,
    fatal: Option<Outcome>,
    deadlocked: bool,
    orders: Vec<SpawnRequest>,
}

impl Envoy {
    /// The seams are those of the slot after the ranks'.
    pub fn new(seams: Box<dyn Platform>, node: &Node) -> Self {
        Self {
            agent: Agent::new(seams, node.clone()),
            index: node.id().index(),
            nodes: node.nodes,
            reports: BTreeMap::new(),
            fatal: None,
            deadlocked: false,
            orders: Vec::new(),
        }
    }

    /// Takes in what the agent has learnt. True if there was anything.
    pub fn listen(&mut self) -> bool {
        let mut heard = false;
        while let Some(event) = self.agent.event() {
            heard = true;
            match event {
                Event::Spawn(order) => self.orders.push(order),
                Event::Deadlock => self.deadlocked = true,
                Event::Lost(cause) => self.lose(cause),
                Event::Announcement(index, bytes) => match serde_json::from_slice(&bytes) {
                    Ok(Report { fatal: true, outcome }) => _ = self.fatal.get_or_insert(outcome),
                    Ok(Report { fatal: false, outcome }) => _ = self.reports.insert(index, outcome),
                    Err(fault) => self.lose(format!("node {index} sent a bad report: {fault}")),
                },
            }
        }
        heard
    }

    /// Ends the job, unless its end is known: a node or the relay is gone.
    pub fn lose(&mut self, cause: String) {
        if self.reports.len() < self.nodes as usize {
            self.fatal.get_or_insert(Outcome::Lost(cause));
        }
    }

    /// The jobs that ranks want spawned.
    pub fn take_orders(&mut self) -> Vec<SpawnRequest> {
        std::mem::take(&mut self.orders)
    }

    /// How the job stands.
    pub fn standing(&self) -> Standing {
        Standing {
            has_failed: self.fatal.is_some(),
            is_deadlocked: self.deadlocked,
            is_drained: self.agent.is_drained(),
        }
    }

    /// What has ended the job from outside this node.
    pub fn take_failure(&mut self) -> Option<Outcome> {
        self.fatal.take()
    }

    /// Tells the other nodes how this one's ranks have ended, if the job waits for all nodes.
    pub fn report(&mut self, outcome: Outcome) {
        self.announce(false, &outcome);
        self.reports.insert(self.index, outcome);
    }

    fn announce(&mut self, fatal: bool, outcome: &Outcome) {
        let text = serde_json::to_vec(&Report { fatal, outcome });
        self.agent.announce(&text.expect("an outcome for other nodes is plain data"));
    }

    /// The job's outcome, once this node has [reported](Self::report) and the others have too.
    pub fn take_verdict(&mut self) -> Option<Outcome> {
        if self.reports.len() < self.nodes as usize {
            return self.take_failure();
        }
        std::mem::take(&mut self.reports).into_values().reduce(Outcome::merge)
    }

    /// The node's last frames, once it knows the job's outcome. If that is news to the other nodes,
    /// they end with it too.
    pub fn leave(&mut self, outcome: &Outcome) -> Vec<Vec<u8>> {
        if !outcome.is_success() {
            let elsewhere = match outcome {
                Outcome::Cancelled => Some("was stopped".into()),
                Outcome::OutputFailed(error) => Some(format!("cannot write its output: {error}")),
                _ => None,
            };
            let elsewhere =
                elsewhere.map(|what| Outcome::Lost(format!("node {} {what}", self.index)));
            self.announce(true, elsewhere.as_ref().unwrap_or(outcome));
        }
        let summary =
            |text: String| text.lines().next().unwrap_or_default().chars().take(200).collect();
        self.agent.leave((!outcome.is_success()).then(|| summary(outcome.to_string())))
    }
}
