//! A node's own thread. It feeds the node's [`Lifecycle`] with events and carries out its orders.
//! In between it serves the executor, whose timers and starvation monitor need a thread that no
//! rank can block.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{io, iter, thread};

use rmpi_engine::debug::{Site, latest_site};
use rmpi_engine::{Arena, Memory, Slot, SpawnRequest, StallDetector};
use rmpi_executor::{StarvationMonitor, Task};
use rmpi_node::{Activity, Event, Lifecycle, Order};

use super::progress::Progress;
use super::{NodeState, rank, threads};
use crate::input::Input;
use crate::job::Limits;
use crate::{Canceller, Error, Matches, Notice, Outcome};

/// The longest time between ticks, and the shortest between two scans for a stall.
const TICK: Duration = Duration::from_millis(50);

pub struct Monitor<'a> {
    pub state: &'a Arc<NodeState>,
    /// `None` on a node without an agent.
    pub progress: Option<&'a Progress>,
    /// From the ranks, the agent and the spawned jobs.
    pub events: Receiver<Event>,
    pub limits: &'a Limits,
    /// Starts the thread of a spawned job.
    pub spawn: &'a dyn Fn(SpawnRequest) -> io::Result<()>,
    pub stop_spawned: &'a Canceller,
}

impl Monitor<'_> {
    /// Returns the job's outcome, and the tasks of the ranks, which may still be stopping.
    pub fn run(self, mut stdin: Option<Input>) -> (Result<Outcome, Error>, Vec<Task<()>>) {
        let NodeState { node, apps, executor, timers, output, .. } = &**self.state;
        let mut life = Lifecycle::new(node, apps.iter().map(|app| app.module.clone()).collect());
        let (mut starvation, mut tasks) = (StarvationMonitor::new(executor), Vec::new());
        let (mut stalls, mut scan_due) = (StallDetector::new(node), self.limits.began + TICK);
        self.state.events.queue(Event::Ready);
        loop {
            self.state.ticks.advance();
            self.events.try_iter().for_each(|event| life.handle(event));
            // A deadline that has passed must not cut every sleep short while the job ends.
            let deadline = self.limits.deadline().filter(|&deadline| deadline > Instant::now());
            let interruption = output.error().map(Outcome::OutputFailed);
            let interruption = interruption.or_else(|| self.limits.passed());
            interruption.into_iter().for_each(|outcome| life.handle(Event::Interrupted(outcome)));

            let (now, is_idle) = (Instant::now(), executor.is_idle());
            let is_stalled = is_idle && now >= scan_due && {
                scan_due = now + TICK;
                stalls.look(&self.state.platform(0))
            };
            let is_drained = self.progress.is_none_or(|it| it.with_agent(|it| it.is_drained()));
            let now = now - self.limits.began;
            life.handle(Event::Tick(Activity { now, is_idle, is_stalled, is_drained }));

            for order in iter::from_fn(|| life.poll()) {
                match order {
                    Order::End(end) => {
                        self.tell_of_schedule();
                        return (end, tasks);
                    }
                    Order::StartRanks => tasks = self.start_ranks(stdin.take()),
                    other => self.carry_out(other),
                }
            }

            let now = Instant::now();
            let may_starve = !executor.is_stopped() && !executor.lets_monitor_sleep();
            let check = may_starve.then(|| starvation.check(executor, now));
            let due = [timers.fire(now), check, deadline].into_iter().flatten();
            let due = due.fold(now + TICK, Instant::min);
            thread::park_timeout(due.saturating_duration_since(Instant::now()));
        }
    }

    fn start_ranks(&self, mut stdin: Option<Input>) -> Vec<Task<()>> {
        let (state, ranks) = (self.state, self.state.node.ranks);
        let start = |slot| {
            let (own, stdin) = (state.clone(), stdin.take());
            let (task, waker) = if state.app(slot).settings.has_threads {
                state.executor.spawn(slot, ranks, threads::serve(own, slot, stdin))
            } else {
                state.executor.spawn(slot, ranks, rank::task(own, slot, stdin))
            };
            state.spaces.set_waker(slot, waker);
            task
        };
        let tasks = (0..ranks).map(start).collect();
        state.schedule.inspect(|schedule| schedule.begin(&state.platform(0)));
        if let Err(cause) = state.executor.start() {
            state.events.send(Event::StartFailed(cause.to_string()));
        }
        tasks
    }

    fn latest_site(&self, slot: Slot) -> Site {
        let platform = self.state.platform(slot);
        let has_stored = self.state.app(slot).settings.stores_sites && platform.guest_size() > 0;
        if has_stored { latest_site(&platform, &self.state.node, slot) } else { Site::UNKNOWN }
    }

    fn tell_of_schedule(&self) {
        let NodeState { schedule, apps, output, .. } = &**self.state;
        let raw = schedule.and_then(|schedule| schedule.matches(&self.state.platform(0)));
        let matches = raw.map(|raw| Matches::new(raw, &apps[0].module));
        matches.into_iter().for_each(|matches| output.notice(Notice::Matches(matches)));
        let times = schedule.and_then(|schedule| schedule.times(&self.state.platform(0)));
        times.into_iter().for_each(|times| output.notice(Notice::Simulated(times.into())));
    }

    fn carry_out(&self, order: Order) {
        let progress = || self.progress.expect("only a node with an agent gets orders for one");
        match order {
            // Only a rank's own fiber can take its backtrace, so each is woken to do that.
            Order::DescribeWaits => {
                self.state.describe_waits.store(true, Ordering::SeqCst);
                let platform = self.state.platform(0);
                (0..self.state.node.ranks).for_each(|slot| platform.wake(slot, 0));
                let sites = (0..self.state.node.ranks).map(|slot| self.latest_site(slot));
                self.state.events.queue(Event::LatestSites(sites.collect()));
            }
            Order::StopRanks => self.state.executor.stop(),
            Order::Spawn(request) => {
                let number = request.number;
                if let Err(cause) = (self.spawn)(request) {
                    self.state.events.send(Event::Spawned(number, Err(cause.to_string())));
                }
            }
            Order::AnswerSpawn(number, job) => progress().with_agent(|it| it.spawned(number, job)),
            Order::StopSpawnedJobs => self.stop_spawned.cancel(),
            Order::Broadcast(bytes) => progress().with_agent(|agent| agent.announce(&bytes)),
            Order::Disconnect(failure) => progress().close(failure),
            Order::Notify(notice) => self.state.output.notice(notice),
            Order::StartRanks | Order::End(_) => unreachable!("`run` carries these out"),
        }
    }
}
