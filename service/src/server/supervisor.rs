//! Runs one job in a worker process, from its start to its last report.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::Signal;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::sync::CancellationToken;

use super::dispatcher::ActiveJob;
use super::folder::make_private;
use super::monitor::{PERIOD, ResourceMonitor};
use super::process::Process;
use super::{Service, blocking, python, relay};
use crate::protocol::json_line;
use crate::store::jobs::{JobResult, StoredSubmission};
use crate::worker::{self, Assignment, MAX_REPORT_BYTES, Report};
use crate::{Event, Limit, Limits, State};

/// How long a worker gets to report its own time-out.
const GRACE: Duration = Duration::from_secs(3);
/// After `SIGTERM`, how long a worker gets to pass on its ranks' unfinished lines.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs a job to its end. When this returns, its process has gone. The error may be a
/// [`LimitExceeded`](crate::LimitExceeded).
pub async fn run(
    service: &Arc<Service>,
    job: &Arc<ActiveJob>,
    plan: StoredSubmission,
    limits: Limits,
) -> Result<JobResult> {
    let (time, has_live_input) = (plan.spec.time(&limits), plan.spec.live_input);
    let mut log = BufWriter::new(File::options().append(true).open(job.folder.log()).await?);
    let (mut child, socket) = start(service, job, plan, limits).await?;
    let process = Process(child.id().context("the worker has no number")?);
    let reports = child.stdout.take().context("the worker has no pipe")?;
    let (socket, input) = socket.into_split();

    let mut helpers = JoinSet::new();
    helpers.spawn(serve_relay_links(service.clone(), job.clone(), socket, limits));
    if has_live_input {
        *job.input.lock().unwrap() = Some(input);
    } else {
        helpers.spawn(feed(job.clone(), input));
    }
    let monitor = ResourceMonitor::new(service, job.tenant, process, (job.folder.clone(), limits));
    let over = CancellationToken::new();
    let reading = async {
        let mut reports = pin!(read_reports(reports, &mut log, job, (limits, time)));
        let reported = tokio::select! {
            reported = &mut reports => reported,
            result = job.stopped() => {
                process.signal(Signal::TERM);
                timeout(FLUSH_TIMEOUT, over.run_until_cancelled(reports)).await.ok();
                Ok(Some(result))
            }
            () = over.cancelled() => Ok(None),
        };
        over.cancel();
        reported
    };
    let (reported, watched) = tokio::join!(reading, watch(monitor, job, &over));

    process.signal(Signal::KILL);
    let mut stderr_text = String::new();
    if let Some(stderr) = child.stderr.take() {
        stderr.take(4096).read_to_string(&mut stderr_text).await.ok();
    }
    let status = child.wait().await?;
    log.flush().await?;
    watched.and(reported)?.map_or_else(|| explain_exit(status, &stderr_text, &limits), Ok)
}

async fn start(
    service: &Service,
    job: &ActiveJob,
    plan: StoredSubmission,
    limits: Limits,
) -> Result<(Child, UnixStream)> {
    let files = (0..).map(|index| job.folder.module(index));
    let assignment = Assignment {
        spec: plan.spec,
        modules: plan.modules.into_iter().zip(files).collect(),
        limits,
        scratch: job.folder.scratch(),
        tmp: job.folder.tmp(),
        // Each tenant has its own cache, so none can plant code for another, or learn from timing
        // what another has run.
        cache: service.state.join("cache").join(job.tenant.to_string()),
        python_cache: service.state.join("cache").join("python"),
        parent: std::process::id(),
    };
    let path = job.folder.assignment();
    let is_python = blocking(move || {
        make_private(&assignment.cache)?;
        make_private(&assignment.tmp)?;
        std::fs::write(path, serde_json::to_vec(&assignment)?)?;
        let is_python = python::is_script(&assignment.modules[0].1)?;
        if is_python {
            make_private(&assignment.python_cache)?;
        }
        anyhow::Ok(is_python)
    })
    .await?;
    if is_python {
        python::prepare(job).await?;
    }

    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    // The parent-death signal comes when the spawning thread exits, so this must not run on a
    // temporary blocking thread. The path names this very program, even after an upgrade has
    // replaced its file.
    let child = Command::new("/proc/self/exe")
        .arg0("rmpi-wasm")
        .arg(worker::COMMAND)
        .env_clear()
        .current_dir(job.folder.given())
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
    job: &ActiveJob,
    over: &CancellationToken,
) -> Result<()> {
    loop {
        let is_last = over.run_until_cancelled(sleep(PERIOD)).await.is_none();
        let check =
            move || (if is_last { monitor.measure().map(drop) } else { monitor.check() }, monitor);
        let seen;
        (seen, monitor) = blocking(check).await;
        *job.usage.lock().unwrap() = monitor.usage;
        if is_last || seen.is_err() {
            over.cancel();
            return seen;
        }
    }
}

/// Copies the worker's events to the log. Returns the end that it reports, or `None` if it dies
/// first.
async fn read_reports(
    reports: ChildStdout,
    log: &mut BufWriter<File>,
    job: &ActiveJob,
    (limits, time): (Limits, Duration),
) -> Result<Option<JobResult>> {
    let lines = FramedRead::new(reports, LinesCodec::new_with_max_length(MAX_REPORT_BYTES));
    let mut batches = lines.ready_chunks(64);
    let mut deadline = (Instant::now() + Duration::from_secs(limits.compile), Limit::Compile);
    let mut length = 0;
    loop {
        let batch = tokio::select! {
            biased;
            () = sleep_until(deadline.0) => bail!(limits.exceeded(deadline.1)),
            batch = batches.next() => batch,
        };
        let Some(batch) = batch else { return Ok(None) };
        for line in batch {
            // A worker that is killed may leave half a line.
            let Some(report) = line.ok().and_then(|line| serde_json::from_str(&line).ok()) else {
                return Ok(None);
            };
            match report {
                Report::Compiled if deadline.1 == Limit::Compile => {
                    deadline = (Instant::now() + time + GRACE, Limit::Time);
                }
                Report::Compiled | Report::Event(Event::End { .. }) => return Ok(None),
                Report::Event(event) => {
                    let line = json_line(&event);
                    length += line.len() as u64;
                    limits.check(Limit::Output, length)?;
                    log.write_all(&line).await?;
                }
                Report::Exceeded(limit) => bail!(limits.exceeded(limit)),
                Report::Ended { exit_status, limit, report } => {
                    let state = if exit_status == 0 { State::Succeeded } else { State::Failed };
                    return Ok(Some(JobResult { state, exit_status, limit, report }));
                }
            }
        }
        log.flush().await?;
        job.log_length.send_replace(Some(length));
    }
}

/// Explains a worker that has ended with no report.
fn explain_exit(status: ExitStatus, stderr_text: &str, limits: &Limits) -> Result<JobResult> {
    let limit = match status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::XFSZ) => Limit::Disk,
        Some(Signal::ABORT) if stderr_text.contains("memory allocation of") => Limit::Memory,
        _ => bail!("the worker ended with {status}: {stderr_text}"),
    };
    Ok(limits.exceeded(limit).into())
}

/// Sends the input that came with the job, if any did.
async fn feed(job: Arc<ActiveJob>, mut input: OwnedWriteHalf) {
    if let Ok(mut file) = File::open(job.folder.stdin()).await {
        // The job may end without reading it all.
        tokio::io::copy(&mut file, &mut input).await.ok();
    }
}

/// Serves each socket that the worker passes over as a connection to its tenant's namespace in the
/// relay.
///
/// A worker has no network. The service knows whose worker it is, so no token enters the worker.
async fn serve_relay_links(
    service: Arc<Service>,
    job: Arc<ActiveJob>,
    socket: OwnedReadHalf,
    limits: Limits,
) {
    let (socket, mut links) = (socket.as_ref(), JoinSet::new());
    while let Ok(link) = socket.async_io(Interest::READABLE, || receive_link(socket)).await {
        let (service, namespace) = (service.clone(), relay::namespace_of(job.tenant));
        links.spawn(async move { service.hub.serve(link, |_| Ok(namespace)).await });
        // The job and each job that it spawns need one, and those of ended jobs take a moment to
        // close.
        while links.try_join_next().is_some() {}
        if links.len() as u64 > 2 * limits.ranks {
            links.join_next().await;
        }
    }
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
