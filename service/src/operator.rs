//! The operator's commands that may have to wait for a running service. They reach it through the
//! database, which it watches.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::folder::{StateFolder, remove_tree};
use crate::{Job, Store};

const POLL_PERIOD: Duration = Duration::from_millis(50);
const TIMEOUT: Duration = Duration::from_secs(60);

/// Cancels any tenant's job, and returns it with its tenant's name. If no service runs, the job
/// ends only when one starts.
pub fn cancel_job(state: &Path, id: &str) -> Result<(String, Job)> {
    let store = Store::open(state)?;
    let find = || {
        let found = store.all_jobs(None, Some(id))?.pop();
        found.with_context(|| format!("there is no job {id:?}, or no longer"))
    };
    store.request_cancellation(id)?;
    wait_for_service(&StateFolder(state.into()), || Ok(find()?.1.state.has_ended()))?;
    find()
}

/// Revokes a tenant, and deletes it with all its jobs, files and compiled code.
pub fn remove_tenant(state: &Path, name: &str) -> Result<()> {
    let (store, state) = (Store::open(state)?, StateFolder(state.into()));
    let tenant = store.tenant_named(name)?.id;
    store.revoke(name)?;
    let is_idle = || Ok(store.unfinished_jobs()?.iter().all(|job| job.1 != tenant));
    let _keeps_service_out = wait_for_service(&state, is_idle)?;
    // In this order, a failure leaves the tenant for another try, or a folder that the service's
    // next start removes.
    for (_, job) in store.all_jobs(Some(name), None)? {
        store.remove_job(&job.id)?;
        remove_tree(&state.job(&job.id).0)?;
    }
    remove_tree(&state.cache().join(tenant.to_string()))?;
    store.remove_tenant(tenant)
}

/// Waits until something holds, or no service runs. It then returns the lock that a service needs.
fn wait_for_service(
    state: &StateFolder,
    is_done: impl Fn() -> Result<bool>,
) -> Result<Option<std::fs::File>> {
    let began = Instant::now();
    while !is_done()? {
        if let Some(lock) = state.try_lock()? {
            return Ok(Some(lock));
        }
        ensure!(began.elapsed() < TIMEOUT, "the service has not acted in {} s", TIMEOUT.as_secs());
        sleep(POLL_PERIOD);
    }
    Ok(None)
}
