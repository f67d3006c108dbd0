//! Runs many ranks on a few threads, by work stealing.
//!
//! There is one *worker* thread for each core. Each rank has a home worker, and goes to that
//! worker's queue whenever it is woken. A *turn* is one run of a rank, until it next yields.
//!
//! - `idle`: a worker with nothing to run spins, steals from a queue that is stuck or long, and parks.
//! - `network`: while it spins, it reads the node's network.
//! - `polling`: before a blocked rank sleeps, its worker polls for it between other ranks' turns.
//! - `starvation`: ranks are not preempted, since wasmtime's epoch checks slow vector loops by a
//!   quarter or more. So a queue that stands still gets an extra thread.
//!
//! Tokio would not do: it cannot steal from a worker's LIFO slot, so a rank that woke a peer and
//! then computed would stall that peer.

mod idle;
#[cfg(all(test, feature = "interleavings"))]
mod interleavings;
mod network;
mod polling;
mod starvation;
mod system;
mod timers;

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;

use async_task::Runnable;
pub use async_task::Task;
use crossbeam_deque::{Injector, Steal};
use crossbeam_utils::CachePadded;

pub use network::Network;
use polling::PollList;
pub use polling::{Words, poll_for};
pub use starvation::StarvationMonitor;
use system::thread::Thread;
use system::*;
pub use timers::Timers;

/// The workers of one node, and their ranks.
pub struct Executor {
    workers: Box<[Worker]>,
    /// How many workers are parked, or about to be.
    parked: CachePadded<AtomicUsize>,
    /// How many workers have been unparked and have not yet found work.
    searching: CachePadded<AtomicUsize>,
    extra_threads: AtomicUsize,
    /// Workers and extra threads that have not ended.
    threads: AtomicUsize,
    stopped: AtomicBool,
    /// Whether other nodes can wake a rank while no worker runs.
    has_remote_peers: bool,
    network: OnceLock<Weak<dyn Network>>,
    /// The thread that made the executor.
    monitor: Thread,
    monitor_sleeps: AtomicBool,
}

struct Worker {
    queue: Injector<Runnable>,
    polled: CachePadded<PollList>,
    /// How many times this worker has started to run a rank.
    turns: CachePadded<AtomicU64>,
    /// Whether it is spinning, and so also polls for the ranks in `polled`.
    spinning: CachePadded<AtomicBool>,
    /// How many ranks other threads have stolen from it.
    stolen: AtomicU64,
    /// Whether it has been without work for a while, and so can wake nobody.
    is_inactive: AtomicBool,
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Worker {
    fn new(words: Words) -> Self {
        let polled = PollList::new(words).into();
        let (queue, turns, spinning, stolen, is_inactive, asleep, thread) = Default::default();
        Self { queue, polled, turns, spinning, stolen, is_inactive, asleep, thread }
    }

    /// The next rank that can run. The queue and the polled ranks come first alternately, so
    /// neither starves.
    fn pop(&self) -> Option<Runnable> {
        let turn = self.turns.load(Relaxed);
        if turn.is_multiple_of(2) {
            self.dequeue().or_else(|| self.polled.take_due(turn))
        } else {
            self.polled.take_due(turn).or_else(|| self.dequeue())
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        !self.queue.is_empty() || self.polled.has_due(self.turns.load(Relaxed))
    }

    /// Whether it has ranks that are queued, or that it is too busy to poll for.
    fn has_unserved_ranks(&self) -> bool {
        !self.queue.is_empty() || !self.polled.is_empty() && !self.spinning.load(Relaxed)
    }

    fn dequeue(&self) -> Option<Runnable> {
        // Stealing costs a fence even if there is nothing.
        while !self.queue.is_empty() {
            match self.queue.steal() {
                Steal::Retry => {}
                settled => return settled.success(),
            }
        }
        None
    }

    /// Takes a rank for another thread. A polled rank that is still blocked goes too, and then
    /// sleeps, since this worker is too busy to poll for it.
    fn steal(&self) -> Option<Runnable> {
        let runnable = self.pop().or_else(|| self.polled.take_due(u64::MAX));
        runnable.inspect(|_| _ = self.stolen.fetch_add(1, Relaxed))
    }
}

impl Executor {
    /// An executor whose *monitor* is the calling thread, which must drive [`StarvationMonitor`]
    /// and [`Timers`]. `words` are those that [`poll_for`] can name.
    pub fn new(workers: usize, has_remote_peers: bool, words: Words) -> Arc<Self> {
        Arc::new(Self {
            workers: (0..workers).map(|_| Worker::new(words.clone())).collect(),
            parked: CachePadded::default(),
            searching: CachePadded::default(),
            extra_threads: AtomicUsize::new(0),
            threads: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
            has_remote_peers,
            network: OnceLock::new(),
            monitor: thread::current(),
            monitor_sleeps: AtomicBool::new(false),
        })
    }

    /// Queues the task of `rank` of `ranks`. Neighbours share a worker, since they talk most.
    pub fn spawn(
        self: &Arc<Self>,
        rank: u32,
        ranks: u32,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> (Task<()>, Waker) {
        self.spawn_thread(rank, ranks, 0, future)
    }

    /// The same for one of the rank's threads. Those get different workers, to run side by side.
    pub fn spawn_thread(
        self: &Arc<Self>,
        rank: u32,
        ranks: u32,
        thread: u32,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> (Task<()>, Waker) {
        let (executor, workers) = (self.clone(), self.workers.len());
        let home = (rank as usize * workers / ranks as usize + thread as usize) % workers;
        let (runnable, task) =
            async_task::spawn(future, move |runnable| executor.schedule(home, runnable));
        let waker = runnable.waker();
        runnable.schedule();
        (task, waker)
    }

    /// Starts the workers' threads.
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        (0..self.workers.len()).try_for_each(|index| {
            self.start_thread("rmpi-worker", move |executor| executor.work(index))
        })
    }

    fn start_thread(
        self: &Arc<Self>,
        name: &str,
        body: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<()> {
        let executor = self.clone();
        self.threads.fetch_add(1, SeqCst);
        let started = thread::Builder::new().name(name.into()).spawn(move || {
            body(&executor);
            executor.threads.fetch_sub(1, SeqCst);
            executor.wake_monitor();
        });
        started.map(drop).inspect_err(|_| _ = self.threads.fetch_sub(1, SeqCst))
    }

    fn work(&self, index: usize) {
        let worker = &self.workers[index];
        worker.thread.get_or_init(thread::current);
        idle::become_worker(index);
        while let Some(runnable) = self.next(worker) {
            worker.turns.store(worker.turns.load(Relaxed) + 1, Relaxed);
            runnable.run();
        }
    }

    fn schedule(&self, home: usize, runnable: Runnable) {
        let worker = &self.workers[home];
        if let Some(runnable) = worker.polled.admit(runnable, worker.turns.load(Relaxed)) {
            worker.queue.push(runnable);
        }
        // The home worker may be about to compute for long, so another should be ready to steal.
        if self.parked.load(SeqCst) > 0 && !self.unpark(worker) {
            self.unpark_a_searcher();
        }
    }

    /// Makes each thread end once the rank that it runs yields.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        for worker in &self.workers {
            self.unpark(worker);
        }
    }

    /// Whether [`stop`](Self::stop) has been called.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Whether no rank is running.
    pub fn is_idle(&self) -> bool {
        self.parked.load(SeqCst) == self.workers.len() && self.extra_threads.load(SeqCst) == 0
    }

    /// Whether any worker or extra thread has yet to end.
    pub fn has_threads(&self) -> bool {
        self.threads.load(SeqCst) > 0
    }

    /// Unparks the thread that made the executor.
    pub fn wake_monitor(&self) {
        self.monitor.unpark();
    }

    /// Like [`is_idle`](Self::is_idle), and if so, the monitor is woken when that changes.
    pub fn lets_monitor_sleep(&self) -> bool {
        self.monitor_sleeps.store(true, SeqCst);
        let idle = self.is_idle();
        self.monitor_sleeps.store(idle, SeqCst);
        idle
    }

    /// Drops the futures of tasks that have not finished. All threads must have ended.
    pub fn discard(&self, tasks: Vec<Task<()>>) {
        // A dropped task comes to its queue once more, and its future goes with that entry.
        drop(tasks);
        while self.workers.iter().find_map(Worker::steal).is_some() {}
    }
}
