//! One-sided operations on targets that the origin cannot reach: packets to the agent of the
//! target's node, each of which is answered.

mod agent;
mod origin;

use serde::{Deserialize, Serialize};

pub use agent::Agent;
pub use origin::Origin;

use super::Action;
use crate::Slot;
use crate::datatype::Runs;
use crate::op::PIECE;

/// The most data in one packet: whole elements of any type.
const CHUNK: u64 = 4 * PIECE as u64;

/// Names a window by what its owner registered, never by an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Target {
    owner: Slot,
    index: u32,
    key: u64,
}

#[derive(Serialize, Deserialize)]
enum Wish<'a> {
    Lock {
        exclusive: bool,
    },
    Unlock,
    /// Runs are counted from the displacement. With no action they are only checked.
    Access {
        displacement: i64,
        runs: Vec<Runs>,
        action: Option<Action>,
        operand: &'a [u8],
        fetch: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct Question<'a> {
    number: u64,
    target: Target,
    #[serde(borrow)]
    wish: Wish<'a>,
}

#[derive(Serialize, Deserialize)]
struct Answer<'a> {
    number: u64,
    /// The data that was fetched, or an error's class and cause.
    #[serde(borrow)]
    result: Result<&'a [u8], (u8, &'a str)>,
}

fn encode(packet: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(packet).expect("packets hold nothing that cannot be encoded")
}
