//! Runs a rank whose module has threads.
//!
//! Each thread is a task of the executor, with a `Store` and an instance of its own on the rank's
//! memory: see `thread.rs`. They take turns at the rank's engine, which decides when each starts and
//! goes on. One more task, the *server*, is what other ranks wake, and reports the rank's end.

mod imports;
mod thread;

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use rmpi_engine::{Engine, ExitState, ThreadId, ThreadOrder};
use rmpi_executor::Task;
use rmpi_loader::Stack;
use rmpi_node::{Ending, RankEnd};
use wasmtime::{MemoryType, SharedMemory};

pub use self::imports::{add_to, notice_refusal};
pub use self::thread::Thread;
use super::NodeState;
use super::ending::{self, Ended};
use super::rank::{self, MovableEngine};
use super::wasi::{Reader, Wasi};
use crate::Cause;
use crate::input::Input;

/// What the threads of one rank share.
struct ThreadedRank {
    state: Arc<NodeState>,
    slot: u32,
    /// `None` if it may have only one thread, whose store then holds an unshared memory.
    memory: Option<SharedMemory>,
    core: Mutex<Core>,
    /// Its descriptors, which a thread borrows for each call that needs them.
    files: Arc<tokio::sync::Mutex<Wasi>>,
    stdin: Option<Reader>,
    server: Waker,
    has_ended: AtomicBool,
    /// The processor time of its threads that have ended, and the highest total that it has read.
    ended_threads_time: AtomicU64,
    latest_total_time: AtomicU64,
}

struct Core {
    engine: MovableEngine,
    /// By their numbers.
    threads: Vec<Option<Arc<Thread>>>,
    tasks: Vec<Task<()>>,
    /// How the rank has ended, until the server reports it.
    end: Option<Result<RankEnd, String>>,
}

/// The rank's server.
pub async fn serve(state: Arc<NodeState>, slot: u32, stdin: Option<Input>) {
    let server = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let rank = match ThreadedRank::new(state.clone(), slot, stdin, server) {
        Ok(rank) => StopsThreads(Arc::new(rank)),
        Err(lack) => return rank::report_end(&state, slot, Err(format!("{lack:#}"))),
    };
    let mut timer = None;
    let end = ending::catching_panics(poll_fn(|_| rank.0.serve_once(&mut timer))).await;
    drop(rank);
    rank::report_end(&state, slot, end.unwrap_or_else(|fault| Ok(without_engine(fault))));
}

/// Cancels the threads' tasks when the server ends or is cancelled. They hold the rank, which holds them.
struct StopsThreads(Arc<ThreadedRank>);

impl Drop for StopsThreads {
    fn drop(&mut self) {
        let mut core = self.0.lock();
        self.0.has_ended.store(true, SeqCst);
        let held = (std::mem::take(&mut core.tasks), std::mem::take(&mut core.threads));
        drop(core);
        drop(held);
        if let Ok(mut files) = self.0.files.try_lock() {
            files.release_locks();
        }
    }
}

fn without_engine(ending: Ending) -> RankEnd {
    let (thread, failed_call, stack) = Default::default();
    RankEnd { ending, exit_state: ExitState::StillOpen, thread, failed_call, stack }
}

impl ThreadedRank {
    fn new(
        state: Arc<NodeState>,
        slot: u32,
        stdin: Option<Input>,
        server: Waker,
    ) -> wasmtime::Result<Self> {
        let app = state.app(slot);
        let memory = (app.settings.most_threads() > 1).then(|| {
            // Wasmtime's limiter does not see a shared memory, so its type is what limits it.
            let most = (state.max_memory.min(1 << 32) >> 16) as u32;
            SharedMemory::new(app.code.engine(), MemoryType::shared(app.initial_pages, most))
        });
        let memory = memory.transpose()?;
        state.shared_memories.lock().unwrap().extend(memory.clone());
        let files = app.environment.context(state.first_output_rank + slot, &state.output, stdin);
        let (threads, tasks, end, has_ended, ended_threads_time, latest_total_time) =
            Default::default();
        Ok(Self {
            core: Mutex::new(Core {
                engine: MovableEngine::new(&state, slot),
                threads,
                tasks,
                end,
            }),
            stdin: files.stdin(),
            files: Arc::new(files.into()),
            state,
            slot,
            memory,
            server,
            has_ended,
            ended_threads_time,
            latest_total_time,
        })
    }

    /// After a panic the rank ends, for which the lock is still needed.
    fn lock(&self) -> MutexGuard<'_, Core> {
        self.core.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets `work` use the engine, and carries out the orders that follow. `None` once the rank has ended.
    fn with_engine<T>(self: &Arc<Self>, work: impl FnOnce(&mut Engine) -> T) -> Option<T> {
        let core = &mut *self.lock();
        if self.has_ended.load(Relaxed) {
            return None;
        }
        if let Some(bytes) = self.memory.as_ref().map(SharedMemory::data) {
            // SAFETY: the memory never shrinks or moves, and the node keeps it until all of the job's
            // threads have ended.
            unsafe {
                self.state.spaces.expose(self.slot, bytes.as_ptr() as *mut u8, bytes.len() as u64)
            };
        }
        let answer = work(&mut core.engine.0);
        while let Some(order) = core.engine.0.thread_order() {
            match order {
                ThreadOrder::Start(id, argument) => self.start(core, id, argument),
                ThreadOrder::Resume(id) => {
                    core.threads[id as usize].iter().for_each(|it| it.resume())
                }
                ThreadOrder::Serve => self.server.wake_by_ref(),
            }
        }
        Some(answer)
    }

    fn start(self: &Arc<Self>, core: &mut Core, id: ThreadId, argument: u32) {
        let argument = (!core.threads.is_empty()).then_some(argument);
        let (thread, task) = Thread::start(self, id, argument);
        core.threads.resize(core.threads.len().max(id as usize + 1), None);
        if let Some(old) = core.threads[id as usize].replace(thread) {
            self.ended_threads_time.fetch_add(old.cpu_clock.estimate(), Relaxed);
        }
        core.tasks.retain(|task| !task.is_finished());
        core.tasks.push(task);
    }

    fn serve_once(self: &Arc<Self>, timer: &mut Option<Instant>) -> Poll<Result<RankEnd, String>> {
        let NodeState { spaces, timers, executor, describe_waits, .. } = &*self.state;
        let due = self.with_engine(Engine::serve_threads).flatten();
        let due = due.map(|seconds| spaces.began + Duration::from_secs_f64(seconds));
        if let Some(old) = std::mem::replace(timer, due).filter(|&old| Some(old) != due) {
            timers.withdraw(self.slot, old);
        }
        due.inspect(|&due| timers.set(executor, self.slot, due, &self.server));
        let mut core = self.lock();
        // Only a thread's own fiber can take its backtrace, so each is woken to do that.
        if describe_waits.load(SeqCst) {
            core.threads.iter().flatten().for_each(|thread| thread.wake());
        }
        core.end.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Ends the rank as one of its threads has ended, unless another has done that before.
    fn end(&self, thread: Option<ThreadId>, ended: Ended) {
        let core = &mut *self.lock();
        if self.has_ended.swap(true, SeqCst) {
            return;
        }
        let engine = &mut core.engine.0;
        core.end = Some(ended.map(|(ending, stack)| {
            let mut end = RankEnd { stack, thread: thread.unwrap_or(0), ..without_engine(ending) };
            if let (Ending::Cause(Cause::Error { .. }), Some(thread)) = (&end.ending, thread) {
                end.failed_call = engine.as_thread(thread, |engine| engine.failed_call());
            }
            end.exit_state = end.ending.leave(engine);
            end
        }));
        self.server.wake_by_ref();
    }

    /// As on Linux, a process whose threads have all exited has the status 0.
    fn end_if_no_thread_is_left(self: &Arc<Self>) {
        if self.with_engine(Engine::has_no_thread) == Some(true) {
            self.end(None, Ok((Ending::Cause(Cause::Exit(0)), Stack::default())));
        }
    }

    /// The nanoseconds of processor time that all of its threads have used.
    fn processor_time(&self) -> u64 {
        let core = self.lock();
        let living = core.threads.iter().flatten().map(|thread| thread.cpu_clock.estimate());
        let total = self.ended_threads_time.load(Relaxed) + living.sum::<u64>();
        self.latest_total_time.fetch_max(total, Relaxed).max(total)
    }
}
