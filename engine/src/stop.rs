//! The ways in which an import can end, besides returning its result to the guest.

use crate::Error;
use crate::finding::RawFinding;

/// Why an import does not simply return to the guest.
#[derive(Debug)]
pub enum Stop {
    /// From a blocking import only: wait until the rank has work, by
    /// [`Engine::has_work`](crate::Engine::has_work) or
    /// [`Engine::prepare_to_sleep`](crate::Engine::prepare_to_sleep), then call the import again with
    /// the same arguments. For one of the interface `shortcuts`, the host may return 0 to the guest
    /// instead.
    Park,
    /// From `requests.wait` and `threads.pause` only: any result is written. Let other ranks run, then return.
    Yield,
    /// End the calling thread, whose end the engine has recorded.
    ExitThread,
    /// End the job, since the rank needs more threads than this limit.
    TooManyThreads(u32),
    /// `MPI_Abort`: end the job with this status.
    Abort(i32),
    /// End the job with this message and the rank's backtrace.
    Fatal {
        /// An MPI error code.
        code: i32,
        /// What went wrong, on one line.
        message: String,
    },
    /// End the job with this finding and the rank's backtrace.
    Misuse(Box<RawFinding>),
}

/// For an import that has no error to return.
impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fatal { code: error.class() as i32, message: error.to_string() }
    }
}

/// How `requests.wait` ends.
pub enum Waited<T> {
    Return(T),
    Yield(T),
    Park,
}
