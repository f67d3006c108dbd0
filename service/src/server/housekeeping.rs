//! Periodic tasks: applies the operator's changes, and removes expired jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::Service;
use crate::blocking::blocking;
use crate::folder::remove_tree;
use crate::result::JobResult;

const PERIOD: Duration = Duration::from_millis(250);

impl Service {
    pub(super) fn remove(&self, id: &str) -> Result<()> {
        // In this order, a crash leaves a folder that the next start removes.
        self.store.remove_job(id)?;
        Ok(remove_tree(&self.folder(id).0)?)
    }

    /// Removes the folders of submissions and removals that were cut short.
    pub(super) fn remove_orphans(&self) -> Result<()> {
        for entry in std::fs::read_dir(self.state.jobs())? {
            let entry = entry?;
            if !self.store.has_job(&entry.file_name().to_string_lossy())? {
                remove_tree(&entry.path())?;
            }
        }
        Ok(())
    }

    pub(super) async fn expire_jobs(self: Arc<Self>) {
        let expire = |service: &Arc<Self>| {
            let expired = service.store.expired_jobs(service.settings.keep)?;
            expired.iter().try_for_each(|id| service.remove(id))
        };
        loop {
            self.run_periodic(expire).await;
        }
    }

    pub(super) async fn follow_operator(self: Arc<Self>) {
        let mut seen = None;
        loop {
            seen = self.run_periodic(move |service| service.apply_changes(seen)).await;
        }
    }

    /// Sleeps for one period, runs a task on a blocking thread, and logs its failure.
    async fn run_periodic<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Option<T> {
        sleep(PERIOD).await;
        let service = self.clone();
        let done = blocking(move || task(&service)).await;
        done.inspect_err(|error| {
            tracing::error!(error = format!("{error:#}"), "a periodic task failed")
        })
        .ok()
    }

    /// Returns the version of the store that it has acted on.
    pub(super) fn apply_changes(self: &Arc<Self>, seen: Option<i64>) -> Result<i64> {
        let began = Instant::now();
        let version = self.store.data_version()?;
        if seen == Some(version) {
            return Ok(version);
        }
        // A tenant that has been removed has no token either.
        let keys: HashMap<_, _> =
            self.store.tenants()?.into_iter().filter_map(|it| Some((it.id, it.key?))).collect();
        self.activities.close_revoked_connections(&keys, began);
        let is_revoked = |tenant| self.store.tenant(tenant).is_ok_and(|it| it.is_revoked());
        for job in self.active_jobs() {
            if !keys.contains_key(&job.tenant) && is_revoked(job.tenant) {
                self.stop(job, JobResult::revoked());
            }
        }
        for job in self.store.cancellations()?.iter().filter_map(|id| self.active(id)) {
            self.stop(job, JobResult::cancelled_by_operator());
        }
        self.dispatch();
        Ok(version)
    }
}
