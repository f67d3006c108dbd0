//! Errors and their classes.

use std::fmt;

use rmpi_sys::{abi, environment};

/// The result of an MPI call.
pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $class:ident,)*) => {
        /// MPI's error classes (section 9.4).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum ErrorKind {
            $($(#[$doc])* $kind = abi::$class,)*
        }

        impl ErrorKind {
            fn of(class: i32) -> Self {
                match class {
                    $(abi::$class => Self::$kind,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

kinds! {
    /// A buffer cannot be used.
    Buffer = MPI_ERR_BUFFER,
    /// A buffer or a message has the wrong length.
    Count = MPI_ERR_COUNT,
    /// A message does not consist of the elements asked for.
    Type = MPI_ERR_TYPE,
    /// A tag is too large.
    Tag = MPI_ERR_TAG,
    /// A communicator cannot be used.
    Communicator = MPI_ERR_COMM,
    /// A rank is not in the communicator or group.
    Rank = MPI_ERR_RANK,
    /// A request is not in the state that the call needs.
    Request = MPI_ERR_REQUEST,
    /// A root is not in the communicator.
    Root = MPI_ERR_ROOT,
    /// A group does not lie within the communicator.
    Group = MPI_ERR_GROUP,
    /// A grid does not fit.
    Topology = MPI_ERR_TOPOLOGY,
    /// A dimension does not exist, or has a bad length.
    Dimensions = MPI_ERR_DIMS,
    /// Another argument is bad.
    Argument = MPI_ERR_ARG,
    /// A message is longer than the buffer that receives it.
    Truncated = MPI_ERR_TRUNCATE,
    /// An access reaches outside a window.
    Range = MPI_ERR_RMA_RANGE,
    /// An RMA call is outside an epoch, or the ranks' synchronization calls do not match.
    Epoch = MPI_ERR_RMA_SYNC,
    /// A port is not open, or no peer connected before the time-out.
    Port = MPI_ERR_PORT,
    /// No port has been published under a name.
    Name = MPI_ERR_NAME,
    /// A name cannot be published or unpublished.
    Service = MPI_ERR_SERVICE,
    /// A job cannot be spawned.
    Spawn = MPI_ERR_SPAWN,
    /// A connected job has ended or failed.
    Aborted = MPI_ERR_PROC_ABORTED,
    /// A process that the operation needs has failed, in a job that survives that.
    ProcessFailed = MPIX_ERR_PROC_FAILED,
    /// A process has failed that could have been the source of a receive from any.
    PossibleSourceFailed = MPIX_ERR_PROC_FAILED_PENDING,
    /// The communicator has been revoked.
    Revoked = MPIX_ERR_REVOKED,
    /// The ranks cannot share memory.
    NotShared = MPI_ERR_RMA_SHARED,
    /// A limit on memory is reached.
    OutOfMemory = MPI_ERR_NO_MEM,
    /// Anything else.
    Other = MPI_ERR_OTHER,
}

/// Why a call failed. It displays as the cause, with the values involved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: String) -> Self {
        Self { kind, cause }
    }

    /// The host's latest error.
    #[cold]
    pub(crate) fn explain(class: i32) -> Self {
        Self::new(ErrorKind::of(class), rmpi_sys::text(environment::explain).unwrap_or_default())
    }

    /// The error's class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

/// Converts the result of an import, and fetches the text of its error from the host.
#[inline]
pub(crate) fn host<T>(result: std::result::Result<T, i32>) -> Result<T> {
    result.map_err(Error::explain)
}

/// Returns an error of a kind, with a formatted cause, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($cause)+)));
        }
    };
}

pub(crate) use ensure;
