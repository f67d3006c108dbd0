//! Extra threads for ranks that are queued behind one that computes or sits in a system call.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::{Executor, system};

/// How long a queue may stand still.
const STANDSTILL: Duration = Duration::from_millis(4);
/// Added for each extra thread a core, so that many long computations do not get a thread each.
const BACK_OFF: Duration = Duration::from_millis(1);

/// The monitor's memory of the queues.
pub struct Relief {
    /// For each queue that was not empty at the last round, how many ranks had ever left it.
    served: Vec<Option<u64>>,
    due: Instant,
}

impl Relief {
    /// Its first round is due at once.
    pub fn new(executor: &Executor) -> Self {
        Self { served: vec![None; executor.workers.len()], due: system::now() }
    }

    /// Gives a thread to each queue that has stood still, and returns when to call again.
    pub fn round(&mut self, executor: &Arc<Executor>, now: Instant) -> Instant {
        if now < self.due {
            return self.due;
        }
        for (index, (worker, before)) in executor.workers.iter().zip(&mut self.served).enumerate() {
            let turns = worker.turns.load(Relaxed);
            let served = worker.keeps_waiting().then(|| turns + worker.taken.load(Relaxed));
            if served.is_some() && served == *before {
                executor.extras.fetch_add(1, SeqCst);
                // If the system has no thread to spare, the next round tries again.
                if executor
                    .start_thread("rmpi-extra", move |executor| executor.relieve(index, turns))
                    .is_err()
                {
                    executor.extras.fetch_sub(1, SeqCst);
                }
            }
            *before = served;
        }
        self.due = now
            + STANDSTILL
            + BACK_OFF * (executor.extras.load(Relaxed) / self.served.len()) as u32;
        self.due
    }
}

impl Executor {
    /// Serves a worker's queue until it is empty or the worker has got past its turn.
    fn relieve(&self, index: usize, turns: u64) {
        let worker = &self.workers[index];
        while !self.is_stopped()
            && worker.turns.load(Relaxed) == turns
            && let Some(runnable) = worker.give_away()
        {
            runnable.run();
        }
        self.extras.fetch_sub(1, SeqCst);
    }
}
