//! `rmpi-wasm job`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use rmpi_report::{Escaped, Size};
use rmpi_service::{Client, Job, Limit, Limits};

use super::follow::{Follower, plain};
use super::{ServerOption, print, print_table};

#[derive(Args)]
pub struct JobsOptions {
    #[command(flatten)]
    server: ServerOption,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List your jobs, newest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a job's state, and the time and memory that it has used
    Status {
        id: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a job's output from its start to its end, and exit with its status
    Follow {
        id: String,
        /// Start each line of output with its rank
        #[arg(long)]
        tag_output: bool,
    },
    /// Save the files that a job has made or changed so far, and print their paths
    Fetch {
        id: String,
        /// Only these
        paths: Vec<String>,
        /// Where to put them
        #[arg(short, long, value_name = "DIR", default_value = ".")]
        output: PathBuf,
    },
    /// End a job that waits or runs
    Cancel { id: String },
    /// Remove jobs that have ended, with their output and files
    Remove {
        #[arg(required = true)]
        ids: Vec<String>,
    },
    /// Show your limits
    Limits,
}

pub fn run(options: JobsOptions) -> Result<u8> {
    let client = options.server.client()?;
    match options.action {
        Action::List { json: true } => print(serde_json::to_string_pretty(&client.jobs()?)?),
        Action::List { .. } => print_jobs(&client.jobs()?),
        Action::Status { id, json: true } => {
            print(serde_json::to_string_pretty(&client.job(&id)?)?)
        }
        Action::Status { id, .. } => print_job(client.job(&id)?),
        Action::Follow { id, tag_output } => {
            let follower = Follower { client: &client, id: &id, tag_output, sends_input: false };
            return follower.follow().map(|(status, _)| status);
        }
        Action::Fetch { id, paths, output } => {
            fetch(&client, &id, paths, &output)?.iter().try_for_each(|path| print(Escaped(path)))
        }
        Action::Cancel { id } => print_job(client.cancel(&id)?),
        Action::Remove { ids } => ids.iter().try_for_each(|id| client.remove(id)),
        Action::Limits => print_limits(client.account()?.limits),
    }
    .map(|()| 0)
}

/// Saves these files, or all if none is named, and returns their paths.
pub fn fetch(client: &Client, id: &str, mut paths: Vec<String>, to: &Path) -> Result<Vec<String>> {
    if paths.is_empty() {
        paths = client.files(id)?.into_iter().map(|file| file.path).collect();
    }
    paths.iter().try_for_each(|path| client.fetch(id, path, to))?;
    Ok(paths)
}

fn print_job(job: Job) -> Result<()> {
    print_jobs(std::slice::from_ref(&job))?;
    job.report.map_or(Ok(()), |report| print(format_args!("\n{}", plain(&report))))
}

fn print_jobs(jobs: &[Job]) -> Result<()> {
    print_table([JOB_HEADS.map(String::from)].into_iter().chain(jobs.iter().map(job_row)))
}

pub const JOB_HEADS: [&str; 10] =
    ["ID", "STATE", "EXIT", "RANKS", "TIME", "CPU", "MEMORY", "FILES", "SUBMITTED", "NAME"];

pub fn job_row(job: &Job) -> [String; 10] {
    let limit = job.limit.map(|limit| format!(" ({})", limit.name())).unwrap_or_default();
    [
        Escaped(&job.id).to_string(),
        format!("{}{limit}", job.state.name()),
        job.exit_status.map_or("-".into(), |status| status.to_string()),
        job.ranks.to_string(),
        format!("{:.2} s", job.wall_seconds),
        format!("{:.2} s", job.cpu_seconds),
        Size(job.peak_memory).to_string(),
        job.files.to_string(),
        Escaped(&job.submitted).to_string(),
        Escaped(&job.name).to_string(),
    ]
}

pub fn print_limits(limits: Limits) -> Result<()> {
    let row =
        |&limit: &Limit| [limit.name().to_owned(), limits.show(limit), limit.meaning().into()];
    print_table(Limit::SETTABLE.iter().map(row))
}
