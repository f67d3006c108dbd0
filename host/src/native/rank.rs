//! One rank's state, and the life of a rank without threads from instantiation to exit.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rmpi_engine::debug::SITE_ADDRESS;
use rmpi_engine::{Engine, ExitState, WorkingSet};
use rmpi_loader::Stack;
use rmpi_loader::stack::STACK_POINTER;
use rmpi_loader::validate::TABLE_LIMIT;
use rmpi_node::{Event, RankEnd};
use wasmtime::{AsContextMut, Caller, Extern, Memory, ResourceLimiter, Store, UpdateDeadline};

use super::code::Linked;
use super::debugger::{Debuggee, Session};
use super::platform::NativePlatform;
use super::threads::Thread;
use super::wasi::Wasi;
use super::{NodeState, ending, schedule};
use crate::Notice;
use crate::input::Input;

/// The data of a `Store`, which host functions reach through their `Caller`. A rank has one store, or
/// one for each of its threads.
pub struct Rank {
    pub state: Arc<NodeState>,
    pub platform: NativePlatform,
    pub wasi: Wasi,
    /// Of these two it has one. Threads reach the engine that they share through `thread`.
    engine: Option<MovableEngine>,
    pub thread: Option<Arc<Thread>>,
    /// `None` if the memory is a shared one.
    memory: Option<Memory>,
    /// Whether `memory` may have grown since its size was last published to the engines.
    grown: bool,
    /// When the latest timer that was set for the engine's alarm is due.
    pub alarm: Cell<Option<Instant>>,
}

pub struct MovableEngine(pub Engine);

// SAFETY: an engine is `!Send` only for `Rc`s that never leave it, so they all move together. Its
// platform is a `NativePlatform`, which is `Send`. An embedder's collective modules get none of
// those `Rc`s, and their futures are `Send`.
unsafe impl Send for MovableEngine {}

impl MovableEngine {
    pub fn new(state: &NodeState, slot: u32) -> Self {
        let (platform, settings) =
            (Box::new(state.platform(slot)), state.app(slot).settings.clone());
        Self(Engine::new(platform, state.node.clone(), slot, settings))
    }
}

/// The bytes that a turn uses where no value tells: of wasmtime's own state, which follows a store's data;
/// of the fiber's stack, above a blocking import's frame and below it; and of the guest's stack.
const STORE_BYTES: usize = 1280;
const OUTER_FRAMES: usize = 2816;
const GENERAL_PATH_FRAMES: usize = 3584;
const GUEST_FRAMES: usize = 320;

const HAS_ENGINE: &str = "these imports are bound only for a rank without threads";

impl Rank {
    /// A store whose data has neither an engine nor a thread yet.
    pub(super) fn store(
        state: &Arc<NodeState>,
        slot: u32,
        code: &Linked,
        wasi: Wasi,
    ) -> Store<Self> {
        let (engine, thread, memory, grown, alarm) = Default::default();
        let platform = state.platform(slot);
        let rank =
            Self { state: state.clone(), platform, wasi, engine, thread, memory, grown, alarm };
        let mut store = Store::new(code.engine(), rank);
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

    pub fn slot(&self) -> u32 {
        self.platform.slot
    }

    /// Its rank in `MPI_COMM_WORLD`.
    pub fn number(&self) -> u32 {
        self.state.node.first_rank + self.slot()
    }

    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.engine.as_ref().expect(HAS_ENGINE).0
    }

    #[inline]
    fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine.as_mut().expect(HAS_ENGINE).0
    }

    /// The engine, for a call from the guest.
    #[inline]
    pub fn enter<'a>(caller: &'a mut Caller<'_, Self>) -> &'a mut Engine {
        Self::expose_growth(caller);
        caller.data_mut().engine_mut()
    }

    /// For a call from the guest, whose memory may have grown since the last one.
    #[inline]
    pub fn expose_growth(caller: &mut Caller<'_, Self>) {
        if caller.data().grown
            && let Some(memory) = caller.data().memory
        {
            Self::expose(&mut *caller, memory);
        }
    }

    /// Publishes the address and the size of the rank's memory to all engines of the node. Its store
    /// must be retired, and not dropped.
    #[cold]
    pub fn expose(mut store: impl AsContextMut<Data = Self>, memory: Memory) {
        let mut store = store.as_context_mut();
        let (base, size) = (memory.data_ptr(&store), memory.data_size(&store));
        let rank = store.data_mut();
        (rank.memory, rank.grown) = (Some(memory), false);
        // SAFETY: a memory never shrinks, and is configured never to move. Its store is dropped
        // only by `Remains::free`, after all of the job's threads have ended.
        unsafe { rank.state.spaces.expose(rank.slot(), base, size as u64) };
    }

    /// Records what the next turn will likely touch, for a rank that is about to leave its fiber.
    #[cold]
    #[inline(never)]
    pub fn record_working_set(caller: &mut Caller<'_, Self>) {
        let pointer = caller.get_export(STACK_POINTER).and_then(Extern::into_global);
        let pointer = pointer.and_then(|global| ending::address_in(global, &mut *caller));
        let (rank, mut set) = (caller.data(), WorkingSet::default());
        rank.engine().add_to(&mut set);
        set.add_without(rank, &rank.engine);
        let (end, frame) = (WorkingSet::bytes_of(rank).end, WorkingSet::bytes_of(&set).start);
        let depth = if rank.state.schedule.is_some() { GENERAL_PATH_FRAMES } else { 0 };
        set.0.extend([end..end + STORE_BYTES, frame - depth..frame + OUTER_FRAMES]);
        if let Some(memory) = rank.memory {
            let place = |address: u32, len| {
                let start = memory.data_ptr(&*caller).addr() + address as usize;
                start..start + len
            };
            set.0.push(place(SITE_ADDRESS, 1));
            set.0.extend(pointer.map(|pointer| place(pointer, GUEST_FRAMES)));
        }
        rank.state.prefetcher.record(rank.slot(), set);
    }

    /// Keeps a store whose guest has ended until the job does, if peers can reach a memory in it.
    pub fn retire(store: Store<Self>) {
        if store.data().memory.is_some() {
            store.data().state.clone().retired.lock().unwrap().push(store);
        }
    }

    pub fn notice_refused_memory(&self) {
        let (rank, limit) = (self.number(), self.state.max_memory);
        self.state.output.notice_once(Notice::MemoryRefused { rank, limit });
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
            self.notice_refused_memory();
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

/// The task of a rank without threads.
pub async fn task(state: Arc<NodeState>, slot: u32, stdin: Option<Input>) {
    let environment = &state.app(slot).environment;
    let wasi = environment.context(state.first_output_rank + slot, &state.output, stdin);
    let debuggee = state.debuggees.lock().unwrap().remove(&slot);
    let code = debuggee.as_ref().map_or(&state.app(slot).code, |it| &it.code);
    let mut store = Rank::store(&state, slot, code, wasi);
    store.data_mut().engine = Some(MovableEngine::new(&state, slot));
    let mut exit_state = ExitState::StillOpen;
    let ended = ending::catching_panics(async {
        schedule::wait(&state, slot).await;
        let cpu_clock = &state.cpu_clocks[slot as usize];
        let run = state.prefetcher.run(slot, run(&mut store, debuggee));
        let (ending, stack) = ending::of(cpu_clock.meter(&state.ticks, run).await)?;
        exit_state = ending.leave(store.data_mut().engine_mut());
        Ok((ending, stack))
    });
    let ended = ended.await.unwrap_or_else(|fault| Ok((fault, Stack::default())));
    let failed_call = store.data().engine().failed_call();
    store.data_mut().wasi.release_locks();
    Rank::retire(store);
    let end = |(ending, stack)| RankEnd { ending, exit_state, thread: 0, failed_call, stack };
    report_end(&state, slot, ended.map(end));
}

async fn run(store: &mut Store<Rank>, debuggee: Option<Debuggee>) -> wasmtime::Result<()> {
    let state = store.data().state.clone();
    let app = state.app(store.data().slot());
    let code = debuggee.as_ref().map_or(&app.code, |it| &it.code);
    let Linked::Unthreaded { oversubscribed, dedicated } = code else {
        unreachable!("the module has no threads")
    };
    let code = if state.node.ranks > state.node.cores { oversubscribed } else { dedicated };
    let instance = code.instantiate_async(&mut *store).await?;
    let memory = instance.get_memory(&mut *store, "memory").expect("validation found the export");
    Rank::expose(&mut *store, memory);
    let session = debuggee.map(|it| Session::start(it, store, instance, memory)).transpose()?;
    let result = ending::call(store, instance, app.settings.data_model, "_start", ()).await;
    session.inspect(|session| session.end(&result));
    result
}

/// Tells the monitor how a rank has ended, or what the system lacked to start it.
pub fn report_end(state: &NodeState, slot: u32, end: Result<RankEnd, String>) {
    state.output.show_unfinished(state.first_output_rank + slot);
    let end = match end {
        Ok(end) => end,
        Err(lack) => return state.events.send(Event::StartFailed(lack)),
    };
    let (has_left, is_clean) = (end.has_left(), end.ending.exit_status() == Some(0));
    state.events.queue(Event::RankEnded(slot, end));
    // The next rank's turn comes after the event, so that a seed decides which failure is first.
    if has_left {
        schedule::pass(state, slot, 0);
    }
    // Waking the monitor for every rank would slow the end of a large job.
    let is_last = state.running.fetch_sub(1, Ordering::SeqCst) == 1;
    if is_last || !is_clean {
        state.executor.wake_monitor();
    }
}
