//! The coordinator's part in one node: it drives the node's [`Lifecycle`] and its [`Agent`].
//!
//! It carries out the orders that need only shared memory or the agent, and hands the others to
//! `node.ts` as [`WorkerOrder`]s.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use std::{iter, mem};

use js_sys::WebAssembly::{Memory, Module};
use js_sys::{Function, Uint8Array};
use rmpi_engine::debug::{Debugging, latest_site};
use rmpi_engine::{
    Agent, DataModel, Event as AgentEvent, Node, Platform, SpawnRequest, StallDetector,
};
use rmpi_node::{Activity, App, Event, Lifecycle, Order, RankEnd};
use rmpi_report::{Matches, Notice, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::from_str;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::job::TabJob;
use crate::platform::{Command, TabPlatform, arena_bytes, random};
use crate::rank::EngineSetup;
use crate::spaces::{self, ARENA_START, PAGE, Spaces};
use crate::stack_trace;

/// An event that comes from workers, the relay or the page.
#[derive(Deserialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum WorkerEvent {
    /// Every rank's worker is ready.
    Ready,
    /// About 50 ms have passed.
    Tick,
    /// The page stops the job: after a time-out of so many seconds, or else at will.
    Interrupted {
        #[tsify(optional)]
        timeout: Option<f64>,
    },
    RelayLost {
        cause: String,
    },
    /// The browser lacks what a thread needs.
    StartFailed {
        cause: String,
    },
    /// `end` is what `leave` has returned, and `stack` is the browser's stack trace.
    RankEnded {
        slot: u32,
        end: String,
        stack: String,
    },
    RankBlocked {
        slot: u32,
        wait: String,
        stack: String,
    },
    Warning {
        slot: u32,
        finding: String,
    },
    /// The job of a spawn order is ready to start, and its monitor has this `jobId`.
    Spawned {
        number: u32,
        job: String,
    },
    SpawnFailed {
        number: u32,
        why: String,
    },
    SpawnedJobEnded {
        status: u8,
    },
}

/// An order that takes workers or the page to carry out.
#[derive(Serialize, Tsify)]
#[serde(tag = "type", content = "detail", rename_all = "camelCase")]
pub enum WorkerOrder {
    StartRanks,
    /// Start the job that `Monitor.admit` gives for this number.
    Spawn(u32),
    StopSpawnedJobs,
    Notify(#[tsify(type = "NoticeFacts")] Notice),
    End(Verdict),
}

/// How a job has ended.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    status: u8,
    /// The status that counts for the job that has spawned this one.
    status_for_parent: u8,
    report: String,
    outcome: Outcome,
}

fn verdict(outcome: Outcome, status_for_parent: u8) -> Verdict {
    let (status, report) = (outcome.exit_status(), outcome.to_string());
    Verdict { status, status_for_parent, report, outcome }
}

/// What the coordinator must allocate for a node.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// At first, of the memory that the arena and the ranks' engines share.
    arena_pages: u32,
    ranks: Vec<RankLayout>,
}

/// The same for one rank.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct RankLayout {
    world_rank: u32,
    /// The number under which it prints.
    output_rank: u32,
    module: usize,
    args: Vec<String>,
    is_lp64: bool,
    has_threads: bool,
    /// One that it gets unless the user has set it.
    variable: Option<(String, String)>,
    initial_pages: u32,
    most_pages: u32,
    /// For `join`. It stays text, since JavaScript would round its 64-bit numbers.
    engine_setup: String,
}

/// A node, as its coordinator sees it.
#[wasm_bindgen]
pub struct Monitor {
    job: TabJob,
    node: Node,
    debugging: Debugging,
    life: Lifecycle,
    /// Whether `life` is owed a tick.
    is_tick_due: bool,
    stalls: StallDetector,
    /// There from [`link`](Self::link) to the node's end, as is the agent if the node has one.
    platform: Option<TabPlatform>,
    agent: Option<Agent>,
    spawn_requests: BTreeMap<u32, SpawnRequest>,
    frames: Vec<Uint8Array>,
    orders: VecDeque<WorkerOrder>,
}

#[wasm_bindgen]
impl Monitor {
    /// For a node with the identity that its [`RelayClient`](crate::RelayClient) has got, if it has one.
    #[wasm_bindgen(constructor)]
    pub fn new(job: &TabJob, identity: Option<String>) -> Result<Self, JsError> {
        let identity = identity.as_deref().map(from_str).transpose()?;
        let node = job.spec.node(identity, random(), job.shared.config.cores);
        Ok(Self {
            job: job.clone(),
            debugging: rmpi_node::debugging_on(&node, &job.spec.tree.settings),
            life: Lifecycle::new(&node, job.spec.modules().map(|it| it.bytes.clone()).collect()),
            is_tick_due: false,
            stalls: StallDetector::new(&node),
            platform: None,
            agent: None,
            spawn_requests: BTreeMap::new(),
            frames: Vec::new(),
            orders: VecDeque::new(),
            node,
        })
    }

    /// The memories and workers that the node needs.
    pub fn layout(&self) -> Result<Ts<Layout>, JsError> {
        let rank = |slot| {
            let TabJob { spec, shared } = &self.job;
            let App { module, args, .. } = &spec.apps[self.node.program_of(slot)];
            let info = spec.tree.modules[*module].info;
            let setup = EngineSetup { node: self.node.clone(), slot, info };
            Ok(RankLayout {
                world_rank: self.node.first_rank + slot,
                output_rank: spec.output_rank(self.node.first_rank + slot),
                module: *module,
                args: args.clone(),
                is_lp64: info.data_model == DataModel::Lp64,
                has_threads: info.has_threads,
                variable: rmpi_node::default_variable(&self.node, &spec.tree.settings, &info),
                initial_pages: shared.guests[*module].initial_pages,
                most_pages: shared.guests[*module].most_pages,
                engine_setup: serde_json::to_string(&setup)?,
            })
        };
        let ranks = (0..self.node.ranks).map(rank).collect::<Result<_, JsError>>()?;
        let arena_end = u64::from(ARENA_START) + arena_bytes(self.debugging, &self.node);
        Ok(Layout { arena_pages: (arena_end / PAGE) as u32, ranks }.into_ts()?)
    }

    /// The module through which the node's workers reach each other's memories. One that
    /// `uses_views` needs no multiple memories, and is slower.
    #[wasm_bindgen(js_name = copyModule)]
    pub fn copy_module(&self, uses_views: bool) -> Vec<u8> {
        spaces::module(self.node.ranks, uses_views)
    }

    /// Lets the monitor and the agent see the node's memories.
    pub fn link(
        &mut self,
        copy: &Module,
        views: &Function,
        arena: &Memory,
        guests: Vec<Memory>,
    ) -> Result<(), JsValue> {
        let node = &self.node;
        let spaces = Spaces::link(copy, views, arena, arena_bytes(self.debugging, node), &guests)?;
        let began = self.job.shared.config.began;
        let platform = TabPlatform::new(spaces, began, self.debugging, node, node.ranks);
        self.agent = node.has_agent().then(|| Agent::new(Box::new(platform.clone()), node.clone()));
        self.platform = Some(platform);
        Ok(())
    }

    /// The job's address on its network, as text.
    #[wasm_bindgen(getter, js_name = jobId)]
    pub fn job_id(&self) -> Result<String, JsError> {
        Ok(serde_json::to_string(&self.node.id().job())?)
    }

    /// Takes an event. [`advance`](Self::advance) must follow.
    pub fn handle(&mut self, event: Ts<WorkerEvent>) -> Result<(), JsError> {
        let TabJob { spec, shared } = self.job.clone();
        let module = |slot| spec.apps[self.node.program_of(slot)].module;
        let parse =
            |slot, stack: String| stack_trace::parse(&stack, &shared.guests[module(slot)].offsets);
        self.is_tick_due = true;
        let event = match event.to_rust()? {
            WorkerEvent::Ready => Event::Ready,
            WorkerEvent::Tick => {
                self.agent.iter_mut().for_each(Agent::tick);
                return Ok(());
            }
            WorkerEvent::Interrupted { timeout } => Event::Interrupted(interruption(timeout)),
            WorkerEvent::StartFailed { cause } => Event::StartFailed(cause),
            WorkerEvent::RelayLost { cause } => Event::Agent(AgentEvent::Lost(cause)),
            WorkerEvent::RankEnded { slot, end, stack } => {
                let end = RankEnd { stack: parse(slot, stack), ..from_str(&end)? };
                // The rank does not pass its turn itself, so that a seed decides which failure is
                // reported first.
                let schedule = self.debugging.schedule(&self.node).filter(|_| end.has_left());
                if let Some((schedule, platform)) = schedule.zip(self.platform.as_ref()) {
                    schedule.pass(platform, slot, 0);
                }
                Event::RankEnded(slot, end)
            }
            WorkerEvent::RankBlocked { slot, wait, stack } => {
                Event::RankBlocked(from_str(&wait)?, parse(slot, stack))
            }
            WorkerEvent::Warning { slot, finding } => {
                let module = &spec.tree.modules[module(slot)].bytes;
                let notice = shared.diagnostics.borrow_mut().warn(from_str(&finding)?, module);
                self.orders.extend(notice.map(WorkerOrder::Notify));
                return Ok(());
            }
            WorkerEvent::Spawned { number, job } => Event::Spawned(number, Ok(from_str(&job)?)),
            WorkerEvent::SpawnFailed { number, why } => Event::Spawned(number, Err(why)),
            WorkerEvent::SpawnedJobEnded { status } => Event::SpawnedJobEnded(status),
        };
        self.life.handle(event);
        Ok(())
    }

    /// The job that the spawn order with this number asks for. The error says why it is refused.
    pub fn admit(&mut self, number: u32) -> Result<TabJob, JsError> {
        let request = self.spawn_requests.remove(&number).ok_or("there is no such order".into());
        request.and_then(|request| self.job.spawn(request)).map_err(|why| JsError::new(&why))
    }

    /// Sends a signal to the ranks that handle it, and tells whether any does.
    pub fn signal(&self, number: u8) -> bool {
        self.platform.as_ref().is_some_and(|it| self.debugging.send_signal(it, &self.node, number))
    }

    /// Takes a frame from the relay.
    pub fn receive(&mut self, frame: &[u8]) {
        self.agent.iter_mut().for_each(|agent| agent.receive(frame));
    }

    /// Lets the agent and the state machine work. Gives the frames for the relay, which the credit
    /// of the other nodes bounds. Call [`poll`](Self::poll) afterwards, until no order is left.
    pub fn advance(&mut self) -> Vec<Uint8Array> {
        self.advance_agent();
        while mem::take(&mut self.is_tick_due) {
            let platform = self.platform.as_ref();
            let now = Duration::try_from_secs_f64(platform.map_or(0.0, Platform::now));
            let is_stalled = platform.is_some_and(|platform| self.stalls.look(platform));
            let is_drained = self.agent.as_ref().is_none_or(Agent::is_drained);
            // A worker cannot tell whether another runs, so only a stall shows that none does.
            let (now, is_idle) = (now.unwrap_or_default(), is_stalled);
            self.life.handle(Event::Tick(Activity { now, is_idle, is_stalled, is_drained }));
            while let Some(order) = self.life.poll() {
                self.carry_out(order);
            }
            self.advance_agent();
        }
        mem::take(&mut self.frames)
    }

    fn advance_agent(&mut self) {
        let Some(agent) = &mut self.agent else { return };
        agent.advance();
        let frames = iter::from_fn(|| agent.transmit(Vec::with_capacity));
        self.frames.extend(frames.map(|frame| Uint8Array::from(&frame[..])));
        while let Some(event) = agent.event() {
            self.life.handle(Event::Agent(event));
            self.is_tick_due = true;
        }
    }

    /// Whether the agent has nothing to do until a frame comes or a rank wakes it.
    #[wasm_bindgen(js_name = prepareToSleep)]
    pub fn prepare_to_sleep(&self) -> bool {
        self.agent.as_ref().is_none_or(|agent| agent.prepare_to_sleep().is_some())
    }

    /// The next order for the coordinator.
    pub fn poll(&mut self) -> Result<Option<Ts<WorkerOrder>>, JsError> {
        Ok(self.orders.pop_front().map(|order| order.into_ts()).transpose()?)
    }

    fn carry_out(&mut self, order: Order) {
        match (order, &self.platform, &mut self.agent) {
            (Order::StartRanks, Some(platform), _) => {
                self.job.shared.diagnostics.borrow_mut().began.get_or_insert(platform.now());
                self.debugging.schedule(&self.node).inspect(|schedule| schedule.begin(platform));
                self.orders.push_back(WorkerOrder::StartRanks);
            }
            (Order::DescribeWaits, Some(platform), _) => {
                platform.command(Command::DescribeWait);
                let (spec, node) = (&self.job.spec, &self.node);
                let site = |slot| {
                    let module = &spec.tree.modules[spec.apps[node.program_of(slot)].module];
                    module.info.can_store_sites.then(|| latest_site(platform, node, slot))
                };
                let sites = (0..node.ranks).map(|slot| site(slot).unwrap_or_default());
                self.life.handle(Event::LatestSites(sites.collect()));
            }
            (Order::StopRanks, Some(platform), _) => platform.command(Command::Stop),
            (Order::Spawn(request), ..) => {
                self.orders.push_back(WorkerOrder::Spawn(request.number));
                self.spawn_requests.insert(request.number, request);
            }
            (Order::AnswerSpawn(number, job), _, Some(agent)) => agent.spawned(number, job),
            (Order::StopSpawnedJobs, ..) => self.orders.push_back(WorkerOrder::StopSpawnedJobs),
            (Order::Broadcast(bytes), _, Some(agent)) => agent.announce(&bytes),
            (Order::Disconnect(failure), _, Some(agent)) => {
                let frames = agent.leave(failure);
                self.frames.extend(frames.iter().map(|frame| Uint8Array::from(&frame[..])));
                self.agent = None;
            }
            (Order::Notify(mut notice), ..) => {
                self.job.shared.diagnostics.borrow_mut().sources.quote_notice(&mut notice);
                self.orders.push_back(WorkerOrder::Notify(notice));
            }
            (Order::End(end), ..) => {
                self.end(end.unwrap_or_else(|error| Outcome::Lost(error.to_string())));
            }
            // The node was stopped before it was linked, so it has neither ranks nor an agent.
            _ => {}
        }
    }

    fn end(&mut self, mut outcome: Outcome) {
        let (spec, diagnostics) = (&self.job.spec, &mut *self.job.shared.diagnostics.borrow_mut());
        diagnostics.sources.quote_outcome(&mut outcome);
        if let Some(platform) = self.platform.take() {
            if let Some(buffer) = self.debugging.trace_buffer(&self.node) {
                let now = platform.now();
                diagnostics.traces.extend(buffer.read(
                    &platform,
                    diagnostics.began.unwrap_or(now),
                    now,
                ));
            }
            let times = self.debugging.schedule(&self.node).and_then(|it| it.times(&platform));
            self.orders.extend(times.map(|it| WorkerOrder::Notify(Notice::Simulated(it.into()))));
            if let Some(raw) =
                self.debugging.schedule(&self.node).and_then(|it| it.matches(&platform))
            {
                let module = &spec.tree.modules[spec.apps[0].module].bytes;
                let mut notice = Notice::Matches(Matches::new(raw, module));
                diagnostics.sources.quote_notice(&mut notice);
                self.orders.push_back(WorkerOrder::Notify(notice));
            }
            platform.unlink();
        }
        let (status, notice) =
            if spec.is_spawned() { spec.report_to_parent(&outcome) } else { (0, None) };
        self.orders.extend(notice.map(WorkerOrder::Notify));
        self.orders.push_back(WorkerOrder::End(verdict(outcome, status)));
    }
}

fn interruption(timeout: Option<f64>) -> Outcome {
    timeout.map(Duration::from_secs_f64).map_or(Outcome::Cancelled, Outcome::TimedOut)
}

/// The verdict on a job that is interrupted before it has a monitor.
#[wasm_bindgen(js_name = stoppedEarly)]
pub fn stopped_early(timeout: Option<f64>) -> Result<Ts<Verdict>, JsError> {
    Ok(verdict(interruption(timeout), 0).into_ts()?)
}
