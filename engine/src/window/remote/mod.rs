//! One-sided operations on targets on other nodes, which are queries to the agent of the target's node.

mod batch;
mod origin;
mod server;

use serde::{Deserialize, Serialize};

pub use batch::Batch;
pub use server::RmaServer;

use super::Action;
use crate::Slot;
use crate::buffer::Runs;
use crate::op::PIECE;

/// The most data in one query. It holds whole elements of any type.
const CHUNK: u64 = 4 * PIECE as u64;

/// Names a window by what its owner registered, never by an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Target {
    owner: Slot,
    index: u32,
    key: u64,
}

#[derive(Serialize, Deserialize)]
enum RmaOperation {
    Lock {
        exclusive: bool,
    },
    Unlock,
    /// Runs are counted from the displacement. With no action they are only checked.
    Access {
        displacement: i64,
        runs: Vec<Runs>,
        action: Option<Action>,
        fetch: bool,
    },
}

/// What an origin wants done to a window.
#[derive(Serialize, Deserialize)]
pub struct RmaRequest {
    target: Target,
    operation: RmaOperation,
}
