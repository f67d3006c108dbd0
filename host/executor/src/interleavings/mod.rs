//! The executor under Shuttle, which switches threads between any two accesses to shared memory.
//! A lost wake-up shows as a run in which all threads are parked, or that does not end.

pub mod model;

use std::future::poll_fn;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, MaxSteps, Runner};

use crate::system::*;
use crate::{Executor, StarvationMonitor, Task, poll_for};

const RUNS: usize = 300;

fn interleave(test: impl Fn() + Copy + Send + Sync + 'static) {
    let mut config = Config::new();
    (config.stack_size, config.max_steps) = (1 << 18, MaxSteps::FailAfter(2_000_000));
    config.silence_warnings = true;
    Runner::new(RandomScheduler::new_from_seed(1, RUNS), config.clone()).run(test);
    Runner::new(PctScheduler::new_from_seed(1, 4, RUNS), config).run(test);
}

/// How a rank waits for a message, as it does in the native host.
#[derive(Default)]
struct Inbox {
    asleep: AtomicBool,
    waker: OnceLock<Waker>,
}

struct Job {
    executor: Arc<Executor>,
    /// How many messages each rank has had.
    messages: Arc<Vec<AtomicU64>>,
    inboxes: Vec<Inbox>,
    ended: AtomicUsize,
}

impl Job {
    fn start<F: Future<Output = ()> + Send + 'static>(
        workers: usize,
        ranks: usize,
        program: impl Fn(&'static Self, usize) -> F,
    ) -> (&'static Self, Vec<Task<()>>) {
        let messages = Arc::new(Vec::from_iter((0..ranks).map(|_| AtomicU64::new(0))));
        let (executor, ended) =
            (Executor::new(workers, false, messages.clone()), AtomicUsize::new(0));
        let inboxes = (0..ranks).map(|_| Inbox::default()).collect();
        let job = &*Box::leak(Box::new(Self { executor, messages, inboxes, ended }));
        let spawn = |rank| {
            let life = program(job, rank);
            let (task, waker) = job.executor.spawn(rank as u32, ranks as u32, async move {
                life.await;
                job.ended.fetch_add(1, SeqCst);
                job.executor.wake_monitor();
            });
            job.inboxes[rank].waker.get_or_init(|| waker);
            task
        };
        let tasks = (0..ranks).map(spawn).collect();
        job.executor.start().unwrap();
        (job, tasks)
    }

    fn send(&self, rank: usize) {
        let rank = rank % self.inboxes.len();
        let inbox = &self.inboxes[rank];
        self.messages[rank].fetch_add(1, SeqCst);
        if inbox.asleep.swap(false, SeqCst) {
            inbox.waker.wait().wake_by_ref();
        }
    }

    /// Its worker parks right after, so the two race.
    fn send_once_asleep(&self, rank: usize) {
        while !self.inboxes[rank].asleep.load(SeqCst) {
            thread::yield_now();
        }
        self.send(rank);
    }

    /// Waits until the rank has had more messages than `seen`.
    async fn receive(&'static self, rank: usize, seen: u64) {
        let inbox = &self.inboxes[rank];
        let has_message = || self.messages[rank].load(SeqCst) != seen;
        if self.executor.spin_until(has_message) {
            return;
        }
        if self.executor.allows_polling() {
            let mut watches = Some([(rank, seen); 2]);
            poll_fn(|context| {
                let asked = watches.take().map(|watches| poll_for(watches, context.waker()));
                asked.map_or(Poll::Ready(()), |()| Poll::Pending)
            })
            .await;
        }
        poll_fn(|_| {
            if has_message() {
                return Poll::Ready(());
            }
            inbox.asleep.store(true, SeqCst);
            if has_message() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }

    /// Keeps its thread until the rank has had more messages than `seen`, as one that computes would.
    fn compute(&self, rank: usize, seen: u64) {
        while self.messages[rank].load(SeqCst) == seen {
            thread::yield_now();
        }
    }

    fn has_ended(&self) -> bool {
        self.ended.load(SeqCst) == self.inboxes.len()
    }

    fn wait_without_monitor(&self) {
        while !self.has_ended() {
            thread::park();
        }
    }

    fn wait_with_monitor(&self) {
        let mut starvation = StarvationMonitor::new(&self.executor);
        while !self.has_ended() {
            if self.executor.lets_monitor_sleep() && !self.has_ended() {
                thread::park();
            }
            starvation.check(&self.executor, now());
            thread::yield_now();
        }
    }

    fn stop(&self, tasks: Vec<Task<()>>) {
        self.executor.stop();
        while self.executor.has_threads() {
            thread::park();
        }
        self.executor.discard(tasks);
    }
}

#[test]
fn a_token_goes_round_without_the_monitor() {
    for (workers, ranks) in [(1, 2), (2, 2), (2, 4), (3, 4)] {
        interleave(move || {
            let (job, tasks) = Job::start(workers, ranks, |job, rank| async move {
                for lap in 0..2 {
                    job.receive(rank, lap).await;
                    job.send(rank + 1);
                }
            });
            job.send(0);
            job.wait_without_monitor();
            job.stop(tasks);
        });
    }
}

#[test]
fn a_wake_up_from_outside_is_not_lost_on_a_worker_that_parks() {
    const LAPS: u64 = 8;
    for workers in [1, 2] {
        interleave(move || {
            let (job, tasks) = Job::start(workers, 1, |job, rank| async move {
                for lap in 0..LAPS {
                    job.receive(rank, lap).await;
                }
            });
            for _ in 0..LAPS {
                job.send_once_asleep(0);
            }
            job.wait_without_monitor();
            job.stop(tasks);
        });
    }
}

/// Ranks 0 and 1 share a worker, and the first computes until the second has run.
fn start_hog(workers: usize) -> (&'static Job, Vec<Task<()>>) {
    Job::start(workers, workers + 1, |job, rank| async move {
        if rank == 0 {
            job.receive(0, 0).await;
            job.send(1);
            job.compute(0, 1);
        } else if rank == 1 {
            job.receive(1, 0).await;
            job.send(0);
        }
    })
}

#[test]
fn an_idle_worker_takes_the_rank_behind_one_that_computes() {
    interleave(|| {
        let (job, tasks) = start_hog(2);
        job.send_once_asleep(0);
        job.wait_without_monitor();
        job.stop(tasks);
    });
}

#[test]
fn the_monitor_relieves_the_only_worker() {
    interleave(|| {
        let (job, tasks) = start_hog(1);
        thread::spawn(|| {
            while !job.executor.is_idle() {
                thread::yield_now();
            }
            job.send(0);
        });
        job.wait_with_monitor();
        job.stop(tasks);
    });
}

#[test]
fn a_stop_ends_every_thread_and_frees_every_rank() {
    interleave(|| {
        let held = Arc::new(());
        let (job, tasks) = Job::start(2, 4, |job, rank| {
            let held = held.clone();
            async move {
                let _held = held;
                job.receive(rank, 0).await;
                job.send(rank + 1);
                std::future::pending().await
            }
        });
        job.send(1);
        job.stop(tasks);
        assert_eq!(Arc::strong_count(&held), 1);
    });
}
