//! The coordinator's part: it prepares a module, joins lines, and decides when the job has ended.

use std::collections::BTreeMap;
use std::time::Duration;

use js_sys::WebAssembly::{Memory, Module};
use rmpi_common::{
    Backtrace, Cause, DESCRIBED, Error, Flaw, LAST_WORDS, Ledger, Lines, Notice, Outcome, Stream,
    Wait, validate,
};
use rmpi_engine::{Seams, StallWatch};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::guest::Guest;
use crate::plan::Plan;
use crate::rank::Ending;
use crate::seams::{Order, TabSeams, arena_pages};
use crate::spaces::{self, Spaces};
use crate::symbols::{Symbols, trap_reason};

/// Chromium gives a tab about 124 memories. A rank takes two, and a job two more.
const MOST_RANKS: u32 = 60;

/// A job, as its coordinator sees it.
#[wasm_bindgen]
pub struct Monitor {
    /// What the ranks need to know of their module, for [`join`](crate::join).
    #[wasm_bindgen(readonly, js_name = neverCancels)]
    pub never_cancels: bool,
    plan: Plan,
    original: Vec<u8>,
    guest: Guest,
    seams: Option<TabSeams>,
    lines: Lines,
    ledger: Ledger,
    stalls: StallWatch,
    /// When the ledger first had a verdict.
    decided_at: Option<f64>,
    /// In a deadlock: what each rank waits for, and its stack trace.
    waits: BTreeMap<u32, (String, String)>,
    outcome: Option<Outcome>,
}

#[wasm_bindgen]
impl Monitor {
    /// Checks the job and its module. The error says why it cannot start.
    #[wasm_bindgen(constructor)]
    pub fn new(plan: &str, module: Vec<u8>) -> Result<Self, JsError> {
        let plan = Plan::parse(plan)?;
        let unfit = |flaw| Error::Unfit { name: plan.name.clone(), flaw };
        let outline = validate::check(&module).map_err(unfit)?;
        outline.admit(plan.ranks, plan.max_memory())?;
        if plan.ranks > MOST_RANKS {
            let (limit, remedy) =
                ("a browser tab", ", or run the job natively with `rmpi-wasm run`");
            Err(Error::TooManyRanks { asked: plan.ranks, room: MOST_RANKS, limit, remedy })?;
        }
        plan.settings()?;
        Ok(Self {
            guest: Guest::rewrite(&module, plan.max_memory()).map_err(unfit)?,
            original: module,
            never_cancels: outline.never_cancels,
            seams: None,
            lines: Lines::default(),
            ledger: Ledger::new(plan.ranks),
            stalls: StallWatch::new(&plan.node()),
            decided_at: None,
            waits: BTreeMap::new(),
            outcome: None,
            plan,
        })
    }

    /// Words the browser's refusal to compile the module.
    pub fn refusal(&self, cause: String) -> String {
        Error::Unfit { name: self.plan.name.clone(), flaw: Flaw::Invalid(cause) }.to_string()
    }

    /// Gives up the module that the ranks run.
    #[wasm_bindgen(js_name = takeGuest)]
    pub fn take_guest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.guest.bytes)
    }

    /// The job's copy module.
    #[wasm_bindgen(js_name = copyModule)]
    pub fn copy_module(&self) -> Vec<u8> {
        spaces::module(self.plan.ranks)
    }

    /// The size of a guest's memory at the start.
    #[wasm_bindgen(getter, js_name = initialPages)]
    pub fn initial_pages(&self) -> u32 {
        self.guest.initial_pages
    }

    /// The size that a guest's memory may reach.
    #[wasm_bindgen(getter, js_name = mostPages)]
    pub fn most_pages(&self) -> u32 {
        self.guest.most_pages
    }

    /// The size of the arena.
    #[wasm_bindgen(getter, js_name = arenaPages)]
    pub fn arena_pages(&self) -> u32 {
        arena_pages(&self.plan.node())
    }

    /// Lets the monitor see the job's memories.
    pub fn link(
        &mut self,
        spaces: &Module,
        arena: &Memory,
        guests: Vec<Memory>,
    ) -> Result<(), JsValue> {
        self.seams = Some(TabSeams::new(Spaces::link(spaces, arena, &guests)?, &self.plan, 0));
        Ok(())
    }

    /// Takes a rank's write, and returns the text that can now be passed on.
    pub fn write(&mut self, rank: u32, stderr: bool, bytes: &[u8]) -> Option<Vec<u8>> {
        self.lines.write(rank, stream(stderr), bytes)
    }

    /// Gives up the line that a rank has begun.
    #[wasm_bindgen(js_name = takeUnfinished)]
    pub fn take_unfinished(&mut self, rank: u32, stderr: bool) -> Option<Vec<u8>> {
        self.lines.take_unfinished(rank, stream(stderr))
    }

    /// Words a notice, given as JSON.
    pub fn word(notice: &str) -> Result<String, JsError> {
        Ok(serde_json::from_str::<Notice>(notice)?.to_string())
    }

    /// Records a rank's end, from what its [`leave`](crate::leave) returned.
    pub fn ended(&mut self, rank: u32, ending: &str, stack: &str) -> Result<(), JsError> {
        let Ending { mut cause, departure } = serde_json::from_str(ending)?;
        if let Cause::Trap(message) = &mut cause {
            *message = trap_reason(message).into();
        }
        let exited = matches!(cause, Cause::Exit(_));
        // Only the first failure is reported.
        let backtrace = if exited || self.ledger.has_verdict() {
            Backtrace::default()
        } else {
            Symbols::read(&self.original).backtrace(stack, &self.guest.offsets)
        };
        self.ledger.record(rank, cause, backtrace, exited.then_some(departure));
        Ok(())
    }

    /// Records what a rank of a deadlocked job waits for.
    pub fn waits(&mut self, rank: u32, awaited: String, stack: String) {
        self.waits.insert(rank, (awaited, stack));
    }

    /// Whether the job has ended. Call it a few times a second, and after each of the two above.
    pub fn look(&mut self) -> bool {
        let Some(seams) = &self.seams else { return false };
        let stalled = self.stalls.look(seams);
        if let Some(verdict) = self.ledger.verdict() {
            let waited = seams.now() - *self.decided_at.get_or_insert(seams.now());
            let over = self.ledger.all_ended() || stalled || waited > LAST_WORDS.as_secs_f64();
            self.outcome = over.then_some(verdict);
        } else if self.ledger.running().all(|rank| self.waits.contains_key(&rank)) {
            // A rank that has left may have a failure on its way here, so all must have answered.
            self.outcome = Some(self.deadlock());
        } else if stalled && seams.is_ordered_to(Order::Run) {
            seams.give_order(Order::Explain, self.plan.ranks);
        }
        self.outcome.is_some()
    }

    /// Ends the job, with a time-out of this many seconds or else as cancelled, if
    /// [`look`](Self::look) has not. Returns the JSON of `Verdict` in `protocol.ts`.
    pub fn conclude(&mut self, timeout: Option<f64>) -> String {
        if let Some(seams) = &self.seams {
            seams.give_order(Order::Stop, self.plan.ranks);
        }
        let limit = timeout.map(|seconds| Outcome::TimedOut(Duration::from_secs_f64(seconds)));
        let end = self.outcome.take().or_else(|| self.ledger.verdict()).or(limit);
        let (outcome, remark) =
            self.ledger.put_first_failure_first(end.unwrap_or(Outcome::Cancelled));
        json!({
            "status": outcome.exit_status(),
            "report": outcome.to_string(),
            "outcome": outcome,
            "remark": remark,
        })
        .to_string()
    }

    fn deadlock(&self) -> Outcome {
        let symbols = Symbols::read(&self.original);
        let waits = self.waits.iter().take(DESCRIBED).map(|(&rank, (awaited, stack))| Wait {
            rank,
            awaited: awaited.clone(),
            backtrace: symbols.backtrace(stack, &self.guest.offsets),
        });
        self.ledger.deadlock(waits.collect())
    }
}

fn stream(stderr: bool) -> Stream {
    if stderr { Stream::Stderr } else { Stream::Stdout }
}
