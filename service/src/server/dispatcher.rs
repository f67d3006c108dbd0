//! The jobs that have not ended: it queues them, starts them, stops them and records their ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Notify, watch};
use tracing::{error, info};

use super::folder::{Folder, Survey};
use super::queue::{Queue, Room};
use super::{Service, blocking, supervisor};
use crate::store::TenantId;
use crate::store::jobs::{Ending, Usage};
use crate::{Breach, Limit, Limits, State};

/// How long to wait before trying again to record an end, as on a full disk.
const RETRY: Duration = Duration::from_secs(1);

/// A job that has not ended.
pub struct Live {
    pub id: String,
    pub tenant: TenantId,
    pub folder: Folder,
    /// How much of its log is whole lines, or `None` once its end is recorded.
    pub log_length: watch::Sender<Option<u64>>,
    pub usage: Mutex<Usage>,
    /// Its standard input, until a client takes it.
    pub input: Mutex<Option<OwnedWriteHalf>>,
    stop: (Notify, Mutex<Option<Ending>>),
}

impl Live {
    /// Ends it if it runs, or as soon as it does.
    pub fn stop_running(&self, ending: Ending) {
        self.stop.1.lock().unwrap().get_or_insert(ending);
        self.stop.0.notify_one();
    }

    /// Waits until it is to be stopped, and says why.
    pub async fn stopped(&self) -> Ending {
        self.stop.0.notified().await;
        self.stop.1.lock().unwrap().take().unwrap_or_else(Ending::cancelled)
    }

    pub async fn ended(&self) {
        self.log_length.subscribe().wait_for(Option::is_none).await.ok();
    }
}

pub struct Jobs {
    pub queue: Queue,
    pub live: HashMap<String, Arc<Live>>,
}

impl Jobs {
    pub fn new(room: Room) -> Self {
        Self { queue: Queue::new(room), live: HashMap::new() }
    }
}

impl Service {
    pub(super) fn live(&self, id: &str) -> Option<Arc<Live>> {
        self.jobs().live.get(id).cloned()
    }

    pub(super) fn all_live(&self) -> Vec<Arc<Live>> {
        self.jobs().live.values().cloned().collect()
    }

    /// Makes a job known, before the store has it: whoever finds it there must find it here too.
    pub(super) fn announce(&self, id: &str, tenant: TenantId) -> Arc<Live> {
        let job = Arc::new(Live {
            id: id.into(),
            tenant,
            folder: self.folder(id),
            log_length: watch::Sender::new(Some(0)),
            usage: Mutex::default(),
            input: Mutex::default(),
            stop: Default::default(),
        });
        self.jobs().live.insert(id.into(), job.clone());
        job
    }

    /// Starts the jobs whose turn it is.
    pub(super) fn dispatch(self: &Arc<Self>) {
        let mut jobs = self.jobs();
        let limits_of = |tenant| self.store.tenant(tenant).ok().map(|tenant| tenant.limits);
        while !self.draining.is_cancelled()
            && let Some((_, id, limits)) = jobs.queue.next(limits_of)
        {
            self.work.spawn(self.clone().conduct(jobs.live[&id].clone(), limits));
        }
    }

    /// Ends a job soon, whether it waits or runs.
    pub(super) fn stop(self: &Arc<Self>, job: Arc<Live>, ending: Ending) {
        if self.jobs().queue.withdraw(job.tenant, &job.id) {
            let service = self.clone();
            self.work.spawn(async move { service.conclude(job, ending, None).await });
        } else {
            job.stop_running(ending);
        }
    }

    async fn conduct(self: Arc<Self>, job: Arc<Live>, limits: Limits) {
        let mut inputs = None;
        let run = async {
            let (service, id, folder) = (self.clone(), job.id.clone(), job.folder.clone());
            let tenant = self.store.tenant(job.tenant)?;
            if tenant.is_revoked() {
                return Ok(Ending::revoked());
            }
            // Queued jobs could otherwise all add their output to a full store.
            limits.check(Limit::Storage, tenant.stored)?;
            let begin =
                move || anyhow::Ok((folder.survey(&limits)?, service.store.start_job(&id)?));
            let (survey, plan) = blocking(begin).await?;
            inputs = Some((survey, limits));
            plan.spec.check(&limits)?;
            info!(job = job.id, tenant = tenant.name, ranks = plan.spec.ranks, "job started");
            supervisor::run(&self, &job, plan, limits).await
        };
        let ending = run.await.unwrap_or_else(|error| failure(&job, error));
        let tenant = job.tenant;
        self.conclude(job, ending, inputs).await;
        self.jobs().queue.release(tenant, &limits);
        self.dispatch();
    }

    /// Records a job's end. `inputs` has the files that it began with, if it ever did.
    pub(super) async fn conclude(
        self: &Arc<Self>,
        job: Arc<Live>,
        mut ending: Ending,
        inputs: Option<(Survey, Limits)>,
    ) {
        let (service, record, usage) = (self.clone(), job.clone(), *job.usage.lock().unwrap());
        blocking(move || {
            let (job, mut surveys) = (record, Default::default());
            if let Some((before, limits)) = inputs {
                match job.folder.survey(&limits) {
                    Ok(after) => surveys = (before, after),
                    Err(error) => ending = failure(&job, error),
                }
            }
            let (files, size) = job.folder.settle(&surveys.0, surveys.1).unwrap_or_else(|error| {
                ending = failure(&job, error.into());
                Default::default()
            });
            while let Err(error) = service.store.end_job(&job.id, (&ending, usage), (&files, size))
            {
                error!(job = job.id, error = format!("{error:#}"), "cannot record a job's end");
                if service.closing.is_cancelled() {
                    return;
                }
                std::thread::sleep(RETRY);
            }
            service.metrics.job_ended(&ending, usage);
            info!(
                job = job.id,
                state = ending.state.name(),
                exit_status = ending.exit_status,
                limit = ending.limit.map(Limit::name),
                cpu_seconds = usage.cpu.as_secs_f64(),
                peak_memory = usage.peak_memory,
                "job ended"
            );
        })
        .await;
        self.jobs().live.remove(&job.id);
        job.log_length.send_replace(None);
    }

    /// Takes up what an earlier run of the service has left.
    pub(super) async fn recover(self: &Arc<Self>) -> Result<()> {
        for (id, tenant, state) in self.store.unfinished_jobs()? {
            let job = self.announce(&id, tenant);
            if state == State::Queued {
                self.jobs().queue.add(tenant, id);
                continue;
            }
            let ending = match job.folder.mend_log() {
                Ok(()) => Ending::interrupted(),
                Err(error) => failure(&job, error.into()),
            };
            let inputs = (Survey::default(), self.store.tenant(tenant)?.limits);
            self.conclude(job, ending, Some(inputs)).await;
        }
        Ok(())
    }
}

/// A limit is the tenant's to know. Any other cause may name the machine's paths.
fn failure(job: &Live, error: anyhow::Error) -> Ending {
    error.downcast::<Breach>().map(Ending::from).unwrap_or_else(|error| {
        error!(job = job.id, error = format!("{error:#}"), "cannot run a job");
        Ending::new(State::Failed, 70, "the service could not run the job; its log has the cause")
    })
}
