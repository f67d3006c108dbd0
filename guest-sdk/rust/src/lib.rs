//! Safe, typed MPI for programs that run under `rmpi-wasm`.
//!
//! ```standalone_crate
//! use rmpi::op::Sum;
//!
//! rmpi::run(|world| {
//!     let mut total = 0;
//!     world.all_reduce(&world.rank(), &mut total, Sum)?;
//!     assert_eq!(total, (0..world.size()).sum());
//!     Ok(())
//! });
//! ```
//!
//! Build with `cargo build --target wasm32-wasip1`, and run with `rmpi-wasm run -n 8 app.wasm`. The target
//! `wasm32-wasip1-threads` adds threads. Communicators cannot leave the one that has initialized MPI,
//! which is `MPI_THREAD_FUNNELED`. For any other target the crate compiles, so that editors work, and
//! panics when it is called.
//!
//! | to | see |
//! | --- | --- |
//! | start and end MPI | [`run`], [`init`] |
//! | send, receive, probe and call collectives | [`Comm`] |
//! | overlap communication with work | [`scope`], and the `start_*` methods of [`Comm`] |
//! | repeat a transfer | [`Persistent`], [`PartitionedSend`], [`PartitionedReceive`] |
//! | send structs, or parts of an array | [`element!`], [`Layout`] |
//! | reduce | [`op`] |
//! | read and write other ranks' memory | [`Window`], [`SharedWindow`] |
//! | arrange the ranks | [`Group`], [`Comm::split`], [`Cartesian`], [`Graph`], [`Intercomm`] |
//! | connect to other jobs, or spawn them | [`Port`], [`Comm::accept`], [`Comm::spawn`] |
//!
//! Section numbers are those of the MPI-5 standard.

mod buffer;
mod cartesian;
mod collectives;
mod comm;
mod element;
mod envelope;
mod error;
mod failures;
mod graph;
mod group;
mod intercomm;
mod layout;
mod messages;
pub mod op;
mod partitioned;
mod persistent;
mod processes;
mod progress;
mod request;
mod universe;
mod window;

pub use buffer::{Buffer, BufferMut, Contiguous};
pub use cartesian::Cartesian;
pub use collectives::Root;
pub use comm::Comm;
pub use element::Element;
#[doc(hidden)]
pub use element::{Field, structure};
pub use envelope::{Any, Destination, Rank, Source, Status, Tag, TagFilter};
pub use error::{Error, ErrorKind, Result};
pub use failures::Shrinking;
pub use graph::Graph;
pub use group::Group;
pub use intercomm::Intercomm;
pub use layout::{Layout, View};
pub use messages::{Message, Mode};
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use persistent::Persistent;
pub use processes::{Port, Program};
pub use request::{Request, Scope, scope};
pub use universe::{Universe, abort, cores, init, processor_name, run, time};
pub use window::{Epoch, Integer, Local, Lock, LockEpoch, SharedWindow, Target, Window};
