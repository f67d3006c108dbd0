//! What an engine tells of a rank that can never go on, as plain data. Ranks are those of
//! `MPI_COMM_WORLD`.

use serde::{Deserialize, Serialize};

use super::{Misuse, Participant, RawFinding, Site};

/// A snapshot of a rank, or of one of its threads, that waits for ever.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WaitState {
    /// Who it is.
    pub rank: u32,
    /// Which of the rank's threads.
    pub thread: u32,
    /// How many threads the rank has. Each has a snapshot of its own.
    pub threads: u32,
    /// Where it waits.
    pub site: Site,
    /// The first few of the things that it waits for.
    pub awaited: Vec<Awaited>,
    /// How many more there are.
    pub more: u32,
    /// Some of the messages that have come, and that no receive matches.
    pub unreceived: Vec<UnexpectedMessage>,
    /// Its latest collective calls, and those of others that it knows of.
    pub collective_calls: Vec<CollectiveCall>,
    /// If it waits in `MPI_Finalize` only because a collective has left it a message: the sender,
    /// and the number of its call.
    pub abandoned: Option<(u32, u32)>,
    /// How many collective calls it has made, by a number that names the communicator.
    pub calls: Vec<(u64, u64)>,
    /// The members of the communicators that it waits in, but for those that hold all ranks.
    pub members: Vec<(u64, Vec<u32>)>,
    /// The locks that it holds, by a number that names the window, and the target.
    pub locks: Vec<(u64, u32)>,
}

/// One thing that a rank waits for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Awaited {
    /// What.
    pub kind: WaitKind,
    /// From whom; `None` for any rank, several, or another job.
    pub peer: Option<u32>,
    /// With which tag; `None` for any.
    pub tag: Option<i32>,
    /// Names the communicator or window: for a message as in [`UnexpectedMessage`], else as in [`WaitState`].
    pub context: u64,
    /// The call that started it.
    pub site: Site,
}

/// The kinds of [`Awaited`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WaitKind {
    /// A message to receive or to probe.
    Message,
    /// A receive for its message.
    Receiver,
    /// The other members of a call.
    Members {
        /// The call's name.
        name: String,
        /// Whether all members count such calls alike, so that one whose count has reached this rank's
        /// has made the call already.
        counted: bool,
    },
    /// The lock on the peer's part of a window.
    Lock,
    /// Another thread of the rank: at a mutex, a condition, a barrier or a join.
    Thread,
    /// Words that follow "waits for".
    Other(String),
}

/// A message that no receive matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnexpectedMessage {
    /// Its sender.
    pub from: u32,
    /// Its tag.
    pub tag: i32,
    /// Its communicator's context.
    pub context: u64,
    /// Where it was sent, if the job is checked or traced.
    pub site: Site,
}

/// A rank's part in a collective call. What is `None` is not known, or does not apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CollectiveCall {
    /// Who called.
    pub rank: u32,
    /// Names the communicator, as in [`WaitState`].
    pub context: u64,
    /// How many collective calls on it came before.
    pub number: u32,
    /// Where.
    pub site: Site,
    /// The function's name.
    pub name: String,
    pub(super) root: Option<u32>,
    pub(super) op: Option<String>,
    pub(super) bytes: Option<u64>,
}

impl CollectiveCall {
    /// How two members' parts in the same call disagree, if they do.
    pub fn mismatch(&self, other: &Self) -> Option<RawFinding> {
        type Aspect = fn(&CollectiveCall) -> Option<String>;
        const ASPECTS: [(&str, Aspect); 4] = [
            ("the operation", |call| Some(format!("called {}", call.name))),
            ("the root", |call| Some(format!("gave the root {}", call.root?))),
            ("the op or its type", |call| Some(format!("gave {}", call.op.as_ref()?))),
            ("the size", |call| Some(format!("gave {} bytes", call.bytes?))),
        ];
        let pair = if self.rank < other.rank { [self, other] } else { [other, self] };
        ASPECTS.iter().find_map(|(aspect, describe)| {
            let [first, second] = pair.map(|call| {
                Some(Participant { rank: call.rank, did: describe(call)?, site: call.site })
            });
            let participants = vec![first?, second?];
            let call = if self.name == other.name { &self.name } else { "a collective call" };
            (participants[0].did != participants[1].did).then(|| RawFinding {
                kind: Misuse::CollectiveMismatch,
                message: format!("the members of {call} disagree on {aspect}"),
                participants,
            })
        })
    }
}
