//! One rank's state, and its life from instantiation to exit.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use rmpi_engine::Engine;
use rmpi_engine::debug::RawFinding;
use rmpi_loader::stack::{self, STACK_POINTER};
use rmpi_loader::validate::TABLE_LIMIT;
use rmpi_loader::{Stack, Symbols};
use rmpi_report::traps::{STACK_OVERFLOW, UNREACHABLE};
use wasmtime::{
    AsContextMut, Caller, Memory, ResourceLimiter, Store, ThrownException, Trap, UpdateDeadline,
    WasmBacktrace,
};

use super::seams::RankSeams;
use super::wasi::Wasi;
use super::{Shared, backtrace, turns};
use crate::input::Input;
use crate::{Backtrace, Cause, Finding, Notice};

/// The data of a rank's store.
pub struct Rank {
    pub job: Arc<Shared>,
    pub seams: RankSeams,
    pub wasi: Wasi,
    engine: MovableEngine,
    memory: Option<Memory>,
    /// Whether `memory` may be larger than the engines know.
    grown: bool,
}

struct MovableEngine(Engine);

// SAFETY: an engine is `!Send` only for `Rc`s that never leave it, so they all move together. Its
// seams are `RankSeams`, which are `Send`. An embedder's collective modules get none of those `Rc`s,
// and their futures are `Send`.
unsafe impl Send for MovableEngine {}

/// Unwinds a rank that ends in a host function. `Cause::Exit` may hold 0 here.
#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
pub struct Ending(pub Cause);

/// Unwinds a rank that has found a misuse.
#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
pub struct Accused(pub RawFinding);

impl Rank {
    pub fn slot(&self) -> u32 {
        self.seams.slot
    }

    /// Its rank in `MPI_COMM_WORLD`.
    pub fn number(&self) -> u32 {
        self.job.node.first_rank + self.slot()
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

    #[cold]
    fn expose(mut store: impl AsContextMut<Data = Self>, memory: Memory) {
        let mut store = store.as_context_mut();
        let (base, size) = (memory.data_ptr(&store), memory.data_size(&store));
        let rank = store.data_mut();
        (rank.memory, rank.grown) = (Some(memory), false);
        // SAFETY: a memory never shrinks, and is configured never to move. Its store is dropped
        // only by `Remains::free`, after all of the job's threads have ended.
        unsafe { rank.job.spaces.expose(rank.slot(), base, size as u64) };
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
        let allowed = desired.min(1 << 32) as u64 <= self.job.max_memory;
        if !allowed {
            self.job.output.notice_once(Notice::MemoryRefused {
                rank: self.number(),
                limit: self.job.max_memory,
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

/// The task of one rank.
pub async fn live(job: Arc<Shared>, slot: u32, stdin: Option<Input>) {
    let mut store = new_store(&job, slot, stdin);
    let module = &job.stage(slot).module;
    let ended = catching_panics(async {
        turns::wait(&job, slot).await;
        let (cause, stack) = ending(run(&mut store).await, module)?;
        let departure = matches!(cause, Cause::Exit(_)).then(|| store.data_mut().engine.0.leave());
        Ok((cause, stack, departure))
    })
    .await;
    let call = store.data().engine().failed_call();
    job.retired.lock().unwrap().push(store);
    job.output.show_unfinished(job.first_voice + slot);

    let urgent =
        match ended.unwrap_or_else(|panic| Ok((host_fault(&*panic), Stack::default(), None))) {
            Ok((cause, stack, departure)) => {
                let ends = &mut job.ledger.entries().ends;
                // Only the first failure is reported.
                let is_shown = !stack.0.is_empty() && !ends.has_verdict();
                let backtrace = if is_shown {
                    cause.backtrace(&stack, call, &Symbols::read(module))
                } else {
                    Backtrace::default()
                };
                ends.record(job.node.first_rank + slot, cause, backtrace, departure);
                if departure.is_some() {
                    turns::pass(&job, slot, 0);
                }
                ends.has_verdict()
            }
            Err(lack) => {
                job.ledger.lacks_room(lack);
                true
            }
        };
    if urgent {
        job.executor.wake_monitor();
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

fn new_store(job: &Arc<Shared>, slot: u32, stdin: Option<Input>) -> Store<Rank> {
    let stage = job.stage(slot);
    let engine = MovableEngine(Engine::new(
        Box::new(job.seams(slot)),
        job.node.clone(),
        slot,
        stage.settings.clone(),
    ));
    let wasi = stage.world.context(job.first_voice + slot, &job.output, stdin);
    let rank =
        Rank { job: job.clone(), seams: job.seams(slot), wasi, engine, memory: None, grown: false };
    let mut store = Store::new(stage.code.engine(), rank);
    store.limiter(|rank| rank);
    // The epoch moves when any job of this program ends. Code without checks never looks at it.
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        Ok(if store.data().job.executor.is_stopped() {
            UpdateDeadline::Interrupt
        } else {
            UpdateDeadline::Continue(1)
        })
    });
    store
}

async fn run(store: &mut Store<Rank>) -> wasmtime::Result<()> {
    let job = store.data().job.clone();
    let linked = &job.stage(store.data().slot()).code;
    let code = if job.node.ranks > job.node.cores { &linked.crowded } else { &linked.roomy };
    let instance = code.instantiate_async(&mut *store).await?;
    let memory = instance.get_memory(&mut *store, "memory").expect("validation found the export");
    Rank::expose(&mut *store, memory);
    let pointer = instance.get_global(&mut *store, STACK_POINTER);
    let read = |store: &mut Store<Rank>| Some(pointer?.get(store).i32()? as u32);
    let (top, start) = (read(store), instance.get_typed_func::<(), ()>(&mut *store, "_start")?);
    start.call_async(&mut *store, ()).await.map_err(|error| {
        let is_wild = error.downcast_ref() == Some(&Trap::MemoryOutOfBounds);
        match top.zip(read(store)) {
            Some((top, now)) if is_wild && stack::has_overflowed(top, now) => {
                error.context(Ending(Cause::Trap(STACK_OVERFLOW.into())))
            }
            _ => error,
        }
    })
}

/// How a rank ended, or what the system lacked to start it.
fn ending(result: wasmtime::Result<()>, module: &[u8]) -> Result<(Cause, Stack), String> {
    let Err(error) = result else { return Ok((Cause::Exit(0), Stack::default())) };
    let trace = error.downcast_ref::<WasmBacktrace>();
    let cause = match (error.downcast_ref::<Ending>(), error.downcast_ref::<Trap>()) {
        (Some(Ending(exit @ Cause::Exit(_))), _) => {
            return Ok((exit.clone(), Stack::default()));
        }
        (Some(Ending(cause)), _) => cause.clone(),
        (_, Some(Trap::UnreachableCodeReached)) => Cause::Trap(UNREACHABLE.into()),
        (_, Some(trap)) => Cause::Trap(trap.to_string().trim_start_matches("wasm trap: ").into()),
        _ if let Some(Accused(finding)) = error.downcast_ref() => {
            Cause::Misuse(Finding::new(finding.clone(), &Symbols::read(module)))
        }
        _ if error.is::<ThrownException>() => Cause::Trap("an exception was not caught".into()),
        // WASI refused an argument.
        _ if trace.is_some() => Cause::Trap(error.root_cause().to_string()),
        _ => return Err(format!("{error:#}")),
    };
    Ok((cause, trace.map(backtrace::convert).unwrap_or_default()))
}

fn host_fault(panic: &(dyn Any + Send)) -> Cause {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    Cause::HostFault(message.unwrap_or("a panic").into())
}
