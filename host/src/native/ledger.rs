//! What has become of each rank, written by the ranks and read by the monitor.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use rmpi_engine::Node;

use crate::Wait;

pub struct Ledger {
    entries: Mutex<Entries>,
    /// In a deadlock, the waiting ranks below this one describe their waits.
    questioned_below: AtomicU32,
}

pub struct Entries {
    pub ends: rmpi_common::Ledger,
    /// Why the system could not start a rank.
    pub lack_of_room: Option<String>,
    pub waits: Vec<Wait>,
}

impl Ledger {
    pub fn new(node: &Node) -> Self {
        let ends = rmpi_common::Ledger::new(node);
        let entries = Entries { ends, lack_of_room: None, waits: Vec::new() };
        Self { entries: Mutex::new(entries), questioned_below: AtomicU32::new(0) }
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap()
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
