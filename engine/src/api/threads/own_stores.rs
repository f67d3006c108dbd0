//! Lets a thread in `shmem_wait_until` see the plain stores of the rank's other threads.
//!
//! The engine cannot see those, so it counts a change whenever a thread may have made one: when that
//! thread stops or begins a wait of this kind itself, and now and then while it runs. A thread that only
//! tests its condition again has stored nothing, so threads that all wait are still a deadlock.

use std::mem;

use super::ThreadId;
use super::table::Thread;
use crate::Engine;

/// For how many seconds a store of a thread that runs on may go unnoticed. The time doubles from the
/// first to the second, since a thread that tests its condition again seems to run too, and two of those
/// would wake each other for ever.
const PERIODS: (f64, f64) = (0.001, 0.064);

#[derive(Default)]
pub struct OwnStores {
    /// Whether any thread has ever called `windows.changes`.
    are_awaited: bool,
    /// When they are next counted for the threads that run, and the seconds until the time after that.
    due: Option<u64>,
    period: f64,
}

impl Engine {
    /// The caller is about to test its condition.
    pub(in crate::api) fn before_reading_changes(&mut self) {
        let Some(threads) = &mut self.threads else { return };
        if !mem::take(&mut threads.get(threads.caller).awaits_change) {
            threads.own_stores = OwnStores { are_awaited: true, due: None, period: PERIODS.0 };
            self.count_own_stores();
        }
    }

    /// The caller's condition has failed.
    pub(in crate::api) fn before_awaiting_change(&mut self) {
        if let Some(threads) = &mut self.threads {
            threads.get(threads.caller).awaits_change = true;
        }
    }

    pub(super) fn count_stores_of(&mut self, thread: ThreadId) {
        if self.table().own_stores.are_awaited && !self.table().get(thread).awaits_change {
            self.count_own_stores();
        }
    }

    pub(super) fn count_stores_of_running_threads(&mut self) {
        if self.own_stores_due().is_some_and(|due| due <= self.nanoseconds()) {
            let own = &mut self.table().own_stores;
            (own.due, own.period) = (None, (2.0 * own.period).min(PERIODS.1));
            self.count_own_stores();
        }
    }

    fn count_own_stores(&mut self) {
        self.rank.host.fetch_add(self.changes_word(), 1);
        self.progress();
    }

    /// When to count the stores of running threads, if another thread waits for them.
    pub(super) fn own_stores_due(&mut self) -> Option<u64> {
        let table = self.table();
        let has = |such: fn(&Thread) -> bool| table.iter().any(|(_, thread)| such(thread));
        let is_needed = has(|it| it.awaits_change) && has(|it| !it.awaits_change && !it.is_asleep);
        let OwnStores { due, period, .. } = table.own_stores;
        let due = is_needed.then(|| due.unwrap_or_else(|| self.due_in(period)));
        self.table().own_stores.due = due;
        due
    }
}
