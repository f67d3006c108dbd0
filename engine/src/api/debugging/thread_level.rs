//! The check that threads use MPI only as the requested thread level allows (MPI-5 section 11.6).

use crate::debug::{Misuse, RawFinding};
use crate::wit::ThreadLevel;
use crate::{Engine, Stop, ThreadId};

/// The level that the program has asked for, and the thread that asked first.
#[derive(Clone, Copy)]
pub struct RequiredLevel {
    pub level: ThreadLevel,
    pub main: ThreadId,
}

/// The standard lets any thread ask whether MPI is initialized, and every MPI lets it read the clock
/// and abort. `MPI_T` has a thread level of its own. The other imports of these interfaces serve the C library.
fn is_open_to_all_threads(import: &str) -> bool {
    import.starts_with("signals_")
        || import.starts_with("tools_")
        || import.starts_with("environment_") && import != "environment_close"
}

impl Engine {
    pub(super) fn check_thread_level(&self, import: &str) -> Result<(), Stop> {
        let (Some(threads), Some(RequiredLevel { level, main })) =
            (&self.threads, self.required_level)
        else {
            return Ok(());
        };
        if !self.observer.checks || is_open_to_all_threads(import) {
            return Ok(());
        }
        let (observer, caller) = (&self.observer, threads.caller);
        let called = observer.participant(format!("called it in thread {caller}"), observer.site());
        let (message, participants) = match (level, threads.other_in_mpi()) {
            (ThreadLevel::Single, _) if caller != main => (
                "a second thread called MPI, which MPI_Init and MPI_THREAD_SINGLE forbid; \
                 ask MPI_Init_thread for MPI_THREAD_MULTIPLE",
                vec![called],
            ),
            (ThreadLevel::Funneled, _) if caller != main => (
                "a thread other than the main one called MPI, which MPI_THREAD_FUNNELED forbids; \
                 ask for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE",
                vec![called],
            ),
            (ThreadLevel::Serialized, Some((other, site))) => (
                "two threads called MPI at once, which MPI_THREAD_SERIALIZED forbids; \
                 ask for MPI_THREAD_MULTIPLE",
                vec![
                    called,
                    observer.participant(format!("was still in it in thread {other}"), site),
                ],
            ),
            _ => return Ok(()),
        };
        let finding =
            RawFinding { kind: Misuse::ThreadLevel, message: message.into(), participants };
        Err(Stop::Misuse(Box::new(finding)))
    }
}
