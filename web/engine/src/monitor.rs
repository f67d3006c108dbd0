//! The coordinator's part in one node: it drives the node's [`Lifecycle`] and its [`Agent`].
//!
//! It carries out the orders that need only shared memory or the agent, and hands the others to
//! `node.ts` as [`WorkerOrder`]s.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use std::{iter, mem};

use js_sys::Uint8Array;
use js_sys::WebAssembly::{Memory, Module};
use rmpi_engine::debug::Debugging;
use rmpi_engine::{Agent, Event as AgentEvent, Node, Platform, Slot, SpawnRequest, StallDetector};
use rmpi_loader::Stack;
use rmpi_node::{Activity, App, Event, Lifecycle, Order, RankEnd};
use rmpi_report::{Notice, Outcome};
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::job::TabJob;
use crate::platform::{Command, TabPlatform, arena_pages, random};
use crate::rank::EngineSetup;
use crate::spaces::{self, Spaces};
use crate::stack_trace;

/// An order that takes workers or the page to carry out.
#[derive(Serialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum WorkerOrder {
    StartRanks,
    /// Start the job that `Monitor.admit` gives for this number.
    Spawn {
        number: u32,
    },
    StopSpawnedJobs,
    Notify {
        #[tsify(type = "NoticeFacts")]
        notice: Notice,
    },
    End {
        verdict: Verdict,
    },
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

impl Verdict {
    fn new(outcome: Outcome, status_for_parent: u8) -> Self {
        Self {
            status: outcome.exit_status(),
            status_for_parent,
            report: outcome.to_string(),
            outcome,
        }
    }
}

/// What the coordinator must allocate for a node.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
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
    initial_pages: u32,
    most_pages: u32,
    /// For `join`. It stays text, since JavaScript would round its 64-bit numbers.
    engine_setup: String,
}

/// A node, as its coordinator sees it. Each call that reports an event must be followed by one of
/// [`advance`](Self::advance), and then by [`poll`](Self::poll) until no order is left.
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
    /// For a node with the seat that its [`RelayClient`](crate::RelayClient) has got, if it has one.
    #[wasm_bindgen(constructor)]
    pub fn new(job: &TabJob, seat: Option<String>) -> Result<Self, JsError> {
        let seat = seat.as_deref().map(serde_json::from_str).transpose()?;
        let node = job.spec.node(seat, random(), job.shared.config.cores);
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

    fn app(&self, slot: Slot) -> &App {
        &self.job.spec.apps[self.node.program_of(slot)]
    }

    /// The memories and workers that the node needs.
    pub fn layout(&self) -> Result<Ts<Layout>, JsError> {
        let rank = |slot| {
            let (App { module, args, .. }, TabJob { spec, shared }) = (self.app(slot), &self.job);
            let outline = spec.tree.modules[*module].outline;
            let setup = EngineSetup { node: self.node.clone(), slot, outline };
            Ok(RankLayout {
                world_rank: self.node.first_rank + slot,
                output_rank: spec.output_rank(self.node.first_rank + slot),
                module: *module,
                args: args.clone(),
                initial_pages: shared.guests[*module].initial_pages,
                most_pages: shared.guests[*module].most_pages,
                engine_setup: serde_json::to_string(&setup)?,
            })
        };
        let ranks = (0..self.node.ranks).map(rank).collect::<Result<_, JsError>>()?;
        Ok(Layout { arena_pages: arena_pages(self.debugging, &self.node), ranks }.into_ts()?)
    }

    /// The module through which the node's workers reach each other's memories.
    #[wasm_bindgen(js_name = copyModule)]
    pub fn copy_module(&self) -> Vec<u8> {
        spaces::module(self.node.ranks)
    }

    /// Lets the monitor and the agent see the node's memories.
    pub fn link(
        &mut self,
        copy: &Module,
        arena: &Memory,
        guests: Vec<Memory>,
    ) -> Result<(), JsValue> {
        let (spaces, node) = (Spaces::link(copy, arena, &guests)?, &self.node);
        let began = self.job.shared.config.began;
        let platform = TabPlatform::new(spaces, began, self.debugging, node, node.ranks);
        self.agent = node.has_agent().then(|| Agent::new(Box::new(platform.clone()), node.clone()));
        self.platform = Some(platform);
        Ok(())
    }

    fn handle(&mut self, event: Event) {
        self.life.handle(event);
        self.is_tick_due = true;
    }

    /// Reports that every rank's worker is ready.
    pub fn ready(&mut self) {
        self.handle(Event::Ready);
    }

    /// Reports that the page stops the job: after a time-out of so many seconds, or else at will.
    pub fn interrupt(&mut self, timeout: Option<f64>) {
        self.handle(Event::Interrupted(interruption(timeout)));
    }

    /// Reports that the relay is gone.
    pub fn lose(&mut self, cause: String) {
        self.handle(Event::Agent(AgentEvent::Lost(cause)));
    }

    fn stack(&self, slot: Slot, trace: &str) -> Stack {
        stack_trace::parse(trace, &self.job.shared.guests[self.app(slot).module].offsets)
    }

    /// Reports a rank's end: what its [`leave`](crate::leave) returned, and its stack trace.
    #[wasm_bindgen(js_name = rankEnded)]
    pub fn rank_ended(&mut self, slot: Slot, end: &str, trace: &str) -> Result<(), JsError> {
        let end = RankEnd { stack: self.stack(slot, trace), ..serde_json::from_str(end)? };
        // The turn is passed here and not by the rank, so that a seed decides which failure is first.
        if let Some((platform, schedule)) =
            self.platform.as_ref().zip(self.debugging.schedule(&self.node))
            && end.ending.exit_status().is_some()
        {
            schedule.pass(platform, slot, 0);
        }
        self.handle(Event::RankEnded(slot, end));
        Ok(())
    }

    /// Reports what a rank of a deadlocked job waits for, and its stack trace.
    #[wasm_bindgen(js_name = rankBlocked)]
    pub fn rank_blocked(&mut self, slot: Slot, wait: &str, trace: &str) -> Result<(), JsError> {
        self.handle(Event::RankBlocked(serde_json::from_str(wait)?, self.stack(slot, trace)));
        Ok(())
    }

    /// Reports a rank's warning.
    pub fn warn(&mut self, slot: Slot, finding: &str) -> Result<(), JsError> {
        let module = &self.job.spec.tree.modules[self.app(slot).module].bytes;
        let notice =
            self.job.shared.diagnostics.borrow_mut().warn(serde_json::from_str(finding)?, module);
        self.orders.extend(notice.map(|notice| WorkerOrder::Notify { notice }));
        Ok(())
    }

    /// The job that the spawn order with this number asks for. The error says why it is refused.
    pub fn admit(&mut self, number: u32) -> Result<TabJob, JsError> {
        let request = self.spawn_requests.remove(&number).ok_or("there is no such order".into());
        request.and_then(|request| self.job.spawn(request)).map_err(|why| JsError::new(&why))
    }

    /// Reports that the job of that order is ready to start.
    pub fn spawned(&mut self, number: u32, child: &Self) {
        self.handle(Event::Spawned(number, Ok(child.node.id().job())));
    }

    /// Reports why it will not start.
    #[wasm_bindgen(js_name = spawnFailed)]
    pub fn spawn_failed(&mut self, number: u32, why: String) {
        self.handle(Event::Spawned(number, Err(why)));
    }

    /// Reports the end of a spawned job.
    #[wasm_bindgen(js_name = spawnedJobEnded)]
    pub fn spawned_job_ended(&mut self, status: u8) {
        self.handle(Event::SpawnedJobEnded(status));
    }

    /// Reports that time has passed. Call it about every 50 ms.
    pub fn tick(&mut self) {
        self.agent.iter_mut().for_each(Agent::tick);
        self.is_tick_due = true;
    }

    /// Takes a frame from the relay.
    pub fn receive(&mut self, frame: &[u8]) {
        self.agent.iter_mut().for_each(|agent| agent.receive(frame));
    }

    /// Lets the agent and the state machine work. Gives the frames for the relay, which the credit
    /// of the other nodes bounds.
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
            (Order::DescribeWaits, Some(platform), _) => platform.command(Command::DescribeWait),
            (Order::StopRanks, Some(platform), _) => platform.command(Command::Stop),
            (Order::Spawn(request), ..) => {
                self.orders.push_back(WorkerOrder::Spawn { number: request.number });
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
            (Order::Notify(notice), ..) => self.orders.push_back(WorkerOrder::Notify { notice }),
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
            platform.unlink();
        }
        let (status, notice) =
            if spec.is_spawned() { spec.report_to_parent(&outcome) } else { (0, None) };
        self.orders.extend(notice.map(|notice| WorkerOrder::Notify { notice }));
        self.orders.push_back(WorkerOrder::End { verdict: Verdict::new(outcome, status) });
    }
}

fn interruption(timeout: Option<f64>) -> Outcome {
    timeout.map(Duration::from_secs_f64).map_or(Outcome::Cancelled, Outcome::TimedOut)
}

/// The verdict on a job that is [interrupted](Monitor::interrupt) before it has a monitor.
#[wasm_bindgen(js_name = stoppedEarly)]
pub fn stopped_early(timeout: Option<f64>) -> Result<Ts<Verdict>, JsError> {
    Ok(Verdict::new(interruption(timeout), 0).into_ts()?)
}
