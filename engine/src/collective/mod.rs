//! Collective operations, and the modules that supply their algorithms, as in Open MPI's `coll`.
//!
//! Each module bids for a communicator with a priority. A call goes to the first
//! [`Algorithm`] that applies to it and suits it, in the order of the bids; `basic` comes last and
//! takes everything. Blocking, nonblocking and persistent forms run the same `async` function.

mod basic;
mod call;
mod channel;
pub mod custom;
mod hierarchical;
mod internal;
mod long_sizes;
mod match_key;
mod modules;
mod shared;
pub mod small;
mod tuned;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub use call::{Call, Side};
pub use channel::{Channel, Transfer};
pub(crate) use long_sizes::LongSizes;
pub use match_key::MatchKey;
pub use modules::{Algorithm, Modules};
#[cfg(test)]
pub(crate) use modules::{BUILT_IN, BuiltIn};
pub use shared::{NO_TASK, PendingCollective};

pub use crate::buffer::Buffer;
use crate::comm::Comm;
pub use crate::error::Result;
pub use crate::op::Reduction;
use crate::rank::Rank;
pub use crate::wit::Operation;

/// What all collective calls of one rank share.
pub struct Framework {
    pub rank: Rc<Rank>,
    pub modules: Modules,
    /// Whether to log each algorithm when it is first chosen.
    pub verbose: bool,
}

/// What the modules keep for one communicator.
#[derive(Default)]
struct State {
    table: RefCell<modules::Table>,
    shared: shared::SharedState,
    hierarchy: OnceCell<Box<hierarchical::Hierarchy>>,
}

impl State {
    /// The communicator holds it without knowing its type, as it would an attribute.
    #[inline]
    fn of(comm: &Comm) -> &Self {
        let state = comm.collectives.get_or_init(|| Box::new(Self::default()));
        state.downcast_ref().expect("only this function sets it")
    }
}
