//! Leads a job's nodes on a cluster through its phases, and makes one result of their ends.

mod connection;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{error, warn};

use self::connection::Shared;
use super::Run;
use super::allocation::{Allocation, AllocationEnd};
use crate::channel::{NodeEnd, Phase};
use crate::result::JobResult;
use crate::server::running_files::RunningFiles;

/// How long the other nodes get to come after the first. Two jobs that each hold half of their
/// nodes would otherwise wait for ever.
const GATHER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long they get to end by themselves after one has reported a failure.
const END_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for the scheduler's account of a node that has left before the start.
const ACCOUNT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Nodes {
    shared: Arc<Shared>,
    connections: JoinSet<(u32, NodeEnd)>,
}

/// Waits for a time, or for ever.
async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

impl Nodes {
    pub fn new(run: &Run, allocation: &str, url: &str) -> Self {
        Self { shared: Arc::new(Shared::new(run, allocation, url)), connections: JoinSet::new() }
    }

    pub fn files(&self) -> RunningFiles {
        RunningFiles::Returned(self.shared.files.clone())
    }

    /// Waits until every node has come, and has the job's inputs.
    pub async fn gather(&mut self, allocation: &mut Allocation) -> Result<(), AllocationEnd> {
        let (mut ready, mut deadline) = (self.shared.ready.subscribe(), None);
        let all = self.shared.plan.spec.own_nodes();
        let left = loop {
            let ended = allocation.ended();
            tokio::select! {
                end = ended => return Err(end),
                Some((node, stream)) = allocation.arrivals.recv() => {
                    deadline.get_or_insert(Instant::now() + GATHER_TIMEOUT);
                    let shared = self.shared.clone();
                    self.connections.spawn(async move { (node, shared.serve(node, stream).await) });
                }
                Some(Ok((node, end))) = self.connections.join_next() => break match end {
                    NodeEnd::Failed { cause, .. } => format!("node {node} has failed: {cause}"),
                    _ => format!("node {node} has left before the start"),
                },
                () = async { drop(ready.wait_for(|&count| count == all).await) } => return Ok(()),
                () = until(deadline) => {
                    return Err(AllocationEnd::Unreachable("not all nodes have come".into()));
                }
            }
        };
        Err(timeout(ACCOUNT_TIMEOUT, allocation.ended()).await.unwrap_or(AllocationEnd::Over(left)))
    }

    /// Starts the nodes, and waits for the end of each. Also returns whether none was lost.
    pub async fn run(&mut self) -> (JobResult, bool) {
        let (shared, mut ends, mut deadline) = (self.shared.clone(), Vec::new(), None);
        let (job, all) = (&shared.job, shared.plan.spec.own_nodes());
        let (mut compiled, mut stop_reason) = (shared.compiled.subscribe(), None);
        shared.phase.send_replace(Phase::Compiling);
        loop {
            let mut phase = *shared.phase.borrow();
            tokio::select! {
                biased;
                reason = job.stopped(), if phase != Phase::Stopping => {
                    (phase, stop_reason) = (Phase::Stopping, Some(reason));
                }
                () = async { drop(compiled.wait_for(|&count| count == all).await) },
                    if phase == Phase::Compiling => phase = Phase::Running,
                () = until(deadline), if phase != Phase::Stopping => phase = Phase::Stopping,
                ended = self.connections.join_next() => {
                    let Some(ended) = ended else { break };
                    let (node, end) = ended.expect("a connection's task is never aborted");
                    match &end {
                        NodeEnd::Reported(result) if result.exit_status != 0 => {
                            deadline.get_or_insert(Instant::now() + END_TIMEOUT);
                        }
                        NodeEnd::Reported(_) | NodeEnd::Stopped => {}
                        NodeEnd::Failed { result, cause } => {
                            if result.limit.is_none() {
                                error!(job = job.id, node, error = cause, "cannot run a job");
                            }
                            stop_reason.get_or_insert(result.clone());
                            phase = Phase::Stopping;
                        }
                        NodeEnd::Lost(how) => {
                            warn!(job = job.id, node, how, "node lost");
                            if !(shared.plan.spec.survive && phase == Phase::Running) {
                                stop_reason.get_or_insert(lost(node, how));
                                phase = Phase::Stopping;
                            }
                        }
                    }
                    ends.push((node, end));
                }
            }
            shared.phase.send_if_modified(|now| std::mem::replace(now, phase) != phase);
        }
        let are_all_done = !ends.iter().any(|(_, end)| matches!(end, NodeEnd::Lost(_)));
        (stop_reason.unwrap_or_else(|| own_result(ends)), are_all_done)
    }
}

fn lost(node: u32, how: &str) -> JobResult {
    JobResult::interrupted(&format!("its node {node} {how}"))
}

/// The result of a job that the service has not stopped. Nodes agree on it, unless one could not
/// even start.
fn own_result(ends: Vec<(u32, NodeEnd)>) -> JobResult {
    let candidates = ends.into_iter().filter_map(|(node, end)| match end {
        NodeEnd::Reported(result) => Some((u8::from(result.exit_status == 0), node, result)),
        NodeEnd::Lost(how) => Some((2, node, lost(node, &how))),
        _ => None,
    });
    let first = candidates.min_by_key(|&(preference, node, _)| (preference, node));
    first.map_or_else(|| JobResult::interrupted("its nodes have lost the service"), |it| it.2)
}
