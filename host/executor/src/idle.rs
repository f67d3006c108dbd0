//! What a worker does when it has nothing to run: spin, steal, park.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use async_task::Runnable;

use crate::system::{self, *};
use crate::{Executor, Worker};

/// Spins between readings of the clock.
const SPINS: u32 = 64;
/// The time between looks at other workers, which cost those workers cache misses.
const LOOK_EVERY: Duration = Duration::from_micros(20);
/// The longest spin. It outlasts a peer's copy of some megabytes.
const PATIENCE: Duration = Duration::from_millis(1);
/// The longest spin for news from another node. It outlasts a round trip on a fast network.
const LINK_PATIENCE: Duration = Duration::from_micros(250);
/// A queue longer than this is worth stealing from even while it moves.
const BACKLOG: usize = 16;
/// How long a yield lasts if another worker takes the core: a shorter one found no taker, and a
/// longer one fed some other program.
const WORKERS_TURN: Range<Duration> = Duration::from_micros(3)..Duration::from_micros(200);

/// Another worker that had ranks waiting, and its count of turns then.
#[derive(Clone, Copy)]
struct Lead {
    worker: usize,
    turns: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Spun {
    Ready,
    Work,
    InVain,
}

system::thread_local! {
    /// The worker that this thread is. Extra threads are none.
    static WORKER: Cell<Option<usize>> = const { Cell::new(None) };
    /// A worker that was found stuck or behind, and that is helped for as long as it stays so.
    static HELPED: Cell<Option<Lead>> = const { Cell::new(None) };
    /// How the last spin of this turn ended. Any end but `Ready` holds until the rank gives way.
    static SPUN: Cell<Spun> = const { Cell::new(Spun::Ready) };
    /// Whether another worker seems to be on this thread's core, so that spinning only delays it.
    static SHARES_CORE: Cell<bool> = const { Cell::new(false) };
}

pub fn become_worker(index: usize) {
    WORKER.set(Some(index));
}

impl Executor {
    /// Spins on a rank's behalf until `ready`, for as long as this thread has nothing better to do.
    /// False means that the rank should sleep.
    #[inline(never)]
    pub fn spin_until(&self, ready: impl Fn() -> bool) -> bool {
        let Some(index) = WORKER.get().filter(|_| SPUN.get() == Spun::Ready) else { return false };
        let spun = self.spin(&self.workers[index], ready);
        SPUN.set(spun);
        spun == Spun::Ready
    }

    /// Whether a rank that polls should give this thread up.
    pub fn has_other_work(&self) -> bool {
        WORKER.get().is_none_or(|index| self.workers[index].has_work()) || self.is_stopped()
    }

    /// Whether a rank has stopped spinning for the sake of others, but so few that it may soon go on.
    #[inline(never)]
    pub fn allows_lingering(&self) -> bool {
        let is_quick = |Worker { queue, lingerers, .. }: &Worker| {
            (queue.is_empty() || queue.len() < BACKLOG) && lingerers.has_room()
        };
        WORKER.get().is_some_and(|index| is_quick(&self.workers[index]))
            && SPUN.get() == Spun::Work
            && HELPED.get().is_none()
    }

    /// The next rank to run, or nothing once the executor has stopped.
    pub(crate) fn next(&self, worker: &Worker) -> Option<Runnable> {
        let mut tired = SPUN.replace(Spun::Ready) == Spun::InVain;
        let mut searching = false;
        while !self.is_stopped() {
            if let Some(runnable) = worker.pop().or_else(|| self.helped()?.give_away()) {
                if searching {
                    self.end_search();
                }
                return Some(runnable);
            }
            if std::mem::take(&mut tired) || self.spin(worker, || false) == Spun::InVain {
                if worker.lingerers.is_empty() {
                    self.park(worker, searching);
                    searching = true;
                }
                // Each gets a turn in which to fall asleep.
                while let Some(runnable) = worker.lingerers.take_due(u64::MAX) {
                    worker.queue.push(runnable);
                }
            }
        }
        None
    }

    #[inline]
    fn spin(&self, worker: &Worker, ready: impl Fn() -> bool) -> Spun {
        if self.helped().is_some() {
            return Spun::Work;
        }
        let mut watch: Option<Watch> = None;
        worker.spinning.store(true, Relaxed);
        let spun = 'spin: loop {
            for _ in 0..SPINS {
                if ready() {
                    break 'spin Spun::Ready;
                }
                if worker.has_work() {
                    break 'spin Spun::Work;
                }
                hint::spin_loop();
            }
            if let Some(spun) = watch.get_or_insert_with(Watch::new).look(self, worker) {
                break spun;
            }
        };
        worker.spinning.store(false, Relaxed);
        if watch.is_some() && worker.resting.load(Relaxed) {
            worker.resting.store(false, Relaxed);
        }
        spun
    }

    fn needs_help(&self, lead: Lead) -> bool {
        let worker = &self.workers[lead.worker];
        worker.queue.len() > BACKLOG
            || worker.keeps_waiting() && worker.turns.load(Relaxed) == lead.turns
    }

    #[inline]
    fn helped(&self) -> Option<&Worker> {
        let lead = HELPED.get()?;
        HELPED.set(self.needs_help(lead).then_some(lead));
        HELPED.get().map(|lead| &self.workers[lead.worker])
    }

    fn has_queued_ranks(&self) -> bool {
        self.workers.iter().any(|worker| !worker.queue.is_empty() || !worker.lingerers.is_empty())
    }

    /// Sleeps until roused, and returns as a searcher.
    fn park(&self, worker: &Worker, searching: bool) {
        worker.resting.store(true, Relaxed);
        self.parked.fetch_add(1, SeqCst);
        worker.asleep.store(true, SeqCst);
        if searching {
            self.searching.fetch_sub(1, SeqCst);
        }
        // Whoever queued a rank before the lines above may have roused nobody.
        if self.has_queued_ranks() || self.stopped.load(SeqCst) {
            self.rouse(worker);
        }
        while worker.asleep.load(SeqCst) {
            thread::park();
        }
        if self.monitor_dozes.swap(false, SeqCst) {
            self.wake_monitor();
        }
    }

    /// Turns a parked worker into a searcher. False if it was not parked.
    pub(crate) fn rouse(&self, worker: &Worker) -> bool {
        let roused = worker.asleep.load(SeqCst) && worker.asleep.swap(false, SeqCst);
        if roused {
            self.searching.fetch_add(1, SeqCst);
            self.parked.fetch_sub(1, SeqCst);
            worker.resting.store(false, Relaxed);
            worker.thread.wait().unpark();
        }
        roused
    }

    pub(crate) fn rouse_a_searcher(&self) {
        if self.searching.load(SeqCst) == 0 {
            self.workers.iter().any(|worker| self.rouse(worker));
        }
    }

    fn end_search(&self) {
        self.searching.fetch_sub(1, SeqCst);
        if self.parked.load(SeqCst) > 0 && self.has_queued_ranks() {
            self.rouse_a_searcher();
        }
    }
}

/// The slow part of a spin.
struct Watch {
    began: Instant,
    looked: Instant,
    lead: Option<Lead>,
}

impl Watch {
    fn new() -> Self {
        let now = system::now();
        Self { began: now, looked: now, lead: None }
    }

    #[cold]
    fn look(&mut self, executor: &Executor, me: &Worker) -> Option<Spun> {
        let now = system::now();
        if now - self.looked < LOOK_EVERY {
            // The agent, and on one machine the relay too, may need this core to bring the news.
            if SHARES_CORE.get() || executor.is_linked {
                yield_core();
            }
            return None;
        }
        self.looked = now;
        if self.lead.is_some_and(|lead| executor.needs_help(lead)) {
            HELPED.set(self.lead);
            return Some(Spun::Work);
        }
        let workers = &executor.workers;
        let after = self.lead.map_or(WORKER.get().unwrap_or(0), |lead| lead.worker);
        self.lead = (1..=workers.len())
            .map(|step| (after + step) % workers.len())
            .find(|&index| workers[index].keeps_waiting())
            .map(|index| Lead { worker: index, turns: workers[index].turns.load(Relaxed) });

        if !me.resting.load(Relaxed) {
            me.resting.store(true, Relaxed);
        }
        let news_can_come = (executor.is_linked && now - self.began < LINK_PATIENCE)
            || self.lead.is_some()
            || workers.iter().any(|worker| !worker.resting.load(Relaxed));
        if !news_can_come || now - self.began > PATIENCE || executor.is_stopped() {
            return Some(Spun::InVain);
        }
        yield_core();
        None
    }
}

/// The awaited worker may be queued for this very core.
fn yield_core() {
    let began = system::now();
    thread::yield_now();
    SHARES_CORE.set(WORKERS_TURN.contains(&(system::now() - began)));
}
