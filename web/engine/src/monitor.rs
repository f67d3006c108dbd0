//! The coordinator's part in one node: it runs the agent, and decides when the job has ended.

mod agent;

use std::cell::RefCell;
use std::rc::Rc;

use js_sys::WebAssembly::{Memory, Module};
use rmpi_engine::debug::Schedule;
use rmpi_engine::{Node, Platform, Reach, StallDetector};
use rmpi_loader::{Stack, Symbols};
use rmpi_node::{Envoy, LAST_WORDS, Ledger, Standing, joining};
use rmpi_report::{Cause, Finding, Outcome, Standstill};
use rmpi_wire::{JobId, Seat};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::casebook::Casebook;
use crate::plan::Plan;
use crate::programs::{Program, Programs};
use crate::rank::{Ending, Role};
use crate::seams::{Order, TabSeams, arena_pages, random};
use crate::spaces::{self, Spaces};
use crate::symbols::{self, trap_reason};
use crate::words;

/// A node, as its coordinator sees it.
#[wasm_bindgen]
pub struct Monitor {
    plan: Plan,
    node: Node,
    /// One for each part of the job.
    programs: Vec<Rc<Program>>,
    seams: Option<TabSeams>,
    envoy: Option<Envoy>,
    ledger: Ledger,
    stalls: StallDetector,
    /// When the job was first known to have failed.
    failed_at: Option<f64>,
    /// In a deadlock: what the ranks wait for.
    stuck: Standstill,
    casebook: Rc<RefCell<Casebook>>,
    /// Whether the other nodes have been told how the ranks have ended.
    has_reported: bool,
    outcome: Option<Outcome>,
    remarks: Vec<String>,
}

#[wasm_bindgen]
impl Monitor {
    /// For a node with a [`Caller`](crate::Caller)'s seat, or with none for a job that meets nobody.
    /// A spawned job has an order.
    #[wasm_bindgen(constructor)]
    pub fn new(
        programs: &Programs,
        seat: Option<String>,
        order: Option<String>,
    ) -> Result<Self, JsError> {
        let plan = programs.plan.clone();
        let order: Option<rmpi_engine::SpawnRequest> =
            order.as_deref().map(serde_json::from_str).transpose()?;
        let parts = programs.parts(order.as_ref())?;
        let (later_programs, ranks) = joining::program_starts(parts.iter().map(|part| part.ranks));
        let (seat, reach) = match seat {
            Some(seat) => (
                serde_json::from_str(&seat)?,
                if plan.is_open { Reach::Open } else { Reach::Private },
            ),
            None => (Seat { node: JobId::new(0).node(0), secret: random() }, Reach::Alone),
        };
        let nodes = if order.is_some() { 1 } else { plan.nodes };
        let parent = order.map(|order| order.parent);
        let node = Node {
            reach,
            parent,
            later_programs,
            cores: if plan.settings()?.debugging.seed.is_some() { 1 } else { plan.cores },
            ..Node::new(seat, nodes, ranks)
        };
        Ok(Self {
            programs: parts.iter().map(|part| programs.list[part.program].clone()).collect(),
            seams: None,
            envoy: None,
            ledger: Ledger::new(&node),
            stalls: StallDetector::new(&node),
            failed_at: None,
            stuck: Standstill::default(),
            casebook: programs.casebook.clone(),
            has_reported: false,
            outcome: None,
            remarks: Vec::new(),
            node,
            plan,
        })
    }

    /// The JSON of `Layout` in `protocol.ts`.
    pub fn layout(&self) -> Result<String, JsError> {
        let slots = (0..self.node.ranks).map(|slot| {
            let part = self.node.program_of(slot);
            let Program { guest, outline, .. } = &*self.programs[part];
            let (never_cancels, marked) = (outline.never_cancels, outline.markable);
            let role = Role { node: self.node.clone(), slot, never_cancels, marked };
            Ok(json!({
                "part": part,
                "initialPages": guest.initial_pages,
                "mostPages": guest.most_pages,
                "role": serde_json::to_string(&role)?,
            }))
        });
        let layout = json!({
            "firstRank": self.node.first_rank,
            "arenaPages": arena_pages(&self.plan, &self.node),
            "slots": slots.collect::<Result<Vec<_>, JsError>>()?,
        });
        Ok(layout.to_string())
    }

    /// The node's copy module.
    #[wasm_bindgen(js_name = copyModule)]
    pub fn copy_module(&self) -> Vec<u8> {
        spaces::module(self.node.ranks)
    }

    /// Lets the monitor and the agent see the node's memories.
    pub fn link(
        &mut self,
        spaces: &Module,
        arena: &Memory,
        guests: Vec<Memory>,
    ) -> Result<(), JsValue> {
        let seams = TabSeams::new(
            Spaces::link(spaces, arena, &guests)?,
            &self.plan,
            &self.node,
            self.node.ranks,
        );
        self.envoy = self.node.has_agent().then(|| Envoy::new(Box::new(seams.clone()), &self.node));
        self.seams = Some(seams);
        Ok(())
    }

    /// Call it just before the ranks start.
    pub fn begin(&self) {
        if let Some(seams) = &self.seams {
            self.casebook.borrow_mut().began.get_or_insert(seams.now());
        }
        self.scheduled().inspect(|(seams, schedule)| schedule.begin(*seams));
    }

    fn scheduled(&self) -> Option<(&TabSeams, Schedule)> {
        self.seams.as_ref().zip(self.plan.debugging(&self.node).schedule(&self.node))
    }

    fn program(&self, rank: u32) -> &Program {
        &self.programs[self.node.program_of(rank - self.node.first_rank)]
    }

    /// The module of all ranks, or nothing if they run several.
    fn only_module(&self) -> &[u8] {
        let first = &self.programs[0];
        if self.programs.iter().all(|it| Rc::ptr_eq(it, first)) { &first.original } else { &[] }
    }

    fn stack(&self, rank: u32, trace: &str) -> Stack {
        symbols::stack(trace, &self.program(rank).guest.offsets)
    }

    /// Records a rank's end, from what its [`leave`](crate::leave) returned.
    pub fn ended(&mut self, rank: u32, ending: &str, stack: &str) -> Result<(), JsError> {
        let Ending { mut cause, finding, failed_call, departure } = serde_json::from_str(ending)?;
        // Only the first failure is reported.
        let is_shown = !matches!(cause, Cause::Exit(_)) && !self.ledger.has_verdict();
        let symbols = Symbols::read(if is_shown { &self.program(rank).original } else { &[] });
        if let Some(finding) = finding {
            cause = Cause::Misuse(Finding::new(finding, &symbols));
        }
        if let Cause::Trap(message) = &mut cause {
            *message = trap_reason(message).into();
        }
        let exited = matches!(cause, Cause::Exit(_));
        let backtrace = cause.backtrace(&self.stack(rank, stack), failed_call, &symbols);
        self.ledger.record(rank, cause, backtrace, exited.then_some(departure));
        if let Some((seams, schedule)) = self.scheduled().filter(|_| exited) {
            schedule.pass(seams, rank - self.node.first_rank, 0);
        }
        Ok(())
    }

    /// Records what a rank of a deadlocked job waits for.
    pub fn waits(&mut self, rank: u32, stuck: &str, stack: &str) -> Result<(), JsError> {
        self.stuck.add(serde_json::from_str(stuck)?, self.stack(rank, stack));
        Ok(())
    }

    /// The JSON of the notice for a rank's warning, unless the same has been given.
    pub fn warns(&self, rank: u32, finding: &str) -> Result<Option<String>, JsError> {
        let Casebook { warnings, sources, .. } = &mut *self.casebook.borrow_mut();
        let mut notice =
            warnings.admit(serde_json::from_str(finding)?, &self.program(rank).original);
        notice.iter_mut().for_each(|notice| sources.quote_notice(notice));
        Ok(notice.as_ref().map(serde_json::to_string).transpose()?)
    }

    /// Whether the job has ended, given whether jobs that this node spawned run, and the status of
    /// the first that failed. Call it a few times a second, and whenever there is news.
    pub fn look(&mut self, has_children: bool, child_failure: Option<u8>) -> bool {
        if !self.has_reported
            && self.outcome.is_none()
            && let Some(own) = self.own_end(has_children)
        {
            let awaits_others = own.awaits_other_nodes();
            let own = self.put_first_failure_first(own.unless_child_failed(child_failure));
            match self.envoy.as_mut().filter(|_| awaits_others) {
                Some(envoy) => envoy.report(own),
                None => self.outcome = Some(own),
            }
            self.has_reported = true;
        }
        if self.has_reported && self.outcome.is_none() {
            self.outcome = self.envoy.as_mut().and_then(Envoy::take_verdict);
        }
        self.outcome.is_some()
    }

    /// How this node's ranks have ended, if they have.
    fn own_end(&mut self, has_children: bool) -> Option<Outcome> {
        let seams = self.seams.as_ref()?;
        let (stalled, verdict) = (self.stalls.look(seams), self.ledger.verdict());
        let standing = self
            .envoy
            .as_ref()
            .map_or(Standing { is_deadlocked: stalled, ..Standing::ALONE }, Envoy::standing);
        if standing.has_failed || verdict.as_ref().is_some_and(|it| !it.awaits_other_nodes()) {
            let waited = seams.now() - *self.failed_at.get_or_insert(seams.now());
            let over = self.ledger.all_ended() || stalled || waited > LAST_WORDS.as_secs_f64();
            let own = verdict.filter(|it| !it.awaits_other_nodes());
            return over.then(|| own.or_else(|| self.envoy.as_mut()?.take_failure()))?;
        }
        if verdict.is_some() {
            return verdict.filter(|_| !has_children && standing.is_drained);
        }
        if standing.is_deadlocked && seams.is_ordered_to(Order::Run) {
            seams.give_order(Order::Explain);
        }
        // A rank that has left may have a failure on its way here, so all must have answered.
        let all_answered = self.ledger.running().count() <= self.stuck.waiting();
        all_answered.then(|| self.ledger.standstill(std::mem::take(&mut self.stuck)))
    }

    fn put_first_failure_first(&mut self, end: Outcome) -> Outcome {
        let (outcome, remark) = self.ledger.put_first_failure_first(end);
        self.remarks.extend(remark.map(|remark| remark.to_string()));
        outcome
    }

    /// Ends the node, with a time-out of this many seconds or else as cancelled, if
    /// [`look`](Self::look) has not. A spawned job gives its name.
    pub fn conclude(&mut self, timeout: Option<f64>, spawned: Option<String>) -> Conclusion {
        let failure = || self.ledger.verdict().filter(|it| !it.awaits_other_nodes());
        let end = self.outcome.take().or_else(failure).unwrap_or_else(|| words::stopped(timeout));
        let mut outcome =
            self.put_first_failure_first(end.explained(self.node.world_size, self.only_module()));
        let Casebook { sources, began, logs, .. } = &mut *self.casebook.borrow_mut();
        sources.quote_outcome(&mut outcome);
        let has_failed =
            !matches!(outcome, Outcome::Success | Outcome::Cancelled | Outcome::SpawnedFailed(_));
        self.remarks
            .extend(spawned.filter(|_| has_failed).map(|name| outcome.in_spawned_job(&name)));
        let frames = self.envoy.take().map_or(Vec::new(), |mut envoy| envoy.leave(&outcome));
        if let Some(seams) = self.seams.take() {
            seams.give_order(Order::Stop);
            if let Some(journal) = self.plan.debugging(&self.node).trace_buffer(&self.node) {
                logs.extend(journal.read(
                    &seams,
                    began.unwrap_or_else(|| seams.now()),
                    seams.now(),
                ));
            }
            seams.unlink();
        }
        Conclusion {
            verdict: words::verdict(&outcome),
            remarks: std::mem::take(&mut self.remarks),
            frames: frames.iter().map(|frame| frame[..].into()).collect(),
        }
    }
}

/// What remains to be said of a node that has ended.
#[wasm_bindgen(getter_with_clone)]
pub struct Conclusion {
    /// The JSON of `Verdict` in `protocol.ts`.
    pub verdict: String,
    /// For the user.
    pub remarks: Vec<String>,
    /// For the relay.
    pub frames: Vec<js_sys::Uint8Array>,
}
