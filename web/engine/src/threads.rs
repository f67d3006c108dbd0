//! The engine of a rank with threads. No two workers can share an engine, so the rank's own worker
//! runs no guest. It is the *server*: it makes each call that the threads' workers ask for, and never
//! blocks in one. `web/src/worker/threads/` is the other half.

use rmpi_engine::{Engine, Platform, Stop, ThreadId, ThreadOrder};
use wasm_bindgen::prelude::*;

use crate::platform::Command;
use crate::rank::{enter, record_ending};
use crate::spaces::ARENA_START;

/// What must happen to a thread after its call, or by an order of the engine.
#[wasm_bindgen]
#[derive(Clone, Copy, Default)]
pub enum ThreadStep {
    /// It gets the call's result.
    #[default]
    Return,
    /// The same, after which it should let others have its core.
    Yield,
    /// It goes on waiting, until an order resumes it.
    Park,
    /// It ends.
    Exit,
    /// It takes its backtrace and ends the rank.
    Fail,
    /// It gets a worker, and an instance.
    Start,
    /// Its call is made again.
    Resume,
    /// No thread: call [`serve_threads`].
    Serve,
}

/// The thread for which the raw exports are called, and how its latest call has ended.
#[derive(Default)]
pub struct Caller {
    pub thread: ThreadId,
    step: ThreadStep,
}

impl Caller {
    #[inline(never)]
    pub fn call<T: Default>(
        &mut self,
        engine: &mut Engine,
        import: &dyn Fn(&mut Engine) -> Result<T, Stop>,
    ) -> T {
        engine.call(self.thread, import).unwrap_or_else(|stop| {
            self.step = self.after(engine, stop);
            T::default()
        })
    }

    fn after(&self, engine: &mut Engine, stop: Stop) -> ThreadStep {
        match stop {
            Stop::Yield => ThreadStep::Yield,
            Stop::ExitThread => ThreadStep::Exit,
            Stop::Park => {
                engine.let_sleep(self.thread);
                ThreadStep::Park
            }
            stop => {
                record_ending(stop);
                ThreadStep::Fail
            }
        }
    }
}

fn with_engine<T>(work: impl FnOnce(&mut Engine) -> T) -> T {
    enter(|rank| Ok(work(&mut rank.engine)))
}

fn with_caller<T>(work: impl FnOnce(&mut Caller) -> T) -> T {
    enter(|rank| Ok(work(rank.caller.as_mut().expect("the rank has threads"))))
}

/// Says for which thread the next calls are.
#[wasm_bindgen(js_name = callingThread)]
pub fn calling_thread(thread: ThreadId) {
    with_caller(|caller| caller.thread = thread);
}

/// How the latest call has ended.
#[wasm_bindgen(js_name = takeThreadStep)]
pub fn take_thread_step() -> ThreadStep {
    with_caller(|caller| std::mem::take(&mut caller.step))
}

/// The engine's next order: a [`ThreadStep`], the thread, and the argument of a new one.
#[wasm_bindgen(js_name = threadOrder)]
pub fn thread_order() -> Option<Vec<u32>> {
    Some(match with_engine(Engine::thread_order)? {
        ThreadOrder::Start(thread, argument) => vec![ThreadStep::Start as u32, thread, argument],
        ThreadOrder::Resume(thread) => vec![ThreadStep::Resume as u32, thread],
        ThreadOrder::Serve => vec![ThreadStep::Serve as u32],
    })
}

/// [`Engine::serve_threads`]. Gives the milliseconds after which to call it again in any case.
#[wasm_bindgen(js_name = serveThreads)]
pub fn serve_threads() -> f64 {
    enter(|rank| {
        let (due, now) = (rank.engine.serve_threads(), rank.platform.now());
        Ok(due.map_or(f64::INFINITY, |due| (due - now).max(0.0) * 1000.0))
    })
}

/// Records that a thread has returned.
#[wasm_bindgen(js_name = endThread)]
pub fn end_thread(thread: ThreadId) {
    with_engine(|engine| engine.end_thread(thread));
}

/// Whether every thread has ended.
#[wasm_bindgen(js_name = hasNoThread)]
pub fn has_no_thread() -> bool {
    with_engine(Engine::has_no_thread)
}

/// The JSON of what a thread waits for.
#[wasm_bindgen(js_name = threadWaitState)]
pub fn thread_wait_state(thread: ThreadId) -> Result<String, JsError> {
    let state = with_engine(|engine| engine.as_thread(thread, |engine| engine.wait_state()));
    Ok(serde_json::to_string(&state)?)
}

/// What the coordinator wants of all ranks.
#[wasm_bindgen(js_name = jobCommand)]
pub fn job_command() -> Command {
    let all = [Command::DescribeWait, Command::Stop];
    let given = enter(|rank| Ok(all.into_iter().find(|&it| rank.platform.is_commanded_to(it))));
    given.unwrap_or(Command::Run)
}

/// Where in the engine's memory the word is on which the server sleeps. Its threads ring it too.
#[wasm_bindgen]
pub fn doorbell() -> u32 {
    enter(|rank| Ok(ARENA_START + rank.platform.doorbell(rank.slot)))
}

/// The value for a thread's global `rmpi:site-offset`.
#[wasm_bindgen(js_name = siteOffset)]
pub fn site_offset(thread: ThreadId) -> u32 {
    rmpi_engine::debug::site_offset(thread)
}
