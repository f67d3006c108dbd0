//! A job's life cycle: queues it, starts it, stops it and records its end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Notify, watch};
use tracing::{error, info};

use super::folder::{DiskUsage, Folder};
use super::queue::{Capacity, Queue};
use super::{Service, blocking, supervisor};
use crate::store::TenantId;
use crate::store::jobs::{JobResult, Usage};
use crate::{Limit, LimitExceeded, Limits, State};

/// How long to wait before trying again to record an end, as on a full disk.
const RETRY: Duration = Duration::from_secs(1);

/// A job that has not ended.
pub struct ActiveJob {
    pub id: String,
    pub tenant: TenantId,
    pub folder: Folder,
    /// The length of the complete lines in its log, or `None` once its end is recorded.
    pub log_length: watch::Sender<Option<u64>>,
    pub usage: Mutex<Usage>,
    /// Its standard input, until a client takes it.
    pub input: Mutex<Option<OwnedWriteHalf>>,
    stop: (Notify, Mutex<Option<JobResult>>),
}

impl ActiveJob {
    /// Ends it if it runs, or as soon as it does.
    pub fn stop_running(&self, result: JobResult) {
        self.stop.1.lock().unwrap().get_or_insert(result);
        self.stop.0.notify_one();
    }

    /// Waits until it is to be stopped, and says why.
    pub async fn stopped(&self) -> JobResult {
        self.stop.0.notified().await;
        self.stop.1.lock().unwrap().take().unwrap_or_else(JobResult::cancelled)
    }

    pub async fn ended(&self) {
        self.log_length.subscribe().wait_for(Option::is_none).await.ok();
    }
}

pub struct Jobs {
    pub queue: Queue,
    pub active: HashMap<String, Arc<ActiveJob>>,
}

impl Jobs {
    pub fn new(capacity: Capacity) -> Self {
        Self { queue: Queue::new(capacity), active: HashMap::new() }
    }
}

impl Service {
    pub(super) fn active(&self, id: &str) -> Option<Arc<ActiveJob>> {
        self.jobs().active.get(id).cloned()
    }

    pub(super) fn active_jobs(&self) -> Vec<Arc<ActiveJob>> {
        self.jobs().active.values().cloned().collect()
    }

    /// Registers a job. Call it before the store has the job, so that a request never finds an
    /// unfinished job only there.
    pub(super) fn register(&self, id: &str, tenant: TenantId) -> Arc<ActiveJob> {
        let job = Arc::new(ActiveJob {
            id: id.into(),
            tenant,
            folder: self.folder(id),
            log_length: watch::Sender::new(Some(0)),
            usage: Mutex::default(),
            input: Mutex::default(),
            stop: Default::default(),
        });
        self.jobs().active.insert(id.into(), job.clone());
        job
    }

    /// Starts the jobs whose turn it is.
    pub(super) fn dispatch(self: &Arc<Self>) {
        let mut jobs = self.jobs();
        let limits_of = |tenant| self.store.tenant(tenant).ok().map(|tenant| tenant.limits);
        while !self.draining.is_cancelled()
            && let Some((_, id, limits)) = jobs.queue.next(limits_of)
        {
            self.work.spawn(self.clone().run_job(jobs.active[&id].clone(), limits));
        }
    }

    /// Ends a job soon, whether it waits or runs.
    pub(super) fn stop(self: &Arc<Self>, job: Arc<ActiveJob>, result: JobResult) {
        if self.jobs().queue.withdraw(job.tenant, &job.id) {
            let service = self.clone();
            self.work.spawn(async move { service.record_end(job, result, None).await });
        } else {
            job.stop_running(result);
        }
    }

    async fn run_job(self: Arc<Self>, job: Arc<ActiveJob>, limits: Limits) {
        let mut inputs = None;
        let run = async {
            let (service, id, folder) = (self.clone(), job.id.clone(), job.folder.clone());
            let tenant = self.store.tenant(job.tenant)?;
            if tenant.is_revoked() {
                return Ok(JobResult::revoked());
            }
            // Queued jobs could otherwise all add their output to a full store.
            limits.check(Limit::Storage, tenant.stored)?;
            let begin = move || anyhow::Ok((folder.scan(&limits)?, service.store.start_job(&id)?));
            let (scan, plan) = blocking(begin).await?;
            inputs = Some((scan, limits));
            plan.spec.check(&limits)?;
            info!(job = job.id, tenant = tenant.name, ranks = plan.spec.ranks, "job started");
            supervisor::run(&self, &job, plan, limits).await
        };
        let result = run.await.unwrap_or_else(|error| failure(&job, error));
        let tenant = job.tenant;
        self.record_end(job, result, inputs).await;
        self.jobs().queue.release(tenant, &limits);
        self.dispatch();
    }

    /// Records a job's end. `inputs` has the files that it started with, if it did start.
    pub(super) async fn record_end(
        self: &Arc<Self>,
        job: Arc<ActiveJob>,
        mut result: JobResult,
        inputs: Option<(DiskUsage, Limits)>,
    ) {
        let (service, record, usage) = (self.clone(), job.clone(), *job.usage.lock().unwrap());
        blocking(move || {
            let (job, mut scans) = (record, Default::default());
            if let Some((before, limits)) = inputs {
                match job.folder.scan(&limits) {
                    Ok(after) => scans = (before, after),
                    Err(error) => result = failure(&job, error),
                }
            }
            let (files, size) =
                job.folder.keep_results(&scans.0, scans.1).unwrap_or_else(|error| {
                    result = failure(&job, error.into());
                    Default::default()
                });
            while let Err(error) = service.store.end_job(&job.id, (&result, usage), (&files, size))
            {
                error!(job = job.id, error = format!("{error:#}"), "cannot record a job's end");
                if service.closing.is_cancelled() {
                    return;
                }
                std::thread::sleep(RETRY);
            }
            service.metrics.job_ended(&result, usage);
            info!(
                job = job.id,
                state = result.state.name(),
                exit_status = result.exit_status,
                limit = result.limit.map(Limit::name),
                cpu_seconds = usage.cpu.as_secs_f64(),
                peak_memory = usage.peak_memory,
                "job ended"
            );
        })
        .await;
        self.jobs().active.remove(&job.id);
        job.log_length.send_replace(None);
    }

    /// After a restart: queues the waiting jobs again, and marks those that were running as
    /// interrupted.
    pub(super) async fn recover(self: &Arc<Self>) -> Result<()> {
        for (id, tenant, state) in self.store.unfinished_jobs()? {
            let job = self.register(&id, tenant);
            if state == State::Queued {
                self.jobs().queue.add(tenant, id);
                continue;
            }
            let result = match job.folder.truncate_partial_line() {
                Ok(()) => JobResult::interrupted(),
                Err(error) => failure(&job, error.into()),
            };
            let inputs = (DiskUsage::default(), self.store.tenant(tenant)?.limits);
            self.record_end(job, result, Some(inputs)).await;
        }
        Ok(())
    }
}

/// The tenant is told which limit was exceeded. Other errors only go to the log, since they may
/// name the machine's paths.
fn failure(job: &ActiveJob, error: anyhow::Error) -> JobResult {
    error.downcast::<LimitExceeded>().map(JobResult::from).unwrap_or_else(|error| {
        error!(job = job.id, error = format!("{error:#}"), "cannot run a job");
        JobResult::new(
            State::Failed,
            70,
            "the service could not run the job; its log has the cause",
        )
    })
}
