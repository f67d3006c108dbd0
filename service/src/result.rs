//! How a job has ended, and what it has used.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Limit, LimitExceeded, Message, State};

/// What a job has used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Duration,
    pub peak_memory: u64,
}

/// How a job ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobResult {
    pub state: State,
    pub exit_status: u8,
    pub limit: Option<Limit>,
    pub report: Option<Message>,
}

impl JobResult {
    pub fn new(state: State, exit_status: u8, report: impl ToString) -> Self {
        Self { state, exit_status, limit: None, report: Some(Message::plain(report)) }
    }

    pub fn cancelled() -> Self {
        Self::new(State::Cancelled, 130, "the job was cancelled")
    }

    pub fn cancelled_by_operator() -> Self {
        Self::new(State::Cancelled, 130, "the job was cancelled by the service's operator")
    }

    pub fn revoked() -> Self {
        Self::new(State::Cancelled, 130, "the job was cancelled, since its tenant was revoked")
    }

    pub fn lost_input() -> Self {
        Self::new(State::Failed, 74, "the job was stopped, since its input broke off")
    }

    pub fn service_stopped() -> Self {
        Self::interrupted("the service stopped as it ran")
    }

    pub fn interrupted(why: &str) -> Self {
        Self::new(State::Interrupted, 69, format!("the job was interrupted: {why}"))
    }

    pub fn could_not_run(why: &str) -> Self {
        Self::new(State::Failed, 70, format!("the service could not run the job; {why}"))
    }

    /// The tenant is told of a limit and of a full disk. Other causes are only for the service's
    /// log, since they may name the machine's paths.
    pub fn of_error(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<LimitExceeded>() {
            Some(exceeded) => exceeded.clone().into(),
            None if is_disk_full(error) => Self::new(
                State::Failed,
                74,
                "the job was stopped, since the service's disk is full",
            ),
            None => Self::could_not_run("its log has the cause"),
        }
    }
}

impl From<LimitExceeded> for JobResult {
    fn from(exceeded: LimitExceeded) -> Self {
        let report = format!("the job was stopped, {exceeded}");
        Self {
            limit: Some(exceeded.limit),
            ..Self::new(State::Failed, exceeded.limit.exit_status(), report)
        }
    }
}

pub fn is_disk_full(error: &anyhow::Error) -> bool {
    let of_file = error.downcast_ref::<io::Error>().map(io::Error::kind);
    let of_database = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(of_file, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
        || of_database == Some(rusqlite::ErrorCode::DiskFull)
}
