//! Sets up one node of a job, from joining its network to freeing its memory.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use rmpi_engine::debug::RankTrace;
use rmpi_engine::{Node, Platform, SpawnRequest};
use rmpi_executor::{Executor, Task, Timers};
use rmpi_loader::Variant;
use rmpi_node::{App, Event, JobSpec};
use rmpi_wire::{JobId, NodeIdentity};
use tempfile::TempDir;

use super::code::Form;
use super::debugger::Debuggee;
use super::events::EventSender;
use super::monitor::Monitor;
use super::platform::AddressSpaces;
use super::prefetch::Prefetcher;
use super::private_tmp::PrivateTmp;
use super::progress::Progress;
use super::{Afterwards, AppState, Code, NodeState, capacity, wasi};
use crate::cluster::{Link, Network, host_name};
use crate::input::Input;
use crate::job::Limits;
use crate::output::Output;
use crate::signals::Forwarder;
use crate::{Canceller, Error, Grant, Outcome, Program};

/// How long a job's caller waits for its ranks to stop before it leaves that to another thread.
const STOPPING_TIME: Duration = Duration::from_millis(500);

/// The environment variables and the folders of one application context.
type Environment = (Vec<(String, String)>, Vec<Grant>);

/// What all nodes of a job tree in this process share.
pub struct Resources<'a> {
    /// One for each module of the tree.
    pub programs: Vec<&'a Program>,
    /// One for each application context of the launched job. Spawned jobs inherit the first.
    pub environments: Vec<Environment>,
    /// Whether the launched job's code gets the checks that can stop a rank in any loop.
    pub interruptible: bool,
    /// The ranks of the launched job that wait for a debugger.
    pub debugged: Vec<u32>,
    pub afterwards: Afterwards,
    /// `None` if the job communicates only within its one node.
    pub network: Option<Network>,
    pub output: Arc<Output>,
    pub signals: Arc<Forwarder>,
    /// Where each node makes its private `/tmp`.
    pub temporary_folder: PathBuf,
    /// Taken by the node that has rank 0.
    pub stdin: Mutex<Option<Input>>,
    /// When the first ranks started, which is the zero of `MPI_Wtime` for all.
    pub began: OnceLock<Instant>,
    /// Whether the ranks fit only in the layout of [`dense`](super::dense).
    pub is_dense: bool,
    /// The traces of the nodes that have ended.
    pub traces: Mutex<Vec<RankTrace>>,
}

/// Runs a node of `job` to its end. Calls `reachable` once other jobs can send to its ranks.
pub fn run(
    resources: &Resources,
    job: &JobSpec,
    index: Option<u32>,
    limits: &mut Limits,
    reachable: impl FnOnce(JobId),
) -> Result<Outcome, Error> {
    // The process outlives a spawned job that fails, so that job's ranks must stop in any loop.
    let interruptible = resources.interruptible || job.is_spawned();
    let (is_dense, variant) = (resources.is_dense, Variant::of(&job.tree.settings));
    let form = Form { interruptible, is_debugged: false, is_dense, variant };
    let tmp = PrivateTmp::new(&resources.temporary_folder);
    let prepare = |app: &App| {
        let (env, grants) = &resources.environments[if job.is_spawned() { 0 } else { app.module }];
        let data_model = job.tree.modules[app.module].info.data_model;
        let environment =
            wasi::Environment::new(app.args.clone(), env.clone(), grants, data_model, &tmp)?;
        Ok((environment, Code::of(resources.programs[app.module], form)?))
    };
    // Other nodes need not wait for one that cannot run its modules.
    let prepared = job.apps.iter().map(prepare).collect::<Result<Vec<_>, Error>>()?;

    limits.restart_clock();
    let (identity, link) = match join(resources, job, index, limits) {
        Ok(joined) => joined.unzip(),
        Err(error) => return limits.passed().ok_or(error),
    };
    let random = getrandom::u64().map_err(|error| Error::Unsupported(error.to_string()))?;
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let node = Node { shares_pages: true, ..job.node(identity, random, cores) };
    let debugging = rmpi_node::debugging_on(&node, &job.tree.settings);
    let no_room =
        |cause: io::Error| Error::NoRoom { asked: node.world_size, cause: cause.to_string() };
    // The folders go when the node ends, also if its memory is not freed.
    let (debuggees, _folders) = prepare_debuggees(resources, job, &node, form)?;
    let began = *resources.began.get_or_init(Instant::now);
    let spaces = AddressSpaces::new(&node, debugging, began).map_err(no_room)?;
    let apps = job.modules().zip(prepared).map(|(module, (mut environment, code))| {
        environment.add_default(rmpi_node::default_variable(
            &node,
            &job.tree.settings,
            &module.info,
        ));
        let settings = rmpi_node::rank_settings(&node, &job.tree.settings, &module.info);
        let initial_pages = (module.info.initial_memory >> 16) as u32;
        AppState { module: module.bytes.clone(), code, initial_pages, settings, environment }
    });
    let (sender, events) = EventSender::to_this_thread();
    let has_threads = job.modules().any(|module| module.info.has_threads);
    let workers = if has_threads { node.cores } else { node.ranks.min(node.cores) };
    let state = Arc::new(NodeState {
        apps: apps.collect(),
        first_output_rank: job.output_rank(node.first_rank),
        schedule: debugging.schedule(&node),
        max_memory: job.tree.max_memory(),
        executor: Executor::new(workers as usize, link.is_some(), spaces.arena()),
        spaces,
        timers: Timers::default(),
        ticks: Default::default(),
        cpu_clocks: (0..node.ranks).map(|_| Default::default()).collect(),
        prefetcher: Prefetcher::new(node.ranks, node.cluster.is_some()),
        output: resources.output.clone(),
        events: sender.clone(),
        running: node.ranks.into(),
        describe_waits: AtomicBool::new(false),
        debuggees: Mutex::new(debuggees),
        retired: Mutex::default(),
        shared_memories: Mutex::default(),
        node,
    });
    let node = &state.node;
    let progress = link.map(|link| Progress::new(state.platform(node.ranks), node, link, &sender));
    progress.iter().for_each(|progress| state.spaces.set_progress(progress));
    reachable(node.id().job());
    let (platform, own) = (state.platform(0), node.clone());
    let receiver =
        resources.signals.add(move |signal| debugging.send_signal(&platform, &own, signal as u8));

    let stdin = (state.first_output_rank == 0).then(|| resources.stdin.lock().unwrap().take());
    let (sender, stop_spawned) = (&sender, &Canceller::new());
    let (end, tasks) = thread::scope(|scope| {
        if let Some(progress) = &progress {
            let thread = thread::Builder::new().name("rmpi-agent".into());
            if let Err(cause) = thread.spawn_scoped(scope, || progress.serve()) {
                sender.send(Event::StartFailed(cause.to_string()));
            }
        }
        let spawn = |request| {
            let body = move || run_spawned(resources, job, request, stop_spawned, sender);
            thread::Builder::new().name("rmpi-spawned".into()).spawn_scoped(scope, body).map(drop)
        };
        let (progress, spawn) = (progress.as_deref(), &spawn);
        Monitor { state: &state, progress, events, limits, spawn, stop_spawned }
            .run(stdin.flatten())
    });
    drop(receiver);
    if let Some(buffer) = debugging.trace_buffer(node) {
        let platform = state.platform(0);
        resources.traces.lock().unwrap().extend(buffer.read(&platform, 0.0, platform.now()));
    }
    let remains = Remains { state, tasks };
    if resources.afterwards == Afterwards::Exit && !job.is_spawned() {
        std::mem::forget(remains);
    } else {
        remains.clean_up();
    }
    end
}

/// This node's ranks that wait for a debugger, by slot, and the folders of their sockets.
fn prepare_debuggees(
    resources: &Resources,
    job: &JobSpec,
    node: &Node,
    form: Form,
) -> Result<(HashMap<u32, Debuggee>, Vec<TempDir>), Error> {
    let is_debugged = |slot: &u32| resources.debugged.contains(&(node.first_rank + slot));
    let prepare = |slot| {
        let program = resources.programs[job.apps[node.program_of(slot)].module];
        let (debuggee, folder) =
            Debuggee::prepare(program, form, node.first_rank + slot, &resources.temporary_folder)?;
        Ok(((slot, debuggee), folder))
    };
    (0..node.ranks).filter(|slot| !job.is_spawned() && is_debugged(slot)).map(prepare).collect()
}

/// The node's address on the network and its link, once all nodes of its job have joined.
type Joined = (NodeIdentity, Box<dyn Link>);

fn join(
    resources: &Resources,
    job: &JobSpec,
    index: Option<u32>,
    limits: &Limits,
) -> Result<Option<Joined>, Error> {
    let Some(network) = &resources.network else { return Ok(None) };
    let waiting = &mut |text| {
        if job.tree.is_open && network.reports_waiting {
            resources.output.remark(text);
        }
    };
    let job_info = job.job_info(index);
    let label = if job_info.is_some() { host_name() } else { "a process".into() };
    let joined = network.join(label, job_info, waiting, &|| limits.passed().is_some());
    joined.map(Some).map_err(|cause| Error::Network(cause.to_string()))
}

/// Carries out [`Order::Spawn`](rmpi_node::Order::Spawn) for a node of `parent`, whose `events`
/// it sends. It returns when the new job has ended.
fn run_spawned(
    resources: &Resources,
    parent: &JobSpec,
    request: SpawnRequest,
    stop: &Canceller,
    events: &EventSender,
) {
    let (number, output) = (request.number, &resources.output);
    let job = match parent
        .spawn(request, |ranks| capacity::check(ranks, &parent.tree.modules, resources.is_dense))
    {
        Ok(job) => job,
        Err(refusal) => {
            refusal.notice.into_iter().for_each(|notice| output.notice_once(notice));
            return events.send(Event::Spawned(number, Err(refusal.message)));
        }
    };
    let mut has_started = false;
    let end =
        run(resources, &job, None, &mut Limits::starting_now(None, Some(stop.clone())), |id| {
            has_started = true;
            events.send(Event::Spawned(number, Ok(id)));
        });
    let event = if has_started {
        let mut outcome = end.unwrap_or_else(|error| Outcome::Lost(error.to_string()));
        output.quote(&mut outcome);
        let (status, notice) = job.report_to_parent(&outcome);
        notice.into_iter().for_each(|notice| output.notice(notice));
        Event::SpawnedJobEnded(status)
    } else {
        Event::Spawned(number, Err(end.map_or_else(|it| it.to_string(), |it| it.to_string())))
    };
    // The parent may spawn again as soon as it hears, so the job's ranks must no longer count.
    drop(job);
    events.send(event);
}

/// What is left of a node that has ended. None of its memory may be freed while any of its threads runs.
struct Remains {
    state: Arc<NodeState>,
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
        // A new epoch interrupts ranks whose code has checks. It takes one each time, since a rank
        // that is just renewing its deadline can miss one.
        self.state.apps.iter().for_each(|app| app.code.engine().increment_epoch());
        !self.state.executor.has_threads()
    }

    fn free(self) {
        self.state.executor.discard(self.tasks);
        self.state.retired.lock().unwrap().clear();
        self.state.shared_memories.lock().unwrap().clear();
    }
}
