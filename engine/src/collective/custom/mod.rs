//! Collective modules of an embedder's own.
//!
//! Each [`Module`] bids for a communicator with a priority. A call goes to the first
//! [`Algorithm`] that applies to it and suits it, in the order of the bids; `basic` comes last and
//! takes everything. Blocking, nonblocking and persistent forms run the same `async` function.
//!
//! A rank may go on in another thread after any `await`, so an algorithm's future must be `Send`.
//! The types here hold no part of the rank's engine: they queue commands, which the engine carries
//! out when the algorithm next waits or ends. A clone that outlives its call has no effect on the job.

mod channel;
mod command;
mod data;
mod driver;

use std::pin::Pin;

pub use channel::{Channel, Transfer};
pub use data::{Buffer, Reduction, Side};
pub(super) use driver::{describe, run};

pub use super::modules::{Facts, Modules};
use crate::abi;
pub use crate::error::Result;
pub use crate::wit::Operation;

/// An algorithm under way.
pub type Running<'a> = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

/// A set of algorithms that bids for communicators.
pub trait Module: Send + Sync {
    /// What `run --coll` and `run -v` call it.
    fn name(&self) -> &str;

    /// Its priority for a communicator, or `None` to pass. `tuned` bids 30, and `shared` and
    /// `hierarchical` 60.
    fn bid(&self, facts: &Facts) -> Option<u32>;

    /// Its algorithms, the preferred first.
    fn algorithms(&self) -> &[Algorithm];
}

/// One way to carry out some operations.
///
/// All members must choose alike, so `applies` and `suits` may use only what all of them know:
/// the communicator's size, the root, the op, and the sizes that the standard makes equal.
pub type Algorithm = super::modules::AlgorithmOf<Call, fn(&Call) -> Running<'_>>;

/// One rank's part in one collective operation.
///
/// `MPI_IN_PLACE` is resolved: the side that it stood for names the same bytes as the other, or
/// as its block of the other. An in-place all-to-all sends from a copy.
#[derive(Clone)]
pub struct Call {
    /// The means to reach the other members.
    pub channel: Channel,
    /// Which collective this is.
    pub operation: Operation,
    /// What this rank contributes. A broadcast has only `receive`.
    pub send: Side,
    /// Where this rank's result goes.
    pub receive: Side,
    /// The root's rank; on an intercommunicator also `MPI_ROOT` or `MPI_PROC_NULL`.
    pub root: i32,
    reduction: Option<Reduction>,
}

impl Call {
    /// The op and its datatype.
    ///
    /// # Panics
    ///
    /// If the operation is not a reduction.
    pub fn reduction(&self) -> &Reduction {
        self.reduction.as_ref().expect("the operation is a reduction")
    }

    /// Whether this rank is the root.
    pub fn is_root(&self) -> bool {
        self.root == if self.channel.is_inter() { abi::ROOT } else { self.channel.rank() as i32 }
    }

    /// The root, if this rank exchanges data with it: not in an intercommunicator's root group.
    pub fn root_peer(&self) -> Option<u32> {
        u32::try_from(self.root).ok()
    }
}
