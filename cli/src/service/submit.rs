//! `rmpi-wasm submit`.

use std::io::{self, IsTerminal, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use rmpi_service::{Client, Spec, Submission};
use rmpi_wasm::trace::{NodeTrace, Trace};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::follow::Follower;
use super::jobs::fetch;
use super::{ServerOption, print};
use crate::debugging::{TraceOptions, local_sources};
use crate::options::{JobOptions, RankCount, time};
use crate::report;
use crate::run::FILE_LOST;
use crate::signals::{FLUSH_TIMEOUT, termination_signals};

/// How long to read a detached job's stdin before telling the user what `submit` is waiting for.
const STDIN_HINT_DELAY: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct SubmitOptions {
    #[command(flatten)]
    server: ServerOption,

    #[command(flatten)]
    count: RankCount,

    #[command(flatten)]
    job: JobOptions,

    /// Copy a file or a folder into the job's own, under the path NAME if one is given
    #[arg(short, long, value_name = "PATH[::NAME]")]
    input: Vec<String>,

    /// Save the files that the job makes or changes in this folder
    #[arg(short, long, value_name = "DIR", conflicts_with = "detach")]
    output: Option<PathBuf>,

    /// Print the job's id once it is accepted, and leave it to run
    #[arg(long, conflicts_with_all = ["trace", "profile"])]
    detach: bool,

    /// Send this file as rank 0's standard input, or with - all of your own
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,

    /// How long to try again while the service is down or stopping, as in a restart
    #[arg(long, value_name = "TIME", default_value = "90s", value_parser = time)]
    retry: Duration,

    #[command(flatten)]
    tracing: TraceOptions,

    /// Spread the ranks over this many machines of the service's cluster, or with --job be one of them
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Several nodes")]
    nodes: u32,

    /// The name by which the job's other nodes find this one at the service's relay
    #[arg(long = "job", value_name = "NAME", help_heading = "Several nodes")]
    job_name: Option<String>,

    /// Which node this is [default: the order of arrival]
    #[arg(long, value_name = "INDEX", help_heading = "Several nodes")]
    node: Option<u32>,
}

/// Submits the job, and returns its exit status.
pub fn submit(options: SubmitOptions) -> Result<u8> {
    let client = options.server.client()?;
    let recording = options.tracing.recording()?;
    let mut submission = options.submission(&client)?;
    submission.spec.trace = recording.is_some();
    let id = client.submit(&submission, options.retry, |error| options.say_waiting(error))?.id;
    if options.detach {
        return print(id).map(|()| 0);
    }
    let signalled = cancel_on_signal(&client, &id)?;

    let (tag_output, sends_input) = (options.job.tag_output, submission.spec.live_input);
    let (status, job) = Follower { client: &client, id: &id, tag_output, sends_input }.follow()?;
    // The job's end may come before the answer to its cancellation.
    if let Some(&signal) = signalled.get() {
        emulate_default_handler(signal)?;
    }
    let Some(job) = job else { return client.cancel(&id).map(|_| status) };

    let files = match &options.output {
        _ if job.files == 0 => Ok(()),
        Some(folder) => options
            .retry(&client, |client| fetch(client, &id, Vec::new(), folder).map(drop))
            .with_context(|| format!("`rmpi-wasm job fetch {id}` tries again")),
        None => {
            report(format_args!("the job has made files: `rmpi-wasm job fetch {id}` saves them"));
            Ok(())
        }
    };
    let nodes = submission.spec.own_nodes();
    let trace =
        recording.map_or(Ok(()), |it| it.deliver_trace(options.trace(&client, &id, nodes)?));
    let lost: Vec<_> = [files, trace].into_iter().filter_map(Result::err).collect();
    lost.iter().for_each(|error| report(format_args!("{error:#}")));
    Ok(if status == 0 && !lost.is_empty() { FILE_LOST } else { status })
}

impl SubmitOptions {
    fn say_waiting(&self, error: &anyhow::Error) {
        let time = humantime::format_duration(self.retry);
        report(format_args!("{error}; trying again for {time}"));
    }

    fn retry<T>(&self, client: &Client, action: impl FnMut(&Client) -> Result<T>) -> Result<T> {
        client.retry(self.retry, |error| self.say_waiting(error), action)
    }

    /// Merges the parts that the job's nodes have left. A node that was lost or killed has none.
    fn trace(&self, client: &Client, id: &str, nodes: u32) -> Result<Trace> {
        let part = |node| {
            let bytes = self.retry(client, |client| client.trace(id, node))?;
            let unread = || format!("node {node}'s is cut short, or from another release");
            NodeTrace::from_bytes(&bytes).with_context(unread)
        };
        let (parts, missing): (Vec<_>, Vec<_>) = (0..nodes).map(part).partition(Result::is_ok);
        if let Some(Err(error)) = missing.into_iter().next() {
            if parts.is_empty() {
                return Err(error.context("the job has no trace"));
            }
            report(format_args!("the trace lacks some ranks: {error:#}"));
        }
        let mut trace = Trace::merge(parts.into_iter().flatten().collect());
        local_sources().quote_trace(&mut trace);
        Ok(trace)
    }

    fn submission(&self, client: &Client) -> Result<Submission> {
        let mut submission = Submission::default();
        submission.modules = self.job.modules()?;
        for input in &self.input {
            let (path, name) = input.rsplit_once("::").unwrap_or((input, ""));
            let name = if name.is_empty() { default_name(path.as_ref()) } else { name.as_ref() };
            let name: PathBuf = name.components().filter(|it| *it != Component::CurDir).collect();
            submission.add_input(path.as_ref(), &name)?;
        }
        submission.stdin = self.read_stdin(client)?;
        submission.spec = Spec {
            nodes: self.nodes,
            job: self.job_name.clone(),
            node: self.node,
            live_input: submission.stdin.is_none() && !self.detach,
            ..self.job.spec(self.count.ranks)?
        };
        Ok(submission)
    }

    /// A followed job streams our stdin as it reads. A detached one needs all of it before it is
    /// submitted.
    fn read_stdin(&self, client: &Client) -> Result<Option<Vec<u8>>> {
        let source: Box<dyn Read> = match &self.stdin {
            Some(path) if path == "-" => Box::new(io::stdin()),
            Some(path) => Box::new(
                std::fs::File::open(path).with_context(|| format!("cannot read {path:?}"))?,
            ),
            None if self.detach && !io::stdin().is_terminal() => Box::new(io::stdin()),
            None => return Ok(None),
        };
        let mut bytes = Vec::new();
        let most = self.retry(client, Client::account)?.limits.disk.saturating_add(1);
        let _reading = self.stdin.is_none().then(hint_if_stdin_blocks);
        source.take(most).read_to_end(&mut bytes).context("cannot read the job's input")?;
        Ok(Some(bytes))
    }
}

/// Prints a hint if stdin stays open, as a pipe inherited from a script may. Dropping the result
/// cancels the hint.
fn hint_if_stdin_blocks() -> mpsc::Sender<()> {
    let (reading, done) = mpsc::channel();
    thread::spawn(move || {
        if done.recv_timeout(STDIN_HINT_DELAY) == Err(RecvTimeoutError::Timeout) {
            report("waiting for the end of stdin, the job's input; --stdin /dev/null sends none");
        }
    });
    reading
}

/// A path below the working directory is the same for the job. Any other keeps its last part.
fn default_name(path: &Path) -> &Path {
    let is_below =
        path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    if is_below { path } else { path.file_name().unwrap_or_default().as_ref() }
}

/// Cancels the job when a signal ends this process, as under `run`. The result is set to the first
/// signal.
fn cancel_on_signal(client: &Client, id: &str) -> Result<Arc<OnceLock<i32>>> {
    let signalled = Arc::new(OnceLock::new());
    let first = signalled.clone();
    let mut signals = Signals::new(termination_signals())?;
    let (client, id) = (client.clone(), id.to_owned());
    thread::spawn(move || {
        // A second signal does not wait for the service.
        for signal in signals.forever() {
            let is_first = first.set(signal).is_ok();
            let (client, id) = (client.clone(), id.clone());
            thread::spawn(move || {
                match is_first.then(|| client.cancel(&id)) {
                    // The main thread ends the process sooner, once it has printed the log's end.
                    Some(Ok(_)) => thread::sleep(FLUSH_TIMEOUT),
                    Some(Err(error)) => {
                        report(format_args!("cannot cancel the job {id}: {error:#}"))
                    }
                    None => {}
                }
                emulate_default_handler(signal)
            });
        }
    });
    Ok(signalled)
}
