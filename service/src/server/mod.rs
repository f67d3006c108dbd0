//! The service: one process that takes jobs over HTTP, and runs each in a process of its own.

mod active;
mod admission;
mod api;
mod cluster;
mod dispatcher;
mod error;
mod fetches;
mod housekeeping;
mod listener;
mod log;
mod metrics;
mod queue;
mod relay;
mod returned;
mod running_files;

use std::fs::File;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::http::StatusCode;
use procfs_core::{FromRead, Meminfo};
use rmpi_relay::{Hub, Origins};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use self::admission::Activities;
use self::cluster::{Cluster, Credentials};
pub use self::cluster::{ClusterSettings, Scheduler};
use self::dispatcher::Jobs;
use self::error::ApiError;
use self::fetches::Fetches;
use self::listener::Tls;
use self::metrics::Metrics;
use self::queue::Capacity;
use crate::Store;
use crate::folder::{Folder, StateFolder, make_private};
use crate::result::JobResult;

/// How many jobs a cluster's scheduler has at once, by default.
const CLUSTER_SLOTS: u64 = 256;
/// Idle threads take turns at work. With Tokio's 10 s, a busy service would keep all that it has ever
/// needed at once, and their stacks.
const IDLE_THREAD_TIME: Duration = Duration::from_millis(100);
/// At shutdown, how long to wait for jobs' ends to be recorded, and then for the last responses.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// How to run the service.
pub struct Settings {
    /// Where to listen.
    pub listen: SocketAddr,
    /// The folder with all that it keeps.
    pub state: PathBuf,
    /// For HTTPS: the PEM files of a certificate chain, and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// The origins whose pages may use the relay, besides loopback ones.
    pub origins: Vec<String>,
    /// Who may read the metrics, besides loopback addresses.
    pub metrics_peers: Vec<IpAddr>,
    /// How many jobs run at once. By default, four for each core, or 256 on a cluster.
    pub slots: Option<u64>,
    /// What their limits on memory may add up to. By default, three quarters of the machine's, or any sum on a cluster.
    pub memory: Option<u64>,
    /// How long a job is kept after its end.
    pub keep: Duration,
    /// How long running jobs get to end when the service stops.
    pub drain: Duration,
    /// Where jobs run, if not on this machine.
    pub cluster: Option<ClusterSettings>,
}

/// What all of the service's tasks share.
struct Service {
    settings: Settings,
    /// Its path is absolute.
    state: StateFolder,
    store: Store,
    jobs: Mutex<Jobs>,
    cluster: Box<dyn Cluster>,
    credentials: Credentials,
    fetches: Fetches,
    activities: Arc<Activities>,
    hub: Hub,
    origins: Origins,
    metrics: Metrics,
    /// The tasks that run jobs, record their ends and release their allocations.
    work: TaskTracker,
    connections: TaskTracker,
    /// Once this is cancelled, no job is accepted or started.
    draining: CancellationToken,
    /// Once this is cancelled, no request is served.
    closing: CancellationToken,
}

/// Serves until SIGTERM or SIGINT, and logs to stderr. `listening` is told the URL.
pub fn serve(settings: Settings, listening: impl FnOnce(&str)) -> Result<()> {
    let tls = settings.tls.clone().map(Tls::load).transpose()?;
    let store = Store::create(&settings.state)?;
    let state = StateFolder(settings.state.canonicalize()?);
    let _lock = lock(&state)?;

    // Sampling a job's usage must never wait for a thread behind slow uploads.
    let mut runtime = Builder::new_multi_thread();
    runtime.max_blocking_threads(1 << 14).thread_keep_alive(IDLE_THREAD_TIME).enable_all();
    let runtime = runtime.build()?;
    let served = runtime.block_on(async {
        let address = settings.listen;
        let socket = rmpi_relay::bind(address);
        let socket = socket.with_context(|| format!("cannot listen on {address}"))?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", socket.local_addr()?);
        let service = Arc::new(Service::new(settings, (store, state), &url).await?);
        let (mut term, mut int) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut signalled = async || tokio::select! { _ = term.recv() => (), _ = int.recv() => () };
        tokio::spawn(listener::reload_on(signal(SignalKind::hangup())?, tls.clone()));

        let log = tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false);
        log.with_target(false).log_internal_errors(false).with_writer(std::io::stderr).init();
        if tls.is_none() && !address.ip().is_loopback() {
            warn!("without --cert and --key, tokens and jobs cross the network unencrypted");
        }
        if !service.has_cluster() && !crate::worker::has_landlock() {
            warn!("the kernel lacks Landlock 2, so only WASI keeps jobs from other files");
        }
        service.remove_orphans()?;
        service.release_leftovers()?;
        service.recover().await?;
        // This also starts the queued jobs, but for those that the operator has cancelled meanwhile.
        service.apply_changes(None)?;

        let routes = api::routes(&service);
        let accepting = tokio::spawn(listener::accept(service.clone(), socket, tls, routes));
        tokio::spawn(service.clone().follow_operator());
        tokio::spawn(service.clone().expire_jobs());
        info!(url, "listening");
        listening(&url);

        signalled().await;
        service.drain(signalled()).await;
        tokio::select! { () = service.fetches.settle() => {}, () = signalled() => {} }
        accepting.abort();
        service.closing.cancel();
        service.connections.close();
        timeout(SHUTDOWN_TIMEOUT, service.connections.wait()).await.ok();
        info!("stopped");
        Ok(())
    });
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    served
}

/// An operator's command may hold the lock for a moment.
fn lock(state: &StateFolder) -> Result<File> {
    for _ in 0..20 {
        if let Some(lock) = state.try_lock()? {
            return Ok(lock);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    bail!("another service runs on {}", state.0.display())
}

impl Service {
    async fn new(
        settings: Settings,
        (store, state): (Store, StateFolder),
        url: &str,
    ) -> Result<Self> {
        ensure!(state.0.to_str().is_some(), "the path {:?} is not UTF-8", state.0);
        make_private(&state.jobs())?;
        let (jobs, memory) = match settings.cluster {
            Some(_) => (CLUSTER_SLOTS, u64::MAX),
            None => (
                4 * std::thread::available_parallelism()?.get() as u64,
                Meminfo::from_file("/proc/meminfo")?.mem_total / 4 * 3,
            ),
        };
        let capacity = Capacity {
            jobs: settings.slots.unwrap_or(jobs),
            memory: settings.memory.unwrap_or(memory),
        };
        // Each tenant has a limit of its own on connections.
        let relay_limits = rmpi_relay::Limits { connections: usize::MAX, ..Default::default() };
        Ok(Self {
            origins: Origins::new(&settings.origins)?,
            cluster: cluster::open(settings.cluster.as_ref(), state.cache(), url).await?,
            credentials: Credentials::default(),
            fetches: Fetches::default(),
            settings,
            state,
            store,
            jobs: Jobs::new(capacity).into(),
            activities: Arc::default(),
            hub: Hub::new(relay_limits),
            metrics: Metrics::new(),
            work: TaskTracker::new(),
            connections: TaskTracker::new(),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
        })
    }

    fn jobs(&self) -> MutexGuard<'_, Jobs> {
        self.jobs.lock().unwrap()
    }

    fn folder(&self, id: &str) -> Folder {
        self.state.job(id)
    }

    fn has_cluster(&self) -> bool {
        self.settings.cluster.is_some()
    }

    fn check_is_open(&self) -> Result<(), ApiError> {
        let error = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the service is stopping");
        (!self.draining.is_cancelled()).then_some(()).ok_or_else(error)
    }

    /// Lets the running jobs finish, until the drain time is up or `hurry` completes. Queued jobs
    /// stay queued.
    async fn drain(&self, hurry: impl Future<Output = ()>) {
        self.draining.cancel();
        info!(running = self.jobs().queue.counts().1, "draining");
        self.work.close();
        tokio::select! {
            () = self.work.wait() => return,
            () = sleep(self.settings.drain) => {}
            () = hurry => {}
        }
        let running = self.active_jobs().into_iter().filter(|job| job.files.get().is_some());
        running.for_each(|job| job.stop_running(JobResult::service_stopped()));
        timeout(SHUTDOWN_TIMEOUT, self.work.wait()).await.ok();
    }
}
