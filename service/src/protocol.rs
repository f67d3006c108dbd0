//! The JSON types of the HTTP API. Specs and events are also stored in this form, so a change here
//! must still read the old one.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rmpi_report::{Escaped, Stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Limit, LimitExceeded, Limits};

/// How many parts a file's path may have, and how many bytes.
pub const PATH_LIMITS: (usize, usize) = (32, 1024);
/// The most modules in a job.
pub const MODULE_LIMIT: usize = 64;
/// The header by which a submission that is sent again makes no second job.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The longest silence in a log that is followed, after which a blank line is sent.
pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(10);

/// How to run a job. Each field is an option of `rmpi-wasm run`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The program's arguments, without its name.
    pub args: Vec<String>,
    /// Its environment variables.
    pub env: BTreeMap<String, String>,
    /// In seconds. The limit "time" holds if it is lower.
    pub timeout: Option<f64>,
    /// The bytes past which a rank's `malloc` fails.
    pub max_memory: Option<u64>,
    /// The priorities of collective modules.
    pub coll: Option<String>,
    /// Whether to say which algorithm each collective uses.
    pub verbose: bool,
    /// Whether to run the strict correctness checks.
    pub check: bool,
    /// Runs one rank at a time, in an order that this decides.
    pub seed: Option<u32>,
    /// Whether the job goes on when it loses ranks or nodes.
    pub survive: bool,
    /// The failures to inject, each as `RANK@CALL`.
    #[schema(value_type = Vec<String>)]
    pub kill: Vec<rmpi_node::Kill>,
    /// Whether to record the MPI calls.
    pub trace: bool,
    /// How many nodes the job has. With a name in `job` this submission is one of them, and the
    /// others connect to the service's relay. Without, the service's cluster runs them all.
    pub nodes: u32,
    /// The name by which the nodes find each other.
    pub job: Option<String>,
    /// Which of them this is.
    pub node: Option<u32>,
    /// Whether rank 0's standard input is sent while the job runs.
    pub live_input: bool,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            ranks: 1,
            args: Vec::new(),
            env: BTreeMap::new(),
            timeout: None,
            max_memory: None,
            coll: None,
            verbose: false,
            check: false,
            seed: None,
            survive: false,
            kill: Vec::new(),
            trace: false,
            nodes: 1,
            job: None,
            node: None,
            live_input: false,
        }
    }
}

impl Spec {
    /// Validates it for a service with a cluster or without. The error may be a [`LimitExceeded`].
    pub fn check(&self, limits: &Limits, has_cluster: bool) -> Result<()> {
        ensure!(self.ranks > 0, rmpi_report::Error::NoRanks);
        rmpi_node::check_nodes(self.nodes, self.ranks, self.node)?;
        if self.own_nodes() > 1 {
            ensure!(
                has_cluster && self.node.is_none(),
                "{}the nodes need a name to find each other by: add --job NAME",
                if has_cluster { "" } else { "this service has one machine, so " }
            );
            limits.check(Limit::Nodes, self.nodes.into())?;
        }
        ensure!(self.timeout.is_none_or(|seconds| seconds > 0.0), "a time-out must be above 0");
        Ok(limits.check(Limit::Ranks, self.ranks.div_ceil(self.nodes).into())?)
    }

    /// How many of its nodes the service runs.
    pub fn own_nodes(&self) -> u32 {
        if self.job.is_some() { 1 } else { self.nodes }
    }

    /// The lower of its time-out and the tenant's limit.
    pub fn time(&self, limits: &Limits) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(f64::MAX).min(limits.time as f64))
    }
}

/// Checks that a file's path stays inside its folder, and is not too long.
pub fn check_path(path: &str) -> Result<()> {
    let is_plain = |part| !matches!(part, "" | "." | "..") && !part.contains('\0');
    ensure!(
        path.split('/').all(is_plain),
        "\"{}\" is not a relative path without `.` and `..`",
        Escaped(path)
    );
    Ok(check_path_size(path.split('/').count(), path.len())?)
}

pub fn check_path_size(parts: usize, bytes: usize) -> Result<(), LimitExceeded> {
    let (most_parts, most_bytes) = PATH_LIMITS;
    if parts > most_parts || bytes > most_bytes {
        let detail = format_args!("{most_parts} parts and {most_bytes} bytes for a path");
        return Err(LimitExceeded::new(Limit::Files, detail));
    }
    Ok(())
}

/// A job's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It waits for its turn.
    Queued,
    /// It compiles or runs.
    Running,
    /// It has ended with status 0.
    Succeeded,
    /// It has ended with another.
    Failed,
    /// Its tenant or the operator cancelled it, or its tenant was revoked.
    Cancelled,
    /// The service stopped, or one of its machines was lost, while it ran.
    Interrupted,
}

impl State {
    pub(crate) const ALL: [Self; 6] = [
        Self::Queued,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
        Self::Interrupted,
    ];

    /// What users call it.
    pub fn name(self) -> &'static str {
        ["queued", "running", "succeeded", "failed", "cancelled", "interrupted"][self as usize]
    }

    /// Whether it will not change again.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// A job's status. Times are in RFC 3339's form.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// Its id, for use in requests.
    pub id: String,
    /// The name of its module.
    pub name: String,
    /// The size of its `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// Its state.
    pub state: State,
    /// When it was accepted.
    pub submitted: String,
    /// When it left the queue.
    pub started: Option<String>,
    /// When it ended.
    pub ended: Option<String>,
    /// The time since it started, up to its end.
    pub wall_seconds: f64,
    /// The processor time that it has used.
    pub cpu_seconds: f64,
    /// The most memory that it was seen to use, in bytes.
    pub peak_memory: u64,
    /// What `rmpi-wasm run` would have exited with.
    pub exit_status: Option<u8>,
    /// The limit that ended it.
    pub limit: Option<Limit>,
    /// What went wrong.
    pub report: Option<String>,
    /// How many files it made or changed.
    pub files: u64,
}

/// A file that a job made or changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct File {
    /// Relative to the job's folder.
    pub path: String,
    /// In bytes.
    pub size: u64,
}

/// A tenant's own account.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Account {
    /// Its name.
    pub name: String,
    /// Its limits.
    pub limits: Limits,
    /// The bytes that count against "storage".
    pub stored: u64,
    /// Whether the service can spread a job over several machines.
    #[serde(default)]
    pub has_cluster: bool,
}

/// Why a request is refused.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The cause, as text.
    pub error: String,
    /// The limit that refused it.
    pub limit: Option<Limit>,
}

/// A line of a job's log.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Event {
    /// What a rank has printed.
    Output {
        /// Which rank.
        rank: u32,
        /// `stdout` or `stderr`.
        #[schema(value_type = String)]
        stream: Stream,
        /// Whole lines, or a piece of one.
        #[serde(flatten)]
        text: Text,
    },
    /// A message from the host.
    Notice(Message),
    /// Rank 0 has begun to read its standard input.
    Reading,
    /// The job has ended, and nothing follows.
    End {
        /// Its status.
        job: Box<Job>,
        /// Its outcome as data, as in a message's `facts`.
        facts: Option<serde_json::Value>,
    },
}

/// Bytes, as text if they are UTF-8.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Text {
    /// Valid UTF-8.
    Text(String),
    /// Any other bytes, in base64.
    Base64(String),
}

impl Text {
    /// Takes any bytes.
    pub fn new(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(
            |_| Self::Base64(BASE64_STANDARD.encode(bytes)),
            |text| Self::Text(text.into()),
        )
    }

    /// Gives them back.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::Base64(text) => BASE64_STANDARD.decode(text)?,
        })
    }
}

/// A message from the host.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Message {
    /// The message as text.
    pub text: String,
    /// The same as data, in a form that may change with a release. The command formats it again, to
    /// add the source lines that only the client has.
    pub facts: Option<serde_json::Value>,
}

impl Message {
    /// A message with no data.
    pub fn plain(text: impl ToString) -> Self {
        Self { text: text.to_string(), facts: None }
    }
}

/// `BYTES` random bytes, in hexadecimal.
pub fn random_name<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A value as a line of JSON.
pub fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("our maps have text as their keys");
    line.push(b'\n');
    line
}
