//! One thread of a rank: its instance, its calls of the engine, and its waits.

use std::future::poll_fn;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use futures_lite::future::yield_now;
use rmpi_engine::debug::site_offset;
use rmpi_engine::{Engine, Sleep, Stop, ThreadId, imports};
use rmpi_executor::Task;
use rmpi_loader::Stack;
use rmpi_loader::threads::{REFUSED, SITE_OFFSET, THREAD_START};
use rmpi_node::Event;
use tokio::sync::OwnedMutexGuard;
use wasmtime::{Extern, Global, Instance, Memory, MemoryType, Result, Store, format_err};

use super::ThreadedRank;
use crate::native::capacity::Mappings;
use crate::native::code::Linked;
use crate::native::cpu_time::CpuClock;
use crate::native::ending::{self, Unwind};
use crate::native::rank::Rank;
use crate::native::wasi::Wasi;

/// The error that unwinds a thread which exits, or whose rank has ended.
#[derive(Debug, thiserror::Error)]
#[error("the thread has ended")]
struct ThreadEnded;

/// The words that will change when a thread that has parked in MPI has work.
type WakeWords = Option<[Sleep; 2]>;

pub struct Thread {
    rank: Arc<ThreadedRank>,
    id: ThreadId,
    /// Whether the engine has let it go on since its last call.
    is_resumed: AtomicBool,
    waker: OnceLock<Waker>,
    /// Its global [`REFUSED`].
    pub refused: OnceLock<Global>,
    pub cpu_clock: CpuClock,
}

impl Thread {
    /// A thread without an `argument` is the rank's first.
    pub(super) fn start(
        rank: &Arc<ThreadedRank>,
        id: ThreadId,
        argument: Option<u32>,
    ) -> (Arc<Self>, Task<()>) {
        let (is_resumed, waker, refused) = Default::default();
        let cpu_clock = CpuClock::exact();
        let thread =
            Arc::new(Self { rank: rank.clone(), id, is_resumed, waker, refused, cpu_clock });
        let (state, body) = (&rank.state, thread.clone().task(argument));
        let (task, waker) = state.executor.spawn_thread(rank.slot, state.node.ranks, id, body);
        thread.waker.get_or_init(|| waker);
        (thread, task)
    }

    async fn task(self: Arc<Self>, argument: Option<u32>) {
        let ThreadedRank { state, slot, stdin, .. } = &*self.rank;
        let wasi = state.app(*slot).environment.context_without_files(stdin.clone());
        let mut store = Rank::store(state, *slot, &state.app(*slot).code, wasi);
        store.data_mut().thread = Some(self.clone());
        let run = self.cpu_clock.meter(&state.ticks, self.run(&mut store, argument));
        let result = ending::catching_panics(run).await;
        super::imports::notice_refusal(&mut store);
        store.data_mut().thread = None;
        Rank::retire(store);
        match result {
            Ok(Ok(())) if argument.is_some() => {
                self.rank.with_engine(|engine| engine.end_thread(self.id));
                self.rank.end_if_no_thread_is_left();
            }
            Ok(Err(error)) if error.is::<ThreadEnded>() => self.rank.end_if_no_thread_is_left(),
            Ok(result) => self.rank.end(Some(self.id), ending::of(result)),
            Err(fault) => self.rank.end(Some(self.id), Ok((fault, Stack::default()))),
        }
    }

    async fn run(&self, store: &mut Store<Rank>, argument: Option<u32>) -> Result<()> {
        let app = self.rank.state.app(self.rank.slot);
        let Linked::Threaded { module, linker } = &app.code else {
            unreachable!("the module has threads")
        };
        let _mappings = Mappings::of_thread().map_err(|_| {
            format_err!("the kernel's limit on memory mappings allows no more threads")
        })?;
        let memory = match &self.rank.memory {
            Some(shared) => Extern::from(shared.clone()),
            None => {
                let kind = MemoryType::new(app.initial_pages, Some(1 << 16));
                let memory = Memory::new_async(&mut *store, kind).await?;
                Rank::expose(&mut *store, memory);
                memory.into()
            }
        };
        let supply = |import: wasmtime::ImportType| match import.ty().memory() {
            Some(_) => Ok(memory.clone()),
            None => linker.get(&mut *store, import.module(), import.name()),
        };
        let imports = module.imports().map(supply).collect::<Result<Vec<_>>>()?;
        let instance = Instance::new_async(&mut *store, module, &imports).await?;
        let mut global = |name| instance.get_global(&mut *store, name).expect("the loader adds it");
        let (refused, site) = (global(REFUSED), global(SITE_OFFSET));
        self.refused.get_or_init(|| refused);
        site.set(&mut *store, (site_offset(self.id) as i32).into())?;
        let model = app.settings.data_model;
        match argument {
            None => ending::call(store, instance, model, "_start", ()).await,
            Some(it) => ending::call(store, instance, model, THREAD_START, (self.id, it)).await,
        }
    }

    pub(super) fn resume(&self) {
        self.is_resumed.store(true, SeqCst);
        self.wake();
    }

    pub(super) fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// Calls an import that never waits.
    pub fn call<T>(&self, import: impl FnOnce(&mut Engine) -> Result<T, Stop>) -> Result<T> {
        let answer = self.rank.with_engine(|engine| engine.call(self.id, import));
        answer.unwrap_or(Err(Stop::ExitThread)).map_err(unwinding)
    }

    /// Calls an import until it has an answer. `stack` takes the thread's backtrace.
    pub async fn block<T: Default>(
        &self,
        import: impl Fn(&mut Engine) -> Result<T, Stop>,
        mut stack: impl FnMut() -> Stack,
    ) -> Result<T> {
        let executor = &self.rank.state.executor;
        loop {
            let (answer, words) = self.attempt(&import).ok_or(ThreadEnded)?;
            match answer {
                Err(Stop::Park) if self.spin(words) => {}
                Err(Stop::Park) => self.sleep(&mut stack).await,
                Err(Stop::Yield) => {
                    if executor.has_other_work() {
                        yield_now().await;
                    }
                    return Ok(T::default());
                }
                // Threads that keep each other busy would never notice the job's end.
                Ok(_) if executor.is_stopped() => return Err(ThreadEnded.into()),
                answer => return answer.map_err(unwinding),
            }
        }
    }

    /// `None` once the rank has ended.
    fn attempt<T>(
        &self,
        import: impl FnOnce(&mut Engine) -> Result<T, Stop>,
    ) -> Option<(Result<T, Stop>, WakeWords)> {
        self.rank.with_engine(|engine| {
            self.is_resumed.store(false, Relaxed);
            let answer = engine.call(self.id, import);
            let has_parked = matches!(answer, Err(Stop::Park));
            (answer, has_parked.then(|| engine.wake_words_of(self.id)).flatten())
        })
    }

    /// A short wait is over sooner than the server and the thread could be woken.
    fn spin(&self, words: WakeWords) -> bool {
        let state = &self.rank.state;
        let has_changed = |it: &Sleep| state.spaces.load(it.word) != it.value;
        let is_over = || self.is_resumed.load(SeqCst) || words.iter().flatten().any(has_changed);
        state.schedule.is_none()
            && !state.executor.is_stopped()
            && state.executor.spin_until(is_over)
    }

    async fn sleep(&self, stack: &mut impl FnMut() -> Stack) {
        let (state, mut is_described) = (&self.rank.state, false);
        self.rank.with_engine(|engine| engine.let_sleep(self.id));
        poll_fn(|_| {
            if self.is_resumed.load(SeqCst) {
                return Poll::Ready(());
            }
            if state.describe_waits.load(SeqCst) && !std::mem::replace(&mut is_described, true) {
                let wait = self.rank.with_engine(|it| it.as_thread(self.id, |it| it.wait_state()));
                wait.into_iter().for_each(|it| state.events.send(Event::RankBlocked(it, stack())));
            }
            Poll::Pending
        })
        .await
    }

    /// With a seed: gives the turn up for so many nanoseconds of the schedule's clock.
    pub async fn pause(&self, nanoseconds: u64) -> Result<()> {
        self.block(|engine| imports::threads_pause(engine, nanoseconds as i64), Stack::default)
            .await
    }

    /// The rank's descriptors, once no other thread has them.
    pub async fn borrow_files(&self) -> Result<OwnedMutexGuard<Wasi>> {
        let files = self.rank.files.clone().lock_owned().await;
        if self.rank.has_ended.load(SeqCst) { Err(ThreadEnded.into()) } else { Ok(files) }
    }

    /// Tells its timers from those of all other threads and ranks of the node.
    pub fn timer_key(&self) -> u32 {
        (self.id + 1) << 20 | self.rank.slot
    }

    /// The nanoseconds of processor time that it, or its whole rank, has used.
    pub fn processor_time(&self, of_rank: bool) -> u64 {
        let own = self.cpu_clock.read(&self.rank.state.ticks);
        if of_rank { self.rank.processor_time() } else { own }
    }
}

fn unwinding(stop: Stop) -> wasmtime::Error {
    match stop {
        Stop::ExitThread => ThreadEnded.into(),
        stop => wasmtime::Error::new(Unwind(stop.into())),
    }
}
