//! A rank's engine, and the raw exports that its guest's imports bind to.
//!
//! A call that must not return to the guest traps, which no guest can catch. The worker then
//! learns why from [`leave`].

use std::cell::RefCell;

use js_sys::Function;
use js_sys::WebAssembly::{Memory, Module};
use rmpi_engine::debug::{Schedule, Site};
use rmpi_engine::{Arena, DataModel, Engine, ExitState, Node, Sleep, Stop};
use rmpi_loader::Stack;
use rmpi_loader::validate::ModuleInfo;
use rmpi_node::{Ending, RankEnd};
use rmpi_report::Cause;
use serde::{Deserialize, Serialize};
use tsify::Ts;
use wasm_bindgen::prelude::*;

use crate::backoff::SpinBackoff;
use crate::config::Config;
use crate::platform::{ASLEEP, Command, TabPlatform, arena_bytes};
use crate::spaces::Spaces;
use crate::stack_trace::trap_reason;
use crate::threads::Caller;

#[wasm_bindgen(js_namespace = rmpiRank)]
extern "C" {
    /// Shows the user a line from the engine.
    pub fn log(line: &str);
    /// Ends the sleep of the agent, which the coordinator runs.
    #[wasm_bindgen(js_name = wakeAgent)]
    pub fn wake_agent();
    /// Tells the coordinator what the rank waits for, and where.
    #[wasm_bindgen(js_name = describeWait)]
    fn describe_wait(wait: &str);
    /// Passes on the JSON of a finding that does not end the job.
    pub fn warn(finding: &str);
}

pub struct Rank {
    pub engine: Engine,
    pub platform: TabPlatform,
    /// `None` unless the rank has threads.
    pub caller: Option<Caller>,
    backoff: SpinBackoff,
    /// Whether it has told the coordinator what it waits for in a deadlock.
    described: bool,
    pub slot: u32,
    schedule: Option<Schedule>,
}

thread_local! {
    static RANK: RefCell<Option<Rank>> = const { RefCell::new(None) };
    /// Why the engine trapped.
    static ENDING: RefCell<Option<Ending>> = const { RefCell::new(None) };
}

/// What the monitor tells a rank's engine.
#[derive(Serialize, Deserialize)]
pub struct EngineSetup {
    pub node: Node,
    pub slot: u32,
    pub info: ModuleInfo,
}

/// Makes this worker's engine. Its instance has the memory that holds the node's arena.
#[wasm_bindgen]
pub fn join(
    config: Ts<Config>,
    setup: &str,
    copy: &Module,
    views: &Function,
    guests: Vec<Memory>,
) -> Result<(), JsValue> {
    // All engines of the node share the hook, which holds no memory to free.
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("a panic");
        ENDING.set(Some(Ending::Cause(Cause::HostFault(message.into()))));
    }));
    let config = config.to_rust().map_err(JsError::from)?;
    let EngineSetup { node, slot, info } = serde_json::from_str(setup).map_err(JsError::from)?;
    let settings = rmpi_node::rank_settings(&node, &config.settings()?, &info);
    let arena = wasm_bindgen::memory().unchecked_into();
    let spaces =
        Spaces::link(copy, views, &arena, arena_bytes(settings.debugging, &node), &guests)?;
    let platform = TabPlatform::new(spaces, config.began, settings.debugging, &node, slot);
    let schedule = settings.debugging.schedule(&node);
    // A rank that spins must not take the core of the agent that it waits for.
    let backoff = SpinBackoff::new(node.ranks + u32::from(node.has_agent()) <= node.cores);
    let caller = settings.has_threads.then(Caller::default);
    let engine = Engine::new(Box::new(platform.clone()), node, slot, settings);
    RANK.set(Some(Rank { engine, platform, caller, backoff, described: false, slot, schedule }));
    Ok(())
}

/// Records that the guest has ended, with `status` unless it trapped with the browser's message
/// `trap`. With threads, it is the calling one that has. Returns the JSON of a [`RankEnd`], whose stack the monitor fills in.
#[wasm_bindgen]
pub fn leave(status: i32, trap: Option<String>) -> Result<String, JsError> {
    let cause = trap.map_or(Cause::Exit(status), |it| Cause::Trap(trap_reason(&it).into()));
    let ending = ENDING.take().unwrap_or(Ending::Cause(cause));
    // The engine is still borrowed if the trap came from inside it.
    let last_state = RANK.with(|rank| {
        let mut rank = rank.try_borrow_mut().ok()?;
        let Rank { engine, caller, .. } = rank.as_mut()?;
        let thread =
            caller.as_ref().map(|caller| caller.thread).filter(|_| !engine.has_no_thread());
        let failed_call = thread.map(|thread| engine.as_thread(thread, |it| it.failed_call()));
        let exit_state = ending.fail(engine).unwrap_or_else(|| engine.leave());
        Some((exit_state, thread.unwrap_or(0), failed_call.unwrap_or(engine.failed_call())))
    });
    let (exit_state, thread, failed_call) =
        last_state.unwrap_or((ExitState::StillOpen, 0, Site::UNKNOWN));
    Ok(serde_json::to_string(&RankEnd {
        ending,
        exit_state,
        thread,
        failed_call,
        stack: Stack::default(),
    })?)
}

/// Whether the guest's stack, which began at `top`, is full.
#[wasm_bindgen(js_name = hasOverflowed)]
pub fn has_overflowed(top: u32, pointer: u32, is_lp64: bool) -> bool {
    let model = if is_lp64 { DataModel::Lp64 } else { DataModel::Ilp32 };
    rmpi_loader::stack::has_overflowed(model, top, pointer)
}

fn scheduled<T>(work: impl FnOnce(&mut Rank, Schedule) -> T) -> Option<T> {
    enter(|rank| Ok(rank.schedule.map(|schedule| work(rank, schedule))))
}

/// In a job with a seed, blocks until it is this rank's turn.
#[wasm_bindgen(js_name = awaitTurn)]
pub fn await_turn() {
    scheduled(|rank, schedule| {
        schedule.wait(&rank.platform, rank.slot).into_iter().for_each(|sleep| rank.sleep(sleep));
        rank.exit_if_stopped();
    });
}

/// Gives the turn up for so many nanoseconds of the schedule's clock, and waits for the next.
#[wasm_bindgen]
pub fn pause(nanoseconds: u64) {
    scheduled(|rank, schedule| schedule.pass(&rank.platform, rank.slot, nanoseconds));
    await_turn();
}

/// The schedule's clock, in nanoseconds since the job began or, by the `calendar`, since 1970.
#[wasm_bindgen(js_name = scheduledTime)]
pub fn scheduled_time(calendar: bool) -> Option<u64> {
    scheduled(|rank, schedule| schedule.now(&rank.platform, calendar))
}

/// The rank's processor time by the schedule, in nanoseconds.
#[wasm_bindgen(js_name = scheduledProcessorTime)]
pub fn scheduled_processor_time() -> Option<u64> {
    scheduled(|rank, schedule| schedule.processor_time(&rank.platform, rank.slot))
}

/// The milliseconds for which the rank has slept in MPI calls.
#[wasm_bindgen(js_name = timeAsleep)]
pub fn time_asleep() -> f64 {
    ASLEEP.get()
}

/// The schedule's next random byte.
#[wasm_bindgen]
pub fn draw() -> u8 {
    scheduled(|rank, schedule| schedule.draw(&rank.platform) as u8).unwrap_or_default()
}

#[inline]
pub fn enter<T>(call: impl FnOnce(&mut Rank) -> Result<T, Stop>) -> T {
    let result = RANK.with_borrow_mut(|rank| call(rank.as_mut().expect("the rank has joined")));
    result.unwrap_or_else(|stop| end(stop))
}

/// Keeps the reason for [`leave`].
pub fn record_ending(stop: Stop) {
    ENDING.set(Some(stop.into()));
}

#[cold]
fn end(stop: Stop) -> ! {
    record_ending(stop);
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
            self.exit_if_stopped();
            match wait(&mut self.engine) {
                Err(Stop::Park) => self.wait_for_work(),
                Err(Stop::Yield) => {
                    self.yield_core();
                    return Ok(T::default());
                }
                answer => return answer,
            }
        }
    }

    /// Unwinds the guest once the job has ended. A browser takes seconds to end a worker that does
    /// not return to its event loop.
    #[inline]
    fn exit_if_stopped(&self) {
        if self.platform.is_commanded_to(Command::Stop) {
            std::process::abort();
        }
    }

    fn wait_for_work(&mut self) {
        if self.backoff.spin_until(|| self.engine.has_work()) {
            return;
        }
        if let Some(sleep) = self.engine.prepare_to_sleep() {
            self.sleep(sleep);
        }
    }

    fn sleep(&mut self, sleep: Sleep) {
        let Self { engine, platform, described, .. } = self;
        while !platform.sleep_unless(engine.check_alarm(), || {
            if platform.load(sleep.word) != sleep.value {
                return true;
            }
            if platform.is_commanded_to(Command::Run) {
                return false;
            }
            if platform.is_commanded_to(Command::DescribeWait)
                && !std::mem::replace(described, true)
            {
                describe_wait(
                    &serde_json::to_string(&engine.wait_state())
                        .expect("a wait state is plain data"),
                );
            }
            platform.is_commanded_to(Command::Stop)
        }) {}
    }

    fn yield_core(&mut self) {
        if self.backoff.is_time_to_nap() {
            self.platform.nap();
        }
    }
}

macro_rules! export {
    ($kind:ident $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        // SAFETY: no other symbol has a `#` in its name.
        #[unsafe(export_name = concat!($module, "#", $name))]
        extern "C" fn $function($($arg: $type),*) -> $result {
            let call = |engine: &mut Engine| rmpi_engine::imports::$function(engine, $($arg),*);
            enter(|rank| match &mut rank.caller {
                Some(caller) => Ok(caller.call(&mut rank.engine, &call)),
                None => export!(@$kind rank, call),
            })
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
