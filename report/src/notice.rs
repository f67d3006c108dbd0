//! What a job prints: its ranks' streams, and notices from the host.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::deadlock::write_groups;
use crate::text::Ranks;
use crate::{Escaped, Failure, Finding, Group, Matches, Size, TimeSpent};

/// One of a rank's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Something that the host has to tell the user while the job runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify), tsify(rename = "NoticeFacts"))]
#[non_exhaustive]
#[serde(tag = "kind", content = "detail", rename_all = "camelCase")]
pub enum Notice {
    /// A rank named a path outside its grants. Given once a job.
    PathRefused {
        /// The first rank to do so.
        rank: u32,
        /// The path, as far as the rank's C library passed it on.
        path: String,
    },
    /// A rank was refused more memory. Given once a job.
    MemoryRefused {
        /// The first rank to be refused.
        rank: u32,
        /// The limit in bytes.
        limit: u64,
    },
    /// A spawn was refused. Given once a job.
    RanksRefused {
        /// How many ranks may run at once.
        limit: u32,
    },
    /// A job that survives failures has lost a rank. Given for the first few of each node.
    RankLost(Failure),
    /// It has lost a node.
    NodeLost {
        /// That node's ranks.
        ranks: Vec<u32>,
        /// What has happened to it.
        cause: String,
    },
    /// A misuse of MPI that does not end the job. Given once for each source line.
    Warning(Finding),
    /// Where the node's ranks are, when the job has timed out or is cancelled.
    Whereabouts(Vec<Group>),
    /// How wildcard receives have been matched, at the end of a job that has been told how to.
    Matches(Matches),
    /// The modelled time of a simulated job, at its end.
    Simulated(TimeSpent),
    /// A line from the engine of a verbose job, or a failure that
    /// followed the one in the job's outcome.
    Remark(String),
}

impl Display for Notice {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::PathRefused { rank, path } => write!(
                f,
                "rank {rank} was refused the path \"{}\": grant its folder with --dir (--dir . for the working directory)",
                Escaped(path)
            ),
            Self::MemoryRefused { rank, limit } => {
                write!(
                    f,
                    "rank {rank} was refused memory past {}, the limit that --max-memory sets",
                    Size(*limit)
                )
            }
            Self::RanksRefused { limit } => {
                write!(f, "a spawn was refused, since at most {limit} ranks may run at once")
            }
            Self::RankLost(failure) => write!(f, "process failure: {failure}"),
            Self::NodeLost { ranks, cause } => {
                write!(f, "the job goes on without {}: {}", Ranks::of(ranks), Escaped(cause))
            }
            Self::Warning(finding) => write!(f, "warning: {finding}"),
            Self::Whereabouts(groups) => {
                f.write_str("the job is being stopped here:")?;
                write_groups(f, groups, "rank", ["is", "are"])
            }
            Self::Matches(matches) => {
                write!(f, "choices that were made for wildcard receives: {}", matches.choices.len())
            }
            Self::Simulated(time) => write!(f, "simulated time: {time}"),
            Self::Remark(text) => f.write_str(text),
        }
    }
}
