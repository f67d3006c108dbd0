//! Runs each job as a Slurm job of its own, through `srun`.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use futures_util::future::BoxFuture;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use super::allocation::AllocationEnd;
use super::remote::{Remote, Request};
use super::{Cluster, ClusterSettings, Run};
use crate::result::JobResult;

/// The most of `srun`'s messages that is kept.
const MAX_MESSAGE_BYTES: u64 = 16 << 10;
/// Precedes the reason for which Slurm grants no allocation.
const REFUSAL: &str = "Unable to allocate resources: ";
/// Slurm queues a request that its partition can never hold, in case that is changed one day.
const TOO_LARGE: &str = "Requested partition configuration not available";
/// Parts of Slurm's messages for what may pass by itself. `srun` exits with 1 for nearly anything.
const PASSING: &[&str] = &[
    "Unable to contact slurm controller",
    "Communication connection failure",
    "Socket timed out",
    "Zero Bytes were transmitted",
    "temporarily unable",
    "temporarily unavailable",
    "Timed out waiting for job step",
    "DUE TO NODE FAILURE",
    "DUE TO PREEMPTION",
];

pub struct Slurm {
    remote: Remote,
    command: PathBuf,
    options: Vec<String>,
    cores: u64,
    /// A cluster that has not been told its nodes' memory takes each to have 1 MiB, and would refuse
    /// any request for some.
    knows_memory: bool,
}

/// Runs one of Slurm's commands, and returns what it has printed.
async fn ask(name: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(name).args(args).kill_on_drop(true).process_group(0).output().await;
    let output = output.with_context(|| format!("cannot start Slurm's {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} has failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

impl Slurm {
    pub async fn open(
        remote: Remote,
        settings: &ClusterSettings,
        options: &[String],
    ) -> Result<Self> {
        let table = ask("sinfo", &["--noheader", "--Node", "--format=%c %m"]).await?;
        let column = |at| table.lines().filter_map(move |row| row.split(' ').nth(at)?.parse().ok());
        let smallest: u64 = column(0).min().context("sinfo lists no node")?;
        Ok(Self {
            remote,
            command: settings.command.clone().map_or_else(std::env::current_exe, Ok)?,
            options: options.into(),
            cores: settings.cores.unwrap_or(smallest),
            knows_memory: column(1).all(|mebibytes| mebibytes > 1),
        })
    }

    fn srun(&self, request: Request) -> Command {
        let exported: Vec<_> = request.variables.iter().map(|&(name, _)| name).collect();
        let memory = format!("--mem={}M", request.memory.div_ceil(1 << 20));
        let mut srun = Command::new("srun");
        srun.args(["--ntasks-per-node=1", "--mpi=none", "--chdir=/", "--input=none"])
            .arg(format!("--cpus-per-task={}", request.threads.min(self.cores)))
            .arg(format!("--time={}", request.time.as_secs().div_ceil(60)))
            .args(self.knows_memory.then_some(memory))
            .arg(format!("--kill-on-bad-exit={}", u8::from(!request.survives)))
            .args(request.survives.then_some(["--no-kill", "--wait=0"]).into_iter().flatten())
            // The operator's options may replace those above, and none below.
            .args(&self.options)
            .arg(format!("--job-name={}", request.name))
            .args(["--nodes", "--ntasks"].map(|option| format!("{option}={}", request.nodes)))
            .arg(format!("--export={}", exported.join(",")))
            .arg(&self.command)
            .args(request.args)
            .envs(request.variables)
            // With these, a service that itself runs in an allocation would only get steps of that.
            .env_remove("SLURM_JOB_ID")
            .env_remove("SLURM_JOBID")
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        srun
    }
}

async fn allocate(mut srun: Command) -> io::Result<AllocationEnd> {
    let (mut child, mut messages) = (srun.spawn()?, Vec::new());
    let mut stderr = child.stderr.take().expect("it is piped");
    let mut first = BufReader::new((&mut stderr).take(MAX_MESSAGE_BYTES));
    while first.read_until(b'\n', &mut messages).await? > 0 {
        let words = String::from_utf8_lossy(&messages);
        if words.contains(TOO_LARGE) {
            let reason = "it needs more nodes, cores, memory or time than its partition has".into();
            return Ok(AllocationEnd::Refused { reason, words: words.trim().into() });
        }
    }
    tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
    let messages = String::from_utf8_lossy(&messages);
    let words = format!("srun ended with {}: {}", child.wait().await?, messages.trim());
    let reason = messages.split_once(REFUSAL).and_then(|(_, rest)| rest.lines().next());
    Ok(match reason {
        _ if PASSING.iter().any(|part| messages.contains(part)) => {
            AllocationEnd::Unreachable(words)
        }
        Some(reason) => AllocationEnd::Refused { reason: reason.into(), words },
        None => AllocationEnd::Over(words),
    })
}

impl Cluster for Slurm {
    fn name(&self) -> &'static str {
        "slurm"
    }

    fn run<'a>(&'a self, run: &'a Run) -> BoxFuture<'a, Result<Option<JobResult>>> {
        Box::pin(self.remote.run(run, |request| {
            let lasting = allocate(self.srun(request));
            let failed = |error| AllocationEnd::Over(format!("cannot run srun: {error}"));
            Box::pin(async move { lasting.await.unwrap_or_else(failed) })
        }))
    }

    fn release<'a>(&'a self, allocation: &'a str) -> BoxFuture<'a, Result<()>> {
        let user = rustix::process::getuid().as_raw().to_string();
        Box::pin(
            async move { ask("scancel", &["--user", &user, "--name", allocation]).await.map(drop) },
        )
    }
}
