//! Extra threads for ranks that are queued behind one that computes or sits in a system call.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::{Executor, system};

/// How long a queue may stand still before it gets an extra thread.
const STARVATION_LIMIT: Duration = Duration::from_millis(4);
/// Added to that for each extra thread per core, so that many long computations do not get a thread
/// each.
const BACK_OFF: Duration = Duration::from_millis(1);

/// Finds the queues that have stood still between two checks.
pub struct StarvationMonitor {
    /// For each queue that was not empty at the last check, how many ranks had ever left it.
    served: Vec<Option<u64>>,
    due: Instant,
}

impl StarvationMonitor {
    /// Its first check is due at once.
    pub fn new(executor: &Executor) -> Self {
        Self { served: vec![None; executor.workers.len()], due: system::now() }
    }

    /// Gives a thread to each queue that has stood still, and returns when to call again.
    pub fn check(&mut self, executor: &Arc<Executor>, now: Instant) -> Instant {
        if now < self.due {
            return self.due;
        }
        for (index, (worker, before)) in executor.workers.iter().zip(&mut self.served).enumerate() {
            let turns = worker.turns.load(Relaxed);
            let served = worker.has_unserved_ranks().then(|| turns + worker.stolen.load(Relaxed));
            if served.is_some() && served == *before {
                executor.extra_threads.fetch_add(1, SeqCst);
                // If the system has no thread to spare, the next check tries again.
                if executor
                    .start_thread("rmpi-extra", move |executor| {
                        executor.serve_starved(index, turns)
                    })
                    .is_err()
                {
                    executor.extra_threads.fetch_sub(1, SeqCst);
                }
            }
            *before = served;
        }
        self.due = now
            + STARVATION_LIMIT
            + BACK_OFF * (executor.extra_threads.load(Relaxed) / self.served.len()) as u32;
        self.due
    }
}

impl Executor {
    /// Serves a worker's queue until it is empty or the worker has got past its turn.
    fn serve_starved(&self, index: usize, turns: u64) {
        let worker = &self.workers[index];
        while !self.is_stopped()
            && worker.turns.load(Relaxed) == turns
            && let Some(runnable) = worker.steal()
        {
            runnable.run();
        }
        self.extra_threads.fetch_sub(1, SeqCst);
    }
}
