//! How a job ended: the facts, their wording and the exit status. No runtime is known here.

use std::fmt::{self, Display, Formatter};
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::{Inert, Ranks};

/// How a job ended. `Display` words it for the program's author.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a job that ran may still have failed"]
#[serde(tag = "kind", content = "detail", rename_all = "camelCase")]
pub enum Outcome {
    /// Every rank exited with status 0.
    Success,
    /// A rank failed. If several did, this is the first.
    Failed(Failure),
    /// Every rank that had not left was waiting for another.
    Deadlock(Deadlock),
    /// Every rank exited with status 0, but these had not called `MPI_Finalize`.
    Unfinalized(Vec<u32>),
    /// The job was still running after this time.
    TimedOut(Duration),
    /// The job was ended from outside.
    Cancelled,
    /// The job lost a node or its relay, for this reason.
    Lost(String),
    /// Its own ranks succeeded, but a job that they spawned ended with this status.
    SpawnedFailed(u8),
    /// What takes the job's output returned this error.
    #[serde(skip)]
    OutputFailed(io::Error),
}

/// A rank's failure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// What it did.
    pub cause: Cause,
    /// Where it did it. Empty for an exit.
    pub backtrace: Backtrace,
}

/// What a failing rank did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(tag = "kind", content = "detail", rename_all = "camelCase")]
pub enum Cause {
    /// It exited with this status, which is not 0.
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
    /// It trapped, for this reason.
    Trap(String),
    /// The host panicked with this message while serving it, which is a fault of rmpi-wasm.
    HostFault(String),
}

/// The state of a job that can never go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deadlock {
    /// How many ranks wait.
    pub waiting: u32,
    /// The first few of them.
    pub waits: Vec<Wait>,
    /// The ranks that exited without calling `MPI_Finalize`.
    pub unfinalized: Vec<u32>,
}

/// A rank that waits for ever.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// What it waits for: "a message from rank 1 with tag 0".
    pub awaited: String,
    /// Where it waits.
    pub backtrace: Backtrace,
}

/// A rank's calls, innermost first, inlined ones included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Backtrace(pub Vec<Frame>);

/// One call in a [`Backtrace`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The function's name, or its number if the module has no names.
    pub function: String,
    /// The source file, if the module has line tables.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Outcome {
    /// Whether every rank ran to a good end.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success)
    }

    /// Whether a node whose ranks end like this leaves the other nodes' ranks time to end too.
    pub fn awaits_other_nodes(&self) -> bool {
        matches!(self, Self::Success | Self::Unfinalized(_) | Self::Deadlock(_))
    }

    /// The outcome of a job, of which these are two parts'.
    pub(crate) fn merge(self, later: Self) -> Self {
        use Outcome::{Deadlock, Success, Unfinalized};
        match (self, later) {
            (Unfinalized(first), Unfinalized(second)) => Unfinalized([first, second].concat()),
            (Deadlock(mut first), Deadlock(second)) => {
                first.waiting = first.waiting.saturating_add(second.waiting);
                first.waits.extend(second.waits);
                first.waits.truncate(crate::DESCRIBED);
                first.unfinalized.extend(second.unfinalized);
                Deadlock(first)
            }
            (Deadlock(mut deadlock), Unfinalized(ranks))
            | (Unfinalized(ranks), Deadlock(mut deadlock)) => {
                deadlock.unfinalized.extend(ranks);
                deadlock.unfinalized.sort_unstable();
                Deadlock(deadlock)
            }
            (first, Success) => first,
            (first, _) if !first.awaits_other_nodes() => first,
            (_, later) => later,
        }
    }

    /// Turns a success into a failure if a spawned job ended with a failing status.
    pub fn unless_child_failed(self, status: Option<u8>) -> Self {
        status.filter(|_| self.is_success()).map_or(self, Self::SpawnedFailed)
    }

    /// Words it as the end of a job that was spawned by this name.
    pub fn in_spawned_job(&self, name: &str) -> String {
        format!("in the spawned job {}: {self}", Inert(name))
    }

    /// The status with which the command exits.
    pub fn exit_status(&self) -> u8 {
        // A status keeps only a code's low byte, which must not turn a failure into success.
        let failing = |code: i32| (code as u8).max(1);
        match self {
            Self::Success => 0,
            Self::Failed(failure) => match failure.cause {
                Cause::Abort(0) => 0,
                Cause::Exit(code) | Cause::Abort(code) | Cause::Error { code, .. } => failing(code),
                Cause::Trap(_) => 134,
                Cause::HostFault(_) => 70,
            },
            Self::Deadlock(_) | Self::Unfinalized(_) => 1,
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
            Self::Failed(failure) => failure.fmt(f),
            Self::Deadlock(deadlock) => deadlock.fmt(f),
            Self::Unfinalized(ranks) => {
                write!(f, "{} exited without calling MPI_Finalize", Ranks(ranks))
            }
            Self::TimedOut(limit) => write!(f, "the job timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => f.write_str("the job was cancelled"),
            Self::Lost(cause) => write!(f, "the job cannot go on: {}", Inert(cause)),
            Self::SpawnedFailed(_) => f.write_str("a job that this one spawned has failed"),
            Self::OutputFailed(error) => write!(f, "cannot write the job's output: {error}"),
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "rank {} ", self.rank)?;
        let frames = match &self.cause {
            Cause::Exit(status) => return write!(f, "exited with status {status}"),
            Cause::HostFault(message) => {
                return write!(f, "met a fault in rmpi-wasm itself: {}", Inert(message));
            }
            Cause::Abort(code) => {
                let is_shmem = |frame: &Frame| frame.function.ends_with("shmem_global_exit");
                let is_shmem = self.backtrace.0.iter().any(is_shmem);
                let call = if is_shmem { "shmem_global_exit" } else { "MPI_Abort" };
                write!(f, "called {call} with code {code}")?;
                self.backtrace.outside_mpi()
            }
            Cause::Error { message, .. } => {
                write!(f, "failed: {}", Inert(message))?;
                self.backtrace.outside_mpi()
            }
            Cause::Trap(reason) => {
                write!(f, "trapped: {}", Inert(reason))?;
                self.backtrace.inside_main()
            }
        };
        write_frames(f, frames)
    }
}

fn write_frames(f: &mut Formatter, frames: &[Frame]) -> fmt::Result {
    const SHOWN: usize = 24;
    // Runaway recursion repeats one frame.
    let mut runs = frames.chunk_by(Frame::eq);
    for run in runs.by_ref().take(SHOWN) {
        write!(f, "\n    in {}", run[0])?;
        if run.len() > 1 {
            write!(f, " ({} times)", run.len())?;
        }
    }
    if runs.next().is_some() { f.write_str("\n    ...") } else { Ok(()) }
}

impl Display for Deadlock {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(
            "deadlock: every rank that is still running waits for something that cannot happen",
        )?;
        for wait in &self.waits {
            write!(f, "\n  rank {} waits for {}", wait.rank, Inert(&wait.awaited))?;
            if let Some(frame) = wait.backtrace.outside_mpi().first() {
                write!(f, "\n    in {frame}")?;
            }
        }
        let others = (self.waiting as usize).saturating_sub(self.waits.len());
        if others > 0 {
            write!(f, "\n  and {others} more")?;
        }
        if !self.unfinalized.is_empty() {
            write!(f, "\n  {} exited without calling MPI_Finalize", Ranks(&self.unfinalized))?;
        }
        Ok(())
    }
}

impl Backtrace {
    /// The frames without the language's start-up code and the machinery of a Rust panic.
    pub fn inside_main(&self) -> &[Frame] {
        let all = &self.0[..];
        let frames = &all[..all.iter().position(Frame::starts_the_program).unwrap_or(all.len())];
        let panic = frames.iter().rposition(Frame::is_panicking).map_or(0, |last| last + 1);
        match frames.iter().rposition(|frame| !frame.is_rust_library()) {
            Some(main) if main >= panic => &frames[panic..=main],
            _ => all,
        }
    }

    /// Those of [`inside_main`](Self::inside_main) that lie outside the MPI library, starting with
    /// the one that called it.
    pub fn outside_mpi(&self) -> &[Frame] {
        let frames = self.inside_main();
        // The library's own run of frames may hold some of Rust's standard library.
        let users = frames.iter().position(|frame| !frame.is_mpi() && !frame.is_rust_library());
        let leading = &frames[..users.unwrap_or(frames.len())];
        &frames[leading.iter().rposition(Frame::is_mpi).map_or(0, |last| last + 1)..]
    }
}

impl Frame {
    fn path_starts_with(&self, prefixes: &[&str]) -> bool {
        prefixes
            .iter()
            .any(|prefix| self.function.trim_start_matches(['<', '&']).starts_with(prefix))
    }

    fn is_mpi(&self) -> bool {
        // A user's own `MPI_My_bcast` has a line, which the C library's functions lack.
        self.file.is_none() && self.path_starts_with(&["MPI_", "PMPI_", "shmem_", "pshmem_"])
            || self.path_starts_with(&["rmpi::", "rmpi_c::", "rmpi_sys::", "rmpi_shmem_"])
            || self.function.contains(" as rmpi::")
    }

    fn is_rust_library(&self) -> bool {
        self.path_starts_with(&["core::", "alloc::", "std::", "_$LT$"])
    }

    fn is_panicking(&self) -> bool {
        self.path_starts_with(&["core::panicking::", "std::panicking::begin_panic"])
    }

    fn starts_the_program(&self) -> bool {
        matches!(self.function.as_str(), "_start" | "__main_void")
            || self.function.contains("__rust_begin_short_backtrace")
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Inert(&self.function).fmt(f)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " at {}:{line}", Inert(file)),
            (Some(file), None) => write!(f, " at {}", Inert(file)),
            (None, _) => Ok(()),
        }
    }
}
