//! The node's process table: which of its ranks have ended, and how.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rmpi_engine::debug::{RawFinding, Site};
use rmpi_engine::{Engine, ExitState, Node, Slot, Stop};
use rmpi_loader::{Stack, Symbols};
use rmpi_report::{Cause, Failure, Finding, Notice};
use serde::{Deserialize, Serialize};

/// The statuses of a process that a signal has ended.
const SIGNALLED: RangeInclusive<i32> = 128 + 1..=128 + 64;
/// So many of a node's lost ranks have their cause told. The job's outcome lists them all.
const MOST_LOSSES_TOLD: usize = 8;

/// What has ended a rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// An exit, an abort, a fatal error or a trap. Here `Cause::Exit` may hold 0.
    Cause(Cause),
    /// A correctness check has failed. Its call sites have yet to be turned into source lines.
    Misuse(RawFinding),
}

/// Panics on the stops that do not end a rank.
impl From<Stop> for Ending {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Misuse(finding) => Self::Misuse(*finding),
            Stop::Abort(code) => Self::Cause(Cause::Abort(code)),
            Stop::Fatal { code, message } => Self::Cause(Cause::Error { code, message }),
            Stop::TooManyThreads(limit) => Self::Cause(Cause::TooManyThreads(limit)),
            Stop::Park | Stop::Yield | Stop::ExitThread => unreachable!("the rank goes on"),
        }
    }
}

impl Ending {
    /// The exit status, if the rank has exited and not been aborted.
    pub fn exit_status(&self) -> Option<i32> {
        if let Self::Cause(Cause::Exit(status)) = self { Some(*status) } else { None }
    }

    /// If this is a process failure that the rank's job survives, tells the other ranks. An abort,
    /// a fatal MPI error and a failed check end such a job too.
    pub fn fail(&self, engine: &mut Engine) -> Option<ExitState> {
        let is_process_failure = match (self, engine.exit_state()) {
            (_, ExitState::Finalized) => false,
            (Self::Cause(Cause::Exit(status)), ExitState::NeverOpened) => *status != 0,
            (Self::Cause(Cause::Exit(_) | Cause::Trap(_)), _) => true,
            (Self::Cause(Cause::Error { code, .. }), _) => SIGNALLED.contains(code),
            _ => false,
        };
        (is_process_failure && engine.survives()).then(|| engine.fail())
    }

    /// Takes a rank out of its job if that goes on without it. One that aborts the job stays open.
    pub fn leave(&self, engine: &mut Engine) -> ExitState {
        let left = self.fail(engine).or_else(|| self.exit_status().map(|_| engine.leave()));
        left.unwrap_or(ExitState::StillOpen)
    }
}

/// All that a host knows of a rank that has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct RankEnd {
    /// What ended it.
    pub ending: Ending,
    /// Whether it had called `MPI_Finalize`, which counts only for a rank that has exited.
    #[serde(with = "ExitStateDef")]
    pub exit_state: ExitState,
    /// The thread that ended it, to which the rest belongs.
    pub thread: u32,
    /// The site of its last MPI call that failed.
    pub failed_call: Site,
    /// Its call stack, which is empty after an exit with status 0.
    pub stack: Stack,
}

impl RankEnd {
    /// Whether the other ranks go on. Otherwise the job is about to be aborted.
    pub fn has_left(&self) -> bool {
        self.ending.exit_status().is_some() || self.exit_state == ExitState::Failed
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ExitState")]
enum ExitStateDef {
    NeverOpened,
    Finalized,
    StillOpen,
    Failed,
}

/// The process failures that a job has survived.
#[derive(Default, Serialize, Deserialize)]
pub struct Losses {
    /// In `MPI_COMM_WORLD`.
    pub ranks: Vec<u32>,
    /// It decides the outcome if no rank is left.
    pub first: Option<Failure>,
}

pub struct RankTable {
    node: Node,
    /// The module of each application context.
    modules: Vec<Arc<[u8]>>,
    has_ended: Vec<bool>,
    pub running: usize,
    /// The world ranks that exited with status 0 but without `MPI_Finalize`.
    pub unfinalized: Vec<u32>,
    /// The first failure that aborts the job.
    pub fatal_failure: Option<Failure>,
    /// The first nonzero exit after `MPI_Finalize`, unless the job was being aborted by then.
    /// Nobody can be waiting for such a rank, so the others may finish.
    pub failure_after_finalize: Option<Failure>,
    pub losses: Losses,
}

impl RankTable {
    pub fn new(node: &Node, modules: Vec<Arc<[u8]>>) -> Self {
        Self {
            node: node.clone(),
            modules,
            has_ended: vec![false; node.ranks as usize],
            running: node.ranks as usize,
            unfinalized: Vec::new(),
            fatal_failure: None,
            failure_after_finalize: None,
            losses: Losses::default(),
        }
    }

    pub fn is_running(&self, slot: Slot) -> bool {
        self.has_ended.get(slot as usize) == Some(&false)
    }

    /// Gives what the user is to be told at once.
    pub fn record(&mut self, slot: Slot, end: RankEnd) -> Option<Notice> {
        if std::mem::replace(&mut self.has_ended[slot as usize], true) {
            return None;
        }
        self.running -= 1;
        let (rank, module) =
            (self.node.first_rank + slot, &self.modules[self.node.program_of(slot)]);
        let state = (end.ending.exit_status(), end.exit_state);
        // Reading symbols is slow, so only a failure that will be reported pays for it.
        let describe = || failure_of(rank, end, &Symbols::on_node(module, &self.node));
        match state {
            (_, ExitState::Failed) => {
                self.losses.ranks.push(rank);
                let failure = (self.losses.ranks.len() <= MOST_LOSSES_TOLD).then(describe)?;
                self.losses.first.get_or_insert_with(|| failure.clone());
                return Some(Notice::RankLost(failure));
            }
            (Some(0), ExitState::StillOpen) => self.unfinalized.push(rank),
            (Some(0), _) => {}
            (Some(_), ExitState::Finalized) if self.fatal_failure.is_none() => {
                self.failure_after_finalize.get_or_insert_with(describe);
            }
            _ => _ = self.fatal_failure.get_or_insert_with(describe),
        }
        None
    }

    /// The module that all ranks run, or an empty one if they run several, since call sites from
    /// different modules cannot be told apart.
    pub fn only_module(&self) -> &[u8] {
        let first = &self.modules[0];
        if self.modules.iter().all(|module| Arc::ptr_eq(module, first)) { first } else { &[] }
    }
}

fn failure_of(rank: u32, end: RankEnd, symbols: &Symbols) -> Failure {
    let mut cause = match end.ending {
        Ending::Cause(cause) => cause.explained(&end.stack, symbols),
        Ending::Misuse(finding) => Cause::Misuse(Finding::new(finding, symbols)),
    };
    let backtrace = cause.backtrace(&end.stack, end.failed_call, symbols);
    if let Cause::Misuse(finding) = &mut cause {
        finding.locate(&backtrace);
    }
    Failure { rank, thread: end.thread, cause, backtrace }
}
