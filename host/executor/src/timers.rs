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
struct Armed<'a>(&'a Timers, (Instant, u32));

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().remove(&self.1);
    }
}

impl Timers {
    /// Sleeps until `end`. A rank may have only one sleep with a given end.
    pub async fn sleep_until(&self, executor: &Executor, rank: u32, end: Instant) {
        let Armed(_, key) = &Armed(self, (end, rank));
        poll_fn(|context| {
            if Instant::now() >= end {
                return Poll::Ready(());
            }
            let mut timers = self.0.lock().unwrap();
            if timers.insert(*key, context.waker().clone()).is_none()
                && timers.keys().next() == Some(key)
            {
                executor.wake_monitor();
            }
            Poll::Pending
        })
        .await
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
