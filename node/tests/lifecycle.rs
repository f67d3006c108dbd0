//! Whole jobs in memory. A seed decides how each rank ends, which faults strike, and the order in
//! which events reach the nodes. `SEEDS=1000000 cargo test --release --test lifecycle` searches
//! further.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use fastrand::Rng;
use rmpi_engine::debug::{Site, WaitState};
use rmpi_engine::{Event as AgentEvent, ExitState, Node, Reach, SpawnRequest};
use rmpi_loader::Stack;
use rmpi_node::{Activity, Ending, Event, Lifecycle, Order, RankEnd};
use rmpi_report::{Cause, Error, Outcome};
use rmpi_wire::{JobId, NodeIdentity};

const GRACE_PERIOD: Duration = Duration::from_millis(250);

/// What a rank does when it next runs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Succeeds,
    SkipsFinalize,
    FailsAfterFinalize,
    Aborts,
    Blocks,
}

/// A host with no runtime. It checks each order as it gets it.
struct Host {
    node: Node,
    life: Lifecycle,
    /// The slots of the ranks that have yet to meet their fates, and of those that have blocked.
    running: Vec<u32>,
    blocked: Vec<u32>,
    /// What comes from the network, and what the ranks answer in a deadlock, each in order.
    inbox: VecDeque<AgentEvent>,
    answers: Vec<u32>,
    /// The spawn orders that have no answer, and how many spawned jobs run.
    spawning: Vec<u32>,
    spawned: u32,
    has_spawned_failure: bool,
    /// The first rank that failed, and the first tick after a rank aborted.
    first_failure: Option<u32>,
    has_abort: bool,
    grace_began: Option<Duration>,
    /// The names of the orders so far.
    orders: Vec<&'static str>,
    end: Option<Result<Outcome, Error>>,
}

impl Host {
    fn has_had(&self, order: &str) -> bool {
        self.orders.contains(&order)
    }

    fn is_running(&self) -> bool {
        self.has_had("start") && !self.has_had("stop")
    }
}

struct Job {
    random: Rng,
    now: Duration,
    fates: Vec<Fate>,
    hosts: Vec<Host>,
    /// Whether interruptions, losses and failed starts may happen, and whether any has.
    is_unreliable: bool,
    has_fault: bool,
    is_deadlocked: bool,
}

impl Job {
    fn new(seed: u64) -> Self {
        use Fate::*;
        let mut random = Rng::with_seed(seed);
        let (nodes, is_unreliable) = (random.u32(1..=4), random.u8(..3) == 0);
        let world_size = nodes + random.u32(..6);
        let mut fates = vec![Succeeds; world_size as usize];
        for _ in 0..random.u8(..4) {
            let fate = random.choice([SkipsFinalize, FailsAfterFinalize, Aborts, Blocks, Blocks]);
            fates[random.usize(..world_size as usize)] = fate.unwrap();
        }
        let reach = if nodes > 1 || random.bool() { Reach::Private } else { Reach::Alone };
        let host = |index| {
            let identity = NodeIdentity { node: JobId::new(1).node(index), secret: 0 };
            let node = Node { reach, ..Node::new(identity, nodes, world_size) };
            Host {
                life: Lifecycle::new(&node, vec![[].into()]),
                running: (0..node.ranks).collect(),
                node,
                blocked: Vec::new(),
                inbox: VecDeque::new(),
                answers: Vec::new(),
                spawning: Vec::new(),
                spawned: 0,
                has_spawned_failure: false,
                first_failure: None,
                has_abort: false,
                grace_began: None,
                orders: Vec::new(),
                end: None,
            }
        };
        let (hosts, now) = ((0..nodes).map(host).collect(), Duration::ZERO);
        Self { random, now, fates, hosts, is_unreliable, has_fault: false, is_deadlocked: false }
    }

    /// An event that can happen to a node now, if the draw finds one.
    fn draw(&mut self, index: usize) -> Option<Event> {
        let (host, random) = (&mut self.hosts[index], &mut self.random);
        let (is_running, has_agent) = (host.is_running(), host.node.has_agent());
        Some(match random.u32(..200) {
            0..20 if !host.has_had("start") => Event::Ready,
            20..50 if host.has_had("start") && !host.running.is_empty() => {
                let slot = host.running.swap_remove(random.usize(..host.running.len()));
                let rank = host.node.first_rank + slot;
                let (cause, exit_state) = match self.fates[rank as usize] {
                    Fate::Succeeds => (Cause::Exit(0), ExitState::Finalized),
                    Fate::SkipsFinalize => (Cause::Exit(0), ExitState::StillOpen),
                    Fate::FailsAfterFinalize => (Cause::Exit(3), ExitState::Finalized),
                    Fate::Aborts => (Cause::Abort(4), ExitState::StillOpen),
                    Fate::Blocks => {
                        host.blocked.push(slot);
                        return None;
                    }
                };
                if is_running && cause != Cause::Exit(0) {
                    host.first_failure.get_or_insert(rank);
                    host.has_abort |= cause == Cause::Abort(4);
                }
                let (ending, stack) = (Ending::Cause(cause), Stack::default());
                Event::RankEnded(
                    slot,
                    RankEnd { ending, exit_state, thread: 0, failed_call: Site::UNKNOWN, stack },
                )
            }
            50..80 => Event::Agent(host.inbox.pop_front()?),
            80..110 => Event::RankBlocked(
                wait(host.node.first_rank + host.answers.pop()?),
                Stack::default(),
            ),
            110..113 if is_running && has_agent && !host.running.is_empty() => {
                let (number, parent) = (random.u32(..), serde_json::from_str("[0, []]").unwrap());
                Event::Agent(AgentEvent::Spawn(SpawnRequest { number, programs: vec![], parent }))
            }
            113..125 => {
                let (number, starts) = (host.spawning.pop()?, random.bool());
                host.spawned += u32::from(starts);
                Event::Spawned(number, starts.then(|| JobId::new(2)).ok_or("refused".into()))
            }
            125..135 if host.spawned > 0 => {
                let status = if random.u8(..4) == 0 { 7 } else { 0 };
                host.spawned -= 1;
                host.has_spawned_failure |= status != 0;
                Event::SpawnedJobEnded(status)
            }
            135..138 if self.is_unreliable => {
                self.has_fault = true;
                match random.u8(..6) {
                    0 => Event::StartFailed("no thread".into()),
                    1 if has_agent => Event::Agent(AgentEvent::Lost("no relay".into())),
                    2 if has_agent => Event::Agent(AgentEvent::Announcement(0, b"{".into())),
                    3 => Event::Interrupted(Outcome::OutputFailed(std::io::Error::other("full"))),
                    4 => Event::Interrupted(Outcome::TimedOut(self.now)),
                    _ => Event::Interrupted(Outcome::Cancelled),
                }
            }
            140.. => {
                self.now += Duration::from_millis(random.u64(..40));
                let is_stuck = host.running.is_empty() && !host.blocked.is_empty();
                Event::Tick(Activity {
                    now: self.now,
                    is_idle: random.u8(..8) == 0,
                    // Ranks that wait for another node look stalled too.
                    is_stalled: is_stuck || has_agent && random.bool(),
                    is_drained: !has_agent || random.bool(),
                })
            }
            _ => return None,
        })
    }

    /// Stands in for the agents' detection.
    fn detect_deadlock(&mut self) {
        let is_still = |host: &Host| host.running.is_empty() && host.spawning.is_empty();
        if self.hosts.iter().all(is_still)
            && self.hosts.iter().any(|host| !host.blocked.is_empty())
            && !mem::replace(&mut self.is_deadlocked, true)
        {
            let with_agents = self.hosts.iter_mut().filter(|host| host.node.has_agent());
            with_agents.for_each(|host| host.inbox.push_back(AgentEvent::Deadlock));
        }
    }

    fn step(&mut self) {
        self.detect_deadlock();
        let index = self.random.usize(..self.hosts.len());
        let Some(event) = self.draw(index) else { return };
        let host = &mut self.hosts[index];
        let tick = if let Event::Tick(activity) = event { Some(activity) } else { None };
        let mut answer = if let Event::Spawned(number, _) = event { Some(number) } else { None };
        let was_running = host.is_running();
        answer.take_if(|_| host.end.is_some());
        host.life.handle(event);
        while let Some(order) = self.hosts[index].life.poll() {
            if let Order::AnswerSpawn(number, _) = order {
                assert_eq!(answer.take(), Some(number));
            }
            self.carry_out(index, order, tick);
        }
        assert_eq!(answer, None, "a spawn has no answer");

        let host = &mut self.hosts[index];
        if let Some(tick) = tick.filter(|_| was_running && host.has_abort) {
            let is_late = tick.now > *host.grace_began.get_or_insert(tick.now) + GRACE_PERIOD;
            let all_ended = host.running.is_empty() && host.blocked.is_empty();
            let is_over = is_late || tick.is_idle || all_ended;
            assert!(host.end.is_some() || !is_over, "the grace period is too long");
            // Another node's abort may have started it earlier.
            let is_alone = host.node.nodes == 1 && !self.has_fault;
            assert!(host.end.is_none() || is_over || !is_alone, "the grace period is too short");
        }
    }

    fn carry_out(&mut self, index: usize, order: Order, tick: Option<Activity>) {
        let host = &mut self.hosts[index];
        assert!(host.end.is_none(), "{order:?} follows the end");
        let is_connected = host.node.has_agent() && !host.has_had("disconnect");
        let has_spawned = host.spawned > 0 || !host.spawning.is_empty();
        let mut for_others: Box<dyn Fn() -> Option<AgentEvent>> = Box::new(|| None);
        let (name, is_allowed) = match order {
            Order::StartRanks => ("start", !host.has_had("start")),
            Order::DescribeWaits => {
                host.answers.clone_from(&host.blocked);
                let has_cause = self.is_deadlocked || self.has_fault;
                ("describe", host.is_running() && has_cause && !host.has_had("describe"))
            }
            Order::StopRanks => ("stop", host.is_running()),
            Order::Spawn(request) => {
                host.spawning.push(request.number);
                ("spawn", host.is_running())
            }
            Order::AnswerSpawn(..) => ("answer", is_connected),
            Order::StopSpawnedJobs => ("stop spawned", has_spawned),
            Order::Broadcast(bytes) => {
                // A node may say that its ranks are done only when their messages have left.
                let is_summary = bytes.starts_with(b"{\"Summary\"") && host.blocked.is_empty();
                let is_early = is_summary && (has_spawned || !tick.unwrap().is_drained);
                for_others =
                    Box::new(move || Some(AgentEvent::Announcement(index as u32, bytes.clone())));
                ("broadcast", is_connected && !host.is_running() && !is_early)
            }
            Order::Disconnect(failure) => {
                for_others = Box::new(move || failure.clone().map(AgentEvent::Lost));
                ("disconnect", is_connected && !host.is_running())
            }
            Order::Notify(_) => ("notify", host.first_failure.is_some()),
            Order::End(end) => {
                let is_early = matches!(end, Ok(Outcome::Success)) && has_spawned;
                host.end = Some(end);
                let leaves_jobs = has_spawned && !host.has_had("stop spawned");
                ("end", !(host.is_running() || is_connected || leaves_jobs || is_early))
            }
        };
        assert!(is_allowed, "`{name}` follows {:?}", host.orders);
        host.orders.push(name);
        for (_, other) in self.hosts.iter_mut().enumerate().filter(|(other, _)| *other != index) {
            other.inbox.extend(for_others());
        }
    }

    fn ranks_with(&self, fate: Fate) -> Vec<u32> {
        (0..).zip(&self.fates).filter(|(_, it)| **it == fate).map(|(rank, _)| rank).collect()
    }

    /// Checks the outcomes against the ranks' fates, and gives their exit statuses.
    fn check(&self) -> Vec<u8> {
        let [aborted, failed, blocked, unfinalized] =
            [Fate::Aborts, Fate::FailsAfterFinalize, Fate::Blocks, Fate::SkipsFinalize]
                .map(|fate| self.ranks_with(fate));
        let has_spawned_failure = self.hosts.iter().any(|host| host.has_spawned_failure);
        let mut outcomes = Vec::new();
        for host in &self.hosts {
            let Some(Ok(outcome)) = &host.end else {
                assert!(self.has_fault);
                continue;
            };
            if host.has_abort {
                let Outcome::Failed(failure) = outcome else { panic!("{outcome} hides an abort") };
                assert_eq!(Some(failure.rank), host.first_failure, "the first failure must win");
            }
            let has_no_failure = aborted.is_empty() && failed.is_empty();
            match outcome {
                Outcome::Success => {
                    assert!(self.fates.iter().all(|&fate| fate == Fate::Succeeds));
                    assert!(!has_spawned_failure);
                }
                Outcome::Failed(failure) => {
                    assert!(aborted.contains(&failure.rank) || failed.contains(&failure.rank));
                }
                Outcome::Deadlock(deadlock) => {
                    assert!(
                        deadlock.waits.iter().map(|wait| wait.rank).eq(blocked.iter().copied())
                    );
                    assert!(has_no_failure && deadlock.unfinalized == unfinalized);
                }
                Outcome::Unfinalized(ranks) => {
                    assert!(has_no_failure && blocked.is_empty() && *ranks == unfinalized);
                }
                Outcome::SpawnedFailed(status) => assert!(has_spawned_failure && *status == 7),
                other => assert!(self.has_fault, "{other} has no cause"),
            }
            outcomes.push(outcome);
        }
        // Two failures can race, and a node can be interrupted after the others have finished.
        if !self.has_fault && (aborted.is_empty() || aborted.len() + failed.len() == 1) {
            let texts: BTreeSet<_> = outcomes.iter().map(|outcome| outcome.to_string()).collect();
            assert_eq!(texts.len(), 1, "the nodes disagree: {texts:?}");
        }
        outcomes.into_iter().map(Outcome::exit_status).collect()
    }
}

fn wait(rank: u32) -> WaitState {
    WaitState {
        rank,
        thread: 0,
        threads: 1,
        site: Site::UNKNOWN,
        awaited: Vec::new(),
        more: 0,
        unreceived: Vec::new(),
        collective_calls: Vec::new(),
        abandoned: None,
        calls: Vec::new(),
        members: Vec::new(),
        locks: Vec::new(),
    }
}

#[test]
fn every_node_ends_once_and_in_agreement_whatever_the_order_of_events() {
    let seeds = std::env::var("SEEDS").map_or(5000, |seeds| seeds.parse().unwrap());
    let mut statuses = BTreeSet::new();
    for seed in 0..seeds {
        let run = || {
            let mut job = Job::new(seed);
            let has_ended = |_| {
                job.step();
                job.hosts.iter().all(|host| host.end.is_some())
            };
            assert!((0..20_000).any(has_ended), "a node never ends");
            // Whatever comes later must lead to no order.
            (0..100).for_each(|_| job.step());
            job.check()
        };
        statuses.extend(std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("seed {seed}")));
    }
    // The search has met every kind of end.
    assert_eq!(Vec::from_iter(statuses), [0, 1, 3, 4, 7, 69, 74, 110, 130]);
}

#[test]
fn a_deadlock_is_reported_even_if_a_rank_never_answers() {
    let node = Node::new(NodeIdentity { node: JobId::new(0).node(0), secret: 0 }, 1, 2);
    let mut life = Lifecycle::new(&node, vec![[].into()]);
    let mut orders_after = |event, seconds| {
        let now = Duration::from_secs(seconds);
        life.handle(event);
        life.handle(Event::Tick(Activity {
            now,
            is_idle: true,
            is_stalled: true,
            is_drained: true,
        }));
        Vec::from_iter(std::iter::from_fn(|| life.poll()))
    };
    assert!(matches!(orders_after(Event::Ready, 0)[..], [Order::StartRanks, Order::DescribeWaits]));
    assert!(orders_after(Event::RankBlocked(wait(1), Stack::default()), 1).is_empty());
    // The deadlock came first, so it is what the job ends with.
    let orders = orders_after(Event::Interrupted(Outcome::Cancelled), 60);
    let [Order::StopRanks, Order::End(Ok(Outcome::Deadlock(deadlock)))] = &orders[..] else {
        panic!("{orders:?}");
    };
    assert_eq!(deadlock.waits.len(), 1);
}
