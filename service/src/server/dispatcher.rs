//! A job's life cycle: queues it, starts it, stops it and records its end.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use tracing::{error, info};

use super::Service;
use super::active::ActiveJob;
use super::cluster::Run;
use super::queue::{Capacity, Queue};
use super::running_files::RunningFiles;
use crate::blocking::blocking;
use crate::result::JobResult;
use crate::store::TenantId;
use crate::{Limit, Limits, State};

/// How long to wait before trying again to record an end, as on a full disk.
const RETRY: Duration = Duration::from_secs(1);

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
        let job = Arc::new(ActiveJob::new(id, tenant, self.folder(id)));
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
        // This comes first, for a job that is just going back into the queue.
        job.stop_running(result.clone());
        if self.jobs().queue.withdraw(job.tenant, &job.id) {
            let service = self.clone();
            self.work.spawn(async move { service.record_end(job, result).await });
        }
    }

    async fn run_job(self: Arc<Self>, job: Arc<ActiveJob>, limits: Limits) {
        let run = async {
            let tenant = self.store.tenant(job.tenant)?;
            if tenant.is_revoked() {
                return Ok(Some(JobResult::revoked()));
            }
            // Queued jobs could otherwise all add their output to a full store.
            limits.check(Limit::Storage, tenant.stored)?;
            let plan = self.store.submission(&job.id)?;
            plan.spec.check(&limits, self.has_cluster())?;
            self.cluster.run(&Run { service: self.clone(), job: job.clone(), plan, limits }).await
        };
        let tenant = job.tenant;
        match run.await.unwrap_or_else(|error| Some(failure(&job, error))) {
            Some(result) => self.record_end(job, result).await,
            None => {
                self.jobs().queue.add(tenant, job.id.clone());
                job.stop_reason().into_iter().for_each(|reason| self.stop(job.clone(), reason));
            }
        }
        self.jobs().queue.release(tenant, &limits);
        self.dispatch();
    }

    async fn record_end(self: &Arc<Self>, job: Arc<ActiveJob>, mut result: JobResult) {
        job.is_ending.store(true, Ordering::SeqCst);
        let (service, record, usage) = (self.clone(), job.clone(), *job.usage.lock().unwrap());
        blocking(move || {
            let (job, mut scans) = (record, Default::default());
            match job.files.get().map(|files| files.collect(&job.folder)) {
                Some(Ok(found)) => scans = found,
                Some(Err(error)) => result = failure(&job, error),
                None => {}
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
            if !files.is_empty() || job.folder.traces().exists() {
                service.fetches.expect();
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
        job.log.close();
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
            let files = RunningFiles::Here(Arc::default(), self.store.tenant(tenant)?.limits);
            job.files.get_or_init(|| files);
            self.record_end(job, JobResult::service_stopped()).await;
        }
        Ok(())
    }
}

fn failure(job: &ActiveJob, error: anyhow::Error) -> JobResult {
    let result = JobResult::of_error(&error);
    if result.limit.is_none() {
        error!(job = job.id, error = format!("{error:#}"), "cannot run a job");
    }
    result
}
