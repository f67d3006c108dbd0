//! Runs one node of a job in a worker process on this machine, from its start to its last report.

mod fair_share;
mod monitor;
mod process;
mod python;

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::fair_share::Shares;
use self::monitor::{PERIOD, ResourceMonitor};
pub use self::process::Process;
pub use self::python::is_script;
use crate::blocking::blocking;
use crate::folder::{Folder, make_private};
use crate::protocol::json_line;
use crate::result::{JobResult, Usage};
use crate::store::TenantId;
use crate::store::jobs::StoredSubmission;
use crate::worker::{self, Assignment, MAX_REPORT_BYTES, Report};
use crate::{Event, Limit, Limits, State};

/// How long a worker gets to report its own time-out.
const GRACE: Duration = Duration::from_secs(3);
/// After `SIGTERM`, how long a worker gets to pass on its ranks' unfinished lines.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// What the workers of one process share.
pub struct Machine {
    cores: usize,
    shares: Mutex<Shares>,
    /// The folder for compiled code.
    cache: PathBuf,
}

/// What a worker is to run.
pub struct Task {
    pub folder: Folder,
    pub plan: StoredSubmission,
    pub limits: Limits,
    pub tenant: TenantId,
    /// The name of its allocation on a cluster.
    pub allocation: Option<String>,
}

/// The job's side of a worker: the service itself, or a node's connection to it.
pub trait Owner: Send + Sync + 'static {
    /// Takes the worker's standard input.
    fn started(self: &Arc<Self>, input: OwnedWriteHalf);
    /// Returns once all of the job's nodes have compiled, as this one has.
    fn compiled(&self) -> impl Future<Output = ()> + Send;
    /// Takes whole lines for the log.
    fn log(&self, lines: Vec<u8>) -> impl Future<Output = Result<()>> + Send;
    fn trace(&self, piece: Vec<u8>) -> impl Future<Output = Result<()>> + Send;
    fn used(&self, usage: Usage);
    /// Connects a socket to the tenant's namespace in the relay, until either end closes.
    fn serve_link(&self, link: UnixStream) -> impl Future<Output = ()> + Send;
    /// Returns once the worker is to be stopped.
    fn stopped(&self) -> impl Future<Output = ()> + Send;
}

/// How a worker has ended, within its limits.
pub enum End {
    Reported(JobResult),
    /// Its owner has stopped it.
    Stopped,
    /// Somebody else has sent it a signal to end.
    Terminated,
}

impl Machine {
    pub fn new(cache: PathBuf) -> Result<Arc<Self>> {
        let cores = std::thread::available_parallelism()?.get();
        let shares = Shares::new(cores, std::time::Instant::now()).into();
        Ok(Arc::new(Self { cores, shares, cache }))
    }

    /// Runs a worker to its end. When this returns, its process has gone. The error may be a
    /// [`LimitExceeded`](crate::LimitExceeded).
    pub async fn run(self: &Arc<Self>, task: &Task, owner: &Arc<impl Owner>) -> Result<End> {
        tokio::select! {
            biased;
            () = owner.stopped() => return Ok(End::Stopped),
            prepared = self.prepare(task) => prepared?,
        }
        let (mut child, socket) = start(&task.folder)?;
        let process = Process(child.id().context("the worker has no number")?);
        let reports = child.stdout.take().context("the worker has no pipe")?;
        let (socket, input) = socket.into_split();
        let links = serve_relay_links(owner.clone(), socket, task.limits);
        let _links = AbortOnDropHandle::new(tokio::spawn(links));
        owner.started(input);

        let monitor =
            ResourceMonitor::new(self, task.tenant, process, (task.folder.clone(), task.limits));
        let over = CancellationToken::new();
        let reading = async {
            let mut reports = pin!(read_reports(reports, &**owner, task));
            let reported = tokio::select! {
                reported = &mut reports => reported,
                () = owner.stopped() => {
                    process.signal(Signal::TERM);
                    timeout(FLUSH_TIMEOUT, over.run_until_cancelled(reports)).await.ok();
                    Ok(Some(End::Stopped))
                }
                () = over.cancelled() => Ok(None),
            };
            over.cancel();
            reported
        };
        let (reported, watched) = tokio::join!(reading, watch(monitor, &**owner, &over));

        process.signal(Signal::KILL);
        let mut stderr_text = String::new();
        if let Some(stderr) = child.stderr.take() {
            stderr.take(4096).read_to_string(&mut stderr_text).await.ok();
        }
        let status = child.wait().await?;
        watched.and(reported)?.map_or_else(|| explain_exit(status, &stderr_text, &task.limits), Ok)
    }

    /// Makes the worker's assignment and folders.
    async fn prepare(
        &self,
        Task { folder, plan, limits, tenant, allocation }: &Task,
    ) -> Result<()> {
        let files = (0..).map(|index| folder.module(index));
        let assignment = Assignment {
            spec: plan.spec.clone(),
            modules: plan.modules.iter().cloned().zip(files).collect(),
            limits: *limits,
            allocation: allocation.clone(),
            scratch: folder.scratch(),
            tmp: folder.tmp(),
            // Each tenant has its own cache, so none can plant code for another, or learn from timing
            // what another has run.
            cache: self.cache.join(tenant.to_string()),
            python_cache: self.cache.join("python"),
            parent: std::process::id(),
        };
        // These few small writes are not left to a thread, which could outlast a stopped job's folder.
        make_private(&assignment.cache)?;
        make_private(&assignment.tmp)?;
        std::fs::write(folder.assignment(), serde_json::to_vec(&assignment)?)?;
        if is_script(&folder.module(0))? {
            make_private(&assignment.python_cache)?;
            python::prepare(folder).await?;
        }
        Ok(())
    }
}

fn start(folder: &Folder) -> Result<(Child, UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    // The parent-death signal comes when the spawning thread exits, so this must not run on a
    // temporary blocking thread. The path names this very program, even after an upgrade has
    // replaced its file.
    let child = Command::new("/proc/self/exe")
        .arg0("rmpi-wasm")
        .arg(worker::COMMAND)
        .env_clear()
        .current_dir(folder.given())
        .process_group(0)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    Ok((child, UnixStream::from_std(ours)?))
}

/// Samples the job until it is over, or has exceeded a limit.
async fn watch(
    mut monitor: ResourceMonitor,
    owner: &impl Owner,
    over: &CancellationToken,
) -> Result<()> {
    loop {
        let is_last = over.run_until_cancelled(sleep(PERIOD)).await.is_none();
        let check =
            move || (if is_last { monitor.measure().map(drop) } else { monitor.check() }, monitor);
        let seen;
        (seen, monitor) = blocking(check).await;
        owner.used(monitor.usage);
        if is_last || seen.is_err() {
            over.cancel();
            return seen;
        }
    }
}

/// Passes the worker's events on. Returns the end that it reports, or `None` if it dies first.
async fn read_reports(
    reports: ChildStdout,
    owner: &impl Owner,
    Task { plan, limits, .. }: &Task,
) -> Result<Option<End>> {
    let lines = FramedRead::new(reports, LinesCodec::new_with_max_length(MAX_REPORT_BYTES));
    let mut batches = lines.ready_chunks(64);
    let mut deadline = (Instant::now() + Duration::from_secs(limits.compile), Limit::Compile);
    loop {
        let batch = tokio::select! {
            biased;
            () = sleep_until(deadline.0) => bail!(limits.exceeded(deadline.1)),
            batch = batches.next() => batch,
        };
        let Some(batch) = batch else { return Ok(None) };
        let (mut events, mut end) = (Vec::new(), None);
        for line in batch {
            // A worker that is killed may leave half a line.
            match line.ok().and_then(|line| serde_json::from_str(&line).ok()) {
                Some(Report::Compiled) if deadline.1 == Limit::Compile => {
                    owner.compiled().await;
                    deadline = (Instant::now() + plan.spec.time(limits) + GRACE, Limit::Time);
                }
                None | Some(Report::Compiled | Report::Event(Event::End { .. })) => {
                    end = Some(Ok(None))
                }
                Some(Report::Event(event)) => events.extend(json_line(&event)),
                Some(Report::Trace(piece)) => owner.trace(piece.into_bytes()?).await?,
                Some(Report::Terminated) => end = Some(Ok(Some(End::Terminated))),
                Some(Report::Exceeded(limit)) => end = Some(Err(limits.exceeded(limit).into())),
                Some(Report::Ended { exit_status, limit, report }) => {
                    let state = if exit_status == 0 { State::Succeeded } else { State::Failed };
                    let result = JobResult { state, exit_status, limit, report };
                    end = Some(Ok(Some(End::Reported(result))));
                }
            }
            if end.is_some() {
                break;
            }
        }
        if !events.is_empty() {
            owner.log(events).await?;
        }
        if let Some(end) = end {
            return end;
        }
    }
}

/// Explains a worker that has ended with no report.
fn explain_exit(status: ExitStatus, stderr_text: &str, limits: &Limits) -> Result<End> {
    let limit = match status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::TERM) => return Ok(End::Terminated),
        Some(Signal::XFSZ) => Limit::Disk,
        Some(Signal::ABORT) if stderr_text.contains("memory allocation of") => Limit::Memory,
        _ => bail!("the worker ended with {status}: {stderr_text}"),
    };
    bail!(limits.exceeded(limit))
}

/// Serves each socket that the worker passes over as a connection to its tenant's namespace in the
/// relay.
///
/// A worker has no network. Its owner knows whose worker it is, so no token enters the worker.
async fn serve_relay_links(owner: Arc<impl Owner>, socket: OwnedReadHalf, limits: Limits) {
    let (socket, mut links) = (socket.as_ref(), JoinSet::new());
    while let Ok(link) = socket.async_io(Interest::READABLE, || receive_link(socket)).await {
        let owner = owner.clone();
        links.spawn(async move { owner.serve_link(link).await });
        while links.try_join_next().is_some() {}
        if links.len() as u64 > max_links(&limits) {
            links.join_next().await;
        }
    }
}

/// The job and each job that it spawns need one, and those of ended jobs take a moment to close.
pub fn max_links(limits: &Limits) -> u64 {
    2 * limits.ranks
}

fn receive_link(socket: &UnixStream) -> io::Result<UnixStream> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let passed = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    };
    let link = std::os::unix::net::UnixStream::from(passed.ok_or(io::ErrorKind::UnexpectedEof)?);
    link.set_nonblocking(true)?;
    UnixStream::from_std(link)
}
