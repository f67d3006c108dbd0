//! Runs one node of a job, from joining the others to freeing its memory.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use rmpi_engine::debug::Debugging;
use rmpi_engine::{IntercommInfo, Node, Platform, Reach, Settings};
use rmpi_executor::{Executor, Task, Timers};
use rmpi_node::joining;
use rmpi_wire::{JobId, Seat, Team};

use super::children::Children;
use super::embassy::Embassy;
use super::family::{Family, network_error};
use super::ledger::Ledger;
use super::monitor::Monitor;
use super::seams::Spaces;
use super::{Afterwards, Code, Shared, Stage, rank, wasi};
use crate::cluster::{Link, host_name};
use crate::job::Limits;
use crate::{Error, Grant, Outcome, Program};

/// How long `run` waits for ranks to stop before it leaves the rest to another thread.
const STOPPING_TIME: Duration = Duration::from_millis(500);

/// Some consecutive ranks of a job.
#[derive(Clone)]
pub struct Part<'a> {
    pub program: &'a Program,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub grants: Vec<Grant>,
    pub ranks: u32,
}

pub struct Plan<'a> {
    pub parts: Vec<Part<'a>>,
    /// `None` if the node is the whole job.
    pub team: Option<Team>,
    pub parent: Option<IntercommInfo>,
    /// The number under which the job's rank 0 prints.
    pub first_voice: u32,
    pub afterwards: Afterwards,
}

/// Calls `started` once other jobs can reach the ranks.
pub fn run(
    family: &Family,
    plan: Plan,
    limits: &mut Limits,
    started: impl FnOnce(JobId),
) -> Result<Outcome, Error> {
    let (later_programs, world_size) =
        joining::program_starts(plan.parts.iter().map(|part| part.ranks));
    // The trace is of the job itself, not of those that it spawns.
    let trace = family.settings.debugging.trace && plan.parent.is_none();
    let debugging = Debugging { trace, ..family.settings.debugging };
    // The process outlives a spawned job that fails, so that job's ranks must stop in any loop.
    let interruptible = family.interruptible || plan.parent.is_some();
    let stage = |Part { program, args, env, grants, .. }| {
        Ok(Stage {
            world: wasi::World::new(args, env, &grants)?,
            module: program.bytes.clone(),
            code: Code::of(program, interruptible)?,
            settings: Settings {
                never_cancels: program.outline.never_cancels,
                stores_sites: program.outline.markable,
                debugging,
                ..family.settings.clone()
            },
        })
    };
    let stages = plan.parts.into_iter().map(stage).collect::<Result<_, Error>>()?;

    let nodes = plan.team.as_ref().map_or(1, |team| team.nodes);
    limits.restart_clock();
    let (seat, link) = match join(family, plan.team, limits) {
        Ok(joined) => joined,
        Err(error) => return limits.passed().ok_or(error),
    };
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let node = Node {
        reach: match link {
            None => Reach::Alone,
            Some(_) if family.is_open => Reach::Open,
            Some(_) => Reach::Private,
        },
        parent: plan.parent,
        later_programs,
        cores: if debugging.seed.is_some() { 1 } else { cores },
        shares_pages: true,
        ..Node::new(seat, nodes, world_size)
    };
    let no_room = |cause: io::Error| Error::NoRoom { asked: world_size, cause: cause.to_string() };
    let began = *family.began.get_or_init(Instant::now);
    let spaces = Spaces::new(&node, debugging, began).map_err(no_room)?;
    let workers = node.ranks.min(node.cores) as usize;
    let shared = Arc::new(Shared {
        stages,
        first_voice: plan.first_voice + node.first_rank,
        schedule: debugging.schedule(&node),
        max_memory: family.max_memory,
        executor: Executor::new(workers, node.has_agent(), spaces.arena()),
        spaces,
        timers: Timers::default(),
        output: family.output.clone(),
        ledger: Ledger::new(&node),
        retired: Mutex::default(),
        node,
    });
    let embassy =
        link.map(|link| Embassy::new(shared.seams(shared.node.ranks), &shared.node, link));
    embassy.iter().for_each(|embassy| shared.spaces.set_embassy(embassy));
    let tasks = start_ranks(family, &shared);

    let result = thread::scope(|scope| {
        if let Some(embassy) = &embassy
            && let Err(cause) = thread::Builder::new()
                .name("rmpi-agent".into())
                .spawn_scoped(scope, || embassy.serve())
        {
            shared.ledger.lacks_room(cause.to_string());
        }
        started(shared.node.id().job());
        Monitor::new(&shared, embassy.as_ref(), Children::new(scope, family), limits).watch()
    });
    if let Some(journal) = debugging.trace_buffer(&shared.node) {
        let seams = shared.seams(0);
        family.logs.lock().unwrap().extend(journal.read(&seams, 0.0, seams.now()));
    }
    let remains = Remains { shared, tasks };
    match plan.afterwards {
        Afterwards::CleanUp => remains.clean_up(),
        Afterwards::Exit => std::mem::forget(remains),
    }
    result
}

fn join(
    family: &Family,
    team: Option<Team>,
    limits: &Limits,
) -> Result<(Seat, Option<Box<dyn Link>>), Error> {
    let Some(network) = &family.network else {
        let secret = getrandom::u64().map_err(|error| Error::Unsupported(error.to_string()))?;
        return Ok((Seat { node: JobId::new(0).node(0), secret }, None));
    };
    let waiting = &mut |words| {
        if family.is_open {
            family.output.remark(words);
        }
    };
    let label = if team.is_some() { host_name() } else { "a process".into() };
    let joined = network.join(label, team, waiting, &|| limits.passed().is_some());
    joined.map(|(seat, link)| (seat, Some(link))).map_err(network_error)
}

fn start_ranks(family: &Family, shared: &Arc<Shared>) -> Vec<Task<()>> {
    let (ranks, has_first) = (shared.node.ranks, shared.first_voice == 0);
    let mut stdin = has_first.then(|| family.stdin.lock().unwrap().take()).flatten();
    let start = |slot| {
        let (task, waker) =
            shared.executor.spawn(slot, ranks, rank::live(shared.clone(), slot, stdin.take()));
        shared.spaces.set_waker(slot, waker);
        task
    };
    let tasks = (0..ranks).map(start).collect();
    shared.schedule.inspect(|schedule| schedule.begin(&shared.seams(0)));
    if let Err(cause) = shared.executor.start() {
        shared.ledger.lacks_room(cause.to_string());
    }
    tasks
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
        self.shared.stages.iter().for_each(|stage| stage.code.engine().increment_epoch());
        !self.shared.executor.has_threads()
    }

    fn free(self) {
        self.shared.executor.discard(self.tasks);
        self.shared.retired.lock().unwrap().clear();
    }
}
