//! What has become of each rank, written by the ranks and read by the monitor.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use rmpi_engine::Departure;

use crate::{Failure, Wait};

pub struct Ledger {
    entries: Mutex<Entries>,
    /// In a deadlock, the waiting ranks below this one describe their waits.
    questioned_below: AtomicU32,
}

#[derive(Default)]
pub struct Entries {
    /// For each rank, whether it has ended.
    pub ended: Vec<bool>,
    pub running: u32,
    /// The ranks that exited with status 0 while MPI was open.
    pub unfinalized: Vec<u32>,
    /// The first failure after which the other ranks may still finish.
    pub late_failure: Option<Failure>,
    /// The first failure that ends the job.
    pub fatal_failure: Option<Failure>,
    /// Why the system could not start a rank.
    pub lack_of_room: Option<String>,
    pub waits: Vec<Wait>,
}

impl Ledger {
    pub fn new(ranks: u32) -> Self {
        let entries =
            Entries { ended: vec![false; ranks as usize], running: ranks, ..Entries::default() };
        Self { entries: Mutex::new(entries), questioned_below: AtomicU32::new(0) }
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap()
    }

    /// Records a rank's end, and returns whether the monitor has to act on it. Only a rank that
    /// exits has a departure.
    pub fn record(
        &self,
        rank: u32,
        departure: Option<Departure>,
        failure: Option<Failure>,
    ) -> bool {
        let mut entries = self.entries();
        entries.ended[rank as usize] = true;
        entries.running -= 1;
        match (failure, departure) {
            (Some(failure), Some(Departure::Finalized)) if entries.fatal_failure.is_none() => {
                entries.late_failure.get_or_insert(failure);
            }
            (Some(failure), _) => _ = entries.fatal_failure.get_or_insert(failure),
            (None, Some(Departure::StillOpen)) => entries.unfinalized.push(rank),
            (None, _) => {}
        }
        entries.running == 0 || entries.fatal_failure.is_some()
    }

    pub fn lacks_room(&self, cause: String) {
        self.entries().lack_of_room.get_or_insert(cause);
    }

    pub fn question_below(&self, rank: u32) {
        self.questioned_below.store(rank, Ordering::SeqCst);
    }

    pub fn is_questioned(&self, rank: u32) -> bool {
        rank < self.questioned_below.load(Ordering::SeqCst)
    }
}
