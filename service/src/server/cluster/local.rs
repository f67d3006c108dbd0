//! Runs jobs on the service's own machine.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;

use super::{Cluster, Run};
use crate::Limits;
use crate::blocking::blocking;
use crate::result::{JobResult, Usage};
use crate::server::active::ActiveJob;
use crate::server::running_files::RunningFiles;
use crate::server::{Service, relay};
use crate::supervisor::{End, Machine, Owner, Task};

pub struct Local(Arc<Machine>);

impl Local {
    pub fn new(cache: PathBuf) -> Result<Self> {
        Machine::new(cache).map(Self)
    }
}

impl Cluster for Local {
    fn name(&self) -> &'static str {
        "local"
    }

    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<JobResult>>> {
        Box::pin(async move {
            let (Run { service, job, plan, .. }, limits) = (run, run.limits);
            let folder = job.folder.clone();
            let inputs = blocking(move || folder.scan(&limits)).await?;
            run.begin(RunningFiles::Here(inputs.into(), limits)).await?;
            let (folder, tenant) = (job.folder.clone(), job.tenant);
            let task = Task { folder, plan: plan.clone(), limits, tenant, allocation: None };
            let has_live_input = plan.spec.live_input;
            let owner =
                LocalJob { service: service.clone(), job: job.clone(), limits, has_live_input };
            Ok(Some(match self.0.run(&task, &Arc::new(owner)).await? {
                End::Reported(result) => result,
                End::Stopped => job.stopped().await,
                End::Terminated => JobResult::interrupted("a signal has ended its process"),
            }))
        })
    }

    /// It makes none.
    fn release<'a>(&'a self, allocation: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { anyhow::bail!("{allocation} is not this machine's") })
    }
}

struct LocalJob {
    service: Arc<Service>,
    job: Arc<ActiveJob>,
    limits: Limits,
    has_live_input: bool,
}

impl Owner for LocalJob {
    fn started(self: &Arc<Self>, input: OwnedWriteHalf) {
        self.job.connect_input(input, self.has_live_input);
    }

    /// The service runs no other node of the job.
    async fn compiled(&self) {}

    async fn log(&self, lines: Vec<u8>) -> Result<()> {
        self.job.append_to_log(lines, self.limits).await
    }

    async fn trace(&self, piece: Vec<u8>) -> Result<()> {
        self.job.append_to_trace(0, piece, self.limits).await
    }

    fn used(&self, usage: Usage) {
        *self.job.usage.lock().unwrap() = usage;
    }

    async fn serve_link(&self, link: UnixStream) {
        self.service.hub.serve(link, |_| Ok(relay::namespace_of(self.job.tenant))).await;
    }

    async fn stopped(&self) {
        self.job.stopped().await;
    }
}
