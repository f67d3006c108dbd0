//! One rank's state, and its life from instantiation to exit.

use std::any::Any;
use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Instant;

use rmpi_engine::{DataModel, Engine, ExitState};
use rmpi_loader::Stack;
use rmpi_loader::stack::{self, STACK_POINTER};
use rmpi_loader::validate::TABLE_LIMIT;
use rmpi_node::{Ending, Event, RankEnd};
use rmpi_report::traps::{self, STACK_OVERFLOW, UNREACHABLE};
use wasmtime::{
    AsContextMut, Caller, FrameInfo, Memory, ResourceLimiter, Store, ThrownException, Trap,
    UpdateDeadline, WasmBacktrace,
};

use super::platform::NativePlatform;
use super::wasi::Wasi;
use super::{NodeState, schedule};
use crate::input::Input;
use crate::{Cause, Notice};

/// The data of a rank's `Store`, which host functions reach through their `Caller`.
pub struct Rank {
    pub state: Arc<NodeState>,
    pub platform: NativePlatform,
    pub wasi: Wasi,
    engine: MovableEngine,
    memory: Option<Memory>,
    /// Whether `memory` may have grown since its size was last published to the engines.
    grown: bool,
    /// When the latest timer that was set for the engine's alarm is due.
    pub alarm: Cell<Option<Instant>>,
}

struct MovableEngine(Engine);

// SAFETY: an engine is `!Send` only for `Rc`s that never leave it, so they all move together. Its
// platform is a `NativePlatform`, which is `Send`. An embedder's collective modules get none of
// those `Rc`s, and their futures are `Send`.
unsafe impl Send for MovableEngine {}

/// The error that unwinds a rank which ends inside a host function.
#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
pub struct Unwind(pub Ending);

impl From<Cause> for Unwind {
    fn from(cause: Cause) -> Self {
        Self(Ending::Cause(cause))
    }
}

impl Rank {
    pub fn slot(&self) -> u32 {
        self.platform.slot
    }

    /// Its rank in `MPI_COMM_WORLD`.
    pub fn number(&self) -> u32 {
        self.state.node.first_rank + self.slot()
    }

    pub fn engine(&self) -> &Engine {
        &self.engine.0
    }

    /// The engine, for a call from the guest, whose memory may have grown since the last one.
    #[inline]
    pub fn enter<'a>(caller: &'a mut Caller<'_, Self>) -> &'a mut Engine {
        if caller.data().grown
            && let Some(memory) = caller.data().memory
        {
            Self::expose(&mut *caller, memory);
        }
        &mut caller.data_mut().engine.0
    }

    /// Publishes the address and the size of the rank's memory to all engines of the node.
    #[cold]
    fn expose(mut store: impl AsContextMut<Data = Self>, memory: Memory) {
        let mut store = store.as_context_mut();
        let (base, size) = (memory.data_ptr(&store), memory.data_size(&store));
        let rank = store.data_mut();
        (rank.memory, rank.grown) = (Some(memory), false);
        // SAFETY: a memory never shrinks, and is configured never to move. Its store is dropped
        // only by `Remains::free`, after all of the job's threads have ended.
        unsafe { rank.state.spaces.expose(rank.slot(), base, size as u64) };
    }
}

impl ResourceLimiter for Rank {
    fn memory_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grown = true;
        // Past 4 GiB it is not our limit that refuses.
        let allowed = desired.min(1 << 32) as u64 <= self.state.max_memory;
        if !allowed {
            self.state.output.notice_once(Notice::MemoryRefused {
                rank: self.number(),
                limit: self.state.max_memory,
            });
        }
        Ok(allowed)
    }

    fn table_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired as u64 <= TABLE_LIMIT)
    }

    fn instances(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        1
    }

    fn memories(&self) -> usize {
        1
    }
}

/// The task of one rank, which ends by reporting to the monitor.
pub async fn task(state: Arc<NodeState>, slot: u32, stdin: Option<Input>) {
    let mut store = new_store(&state, slot, stdin);
    let mut exit_state = ExitState::StillOpen;
    let ended = catching_panics(async {
        schedule::wait(&state, slot).await;
        let cpu_clock = &state.cpu_clocks[slot as usize];
        let (ending, stack) = ending(cpu_clock.meter(&state.ticks, run(&mut store)).await)?;
        if ending.exit_status().is_some() {
            exit_state = store.data_mut().engine.0.leave();
        }
        Ok((ending, stack))
    })
    .await;
    let failed_call = store.data().engine().failed_call();
    store.data_mut().wasi.release_locks();
    state.retired.lock().unwrap().push(store);
    state.output.show_unfinished(state.first_output_rank + slot);

    let (ending, stack) = match ended {
        Ok(Ok(ended)) => ended,
        Ok(Err(lack)) => return state.events.send(Event::StartFailed(lack)),
        Err(panic) => (Ending::Cause(host_fault(&*panic)), Stack::default()),
    };
    let status = ending.exit_status();
    state.events.queue(Event::RankEnded(slot, RankEnd { ending, exit_state, failed_call, stack }));
    // The next rank's turn comes after the event, so that a seed decides which failure is first.
    if status.is_some() {
        schedule::pass(&state, slot, 0);
    }
    // Waking the monitor for every rank would slow the end of a large job.
    let is_last = state.running.fetch_sub(1, Ordering::SeqCst) == 1;
    if is_last || status != Some(0) {
        state.executor.wake_monitor();
    }
}

/// Keeps a panic from dropping the store, whose memory peers may be copying.
async fn catching_panics<T>(future: impl Future<Output = T>) -> std::thread::Result<T> {
    let mut future = pin!(future);
    poll_fn(|context| match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(context))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}

fn new_store(state: &Arc<NodeState>, slot: u32, stdin: Option<Input>) -> Store<Rank> {
    let app = state.app(slot);
    let engine = MovableEngine(Engine::new(
        Box::new(state.platform(slot)),
        state.node.clone(),
        slot,
        app.settings.clone(),
    ));
    let wasi = app.environment.context(state.first_output_rank + slot, &state.output, stdin);
    let rank = Rank {
        state: state.clone(),
        platform: state.platform(slot),
        wasi,
        engine,
        memory: None,
        grown: false,
        alarm: Cell::new(None),
    };
    let mut store = Store::new(app.code.engine(), rank);
    store.limiter(|rank| rank);
    // The epoch advances when any job of this program ends, so a rank must ask whether that was its
    // own. Code without interruption checks never reads the epoch.
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        Ok(if store.data().state.executor.is_stopped() {
            UpdateDeadline::Interrupt
        } else {
            UpdateDeadline::Continue(1)
        })
    });
    store
}

async fn run(store: &mut Store<Rank>) -> wasmtime::Result<()> {
    let state = store.data().state.clone();
    let linked = &state.app(store.data().slot()).code;
    let code = if state.node.ranks > state.node.cores {
        &linked.oversubscribed
    } else {
        &linked.dedicated
    };
    let instance = code.instantiate_async(&mut *store).await?;
    let memory = instance.get_memory(&mut *store, "memory").expect("validation found the export");
    Rank::expose(&mut *store, memory);
    let pointer = instance.get_global(&mut *store, STACK_POINTER);
    let read = |store: &mut Store<Rank>| {
        let value = pointer?.get(store);
        value.i32().map(|it| it as u32).or(value.i64().map(|it| it as u32))
    };
    let model = state.app(store.data().slot()).settings.data_model;
    let (top, start) = (read(store), instance.get_typed_func::<(), ()>(&mut *store, "_start")?);
    start.call_async(&mut *store, ()).await.map_err(|error| {
        let is_wild = error.downcast_ref() == Some(&Trap::MemoryOutOfBounds);
        match top.zip(read(store)) {
            Some((top, now)) if is_wild && stack::has_overflowed(model, top, now) => {
                error.context(Unwind::from(Cause::Trap(STACK_OVERFLOW.into())))
            }
            _ if is_wild && model == DataModel::Lp64 => {
                let reason = traps::for_fault(fault_address(&error));
                error.context(Unwind::from(Cause::Trap(reason.into())))
            }
            _ => error,
        }
    })
}

/// The guest's address at which an access has failed. Wasmtime gives it only as text.
fn fault_address(error: &wasmtime::Error) -> Option<u64> {
    error.chain().find_map(|cause| {
        let text = cause.to_string();
        let (digits, _) = text.strip_prefix("memory fault at wasm address 0x")?.split_once(' ')?;
        u64::from_str_radix(digits, 16).ok()
    })
}

/// How a rank ended, or what the system lacked to start it.
fn ending(result: wasmtime::Result<()>) -> Result<(Ending, Stack), String> {
    let Err(error) = result else { return Ok((Ending::Cause(Cause::Exit(0)), Stack::default())) };
    let trace = error.downcast_ref::<WasmBacktrace>();
    let trap = |reason: &str| Ending::Cause(Cause::Trap(reason.into()));
    let ending = match (error.downcast_ref::<Unwind>(), error.downcast_ref::<Trap>()) {
        (Some(Unwind(ending)), _) => ending.clone(),
        (_, Some(Trap::UnreachableCodeReached)) => trap(UNREACHABLE),
        (_, Some(other)) => trap(other.to_string().trim_start_matches("wasm trap: ")),
        _ if error.is::<ThrownException>() => trap("an exception was not caught"),
        // WASI refused an argument.
        _ if trace.is_some() => trap(&error.root_cause().to_string()),
        _ => return Err(format!("{error:#}")),
    };
    let stack = trace.filter(|_| ending.exit_status().is_none()).map(stack_of);
    Ok((ending, stack.unwrap_or_default()))
}

pub fn stack_of(trace: &WasmBacktrace) -> Stack {
    let call = |frame: &FrameInfo| (frame.func_index(), frame.module_offset().unwrap_or(0) as u32);
    Stack(trace.frames().iter().map(call).collect())
}

fn host_fault(panic: &(dyn Any + Send)) -> Cause {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    Cause::HostFault(message.unwrap_or("a panic").into())
}
