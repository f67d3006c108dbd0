//! The job tree: the job that the user launched, and all that descend from it by `MPI_Comm_spawn`.
//! Within one process or tab they share their settings, their limits and their output.

use std::sync::{Arc, Mutex};

use rmpi_engine::debug::Debugging;
use rmpi_engine::{DataModel, DataModels, IntercommInfo, Node, Reach, Settings, SpawnRequest};
use rmpi_loader::python;
use rmpi_loader::validate::ModuleInfo;
use rmpi_report::{Error, Escaped, Notice, Outcome};
use rmpi_wire::{JobId, JobInfo, NODE_LIMIT, NodeIdentity};

use crate::Module;

/// The most spawned jobs that may run at once in one process or tab.
const SPAWN_LIMIT: usize = 256;

/// What the user has asked for, which holds for every job of the tree.
pub struct JobTree {
    /// The modules that its jobs may run. The launched job's first module comes first.
    pub modules: Vec<Module>,
    /// The settings of the engines, before [`rank_settings`] adapts them to a rank.
    pub settings: Settings,
    /// The most ranks that may run here after a spawn.
    pub max_ranks: u32,
    /// The name under which the launched job's nodes find each other.
    pub name: String,
    /// How many nodes the launched job has. A spawned job always has one.
    pub nodes: u32,
    /// Whether the user has named a network. Only one node of the launched job then runs here.
    pub has_network: bool,
    /// The index that the user has chosen for that node, if any.
    pub index: Option<u32>,
    /// Whether jobs outside the tree can reach that network.
    pub is_open: bool,
}

/// Consecutive ranks that run one module: an application context, in the terms of MPMD launchers.
pub struct App {
    /// An index into [`JobTree::modules`].
    pub module: usize,
    /// The ranks' `argv`.
    pub args: Vec<String>,
    /// How many ranks run it.
    pub ranks: u32,
}

/// A job that has been admitted. A spawned one counts against the tree's limits until it is dropped.
pub struct JobSpec {
    /// The tree that it belongs to.
    pub tree: Arc<JobTree>,
    /// What its ranks run, in the order of `MPI_COMM_WORLD`.
    pub apps: Vec<App>,
    parent: Option<IntercommInfo>,
    first_output_rank: u32,
    usage: Arc<Mutex<Usage>>,
}

/// What the tree's jobs take up in this process or tab.
struct Usage {
    ranks: u32,
    spawned_jobs: usize,
    next_output_rank: u32,
}

/// Why a spawn was refused.
#[derive(Debug)]
pub struct SpawnError {
    /// For the rank that called `MPI_Comm_spawn`.
    pub message: String,
    /// For the user, if it was a limit of theirs that refused.
    pub notice: Option<Notice>,
}

impl<T: ToString> From<T> for SpawnError {
    fn from(cause: T) -> Self {
        Self { message: cause.to_string(), notice: None }
    }
}

impl JobTree {
    /// Admits the tree's first job. `fits` checks that the host can run so many ranks at once.
    pub fn launch(
        self,
        apps: Vec<App>,
        fits: impl FnOnce(u32) -> Result<(), Error>,
    ) -> Result<JobSpec, Error> {
        self.admit(&apps)?;
        let world_size = count_ranks(apps.iter().map(|app| app.ranks));
        if apps.len() > 1 && (self.nodes > 1 || self.settings.debugging.trace) {
            let why = "a job of several programs runs on one node, and has no trace";
            return Err(Error::Network(why.into()));
        }
        check_nodes(self.nodes, world_size, self.index)?;
        check_failures(&self.settings, world_size)?;
        let ranks = if self.has_network { world_size.div_ceil(self.nodes) } else { world_size };
        let usage = Arc::new(Usage { ranks, spawned_jobs: 0, next_output_rank: world_size }.into());
        let job = JobSpec { tree: Arc::new(self), apps, parent: None, first_output_rank: 0, usage };
        // A seed cannot decide when messages from outside the node arrive.
        let Debugging { seed, cluster, .. } = job.tree.settings.debugging;
        if seed.is_some() && job.needs_network() {
            let what = if cluster.is_some() { "a simulation" } else { "a seed" };
            return Err(Error::Network(format!(
                "{what} needs a job of one node, with no relay, that cannot spawn or open ports"
            )));
        }
        fits(ranks).map(|()| job)
    }

    /// The limit on each rank's linear memory, in bytes.
    pub fn max_memory(&self) -> u64 {
        self.settings.memory_limit.unwrap_or(1 << 32)
    }

    fn admit(&self, apps: &[App]) -> Result<(), Error> {
        apps.iter().try_for_each(|app| self.modules[app.module].admit(app.ranks, self.max_memory()))
    }

    /// The module that a spawn's command names. Folders and `.wasm` may be left out or differ, so
    /// that `./worker` finds `build/worker.wasm`. A Python job is named `python`, and runs any script.
    fn find_module(&self, command: &str) -> Result<usize, String> {
        fn stem(name: &str) -> &str {
            let file = name.rsplit('/').next().unwrap_or(name);
            let is_python = python::is_interpreter(file) || file.ends_with(".py");
            if is_python { "python" } else { file.strip_suffix(".wasm").unwrap_or(file) }
        }
        let names = || self.modules.iter().map(|module| module.name.as_str());
        let exact = names().position(|name| name == command);
        exact.or_else(|| names().position(|name| stem(name) == stem(command))).ok_or_else(|| {
            let command = Escaped(command);
            format!("\"{command}\" is not a module that the job may spawn; grant it with --spawn")
        })
    }
}

impl JobSpec {
    /// How many ranks of the whole tree run on this node, at most.
    pub fn ranks_on_node(&self) -> u32 {
        self.usage.lock().unwrap().ranks
    }

    /// Admits a job that one of this job's ranks asks for. `fits` is as for [`JobTree::launch`].
    pub fn spawn(
        &self,
        request: SpawnRequest,
        fits: impl FnOnce(u32) -> Result<(), Error>,
    ) -> Result<Self, SpawnError> {
        let (tree, mut usage) = (self.tree.clone(), self.usage.lock().unwrap());
        let ranks = count_ranks(request.programs.iter().map(|app| app.ranks));
        let total = usage.ranks.saturating_add(ranks);
        if usage.spawned_jobs >= SPAWN_LIMIT {
            return Err(format!("{SPAWN_LIMIT} spawned jobs are running already").into());
        }
        if total > tree.max_ranks {
            let notice = Notice::RanksRefused { limit: tree.max_ranks };
            return Err(SpawnError { message: notice.to_string(), notice: Some(notice) });
        }
        fits(total)?;
        let apps = request.programs.into_iter().map(|app| {
            let module = tree.find_module(&app.command)?;
            let args = [app.command].into_iter().chain(app.arguments).collect();
            Ok(App { module, args, ranks: app.ranks })
        });
        let apps = apps.collect::<Result<Vec<_>, String>>()?;
        tree.admit(&apps)?;
        let first_output_rank = usage.next_output_rank;
        *usage = Usage {
            ranks: total,
            spawned_jobs: usage.spawned_jobs + 1,
            next_output_rank: first_output_rank.saturating_add(ranks),
        };
        let (parent, usage) = (Some(request.parent), self.usage.clone());
        Ok(Self { tree, apps, parent, first_output_rank, usage })
    }

    /// Whether `MPI_Comm_spawn` has started it.
    pub fn is_spawned(&self) -> bool {
        self.parent.is_some()
    }

    /// The size of its `MPI_COMM_WORLD`.
    pub fn world_size(&self) -> u32 {
        count_ranks(self.apps.iter().map(|app| app.ranks))
    }

    fn nodes(&self) -> u32 {
        if self.is_spawned() { 1 } else { self.tree.nodes }
    }

    /// The module of each of its [`apps`](Self::apps).
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.apps.iter().map(|app| &self.tree.modules[app.module])
    }

    /// Whether its ranks can communicate beyond their own node.
    pub fn needs_network(&self) -> bool {
        let is_dynamic = self.modules().any(|module| module.info.is_dynamic);
        self.tree.has_network || self.nodes() > 1 || self.is_spawned() || is_dynamic
    }

    /// The number under which a rank prints. Spawned ranks are numbered after all earlier ones, so
    /// that no two ranks of the tree share one. Only number 0 gets standard input.
    pub fn output_rank(&self, world_rank: u32) -> u32 {
        self.first_output_rank.saturating_add(world_rank)
    }

    /// What the node with this index tells the network of its job, if that has other nodes.
    pub fn job_info(&self, index: Option<u32>) -> Option<JobInfo> {
        (self.nodes() > 1).then(|| JobInfo {
            name: self.tree.name.clone(),
            nodes: self.nodes(),
            ranks: self.world_size(),
            module: blake3::hash(&self.tree.modules[0].bytes).into(),
            settings: self.tree.settings.shared_terms(),
            survives: self.tree.settings.survives,
            index,
        })
    }

    /// Describes one of its nodes to the engines. `identity` is the address that the network has
    /// assigned. A job without a network has none, and takes `random` for its secret.
    pub fn node(&self, identity: Option<NodeIdentity>, random: u64, cores: u32) -> Node {
        let reach = match identity {
            None => Reach::Alone,
            Some(_) if self.tree.is_open => Reach::Open,
            Some(_) => Reach::Private,
        };
        let identity =
            identity.unwrap_or(NodeIdentity { node: JobId::new(0).node(0), secret: random });
        let first_rank = |app: usize| count_ranks(self.apps[..app].iter().map(|app| app.ranks));
        let model_of = |module: &Module| DataModels::from(module.info.data_model);
        // With a seed, one rank runs at a time, and alike on every machine.
        let cores = if self.tree.settings.debugging.seed.is_some() { 1 } else { cores };
        let ranks_here = self.usage.lock().unwrap().ranks;
        let cluster = self.tree.settings.debugging.cluster;
        let real_share = (cores / ranks_here.max(1)).max(1);
        Node {
            reach,
            cluster,
            survives: self.tree.settings.survives,
            models: self.modules().map(model_of).collect(),
            spawnable_models: self.tree.modules.iter().map(model_of).collect(),
            parent: self.parent.clone(),
            later_programs: (1..self.apps.len()).map(first_rank).collect(),
            cores,
            cores_per_rank: cluster.map_or(real_share, |it| it.cores_per_rank(ranks_here)),
            ..Node::new(identity, self.nodes(), self.world_size())
        }
    }

    /// For a spawned job that has ended: the exit status that its parent counts, and the notice
    /// that tells the user of a failure. Being stopped by the parent is no failure, and the failure
    /// of a job further down the tree has had its notice.
    pub fn report_to_parent(&self, outcome: &Outcome) -> (u8, Option<Notice>) {
        match outcome {
            Outcome::Success | Outcome::Cancelled => (0, None),
            Outcome::SpawnedFailed(status) => (*status, None),
            failure => {
                let text =
                    format!("in the spawned job {}: {failure}", Escaped(&self.apps[0].args[0]));
                (failure.exit_status(), Some(Notice::Remark(text)))
            }
        }
    }
}

impl Drop for JobSpec {
    fn drop(&mut self) {
        if self.is_spawned() {
            let mut usage = self.usage.lock().unwrap();
            usage.ranks -= self.world_size();
            usage.spawned_jobs -= 1;
        }
    }
}

fn count_ranks(counts: impl Iterator<Item = u32>) -> u32 {
    counts.fold(0, u32::saturating_add)
}

/// Checks that each node would have a rank, and that the node `index` exists.
pub fn check_nodes(nodes: u32, ranks: u32, index: Option<u32>) -> Result<(), Error> {
    let most = ranks.min(NODE_LIMIT);
    let fault = match index {
        _ if !(1..=most).contains(&nodes) => {
            format!("a job of {ranks} ranks can have from 1 to {most} nodes, not {nodes}")
        }
        Some(index) if index >= nodes => {
            format!("there is no node {index} in a job of {nodes} nodes")
        }
        _ => return Ok(()),
    };
    Err(Error::Network(fault))
}

/// Checks the options that concern failures.
fn check_failures(settings: &Settings, ranks: u32) -> Result<(), Error> {
    let fault = match settings.kills.iter().find(|kill| kill.rank >= ranks) {
        Some(kill) => format!("there is no rank {} to kill in a job of {ranks} ranks", kill.rank),
        None if settings.survives && settings.debugging.cluster.is_some() => {
            "a simulated job cannot survive failures".into()
        }
        None => return Ok(()),
    };
    Err(Error::Network(fault))
}

/// The debugging aids of a node, given the tree's settings. Spawned jobs are not traced. A failure is
/// injected by the trace's count of calls.
pub fn debugging_on(node: &Node, tree: &Settings) -> Debugging {
    let trace = tree.debugging.trace || !tree.kills.is_empty();
    Debugging { trace: trace && node.parent.is_none(), ..tree.debugging }
}

/// A variable that the ranks of a module get unless the user sets it. Rust's standard library cannot
/// count a rank's cores, so rayon would use one.
pub fn default_variable(
    node: &Node,
    tree: &Settings,
    info: &ModuleInfo,
) -> Option<(String, String)> {
    let cores = node.cores_per_rank.min(tree.most_threads() - 1).max(1);
    let is_rust = info.has_threads && info.data_model == DataModel::Ilp32;
    is_rust.then(|| ("RAYON_NUM_THREADS".into(), cores.to_string()))
}

/// The settings of an engine on `node` whose rank runs the module that `info` describes.
pub fn rank_settings(node: &Node, tree: &Settings, info: &ModuleInfo) -> Settings {
    Settings {
        never_cancels: info.never_cancels,
        stores_sites: info.can_store_sites,
        data_model: info.data_model,
        has_threads: info.has_threads,
        debugging: debugging_on(node, tree),
        ..tree.clone()
    }
}
