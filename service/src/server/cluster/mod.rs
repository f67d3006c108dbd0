//! Where jobs run: on this machine, or where a cluster's scheduler puts them.

mod allocation;
mod kubernetes;
mod local;
mod nodes;
mod remote;
mod slurm;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;

pub use self::allocation::{Admission, Credentials};
use super::Service;
use super::active::ActiveJob;
use super::running_files::RunningFiles;
use crate::Limits;
use crate::blocking::blocking;
use crate::result::JobResult;
use crate::store::jobs::StoredSubmission;

pub(super) trait Cluster: Send + Sync {
    /// What `--cluster` calls it.
    fn name(&self) -> &'static str;

    /// Runs a job to its end, or returns `None` if the service drains before it has started. The
    /// error may be a [`LimitExceeded`](crate::LimitExceeded).
    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<JobResult>>>;

    /// Frees whatever an allocation still holds, if anything.
    fn release<'a>(&'a self, allocation: &'a str) -> BoxFuture<'a, Result<()>>;
}

/// A job whose turn it is.
pub(super) struct Run {
    pub service: Arc<Service>,
    pub job: Arc<ActiveJob>,
    pub plan: StoredSubmission,
    pub limits: Limits,
}

impl Run {
    /// Marks the job as running. Call it before any of its code can run, and it never runs twice.
    async fn begin(&self, files: RunningFiles) -> Result<()> {
        // First, so that whoever finds the job running also finds its files.
        self.job.files.get_or_init(|| files);
        let (service, job) = (self.service.clone(), self.job.clone());
        blocking(move || service.store.start_job(&job.id)).await?;
        let (tenant, ranks) =
            (self.service.store.tenant(self.job.tenant)?.name, self.plan.spec.ranks);
        tracing::info!(job = self.job.id, tenant, ranks, "job started");
        Ok(())
    }
}

/// How to use a cluster.
pub struct ClusterSettings {
    /// Its scheduler.
    pub scheduler: Scheduler,
    /// The service's URL as the nodes reach it. By default, the one that it listens at.
    pub url: Option<String>,
    /// A PEM file of the authorities that the nodes trust, besides their systems'.
    pub authorities: Option<PathBuf>,
    /// The path of this command on the nodes.
    pub command: Option<PathBuf>,
    /// Where they keep jobs' files and compiled code.
    pub folder: Option<PathBuf>,
    /// The most cores to ask for on one node.
    pub cores: Option<u64>,
    /// How long a job may wait for its nodes.
    pub max_wait: Duration,
}

/// A cluster's scheduler.
pub enum Scheduler {
    /// Slurm, with further options for `srun`.
    Slurm(Vec<String>),
    /// Kubernetes.
    Kubernetes {
        /// The container image of the jobs' pods.
        image: String,
        /// Where to make them. By default, the client's own namespace.
        namespace: Option<String>,
    },
}

/// Checks that the cluster can be used. `url` is where the service listens.
pub(super) async fn open(
    settings: Option<&ClusterSettings>,
    cache: PathBuf,
    url: &str,
) -> Result<Box<dyn Cluster>> {
    let Some(settings) = settings else { return Ok(Box::new(local::Local::new(cache)?)) };
    let remote = remote::Remote::new(settings, url)?;
    Ok(match &settings.scheduler {
        Scheduler::Slurm(options) => Box::new(slurm::Slurm::open(remote, settings, options).await?),
        Scheduler::Kubernetes { image, namespace } => Box::new(
            kubernetes::Kubernetes::open(remote, settings, image, namespace.as_deref()).await?,
        ),
    })
}
