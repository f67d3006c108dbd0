//! A rank's engine, and the raw exports that its guest's imports bind to.
//!
//! A call that must not return to the guest traps, which no guest can catch. The worker then
//! learns why from [`leave`].

use std::cell::RefCell;

use js_sys::WebAssembly::{Memory, Module};
use rmpi_engine::debug::{RawFinding, Schedule, Site};
use rmpi_engine::{Arena, Engine, ExitState, Node, Settings, Sleep, Stop};
use rmpi_report::Cause;
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

use crate::patience::Patience;
use crate::plan::Plan;
use crate::seams::{Order, TabSeams};
use crate::spaces::Spaces;

#[wasm_bindgen(js_namespace = rmpiRank)]
extern "C" {
    /// Shows the user a line from the engine.
    pub fn remark(line: &str);
    /// Ends the sleep of the agent, which the coordinator runs.
    #[wasm_bindgen(js_name = wake)]
    pub fn wake_agent();
    /// Tells the coordinator what the rank waits for, and where.
    fn explain(stuck: &str);
    /// Passes on the JSON of an accusation that does not end the job.
    pub fn warn(finding: &str);
}

struct Rank {
    engine: Engine,
    seams: TabSeams,
    patience: Patience,
    explained: bool,
    slot: u32,
    schedule: Option<Schedule>,
}

thread_local! {
    static RANK: RefCell<Option<Rank>> = const { RefCell::new(None) };
    /// Why the engine trapped.
    static CAUSE: RefCell<Option<Cause>> = const { RefCell::new(None) };
    static ACCUSATION: RefCell<Option<RawFinding>> = const { RefCell::new(None) };
}

/// What the monitor tells a rank's engine. It travels as text, since JavaScript would round its numbers.
#[derive(Serialize, Deserialize)]
pub struct Role {
    pub node: Node,
    pub slot: u32,
    pub never_cancels: bool,
    pub marked: bool,
}

/// Makes this worker's engine.
#[wasm_bindgen]
pub fn join(
    plan: &str,
    role: &str,
    spaces: &Module,
    arena: &Memory,
    guests: Vec<Memory>,
) -> Result<(), JsValue> {
    std::panic::set_hook(Box::new(|panic| {
        CAUSE.set(Some(Cause::HostFault(panic.payload_as_str().unwrap_or("a panic").into())));
    }));
    let plan = Plan::parse(plan)?;
    let Role { node, slot, never_cancels, marked } =
        serde_json::from_str(role).map_err(JsError::from)?;
    let seams = TabSeams::new(Spaces::link(spaces, arena, &guests)?, &plan, &node, slot);
    let debugging = plan.debugging(&node);
    let schedule = debugging.schedule(&node);
    let settings = Settings { never_cancels, stores_sites: marked, debugging, ..plan.settings()? };
    // A rank that spins must not take the core of the agent that it waits for.
    let patience = Patience::new(node.ranks + u32::from(node.has_agent()) <= node.cores);
    let engine = Engine::new(Box::new(seams.clone()), node, slot, settings);
    RANK.set(Some(Rank { engine, seams, patience, explained: false, slot, schedule }));
    Ok(())
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Departure")]
enum DepartureForm {
    NeverOpened,
    Finalized,
    StillOpen,
}

/// How a rank ended, on its way to the monitor.
#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub cause: Cause,
    /// Stands in for the cause.
    pub finding: Option<RawFinding>,
    pub failed_call: Site,
    #[serde(with = "DepartureForm")]
    pub departure: ExitState,
}

/// Records that the guest has ended, with `status` unless it trapped with the browser's message
/// `trap`. Returns what [`Monitor::ended`](crate::Monitor::ended) takes.
#[wasm_bindgen]
pub fn leave(status: i32, trap: Option<String>) -> Result<String, JsError> {
    // The engine is still borrowed if the trap came from inside it.
    let parting = RANK.with(|rank| {
        let mut rank = rank.try_borrow_mut().ok()?;
        rank.as_mut().map(|Rank { engine, .. }| (engine.leave(), engine.failed_call()))
    });
    let cause = CAUSE.take().unwrap_or_else(|| trap.map_or(Cause::Exit(status), Cause::Trap));
    let (departure, failed_call) = parting.unwrap_or((ExitState::StillOpen, Site::UNKNOWN));
    Ok(serde_json::to_string(&Ending {
        cause,
        finding: ACCUSATION.take(),
        failed_call,
        departure,
    })?)
}

/// Whether the guest's stack, which began at `top`, is full.
#[wasm_bindgen(js_name = hasOverflowed)]
pub fn has_overflowed(top: u32, pointer: u32) -> bool {
    rmpi_loader::stack::has_overflowed(top, pointer)
}

fn scheduled<T>(work: impl FnOnce(&mut Rank, Schedule) -> T) -> Option<T> {
    enter(|rank| Ok(rank.schedule.map(|schedule| work(rank, schedule))))
}

/// In a job with a seed, blocks until it is this rank's turn.
#[wasm_bindgen(js_name = awaitTurn)]
pub fn await_turn() {
    scheduled(|rank, schedule| {
        schedule.wait(&rank.seams, rank.slot).into_iter().for_each(|sleep| rank.sleep(sleep));
        rank.heed_stop();
    });
}

/// Gives the turn up for so many nanoseconds of the schedule's clock, and waits for the next.
#[wasm_bindgen]
pub fn pause(nanoseconds: u64) {
    scheduled(|rank, schedule| schedule.pass(&rank.seams, rank.slot, nanoseconds));
    await_turn();
}

/// That clock's nanoseconds since the job began or, by the `calendar`, since 1970.
#[wasm_bindgen(js_name = scheduledTime)]
pub fn scheduled_time(calendar: bool) -> Option<u64> {
    scheduled(|rank, schedule| schedule.now(&rank.seams, calendar))
}

/// The schedule's next random byte.
#[wasm_bindgen]
pub fn draw() -> u8 {
    scheduled(|rank, schedule| schedule.draw(&rank.seams) as u8).unwrap_or_default()
}

#[inline]
fn enter<T>(call: impl FnOnce(&mut Rank) -> Result<T, Stop>) -> T {
    let result = RANK.with_borrow_mut(|rank| call(rank.as_mut().expect("the rank has joined")));
    result.unwrap_or_else(|stop| end(stop))
}

#[cold]
fn end(stop: Stop) -> ! {
    CAUSE.set(Some(match stop {
        Stop::Misuse(finding) => {
            ACCUSATION.set(Some(*finding));
            std::process::abort()
        }
        Stop::Abort(code) => Cause::Abort(code),
        Stop::Fatal { code, message } => Cause::Error { code, message },
        Stop::Park | Stop::Yield => unreachable!("only a blocking import gives way"),
    }));
    std::process::abort()
}

impl Rank {
    /// Calls `wait` until it has an answer.
    #[inline]
    fn block<T: Default>(
        &mut self,
        wait: impl Fn(&mut Engine) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        loop {
            self.heed_stop();
            match wait(&mut self.engine) {
                Err(Stop::Park) => self.await_news(),
                Err(Stop::Yield) => {
                    self.give_way();
                    return Ok(T::default());
                }
                answer => return answer,
            }
        }
    }

    /// A browser takes seconds to end a worker that does not return to its event loop.
    #[inline]
    fn heed_stop(&self) {
        if self.seams.is_ordered_to(Order::Stop) {
            std::process::abort();
        }
    }

    fn await_news(&mut self) {
        if self.patience.spin_until(|| self.engine.has_work()) {
            return;
        }
        if let Some(sleep) = self.engine.prepare_to_sleep() {
            self.sleep(sleep);
        }
    }

    fn sleep(&mut self, sleep: Sleep) {
        let Self { engine, seams, explained, .. } = self;
        while !seams.sleep_unless(|| {
            if seams.load(sleep.word) != sleep.value {
                return true;
            }
            if seams.is_ordered_to(Order::Run) {
                return false;
            }
            if seams.is_ordered_to(Order::Explain) && !std::mem::replace(explained, true) {
                explain(
                    &serde_json::to_string(&engine.wait_state()).expect("the facts are plain data"),
                );
            }
            seams.is_ordered_to(Order::Stop)
        }) {}
    }

    fn give_way(&mut self) {
        if self.patience.is_time_to_nap() {
            self.seams.nap();
        }
    }
}

macro_rules! export {
    ($kind:ident $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        // SAFETY: no other symbol has a `#` in its name.
        #[unsafe(export_name = concat!($module, "#", $name))]
        extern "C" fn $function($($arg: $type),*) -> $result {
            let call = |engine: &mut Engine| rmpi_engine::imports::$function(engine, $($arg),*);
            enter(|rank| export!(@$kind rank, call))
        }
    };
    (@plain $rank:ident, $call:ident) => {
        $call(&mut $rank.engine)
    };
    (@$waits:ident $rank:ident, $call:ident) => {
        $rank.block($call)
    };
}

rmpi_engine::for_each_import!(export);
