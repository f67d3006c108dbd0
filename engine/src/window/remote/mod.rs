//! One-sided operations on targets on other nodes, which are queries to the agent of the target's node.

mod batch;
mod fenced;
mod origin;
mod server;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use batch::Batch;
pub use server::RmaServer;

use super::Action;
use crate::buffer::Runs;
use crate::op::PIECE;
use crate::tasks::{Signal, TaskMutex};
use crate::{Error, Slot};

/// The most data in one query. It holds whole elements of any type.
const CHUNK: u64 = 4 * PIECE as u64;

/// A window's accesses to other nodes that are under way.
#[derive(Default)]
pub(super) struct RemoteAccesses {
    /// Makes them leave in the order of their calls.
    send_order: TaskMutex,
    pub unfinished: Cell<usize>,
    pub finished: Signal,
    /// The first that has failed since the last synchronisation.
    pub failure: Cell<Option<Error>>,
    /// The short accesses that have not left, and that more may join.
    open_batch: RefCell<Option<Rc<RefCell<Batch>>>>,
    /// How many accesses have left with no reply since the last synchronisation.
    fenced: Cell<u32>,
    spans_two_nodes: OnceCell<bool>,
}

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
