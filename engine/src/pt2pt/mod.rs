//! Point-to-point communication above the transport: checked sends and receives, and the two kinds
//! that take more than one transfer.

mod buffered;
mod partitioned;

pub use buffered::AttachedBuffers;
pub use partitioned::{PARTITION_LIMIT, Partitioned};

use crate::Slot;
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::endpoint::Senders;
use crate::transport::Envelope;
use crate::wit::Mode;

/// A checked send. `to` is `None` for `MPI_PROC_NULL`.
#[derive(Clone)]
pub struct Send {
    pub to: Option<Slot>,
    pub envelope: Envelope,
    pub data: Buffer,
    pub signature: Signature,
    pub mode: Mode,
    /// The communicator and the session whose attached buffers a buffered send may use.
    pub comm: u32,
    pub session: u32,
}

/// A checked receive. The envelope's source may be `MPI_PROC_NULL`.
#[derive(Clone)]
pub struct Receive {
    pub envelope: Envelope,
    pub senders: Senders,
    pub into: Buffer,
    /// The signature of its datatype.
    pub expects: Signature,
}
