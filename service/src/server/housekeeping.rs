//! Periodic tasks: applies the operator's changes to tenants, and removes expired jobs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use super::folder::remove_tree;
use super::{Service, blocking};
use crate::store::jobs::JobResult;

const PERIOD: Duration = Duration::from_millis(250);

impl Service {
    pub(super) fn remove(&self, id: &str) -> Result<()> {
        // In this order, a crash leaves a folder that the next start removes.
        self.store.remove_job(id)?;
        Ok(remove_tree(&self.folder(id).0)?)
    }

    /// Removes the folders of submissions and removals that were cut short.
    pub(super) fn remove_orphans(&self) -> Result<()> {
        for entry in std::fs::read_dir(self.state.join("jobs"))? {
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
    fn apply_changes(self: &Arc<Self>, seen: Option<i64>) -> Result<i64> {
        let version = self.store.data_version()?;
        if seen == Some(version) {
            return Ok(version);
        }
        for tenant in self.store.tenants()? {
            self.activities.close_revoked_connections(&tenant);
            if tenant.is_revoked() {
                let jobs = self.active_jobs().into_iter().filter(|job| job.tenant == tenant.id);
                jobs.for_each(|job| self.stop(job, JobResult::revoked()));
            }
        }
        self.dispatch();
        Ok(version)
    }
}
