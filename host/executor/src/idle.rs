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
/// The same on a node with a network, which is polled at each spin.
const NETWORK_SPINS: u32 = 8;
/// The time between scans of other workers, which cost those workers cache misses.
const SCAN_PERIOD: Duration = Duration::from_micros(20);
/// The longest spin, which outlasts a peer's copy of some megabytes. A worker spins only while
/// another is active, since nobody else on the node could wake a rank.
const SPIN_LIMIT: Duration = Duration::from_millis(1);
/// The longest spin for a message from another node. It outlasts a round trip on a fast network.
const REMOTE_SPIN_LIMIT: Duration = Duration::from_micros(250);
/// A queue longer than this is worth stealing from even while it moves.
const BACKLOG: usize = 16;
/// How long a yield lasts if another worker takes the core: a shorter one found no taker, and a
/// longer one fed some other program.
const WORKERS_TURN: Range<Duration> = Duration::from_micros(3)..Duration::from_micros(200);
/// A relay sleeps between frames, so it may share the core though this many yields find no taker.
const RELAY_YIELDS: u32 = 32;

/// A worker to steal from: it had unserved ranks, and this count of turns.
#[derive(Clone, Copy)]
struct Victim {
    worker: usize,
    turns: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum SpinEnd {
    /// What the rank waits for has happened.
    Ready,
    /// Another rank can run.
    Work,
    TimedOut,
}

system::thread_local! {
    /// The worker that this thread is. Extra threads are none.
    static WORKER: Cell<Option<usize>> = const { Cell::new(None) };
    /// A worker that was found stuck or behind. This thread steals from it for as long as it stays
    /// so.
    static VICTIM: Cell<Option<Victim>> = const { Cell::new(None) };
    /// How the last spin of this turn ended. After any end but `Ready`, the rank may not spin again
    /// until it has yielded.
    static LAST_SPIN: Cell<SpinEnd> = const { Cell::new(SpinEnd::Ready) };
    /// For how many more yields another worker, or another node or its relay, seems to be on this
    /// thread's core, so that spinning only delays it.
    static SHARES_CORE: Cell<u32> = const { Cell::new(0) };
}

pub fn become_worker(index: usize) {
    WORKER.set(Some(index));
}

impl Executor {
    /// Spins on a rank's behalf until `ready`, for as long as this thread has nothing better to do.
    /// False means that the rank should sleep.
    #[inline(never)]
    pub fn spin_until(&self, ready: impl Fn() -> bool) -> bool {
        let Some(index) = WORKER.get().filter(|_| LAST_SPIN.get() == SpinEnd::Ready) else {
            return false;
        };
        let end = self.spin(&self.workers[index], ready);
        LAST_SPIN.set(end);
        end == SpinEnd::Ready
    }

    /// Whether a rank that polls should give this thread up, after a look at the network.
    pub fn has_other_work(&self) -> bool {
        self.network().inspect(|network| _ = network.poll());
        WORKER.get().is_none_or(|index| self.workers[index].has_work()) || self.is_stopped()
    }

    /// Whether [`poll_for`](crate::poll_for) may pay: the rank has stopped spinning only because
    /// others can run, and those are so few that its turn will soon come again.
    #[inline(never)]
    pub fn allows_polling(&self) -> bool {
        let is_quick = |Worker { queue, polled, .. }: &Worker| {
            (queue.is_empty() || queue.len() < BACKLOG) && polled.has_room()
        };
        WORKER.get().is_some_and(|index| is_quick(&self.workers[index]))
            && LAST_SPIN.get() == SpinEnd::Work
            && VICTIM.get().is_none()
    }

    /// The next rank to run, or nothing once the executor has stopped.
    pub(crate) fn next(&self, worker: &Worker) -> Option<Runnable> {
        let mut timed_out = LAST_SPIN.replace(SpinEnd::Ready) == SpinEnd::TimedOut;
        let mut searching = false;
        while !self.is_stopped() {
            if let Some(runnable) = worker.pop().or_else(|| self.victim()?.steal()) {
                if searching {
                    self.end_search();
                }
                return Some(runnable);
            }
            if std::mem::take(&mut timed_out) || self.spin(worker, || false) == SpinEnd::TimedOut {
                if worker.polled.is_empty() {
                    self.park(worker, searching);
                    searching = true;
                }
                // Nobody polls while the worker is parked, so each polled rank gets a turn in which
                // to go to sleep.
                while let Some(runnable) = worker.polled.take_due(u64::MAX) {
                    worker.queue.push(runnable);
                }
            }
        }
        None
    }

    #[inline]
    fn spin(&self, worker: &Worker, ready: impl Fn() -> bool) -> SpinEnd {
        if self.victim().is_some() {
            return SpinEnd::Work;
        }
        let (mut scanner, network) = (None::<Scanner>, self.network());
        worker.spinning.store(true, Relaxed);
        let end = 'spin: loop {
            let mut has_traffic = false;
            let spins = match network {
                None => SPINS,
                // A peer on this very core can answer only once the scan has yielded to it.
                Some(_) if SHARES_CORE.get() > 0 => 1,
                Some(_) => NETWORK_SPINS,
            };
            for _ in 0..spins {
                if ready() {
                    break 'spin SpinEnd::Ready;
                }
                if worker.has_work() {
                    break 'spin SpinEnd::Work;
                }
                match &network {
                    Some(network) => has_traffic |= network.poll(),
                    None => hint::spin_loop(),
                }
            }
            if has_traffic {
                if ready() {
                    break SpinEnd::Ready;
                }
                // A long message takes many frames, and its rank waits for all of them.
                scanner.iter_mut().for_each(|scanner| scanner.began = system::now());
            }
            if let Some(end) = scanner.get_or_insert_with(Scanner::new).scan(self, worker) {
                break end;
            }
        };
        worker.spinning.store(false, Relaxed);
        if scanner.is_some() && worker.is_inactive.load(Relaxed) {
            worker.is_inactive.store(false, Relaxed);
        }
        end
    }

    fn is_worth_stealing_from(&self, victim: Victim) -> bool {
        let worker = &self.workers[victim.worker];
        worker.queue.len() > BACKLOG
            || worker.has_unserved_ranks() && worker.turns.load(Relaxed) == victim.turns
    }

    #[inline]
    fn victim(&self) -> Option<&Worker> {
        let victim = VICTIM.get()?;
        VICTIM.set(self.is_worth_stealing_from(victim).then_some(victim));
        VICTIM.get().map(|victim| &self.workers[victim.worker])
    }

    fn has_queued_ranks(&self) -> bool {
        self.workers.iter().any(|worker| !worker.queue.is_empty() || !worker.polled.is_empty())
    }

    /// Sleeps until unparked, and returns as a *searcher*: a worker that is awake and looks for
    /// work.
    fn park(&self, worker: &Worker, searching: bool) {
        self.network().inspect(|network| network.stop_polling());
        worker.is_inactive.store(true, Relaxed);
        self.parked.fetch_add(1, SeqCst);
        worker.asleep.store(true, SeqCst);
        if searching {
            self.searching.fetch_sub(1, SeqCst);
        }
        // Whoever queued a rank before the lines above may have unparked nobody.
        if self.has_queued_ranks() || self.stopped.load(SeqCst) {
            self.unpark(worker);
        }
        while worker.asleep.load(SeqCst) {
            thread::park();
        }
        if self.monitor_sleeps.swap(false, SeqCst) {
            self.wake_monitor();
        }
    }

    /// Turns a parked worker into a searcher. False if it was not parked.
    pub(crate) fn unpark(&self, worker: &Worker) -> bool {
        let unparked = worker.asleep.load(SeqCst) && worker.asleep.swap(false, SeqCst);
        if unparked {
            self.searching.fetch_add(1, SeqCst);
            self.parked.fetch_sub(1, SeqCst);
            worker.is_inactive.store(false, Relaxed);
            worker.thread.wait().unpark();
        }
        unparked
    }

    pub(crate) fn unpark_a_searcher(&self) {
        if self.searching.load(SeqCst) == 0 {
            self.workers.iter().any(|worker| self.unpark(worker));
        }
    }

    fn end_search(&self) {
        self.searching.fetch_sub(1, SeqCst);
        if self.parked.load(SeqCst) > 0 && self.has_queued_ranks() {
            self.unpark_a_searcher();
        }
    }
}

/// The slow part of a spin, which reads the clock and looks for a victim.
struct Scanner {
    began: Instant,
    scanned: Instant,
    victim: Option<Victim>,
}

impl Scanner {
    fn new() -> Self {
        let now = system::now();
        Self { began: now, scanned: now, victim: None }
    }

    #[cold]
    fn scan(&mut self, executor: &Executor, me: &Worker) -> Option<SpinEnd> {
        let now = system::now();
        if now - self.scanned < SCAN_PERIOD {
            if SHARES_CORE.get() > 0 {
                yield_core(executor);
            }
            return None;
        }
        self.scanned = now;
        if self.victim.is_some_and(|victim| executor.is_worth_stealing_from(victim)) {
            VICTIM.set(self.victim);
            return Some(SpinEnd::Work);
        }
        let workers = &executor.workers;
        let after = self.victim.map_or(WORKER.get().unwrap_or(0), |victim| victim.worker);
        self.victim = (1..=workers.len())
            .map(|step| (after + step) % workers.len())
            .find(|&index| workers[index].has_unserved_ranks())
            .map(|index| Victim { worker: index, turns: workers[index].turns.load(Relaxed) });

        if !me.is_inactive.load(Relaxed) {
            me.is_inactive.store(true, Relaxed);
        }
        let can_be_woken = (executor.has_remote_peers && now - self.began < REMOTE_SPIN_LIMIT)
            || self.victim.is_some()
            || workers.iter().any(|worker| !worker.is_inactive.load(Relaxed));
        if !can_be_woken || now - self.began > SPIN_LIMIT || executor.is_stopped() {
            return Some(SpinEnd::TimedOut);
        }
        yield_core(executor);
        None
    }
}

/// The awaited worker may be queued for this very core.
fn yield_core(executor: &Executor) {
    let began = system::now();
    thread::yield_now();
    SHARES_CORE.set(match system::now() - began {
        time if time < WORKERS_TURN.start => SHARES_CORE.get().saturating_sub(1),
        time if time >= WORKERS_TURN.end => 0,
        _ if executor.has_remote_peers => RELAY_YIELDS,
        _ => 1,
    });
}
