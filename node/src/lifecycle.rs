//! The state machine of a node, from the start of its ranks to the job's outcome.
//!
//! ```text
//! Starting ─► Running ─────────────────► Agreeing ─► Ended
//!                │  └──► Diagnosing ────────┘          ▲
//!                │           ▼                         │
//!                ├──────► Aborting ────────────────────┤
//!                └──────► Locating ────────────────────┘
//! ```
//!
//! Most events only record a fact. Decisions wait for the next [`Event::Tick`], so that facts which
//! arrive together are weighed in a fixed order: a rank's failure, another node's, a normal end, a
//! deadlock, and last an interruption.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use rmpi_engine::debug::{Site, WaitState};
use rmpi_engine::{Event as AgentEvent, Node, Slot, SpawnRequest};
use rmpi_loader::{Stack, Symbols};
use rmpi_report::{Error, Notice, Outcome, WaitSnapshot};
use rmpi_wire::JobId;

use crate::ranks::{RankEnd, RankTable};
use crate::termination::{Summary, Termination};

/// How long ranks that can still run get to print after a failure. All ranks of a program often
/// quit at once while only rank 0 says why.
const GRACE_PERIOD: Duration = Duration::from_millis(250);
/// A deadlock is reported without the remaining ranks once none has answered for this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// A job that is stopped from outside takes the remaining ranks for running after this long.
const LOCATING_TIMEOUT: Duration = Duration::from_millis(100);
/// The most characters of a failure that connected jobs are told.
const LONGEST_REASON: usize = 200;

/// What a host tells a [`Lifecycle`].
#[derive(Debug)]
pub enum Event {
    /// The ranks can be started.
    Ready,
    /// The system lacks what a rank or a thread of the node needs, for this reason.
    StartFailed(String),
    /// The rank in this slot of the node has ended.
    RankEnded(Slot, RankEnd),
    /// A rank answers [`Order::DescribeWaits`], with its call stack.
    RankBlocked(WaitState, Stack),
    /// The host answers that order too, with the [latest site](rmpi_engine::debug::latest_site) of each slot.
    LatestSites(Vec<Site>),
    /// The node's agent has an event. The host reports a broken link as [`AgentEvent::Lost`] too.
    Agent(AgentEvent),
    /// The job of the [`Order::Spawn`] with this number has an address, or will not start.
    Spawned(u32, Result<JobId, String>),
    /// A job that was spawned has ended with this exit status.
    SpawnedJobEnded(u8),
    /// The job must end with this outcome: it has timed out, was cancelled, or cannot print.
    Interrupted(Outcome),
    /// Time to decide. Send one after any other events, and about every 50 ms.
    Tick(Activity),
}

/// What a host can learn only by polling. It must poll after it has delivered all other events, or
/// a rank's last messages could be missed.
#[derive(Clone, Copy, Debug)]
pub struct Activity {
    /// The time on any monotonic clock.
    pub now: Duration,
    /// Whether no rank is running at the moment.
    pub is_idle: bool,
    /// Whether a [`StallDetector`](rmpi_engine::StallDetector) finds that no rank can wake another.
    pub is_stalled: bool,
    /// Whether all that the ranks have sent to other nodes has been transmitted.
    pub is_drained: bool,
}

/// What a [`Lifecycle`] tells its host to do. Only a node that has an agent gets orders for one.
#[derive(Debug)]
pub enum Order {
    /// Let the ranks run.
    StartRanks,
    /// Have every rank that waits answer with [`Event::RankBlocked`], and send [`Event::LatestSites`].
    DescribeWaits,
    /// Stop the ranks, wherever they are.
    StopRanks,
    /// Start a job. Answer with [`Event::Spawned`], and if it has started, with
    /// [`Event::SpawnedJobEnded`] later.
    Spawn(SpawnRequest),
    /// Pass this to [`Agent::spawned`](rmpi_engine::Agent::spawned).
    AnswerSpawn(u32, Result<JobId, String>),
    /// Cancel the spawned jobs that still run.
    StopSpawnedJobs,
    /// Pass this to [`Agent::announce`](rmpi_engine::Agent::announce).
    Broadcast(Vec<u8>),
    /// Pass this to [`Agent::leave`](rmpi_engine::Agent::leave), send its frames, and close the link.
    Disconnect(Option<String>),
    /// Show this to the user.
    Notify(Notice),
    /// The job has ended like this, or could not start. No order follows.
    End(Result<Outcome, Error>),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Starting,
    Running,
    /// The job is deadlocked, and the ranks are saying what they wait for.
    Diagnosing {
        deadline: Duration,
    },
    /// The job has failed, and the ranks have their grace period.
    Aborting {
        deadline: Duration,
    },
    /// The job has timed out or is cancelled, and the ranks are saying where they are.
    Locating {
        deadline: Duration,
    },
    /// The ranks are stopped, and the node waits for the summaries of the other nodes.
    Agreeing,
    Ended,
}

/// The life of one node. It does no I/O and reads no clock: events go in by
/// [`handle`](Self::handle), and orders come out of [`poll`](Self::poll).
pub struct Lifecycle {
    node: Node,
    state: State,
    /// The time of the latest tick.
    now: Duration,
    ranks: RankTable,
    termination: Termination,
    /// Whether the agents' distributed detection has found a deadlock.
    is_deadlocked: bool,
    waits: WaitSnapshot,
    latest_sites: Vec<Site>,
    interruption: Option<Outcome>,
    /// How many jobs have been ordered, and have neither been refused nor ended.
    spawned_jobs: usize,
    /// The exit status of the first of them that failed.
    spawned_failure: Option<u8>,
    orders: VecDeque<Order>,
}

impl Lifecycle {
    /// A node whose ranks have not started. `modules` has one for each application context.
    pub fn new(node: &Node, modules: Vec<Arc<[u8]>>) -> Self {
        Self {
            node: node.clone(),
            state: State::Starting,
            now: Duration::ZERO,
            ranks: RankTable::new(node, modules),
            termination: Termination::new(node),
            is_deadlocked: false,
            waits: WaitSnapshot::default(),
            latest_sites: Vec::new(),
            interruption: None,
            spawned_jobs: 0,
            spawned_failure: None,
            orders: VecDeque::new(),
        }
    }

    /// The next order to carry out.
    pub fn poll(&mut self) -> Option<Order> {
        self.orders.pop_front()
    }

    /// Takes an event. One that comes too late to matter is ignored.
    pub fn handle(&mut self, event: Event) {
        match (event, self.state) {
            (_, State::Ended) => {}
            (Event::Tick(activity), _) => self.decide(activity),
            (Event::Interrupted(outcome), _) => _ = self.interruption.get_or_insert(outcome),
            (Event::Agent(AgentEvent::Lost(cause)), _) => self.termination.lose(cause),
            (Event::Agent(AgentEvent::NodeLost(node, cause)), _) => {
                let ranks = Vec::from_iter(self.node.ranks_of(node));
                if self.termination.survive(node, &ranks) {
                    self.orders.push_back(Order::Notify(Notice::NodeLost { ranks, cause }));
                }
            }
            (Event::Agent(AgentEvent::Announcement(from, bytes)), _) => {
                self.termination.receive(from, &bytes);
                // The time is the whole job's, whichever node sees it run out first.
                if let Some(Outcome::TimedOut(limit)) = self.termination.remote_failure {
                    self.interruption.get_or_insert(Outcome::TimedOut(limit));
                }
            }
            (Event::Spawned(number, result), _) => {
                self.spawned_jobs -= usize::from(result.is_err());
                self.orders.push_back(Order::AnswerSpawn(number, result));
            }
            (Event::SpawnedJobEnded(status), _) => {
                self.spawned_jobs -= 1;
                self.spawned_failure = self.spawned_failure.or((status != 0).then_some(status));
            }
            // The other events concern ranks, which have been stopped by now.
            (_, State::Agreeing) => {}
            (Event::Ready, State::Starting) => self.enter(State::Running, Order::StartRanks),
            (Event::StartFailed(cause), _) => {
                self.end(Err(Error::NoRoom { asked: self.node.ranks, cause }));
            }
            (Event::RankEnded(slot, end), _) => {
                self.orders.extend(self.ranks.record(slot, end).map(Order::Notify));
            }
            (Event::RankBlocked(wait, stack), State::Diagnosing { .. }) => {
                self.waits.add(wait, stack);
                self.state = State::Diagnosing { deadline: self.now + ANSWER_TIMEOUT };
            }
            (Event::RankBlocked(wait, stack), State::Locating { .. }) => {
                if self.waits.add(wait, stack) {
                    self.state = State::Locating { deadline: self.now + LOCATING_TIMEOUT };
                }
            }
            (Event::LatestSites(sites), _) => self.latest_sites = sites,
            (Event::Agent(AgentEvent::Deadlock), _) => self.is_deadlocked = true,
            (Event::Agent(AgentEvent::Spawn(request)), _) => {
                self.spawned_jobs += 1;
                self.orders.push_back(Order::Spawn(request));
            }
            (Event::Ready | Event::RankBlocked(..), _) => {}
        }
    }

    fn enter(&mut self, state: State, order: Order) {
        self.state = state;
        self.orders.push_back(order);
    }

    fn decide(&mut self, activity: Activity) {
        let Activity { now, is_idle, is_stalled, is_drained } = activity;
        self.now = now;
        let all_ended = self.ranks.running == 0;
        // Nodes that are stopped together end one after another, and each has its own ranks to locate.
        let has_failed = self.ranks.fatal_failure.is_some()
            || self.termination.remote_failure.is_some() && !self.wants_whereabouts();
        // On a node with an agent, a message from elsewhere could still end a stall.
        let is_deadlocked = self.is_deadlocked || is_stalled && !self.node.has_agent();
        // A rank that has left MPI counts as stalled while the event for its failure is still on its
        // way. So a deadlock needs each rank to have either answered or ended.
        let all_answered = self.waits.waiting() >= self.ranks.running;
        match self.state {
            State::Running | State::Diagnosing { .. } | State::Locating { .. } if has_failed => {
                self.state = State::Aborting { deadline: now + GRACE_PERIOD };
                self.decide(activity);
            }
            State::Aborting { deadline } if all_ended || is_idle || now > deadline => self.abort(),
            State::Running | State::Diagnosing { .. }
                if all_ended && is_drained && self.spawned_jobs == 0 =>
            {
                self.summarize(false);
                self.decide(activity);
            }
            State::Running if is_deadlocked && !all_ended => {
                let deadline = now + ANSWER_TIMEOUT;
                self.enter(State::Diagnosing { deadline }, Order::DescribeWaits);
            }
            State::Diagnosing { deadline } if !all_ended && (all_answered || now > deadline) => {
                self.summarize(true);
                self.decide(activity);
            }
            State::Agreeing if let Some(all) = self.termination.take_merged() => {
                self.end(Ok(all.outcome(&self.node, self.ranks.only_module())));
            }
            State::Agreeing if has_failed => self.abort(),
            State::Locating { deadline } if all_answered || now > deadline => {
                self.tell_whereabouts();
                self.abort();
            }
            // These end soon by themselves, and with a cause that came before any later interruption.
            State::Aborting { .. } | State::Locating { .. } => {}
            State::Diagnosing { .. } if !all_ended => {}
            State::Running if !all_ended && self.wants_whereabouts() => {
                let deadline = now + LOCATING_TIMEOUT;
                self.enter(State::Locating { deadline }, Order::DescribeWaits);
            }
            _ if self.interruption.is_some() => self.abort(),
            _ => {}
        }
    }

    /// A spawned job is cancelled whenever its parent fails, which has a report of its own.
    fn wants_whereabouts(&self) -> bool {
        matches!(self.interruption, Some(Outcome::TimedOut(_) | Outcome::Cancelled))
            && self.node.parent.is_none()
    }

    fn tell_whereabouts(&mut self) {
        let sites = (0..).zip(&self.latest_sites).filter(|&(slot, _)| self.ranks.is_running(slot));
        let latest: Vec<_> =
            sites.map(|(slot, &site)| (self.node.first_rank + slot, site)).collect();
        let (waits, symbols) =
            (mem::take(&mut self.waits), Symbols::on_node(self.ranks.only_module(), &self.node));
        let groups =
            waits.whereabouts(&latest, self.node.world_size, self.node.nodes == 1, &symbols);
        // Without a line, it would say no more than the outcome does.
        if groups.iter().any(|group| !group.calls.is_empty()) {
            self.orders.push_back(Order::Notify(Notice::Whereabouts(groups)));
        }
    }

    /// Stops the ranks, and contributes how they have ended to the job's outcome.
    fn summarize(&mut self, is_deadlocked: bool) {
        self.enter(State::Agreeing, Order::StopRanks);
        let mut snapshot = mem::take(&mut self.waits);
        snapshot.unfinalized = mem::take(&mut self.ranks.unfinalized);
        snapshot.unfinalized.sort_unstable();
        let is_clean = !is_deadlocked && snapshot.unfinalized.is_empty();
        let spawned = self
            .spawned_failure
            .filter(|_| is_clean && !self.node.survives)
            .map(Outcome::SpawnedFailed);
        let trouble = if is_clean {
            spawned.as_ref().map(Outcome::to_string)
        } else if is_deadlocked {
            Some("deadlock: the other ranks wait for something that cannot happen".into())
        } else {
            Some(Outcome::Unfinalized(snapshot.unfinalized.clone()).to_string())
        };
        let failure = self.take_earlier_failure(trouble).or(spawned);
        let losses = mem::take(&mut self.ranks.losses);
        let summary = Summary { failure, is_deadlocked, snapshot, losses };
        let message = self.termination.contribute(summary);
        self.orders.extend(message.map(Order::Broadcast));
    }

    /// Ends the job without waiting for the other nodes. An interruption goes before another node's
    /// failure, since that node may only have got the same signal first.
    fn abort(&mut self) {
        let own = self.ranks.fatal_failure.take().map(Outcome::Failed);
        let cause = own.or(self.interruption.take()).or(self.termination.remote_failure.take());
        let cause = cause.expect("a job is aborted only for a cause");
        let outcome = self.take_earlier_failure(Some(cause.to_string())).unwrap_or(cause);
        self.end(Ok(outcome));
    }

    /// A rank that failed after `MPI_Finalize` decides the outcome, since it failed first. The user
    /// is then told of any `later_trouble` in a notice.
    fn take_earlier_failure(&mut self, later_trouble: Option<String>) -> Option<Outcome> {
        let failure = self.ranks.failure_after_finalize.take()?;
        self.orders.extend(later_trouble.map(|text| Order::Notify(Notice::Remark(text))));
        Some(Outcome::Failed(failure))
    }

    fn end(&mut self, end: Result<Outcome, Error>) {
        if !matches!(self.state, State::Starting | State::Agreeing) {
            self.orders.push_back(Order::StopRanks);
        }
        if self.node.has_agent() {
            let index = self.node.id().index();
            let not_started = Outcome::Lost(format!("node {index} could not start its ranks"));
            let outcome = end.as_ref().unwrap_or(&not_started);
            let text = outcome.to_string();
            let reason = text.chars().take_while(|&c| c != '\n').take(LONGEST_REASON).collect();
            self.orders.extend(self.termination.abort(outcome).map(Order::Broadcast));
            self.orders.push_back(Order::Disconnect((!outcome.is_success()).then_some(reason)));
        }
        if self.spawned_jobs > 0 {
            self.orders.push_back(Order::StopSpawnedJobs);
        }
        self.enter(State::Ended, Order::End(end));
    }
}
