//! What has become of each rank, written by the ranks and read by the monitor.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use rmpi_engine::Node;
use rmpi_report::Standstill;

pub struct Ledger {
    entries: Mutex<Entries>,
    /// In a deadlock, the waiting ranks describe their waits.
    questioned: AtomicBool,
}

pub struct Entries {
    pub ends: rmpi_node::Ledger,
    /// Why the system could not start a rank.
    pub lack_of_room: Option<String>,
    pub stuck: Standstill,
}

impl Ledger {
    pub fn new(node: &Node) -> Self {
        let ends = rmpi_node::Ledger::new(node);
        let entries = Entries { ends, lack_of_room: None, stuck: Standstill::default() };
        Self { entries: Mutex::new(entries), questioned: false.into() }
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap()
    }

    pub fn lacks_room(&self, cause: String) {
        self.entries().lack_of_room.get_or_insert(cause);
    }

    pub fn question(&self) {
        self.questioned.store(true, Ordering::SeqCst);
    }

    pub fn is_questioned(&self) -> bool {
        self.questioned.load(Ordering::SeqCst)
    }
}
