//! How a job ended, the report on that, and the exit status.

use std::fmt::{self, Display, Formatter};
use std::io;
use std::time::Duration;

use rmpi_engine::debug::Site;
use rmpi_loader::{Stack, Symbols};
use serde::{Deserialize, Serialize};

use crate::Escaped;
use crate::frames::write_frames;
use crate::text::Ranks;
use crate::traps::{self, CALLS_EXHAUSTED, STACK_OVERFLOW};
use crate::{Backtrace, Deadlock, Finding};

/// How a job ended. As text, it is the report for the program's author.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[non_exhaustive]
#[must_use = "a job that ran may still have failed"]
#[serde(tag = "kind", content = "detail", rename_all = "camelCase")]
pub enum Outcome {
    /// Every rank exited with status 0.
    Success,
    /// The job was to survive failures and has lost these ranks. The others exited with status 0.
    Survived(Vec<u32>),
    /// A rank failed. If several did, this is the first.
    Failed(Failure),
    /// Every rank that had not exited was blocked in MPI, or its threads in waits for each other.
    Deadlock(Deadlock),
    /// Every rank exited with status 0, but these had not called `MPI_Finalize`.
    Unfinalized(Vec<u32>),
    /// The same in an OpenSHMEM program, with `shmem_finalize`.
    UnfinalizedPes(Vec<u32>),
    /// The job was still running after this time.
    TimedOut(Duration),
    /// The job was ended from outside.
    Cancelled,
    /// The job lost a node or its relay, for this reason.
    Lost(String),
    /// Its own ranks succeeded, but a job that they spawned ended with this status.
    SpawnedFailed(u8),
    /// Writing the job's output failed with this error.
    #[serde(skip)]
    OutputFailed(io::Error),
}

/// A rank's failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Failure {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The rank's thread that failed, which is 0 for the one that runs `main`.
    #[serde(default)]
    pub thread: u32,
    /// What it did.
    pub cause: Cause,
    /// Where it did it.
    pub backtrace: Backtrace,
}

/// What a failing rank did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[non_exhaustive]
#[serde(tag = "kind", content = "detail", rename_all = "camelCase")]
pub enum Cause {
    /// It exited with this status. That is 0 only for a rank that is lost by leaving MPI open.
    Exit(i32),
    /// It called `MPI_Abort` with this code.
    Abort(i32),
    /// An MPI call failed under `MPI_ERRORS_ARE_FATAL`.
    Error {
        /// The MPI error code.
        code: i32,
        /// The call, and what was wrong with it.
        message: String,
    },
    /// It has detected a misuse of MPI that involves several calls, perhaps another rank's.
    Misuse(Finding),
    /// It trapped, for this reason.
    Trap(String),
    /// It tried to have more threads at once than this limit.
    TooManyThreads(u32),
    /// The host panicked with this message while serving it, which is a fault of rmpi-wasm.
    HostFault(String),
}

impl Outcome {
    /// Whether every rank finalized and exited with status 0, but for those whose loss was survived.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success | Self::Survived(_))
    }

    /// The status with which the command exits.
    pub fn exit_status(&self) -> u8 {
        // A status keeps only a code's low byte, which must not turn a failure into success.
        let failing = |code: i32| (code as u8).max(1);
        match self {
            Self::Success | Self::Survived(_) => 0,
            Self::Failed(failure) => match failure.cause {
                Cause::Abort(0) => 0,
                Cause::Exit(code) | Cause::Abort(code) | Cause::Error { code, .. } => failing(code),
                Cause::Misuse(_) | Cause::TooManyThreads(_) => 1,
                Cause::Trap(_) => 134,
                Cause::HostFault(_) => 70,
            },
            Self::Deadlock(_) | Self::Unfinalized(_) | Self::UnfinalizedPes(_) => 1,
            Self::TimedOut(_) => 110,
            Self::Cancelled => 130,
            Self::Lost(_) => 69,
            Self::SpawnedFailed(status) => *status,
            Self::OutputFailed(error) if error.kind() == io::ErrorKind::BrokenPipe => 141,
            Self::OutputFailed(_) => 74,
        }
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Success => f.write_str("every rank exited with status 0"),
            Self::Survived(lost) => {
                write!(f, "the job has finished, and has lost {}", Ranks::of(lost))
            }
            Self::Failed(failure) => failure.fmt(f),
            Self::Deadlock(deadlock) => deadlock.fmt(f),
            Self::Unfinalized(ranks) => {
                write!(f, "{} exited without calling MPI_Finalize", Ranks::of(ranks))
            }
            Self::UnfinalizedPes(ranks) => {
                write!(f, "{} exited without calling shmem_finalize", Ranks { noun: "PE", ranks })
            }
            Self::TimedOut(limit) => write!(f, "the job timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => f.write_str("the job was cancelled"),
            Self::Lost(cause) => write!(f, "the job cannot go on: {}", Escaped(cause)),
            Self::SpawnedFailed(_) => f.write_str("a job that this one spawned has failed"),
            Self::OutputFailed(error) => write!(f, "cannot write the job's output: {error}"),
        }
    }
}

impl Cause {
    /// Gives a trap the most exact reason that the module and the rank's `stack` allow.
    pub fn explained(self, stack: &Stack, symbols: &Symbols) -> Self {
        match &self {
            Self::Trap(reason) => {
                traps::explain(reason, stack, symbols).map_or(self, |it| Self::Trap(it.into()))
            }
            _ => self,
        }
    }

    /// The backtrace of a rank that failed with this `stack`, after its latest MPI `call`.
    pub fn backtrace(&self, stack: &Stack, call: Site, symbols: &Symbols) -> Backtrace {
        match self {
            Self::Error { .. } => symbols.backtrace_of_error(stack, call),
            Self::Abort(_) => symbols.backtrace_in_call(stack, call),
            _ => symbols.backtrace(stack),
        }
    }
}

impl Failure {
    /// Whether the rank overflowed the runtime's call stack, or the C stack in its linear memory.
    pub fn is_stack_overflow(&self) -> bool {
        matches!(&self.cause, Cause::Trap(why) if why == STACK_OVERFLOW || why == CALLS_EXHAUSTED)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let is_shmem = self.backtrace.c_call().is_some_and(|call| call.contains("shmem_"));
        if let Cause::Misuse(finding) = &self.cause {
            let callers = self.backtrace.library_call().map_or(&[][..], |(_, frames)| frames);
            f.write_str("error: ")?;
            return finding.write(f, callers);
        }
        if self.thread != 0 {
            write!(f, "thread {} of ", self.thread)?;
        }
        write!(f, "{} {} ", if is_shmem { "PE" } else { "rank" }, self.rank)?;
        let frames = match &self.cause {
            Cause::Exit(status) => {
                write!(f, "exited with status {status}")?;
                self.backtrace.library_call().map_or(&[][..], |(_, frames)| frames)
            }
            Cause::Misuse(_) => &[],
            Cause::HostFault(message) => {
                return write!(f, "met a fault in rmpi-wasm itself: {}", Escaped(message));
            }
            Cause::Abort(code) => {
                let call = if is_shmem { "shmem_global_exit" } else { "MPI_Abort" };
                write!(f, "called {call} with code {code}")?;
                self.backtrace.outside_mpi()
            }
            Cause::Error { message, .. } => {
                write!(f, "failed: {}", Escaped(message))?;
                self.backtrace.outside_mpi()
            }
            Cause::TooManyThreads(limit) => {
                write!(f, "needs more threads than the limit of {limit} for a rank")?;
                self.backtrace.library_call().map_or(&[][..], |(_, frames)| frames)
            }
            Cause::Trap(reason) => {
                write!(f, "trapped: {}", Escaped(reason))?;
                self.backtrace.inside_main()
            }
        };
        write_frames(f, frames)
    }
}
