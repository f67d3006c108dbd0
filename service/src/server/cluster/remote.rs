//! Places a job through any scheduler, as often as it takes for all its nodes to come.
//!
//! No node starts its worker before all have their inputs, and the job is marked as running. Until
//! then a failure only means another allocation. From then on it ends the job.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::BoxFuture;
use hyper::Uri;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::allocation::{Allocation, AllocationEnd};
use super::nodes::Nodes;
use super::{ClusterSettings, Run};
use crate::blocking::blocking;
use crate::channel::{AUTHORITIES_VARIABLE, CREDENTIAL_VARIABLE, URL_VARIABLE};
use crate::folder::remove_tree;
use crate::result::JobResult;
use crate::supervisor::is_script;

/// How many allocations may be granted and start no job, as when the nodes lack the command.
const MAX_FAILED_STARTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(125);
const MAX_PAUSE: Duration = Duration::from_secs(8);
/// What a node needs besides its worker's limit, and what compiling Python's interpreter takes.
const NODE_MEMORY: u64 = 128 << 20;
const PYTHON_MEMORY: u64 = 2 << 30;
/// The time for a job's inputs and files to cross the network, and for compiling that interpreter.
const NODE_TIME: Duration = Duration::from_secs(15 * 60);

/// What to ask of a scheduler.
pub struct Request {
    /// Tells it from all others. It suits DNS.
    pub name: String,
    pub nodes: u32,
    /// For each node: how many threads its ranks may have, and the most bytes that it uses.
    pub threads: u64,
    pub memory: u64,
    /// The longest that it can need them.
    pub time: Duration,
    /// Whether the other nodes go on when one fails.
    pub survives: bool,
    /// For the command on each node.
    pub args: Vec<String>,
    /// These hold the job's credential, so they belong in no command line.
    pub variables: Vec<(&'static str, String)>,
}

pub struct Remote {
    url: String,
    authorities: Option<PathBuf>,
    args: Vec<String>,
    max_wait: Duration,
}

impl Remote {
    pub fn new(settings: &ClusterSettings, listening_at: &str) -> Result<Self> {
        let url = settings.url.as_deref().unwrap_or(listening_at).to_owned();
        let parsed = url.parse::<Uri>().ok();
        let parsed = parsed.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let parsed = parsed.context("--node-url must have the form https://HOST:PORT")?;
        ensure!(
            !matches!(parsed.host(), Some("0.0.0.0" | "[::]")),
            "the nodes need the service's address: add --node-url https://HOST:PORT"
        );
        rmpi_relay::trusted(settings.authorities.as_deref())?;
        let folder = settings.folder.iter().map(|it| format!("--folder={}", it.display()));
        let args = [crate::node::COMMAND.into()].into_iter().chain(folder).collect();
        Ok(Self {
            url,
            authorities: settings.authorities.clone(),
            args,
            max_wait: settings.max_wait,
        })
    }

    /// Runs a job as [`Cluster::run`](super::Cluster::run) does. What `allocate` returns starts the
    /// nodes, and lasts as long as they do.
    pub async fn run(
        &self,
        run: &Run,
        allocate: impl Fn(Request) -> BoxFuture<'static, AllocationEnd>,
    ) -> Result<Option<JobResult>> {
        let (mut allocation, mut nodes) = tokio::select! {
            biased;
            result = run.job.stopped() => return Ok(Some(result)),
            () = run.service.draining.cancelled() => return Ok(None),
            () = sleep(self.max_wait) => {
                let wait = humantime::format_duration(self.max_wait);
                let why = format!("the cluster has not started it within {wait}");
                return Ok(Some(JobResult::could_not_run(&why)));
            }
            placed = self.place(run, allocate) => match placed? {
                Ok(placed) => placed,
                Err(refusal) => return Ok(Some(refusal)),
            },
        };
        run.begin(nodes.files()).await?;
        // Every node has the inputs, and after a crash they would pass for results.
        let inputs = run.job.folder.scratch();
        blocking(move || remove_tree(&inputs)).await?;
        // Each node keeps the job's limits itself, so only a faulty one takes this long.
        let ended = timeout(longest_time(run), nodes.run()).await;
        let overdue = (JobResult::interrupted("its nodes have not ended in time"), false);
        let (result, are_all_done) = ended.unwrap_or(overdue);
        allocation.is_exiting = are_all_done;
        Ok(Some(result))
    }

    async fn place(
        &self,
        run: &Run,
        allocate: impl Fn(Request) -> BoxFuture<'static, AllocationEnd>,
    ) -> Result<Result<(Allocation, Nodes), JobResult>> {
        let (mut failed_starts, mut pause) = (0, FIRST_PAUSE);
        loop {
            let mut request = self.request(run)?;
            let mut allocation = Allocation::request(run, |name, credential| {
                request.variables.push((CREDENTIAL_VARIABLE, credential));
                allocate(Request { name, ..request })
            })
            .await?;
            let mut nodes = Nodes::new(run, &allocation.name, &self.url);
            let Err(end) = nodes.gather(&mut allocation).await else {
                return Ok(Ok((allocation, nodes)));
            };
            let (AllocationEnd::Refused { words, .. }
            | AllocationEnd::Unreachable(words)
            | AllocationEnd::Over(words)) = &end;
            warn!(job = run.job.id, allocation = allocation.name, words, "allocation failed");
            match end {
                AllocationEnd::Refused { reason, .. } => {
                    let why = format!("the cluster has refused it: {reason}");
                    return Ok(Err(JobResult::could_not_run(&why)));
                }
                AllocationEnd::Over(_) => failed_starts += 1,
                AllocationEnd::Unreachable(_) => {}
            }
            if failed_starts == MAX_FAILED_STARTS {
                let why = "its nodes did not start, and the service's log has the cause";
                return Ok(Err(JobResult::could_not_run(why)));
            }
            drop((allocation, nodes));
            sleep(pause).await;
            pause = MAX_PAUSE.min(2 * pause);
        }
    }

    /// All of a request but its name and its credential.
    fn request(&self, run @ Run { job, plan, limits, .. }: &Run) -> Result<Request> {
        let (spec, is_python) = (&plan.spec, is_script(&job.folder.module(0))?);
        let mut variables = vec![(URL_VARIABLE, self.url.clone())];
        if let Some(path) = &self.authorities {
            variables.push((AUTHORITIES_VARIABLE, std::fs::read_to_string(path)?));
        }
        Ok(Request {
            name: String::new(),
            nodes: spec.own_nodes(),
            threads: u64::from(spec.ranks.div_ceil(spec.nodes)) * limits.threads,
            memory: limits.memory.max(if is_python { PYTHON_MEMORY } else { 0 }) + NODE_MEMORY,
            time: longest_time(run),
            survives: spec.survive,
            args: self.args.clone(),
            variables,
        })
    }
}

fn longest_time(Run { plan, limits, .. }: &Run) -> Duration {
    Duration::from_secs(limits.compile) + plan.spec.time(limits) + NODE_TIME
}
