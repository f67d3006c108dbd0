//! What has become of each rank, and what that makes of the job.

use std::time::Duration;

use rmpi_engine::{ExitState, Node};
use rmpi_report::{Backtrace, Cause, Failure, Notice, Outcome, Standstill};

/// After a failure, how long ranks that can still run get to print why. All ranks of a program
/// often quit at once while only rank 0 explains.
pub const LAST_WORDS: Duration = Duration::from_millis(250);

/// The ends of a node's ranks, which it names by their ranks in `MPI_COMM_WORLD`.
pub struct Ledger {
    first_rank: u32,
    ended: Vec<bool>,
    running: u32,
    /// The ranks that exited with status 0 while MPI was open.
    unfinalized: Vec<u32>,
    /// The first failure after which the other ranks may still finish.
    late_failure: Option<Failure>,
    /// The first failure that ends the job.
    fatal_failure: Option<Failure>,
}

impl Ledger {
    /// All ranks are running.
    pub fn new(&Node { first_rank, ranks, .. }: &Node) -> Self {
        Self {
            first_rank,
            ended: vec![false; ranks as usize],
            running: ranks,
            unfinalized: Vec::new(),
            late_failure: None,
            fatal_failure: None,
        }
    }

    /// Records a rank's end. Only a rank that exits has a departure, and its status may be 0.
    pub fn record(
        &mut self,
        rank: u32,
        cause: Cause,
        backtrace: Backtrace,
        departure: Option<ExitState>,
    ) {
        self.ended[(rank - self.first_rank) as usize] = true;
        self.running -= 1;
        let failure = (cause != Cause::Exit(0)).then_some(Failure { rank, cause, backtrace });
        match (failure, departure) {
            (Some(failure), Some(ExitState::Finalized)) if self.fatal_failure.is_none() => {
                self.late_failure.get_or_insert(failure);
            }
            (Some(failure), _) => _ = self.fatal_failure.get_or_insert(failure),
            (None, Some(ExitState::StillOpen)) => self.unfinalized.push(rank),
            (None, _) => {}
        }
    }

    /// The ranks that have not ended, in order.
    pub fn running(&self) -> impl Iterator<Item = u32> {
        (self.first_rank..).zip(&self.ended).filter(|(_, ended)| !**ended).map(|(rank, _)| rank)
    }

    /// Whether every rank has ended.
    pub fn all_ended(&self) -> bool {
        self.running == 0
    }

    /// The outcome, once the ranks' ends decide it. Ranks that run on get their [`LAST_WORDS`].
    pub fn verdict(&self) -> Option<Outcome> {
        match &self.fatal_failure {
            Some(failure) => Some(Outcome::Failed(failure.clone())),
            None if !self.all_ended() => None,
            None if self.unfinalized.is_empty() => Some(Outcome::Success),
            None => Some(Outcome::Unfinalized(self.unfinalized())),
        }
    }

    /// Whether there is a [`verdict`](Self::verdict).
    pub fn has_verdict(&self) -> bool {
        self.all_ended() || self.fatal_failure.is_some()
    }

    /// The node's end, if its running ranks wait for ever as `stuck` says.
    pub fn standstill(&self, mut stuck: Standstill) -> Outcome {
        stuck.unfinalized = self.unfinalized();
        Outcome::Standstill(stuck)
    }

    /// A rank that failed after finalizing decides the outcome, whatever ended the job later.
    /// That end is then only remarked on.
    pub fn put_first_failure_first(&mut self, end: Outcome) -> (Outcome, Option<Notice>) {
        let Some(first) = self.late_failure.take() else { return (end, None) };
        (Outcome::Failed(first), (!end.is_success()).then(|| Notice::Remark(end.to_string())))
    }

    fn unfinalized(&self) -> Vec<u32> {
        let mut ranks = self.unfinalized.clone();
        ranks.sort_unstable();
        ranks
    }
}
