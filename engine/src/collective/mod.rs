//! Collective operations, and the modules that supply their algorithms.
//!
//! Each module bids for a communicator with a priority. A call goes to the first
//! [`Algorithm`] that applies to it and suits it, in the order of the bids; `basic` comes last and
//! takes everything. Blocking, nonblocking and persistent forms run the same `async` function.

mod basic;
mod call;
mod channel;
pub mod custom;
mod hierarchical;
mod modules;
mod shared;
mod short;
mod tuned;
mod words;

use std::cell::{OnceCell, RefCell};

pub use call::{Call, Side};
pub use channel::{Channel, Transfer};
pub use modules::{Algorithm, Modules};

pub(crate) use shared::{ATTENDANT, Attendance, Brief};
pub(crate) use short::{OPERAND, Progress, Short};

pub use crate::buffer::Buffer;
pub use crate::error::Result;
pub use crate::op::Reduction;
pub use crate::wit::Operation;

#[cfg(test)]
pub(crate) use modules::{BUILT_IN, BuiltIn};

/// What the collectives keep for one communicator.
#[derive(Default)]
pub(crate) struct State {
    table: RefCell<modules::Table>,
    venue: shared::Venue,
    tiers: OnceCell<Box<hierarchical::Tiers>>,
}
