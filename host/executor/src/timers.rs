//! Timed sleeps, during which a rank's worker runs others. The executor's monitor ends them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::{Poll, Waker};
use std::time::Instant;

use crate::Executor;

/// The sleeping ranks, by the end of their sleep.
#[derive(Default)]
pub struct Timers(Mutex<BTreeMap<(Instant, u32), Waker>>);

/// Withdraws a timer whose sleep is given up.
struct Armed<'a>(&'a Timers, u32, Instant);

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        self.0.withdraw(self.1, self.2);
    }
}

impl Timers {
    /// Sleeps until `end`. A rank may have only one sleep with a given end.
    pub async fn sleep_until(&self, executor: &Executor, rank: u32, end: Instant) {
        let _armed = Armed(self, rank, end);
        poll_fn(|context| {
            if Instant::now() >= end {
                return Poll::Ready(());
            }
            self.set(executor, rank, end, context.waker());
            Poll::Pending
        })
        .await
    }

    /// Has a rank's task woken at `end`.
    pub fn set(&self, executor: &Executor, rank: u32, end: Instant, task: &Waker) {
        let (mut timers, key) = (self.0.lock().unwrap(), (end, rank));
        if timers.insert(key, task.clone()).is_none() && timers.keys().next() == Some(&key) {
            executor.wake_monitor();
        }
    }

    /// Undoes [`set`](Self::set).
    pub fn withdraw(&self, rank: u32, end: Instant) {
        self.0.lock().unwrap().remove(&(end, rank));
    }

    /// Wakes the ranks that are due, and returns when the next one is.
    pub fn fire(&self, now: Instant) -> Option<Instant> {
        let mut timers = self.0.lock().unwrap();
        loop {
            let first = timers.first_entry()?;
            if first.key().0 > now {
                return Some(first.key().0);
            }
            first.remove().wake();
        }
    }
}
