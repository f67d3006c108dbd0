//! Runs many ranks on a few threads.
//!
//! Each rank has a home worker, and goes to that worker's queue whenever it is woken. A worker with
//! nothing to run spins, takes work from one that is stuck or far behind, and then parks (`idle`).
//! A rank may wait at its worker's side for a moment before it sleeps (`linger`).
//! Ranks cannot be preempted, so a queue that nobody serves gets an extra thread (`relief`).

mod idle;
#[cfg(all(test, feature = "interleavings"))]
mod interleavings;
mod linger;
mod relief;
mod system;
mod timers;

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use async_task::Runnable;
pub use async_task::Task;
use crossbeam_deque::{Injector, Steal};
use crossbeam_utils::CachePadded;

use linger::Lingerers;
pub use linger::{Words, linger};
pub use relief::Relief;
use system::thread::Thread;
use system::*;
pub use timers::Timers;

/// The workers of one node, and their ranks.
pub struct Executor {
    workers: Box<[Worker]>,
    /// How many workers are parked, or about to be.
    parked: CachePadded<AtomicUsize>,
    /// How many have been roused and have not yet found work.
    searching: CachePadded<AtomicUsize>,
    extras: AtomicUsize,
    /// Workers and extras that have not ended.
    threads: AtomicUsize,
    stopped: AtomicBool,
    /// Whether news can come from other nodes while no worker runs.
    is_linked: bool,
    /// The thread that drives [`Relief`] and [`Timers`].
    monitor: Thread,
    monitor_dozes: AtomicBool,
}

struct Worker {
    queue: Injector<Runnable>,
    lingerers: CachePadded<Lingerers>,
    /// How many times this worker has started to run a rank.
    turns: CachePadded<AtomicU64>,
    /// Whether it is looking for news, that of its lingerers too.
    spinning: CachePadded<AtomicBool>,
    /// How many ranks other threads have taken from the queue.
    taken: AtomicU64,
    /// Whether it has been without work for a while, and so can wake nobody.
    resting: AtomicBool,
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Worker {
    fn new(words: Words) -> Self {
        let lingerers = Lingerers::new(words).into();
        let (queue, turns, spinning, taken, resting, asleep, thread) = Default::default();
        Self { queue, lingerers, turns, spinning, taken, resting, asleep, thread }
    }

    /// The next rank that can go on. The queue and the lingerers come first by turns, so neither starves.
    fn pop(&self) -> Option<Runnable> {
        let turn = self.turns.load(Relaxed);
        if turn.is_multiple_of(2) {
            self.dequeue().or_else(|| self.lingerers.take_due(turn))
        } else {
            self.lingerers.take_due(turn).or_else(|| self.dequeue())
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        !self.queue.is_empty() || self.lingerers.has_due(self.turns.load(Relaxed))
    }

    /// Whether it has ranks that it neither runs nor looks after.
    fn keeps_waiting(&self) -> bool {
        !self.queue.is_empty() || !self.lingerers.is_empty() && !self.spinning.load(Relaxed)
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

    /// A lingerer that has no news goes too, in order to sleep, since nobody watches it here.
    fn give_away(&self) -> Option<Runnable> {
        let runnable = self.pop().or_else(|| self.lingerers.take_due(u64::MAX));
        runnable.inspect(|_| _ = self.taken.fetch_add(1, Relaxed))
    }
}

impl Executor {
    /// An executor whose monitor is this thread.
    pub fn new(workers: usize, is_linked: bool, words: Words) -> Arc<Self> {
        Arc::new(Self {
            workers: (0..workers).map(|_| Worker::new(words.clone())).collect(),
            parked: CachePadded::default(),
            searching: CachePadded::default(),
            extras: AtomicUsize::new(0),
            threads: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
            is_linked,
            monitor: thread::current(),
            monitor_dozes: AtomicBool::new(false),
        })
    }

    /// Queues the task of `rank` of `ranks`. Neighbours share a worker, since they talk most.
    pub fn spawn(
        self: &Arc<Self>,
        rank: u32,
        ranks: u32,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> (Task<()>, Waker) {
        let (executor, home) = (self.clone(), rank as usize * self.workers.len() / ranks as usize);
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
        if let Some(runnable) = worker.lingerers.admit(runnable, worker.turns.load(Relaxed)) {
            worker.queue.push(runnable);
        }
        // The home worker may be about to compute for long, so some other should be looking.
        if self.parked.load(SeqCst) > 0 && !self.rouse(worker) {
            self.rouse_a_searcher();
        }
    }

    /// Makes each thread end once the rank that it runs gives way.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        for worker in &self.workers {
            self.rouse(worker);
        }
    }

    /// Whether [`stop`](Self::stop) has been called.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Whether no rank is running.
    pub fn is_idle(&self) -> bool {
        self.parked.load(SeqCst) == self.workers.len() && self.extras.load(SeqCst) == 0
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
    pub fn lets_monitor_doze(&self) -> bool {
        self.monitor_dozes.store(true, SeqCst);
        let idle = self.is_idle();
        self.monitor_dozes.store(idle, SeqCst);
        idle
    }

    /// Drops the futures of tasks that have not finished. All threads must have ended.
    pub fn discard(&self, tasks: Vec<Task<()>>) {
        // A dropped task comes to its queue once more, and its future goes with that entry.
        drop(tasks);
        while self.workers.iter().find_map(Worker::give_away).is_some() {}
    }
}
