//! Runs a job's ranks as wasmtime fibers in this process.

mod backtrace;
mod capacity;
mod code;
mod executor;
mod imports;
mod ledger;
mod linger;
mod monitor;
mod rank;
mod seams;
mod shared_pages;
mod wasi;

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use async_task::Task;
use rmpi_engine::{Node, Settings};
use rmpi_wire::{JobId, Seat};
use wasmtime::{InstancePre, Store};

pub use code::Code;

use self::executor::{Executor, Timers};
use self::ledger::Ledger;
use self::monitor::Monitor;
use self::rank::Rank;
use self::seams::{RankSeams, Spaces};
use crate::input::Input;
use crate::job::Limits;
use crate::output::Output;
use crate::{Error, Job, Outcome};

/// How long `run` waits for ranks to stop before it leaves the rest to another thread.
const STOPPING_TIME: Duration = Duration::from_millis(500);

/// What becomes of the process after a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Afterwards {
    CleanUp,
    Exit,
}

/// What a running job's ranks and its monitor share.
struct Shared {
    code: InstancePre<Rank>,
    node: Node,
    settings: Settings,
    max_memory: u64,
    world: wasi::World,
    spaces: Arc<Spaces>,
    executor: Arc<Executor>,
    timers: Timers,
    output: Arc<Output>,
    ledger: Ledger,
    /// The stores of ranks that have ended, whose memories peers may still use.
    retired: Mutex<Vec<Store<Rank>>>,
}

impl Shared {
    fn seams(&self, slot: u32) -> RankSeams {
        RankSeams {
            spaces: self.spaces.clone(),
            output: self.output.clone(),
            executor: self.executor.clone(),
            slot,
        }
    }
}

pub fn run(job: Job, afterwards: Afterwards) -> Result<Outcome, Error> {
    let ranks = job.ranks;
    job.program.outline.admit(ranks, job.max_memory)?;
    capacity::check(ranks)?;
    let world = wasi::World::new(job.args, job.env, &job.grants)?;
    let interruptible =
        afterwards == Afterwards::CleanUp && (job.timeout.is_some() || job.canceller.is_some());
    let code = Code::of(job.program, interruptible)?;

    let no_room = |cause: std::io::Error| Error::NoRoom { asked: ranks, cause: cause.to_string() };
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let id = getrandom::u64().map_err(|error| Error::Unsupported(error.to_string()))?;
    let node = Node {
        cores,
        shares_pages: true,
        ..Node::new(Seat { node: JobId::new(id).node(0), secret: id }, 1, ranks)
    };
    let never_cancels = job.program.outline.never_cancels;
    let shared = Arc::new(Shared {
        code,
        settings: Settings { never_cancels, ..job.settings },
        max_memory: job.max_memory,
        world,
        spaces: Spaces::new(&node).map_err(no_room)?,
        executor: Executor::new(ranks.min(cores) as usize),
        timers: Timers::default(),
        output: Output::start(job.sink).map_err(no_room)?,
        ledger: Ledger::new(ranks),
        retired: Mutex::default(),
        node,
    });

    let mut stdin = Some(Input::new(job.stdin));
    let tasks = (0..ranks)
        .map(|slot| {
            let (task, waker) =
                shared.executor.spawn(slot, ranks, rank::live(shared.clone(), slot, stdin.take()));
            shared.spaces.set_waker(slot, waker);
            task
        })
        .collect();
    if let Err(cause) = shared.executor.start() {
        shared.ledger.lacks_room(cause.to_string());
    }
    let result = Monitor::new(&shared, Limits::starting_now(job.timeout, job.canceller)).watch();

    let remains = Remains { shared, tasks };
    match afterwards {
        Afterwards::CleanUp => remains.clean_up(),
        Afterwards::Exit => std::mem::forget(remains),
    }
    result
}

/// A job that has ended. No memory of it may be freed while any of its threads runs.
struct Remains {
    shared: Arc<Shared>,
    tasks: Vec<Task<()>>,
}

impl Remains {
    fn clean_up(self) {
        let began = Instant::now();
        while !self.has_stopped() && began.elapsed() < STOPPING_TIME {
            thread::park_timeout(Duration::from_millis(1));
        }
        if self.has_stopped() {
            return self.free();
        }
        // If the thread cannot start, the remains leak, which is safe.
        let remains = std::mem::ManuallyDrop::new(self);
        let reap = move || {
            while !remains.has_stopped() {
                thread::sleep(STOPPING_TIME);
            }
            std::mem::ManuallyDrop::into_inner(remains).free();
        };
        thread::Builder::new().name("rmpi-reaper".into()).spawn(reap).ok();
    }

    fn has_stopped(&self) -> bool {
        // Every time, since a rank that is renewing its deadline can miss one step.
        self.shared.code.module().engine().increment_epoch();
        !self.shared.executor.has_threads()
    }

    fn free(self) {
        self.shared.executor.discard(self.tasks);
        self.shared.retired.lock().unwrap().clear();
    }
}
