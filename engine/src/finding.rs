//! A mistake that the engine has found in a program, as plain data. Its calls are named by their
//! place in the module's code, which a host turns into source lines.

use serde::{Deserialize, Serialize};

/// A place in the program that calls MPI.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Site(pub u32);

impl Site {
    /// Of a module whose calls do not store their sites.
    pub const UNKNOWN: Self = Self(0);

    /// Stored beside the site of a poll, in each round but the first of a loop that does nothing else.
    pub const REPEATED: u32 = 1 << 31;

    /// The site of the instruction at an address in the code. It is `whole` if that calls a C
    /// function, and not one of the parts that Rust's inlining leaves of an MPI call.
    pub fn new(address: u32, whole: bool) -> Self {
        Self(address << 1 | u32::from(whole))
    }

    /// The instruction's address in the code.
    pub fn address(self) -> u32 {
        self.0 >> 1
    }

    /// Whether the instruction calls a whole MPI function. See [`new`](Self::new).
    pub fn is_whole(self) -> bool {
        self.0 & 1 != 0
    }
}

/// The kinds of mistake that are not one call's bad argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Misuse {
    /// Data was received as another type than it was sent.
    TypeMismatch,
    /// The members of one collective disagree, or not all of them called it.
    CollectiveMismatch,
    /// The program wrote to a buffer that MPI was using.
    BufferChanged,
    /// Two operations under way use the same bytes, and one writes them.
    BuffersOverlap,
    /// One-sided accesses conflict with each other, or with an assertion.
    AccessConflict,
    /// A request or a message is left over at the end.
    Leftover,
    /// Handles or blocks of memory were never freed.
    Leak,
    /// A thread has made a call that the requested thread level forbids.
    ThreadLevel,
    /// The program or an MPI call has used memory outside an object, or that MPI is still using.
    InvalidAccess,
    /// The program has done what C or C++ leaves undefined.
    Undefined,
}

/// A mistake, and the calls that had a part in it. It is raw in that they have no source lines yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawFinding {
    /// Its kind.
    pub kind: Misuse,
    /// What is wrong.
    pub message: String,
    /// The calls that it concerns.
    pub participants: Vec<Participant>,
}

/// One call's part in a mistake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Participant {
    /// Who called.
    pub rank: u32,
    /// Words that follow the rank: "sent it".
    pub did: String,
    /// Where.
    pub site: Site,
}
