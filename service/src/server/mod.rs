//! The service: one process that takes jobs over HTTP, and runs each in a process of its own.

mod admission;
mod api;
mod dispatcher;
mod error;
mod fair_share;
mod folder;
mod housekeeping;
mod listener;
mod metrics;
mod monitor;
mod process;
mod python;
mod queue;
mod relay;
mod supervisor;

use std::fs::File;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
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
use self::dispatcher::Jobs;
use self::error::ApiError;
use self::fair_share::Shares;
use self::folder::{Folder, make_private};
use self::metrics::Metrics;
use self::queue::Capacity;
use crate::Store;
use crate::store::jobs::JobResult;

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
    /// How many jobs run at once. By default, four for each core.
    pub slots: Option<u64>,
    /// What their limits on memory may add up to. By default, three quarters of the machine's.
    pub memory: Option<u64>,
    /// How long a job is kept after its end.
    pub keep: Duration,
    /// How long running jobs get to end when the service stops.
    pub drain: Duration,
}

/// What all of the service's tasks share.
struct Service {
    settings: Settings,
    /// The state folder's absolute path.
    state: PathBuf,
    cores: usize,
    store: Store,
    jobs: Mutex<Jobs>,
    shares: Mutex<Shares>,
    activities: Arc<Activities>,
    hub: Hub,
    origins: Origins,
    metrics: Metrics,
    /// The tasks that run jobs and record their ends.
    work: TaskTracker,
    connections: TaskTracker,
    /// Once this is cancelled, no job is accepted or started.
    draining: CancellationToken,
    /// Once this is cancelled, no request is served.
    closing: CancellationToken,
}

/// Serves until SIGTERM or SIGINT, and logs to stderr. `listening` is told the URL.
pub fn serve(settings: Settings, listening: impl FnOnce(&str)) -> Result<()> {
    let tls = settings.tls.as_ref().map(|(chain, key)| rmpi_relay::acceptor(chain, key));
    let tls = tls.transpose()?;
    let service = Arc::new(Service::new(settings)?);
    let lock = File::create(service.state.join("lock"))?;
    ensure!(lock.try_lock().is_ok(), "another service runs on {}", service.state.display());

    // Sampling a job's usage must never wait for a thread behind slow uploads.
    let runtime = Builder::new_multi_thread().max_blocking_threads(1 << 14).enable_all().build()?;
    let served = runtime.block_on(async {
        let address = service.settings.listen;
        let socket = rmpi_relay::bind(address);
        let socket = socket.with_context(|| format!("cannot listen on {address}"))?;
        let (mut term, mut int) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut signalled = async || tokio::select! { _ = term.recv() => (), _ = int.recv() => () };

        let log = tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false);
        log.with_target(false).log_internal_errors(false).with_writer(std::io::stderr).init();
        if tls.is_none() && !address.ip().is_loopback() {
            warn!("without --cert and --key, tokens and jobs cross the network unencrypted");
        }
        if !crate::worker::has_landlock() {
            warn!("the kernel lacks Landlock 2, so only WASI keeps jobs from other files");
        }
        service.remove_orphans()?;
        service.recover().await?;
        service.dispatch();

        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", socket.local_addr()?);
        let routes = api::routes(&service);
        let accepting = tokio::spawn(listener::accept(service.clone(), socket, tls, routes));
        tokio::spawn(service.clone().follow_operator());
        tokio::spawn(service.clone().expire_jobs());
        info!(url, "listening");
        listening(&url);

        signalled().await;
        service.drain(signalled()).await;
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

impl Service {
    fn new(settings: Settings) -> Result<Self> {
        let store = Store::create(&settings.state)?;
        let state = settings.state.canonicalize()?;
        ensure!(state.to_str().is_some(), "the path {state:?} is not UTF-8");
        make_private(&state.join("jobs"))?;
        let cores = std::thread::available_parallelism()?.get();
        let capacity = Capacity {
            jobs: settings.slots.unwrap_or(4 * cores as u64),
            memory: match settings.memory {
                Some(bytes) => bytes,
                None => Meminfo::from_file("/proc/meminfo")?.mem_total / 4 * 3,
            },
        };
        // Each tenant has a limit of its own on connections.
        let relay_limits = rmpi_relay::Limits { connections: usize::MAX, ..Default::default() };
        Ok(Self {
            origins: Origins::new(&settings.origins)?,
            settings,
            state,
            cores,
            store,
            jobs: Jobs::new(capacity).into(),
            shares: Shares::new(cores, Instant::now()).into(),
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
        Folder(self.state.join("jobs").join(id))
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
        self.active_jobs().iter().for_each(|job| job.stop_running(JobResult::interrupted()));
        timeout(SHUTDOWN_TIMEOUT, self.work.wait()).await.ok();
    }
}

/// Does work that may block on a thread of its own, to its end even if the future is dropped.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}
