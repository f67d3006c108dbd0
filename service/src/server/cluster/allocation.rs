//! One request to a scheduler for a job's nodes: its credential, and its release.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::Run;
use crate::blocking::blocking;
use crate::channel::Stream;
use crate::protocol::random_name;
use crate::server::Service;
use crate::store::TenantId;
use crate::supervisor::max_links;

/// How long nodes that have ended get to exit, so that the scheduler records a completed job and
/// not a cancelled one.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RELEASE_PAUSE: Duration = Duration::from_secs(30);

/// How an allocation has ended, with the scheduler's words for the service's log.
#[derive(Clone)]
pub enum AllocationEnd {
    /// The scheduler will not grant it. The tenant may be told the `reason`.
    Refused { reason: String, words: String },
    /// The scheduler, or a machine that it chose, cannot be reached for now.
    Unreachable(String),
    /// Its processes have ended, if they ever started.
    Over(String),
}

/// What a job's credential admits to, for as long as its allocation lasts.
pub struct Admission {
    pub tenant: TenantId,
    /// For each node, whether it has come. A second process in its place is refused.
    claimed: Mutex<Vec<bool>>,
    pub arrivals: mpsc::UnboundedSender<(u32, Stream)>,
    /// Bounds the connections to the relay.
    pub links: Arc<Semaphore>,
    pub revoked: CancellationToken,
}

impl Admission {
    pub fn claim(&self, node: u32) -> bool {
        let mut claimed = self.claimed.lock().unwrap();
        claimed.get_mut(node as usize).is_some_and(|claimed| !std::mem::replace(claimed, true))
    }
}

/// By their hashes. They are kept only in memory, so a restart revokes them all.
#[derive(Default)]
pub struct Credentials(Mutex<HashMap<blake3::Hash, Weak<Admission>>>);

impl Credentials {
    pub fn find(&self, credential: &str) -> Option<Arc<Admission>> {
        let admission = self.0.lock().unwrap().get(&blake3::hash(credential.as_bytes()))?.upgrade();
        admission.filter(|it| !it.revoked.is_cancelled())
    }

    fn issue(&self, admission: &Arc<Admission>) -> String {
        let (credential, mut all) = (random_name::<32>(), self.0.lock().unwrap());
        all.retain(|_, admission| admission.strong_count() > 0);
        all.insert(blake3::hash(credential.as_bytes()), Arc::downgrade(admission));
        credential
    }
}

/// Dropping it revokes its credential, and releases it in the background.
pub struct Allocation {
    pub name: String,
    pub arrivals: mpsc::UnboundedReceiver<(u32, Stream)>,
    /// Whether its nodes are exiting by themselves.
    pub is_exiting: bool,
    service: Arc<Service>,
    admission: Arc<Admission>,
    end: watch::Receiver<Option<AllocationEnd>>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Allocation {
    /// `allocate` takes the name and the credential, starts the nodes, and lasts as long as they do.
    pub async fn request(
        Run { service, job, plan, limits }: &Run,
        allocate: impl FnOnce(String, String) -> BoxFuture<'static, AllocationEnd>,
    ) -> Result<Self> {
        let name = format!("rmpi-{}-{}", job.id, random_name::<4>());
        let (owner, recorded) = (service.clone(), name.clone());
        blocking(move || owner.store.add_allocation(&recorded, owner.cluster.name())).await?;

        let (nodes, (sender, arrivals)) = (plan.spec.own_nodes(), mpsc::unbounded_channel());
        let links = (max_links(limits) + 1).saturating_mul(nodes.into());
        let admission = Arc::new(Admission {
            tenant: job.tenant,
            claimed: vec![false; nodes as usize].into(),
            arrivals: sender,
            links: Semaphore::new(Semaphore::MAX_PERMITS.min(links as usize)).into(),
            revoked: CancellationToken::new(),
        });
        info!(job = job.id, allocation = name, nodes, "allocation requested");
        let lasting = allocate(name.clone(), service.credentials.issue(&admission));
        let (ended, end) = watch::channel(None);
        let task = tokio::spawn(async move { drop(ended.send_replace(Some(lasting.await))) });
        let (service, task) = (service.clone(), Some(AbortOnDropHandle::new(task)));
        Ok(Self { name, arrivals, is_exiting: false, service, admission, end, task })
    }

    pub fn ended(&self) -> impl Future<Output = AllocationEnd> + use<> {
        let mut end = self.end.clone();
        async move {
            let end = end.wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
            end.unwrap_or(AllocationEnd::Over("it was given up".into()))
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.admission.revoked.cancel();
        let (service, name, task) = (self.service.clone(), self.name.clone(), self.task.take());
        let (mut ended, is_exiting) = (Box::pin(self.ended()), self.is_exiting);
        self.service.work.spawn(async move {
            // A release may overtake a request that is still on its way to the scheduler. So it is
            // repeated until the request has ended, and once more after that.
            let mut patience = if is_exiting { EXIT_TIMEOUT } else { Duration::ZERO };
            for _ in 0..10 {
                if timeout(patience, &mut ended).await.is_ok() {
                    break;
                }
                service.cluster.release(&name).await.ok();
                patience = Duration::from_secs(1);
            }
            drop(task);
            service.release(name).await;
        });
    }
}

impl Service {
    /// Releases an allocation, for as long as that takes, and then forgets it.
    async fn release(self: Arc<Self>, allocation: String) {
        let mut pause = Duration::from_secs(1);
        loop {
            let (service, name) = (self.clone(), allocation.clone());
            let release = async {
                self.cluster.release(&allocation).await?;
                blocking(move || service.store.remove_allocation(&name)).await
            };
            let Err(error) = release.await else { return info!(allocation, "allocation released") };
            warn!(allocation, error = format!("{error:#}"), "cannot release an allocation yet");
            // The next start tries again.
            if self.draining.run_until_cancelled(sleep(pause)).await.is_none() {
                return;
            }
            pause = MAX_RELEASE_PAUSE.min(2 * pause);
        }
    }

    /// Releases the allocations that a crash has left. Call it before any job starts.
    pub(in crate::server) fn release_leftovers(self: &Arc<Self>) -> Result<()> {
        for (allocation, cluster) in self.store.allocations()? {
            if cluster == self.cluster.name() {
                self.work.spawn(self.clone().release(allocation));
            } else {
                warn!(allocation, cluster, "an allocation may be left on another kind of cluster");
            }
        }
        Ok(())
    }
}
