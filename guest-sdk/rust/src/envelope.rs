//! The message envelope's ranks and tags, with their wildcards, and the status.

use rmpi_sys::abi::{MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_PROC_NULL};
use rmpi_sys::datatypes::{self, Conversion};
use rmpi_sys::messages::Envelope;
use rmpi_sys::types;

use crate::Element;

/// A process's number in a communicator or group.
pub type Rank = usize;

/// A message's tag, by which a receive selects it. It must be below 2³¹.
pub type Tag = u32;

/// Matches every source or every tag (`MPI_ANY_SOURCE`, `MPI_ANY_TAG`).
#[derive(Clone, Copy, Debug)]
pub struct Any;

/// Where a message goes: a [`Rank`], or an `Option<Rank>` whose `None` is `MPI_PROC_NULL`.
#[derive(Clone, Copy, Debug)]
pub struct Destination(i32);

/// Where a message may come from: whatever a [`Destination`] can be, or [`Any`].
#[derive(Clone, Copy, Debug)]
pub struct Source(i32);

/// Which tags match: a [`Tag`], or [`Any`].
#[derive(Clone, Copy, Debug)]
pub struct TagFilter(i32);

/// Converts to the host's `i32`. A value that does not fit becomes one that the host refuses, and
/// never wraps round to a wildcard such as `MPI_ANY_SOURCE`.
#[inline]
pub(crate) fn number(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MIN)
}

macro_rules! conversions {
    ($($target:ident from $value:pat_param in $source:ty => $raw:expr;)*) => {$(
        impl From<$source> for $target {
            #[inline]
            fn from($value: $source) -> Self {
                Self($raw)
            }
        }
    )*};
}

conversions! {
    Destination from rank in Rank => number(rank);
    Destination from rank in Option<Rank> => rank.map_or(MPI_PROC_NULL, number);
    Source from rank in Rank => number(rank);
    Source from rank in Option<Rank> => rank.map_or(MPI_PROC_NULL, number);
    Source from _ in Any => MPI_ANY_SOURCE;
    TagFilter from tag in Tag => number(tag);
    TagFilter from _ in Any => MPI_ANY_TAG;
}

#[inline]
pub(crate) fn outgoing(to: impl Into<Destination>, tag: Tag) -> Envelope {
    Envelope { rank: to.into().0, tag: number(tag) }
}

#[inline]
pub(crate) fn incoming(from: impl Into<Source>, tag: impl Into<TagFilter>) -> Envelope {
    Envelope { rank: from.into().0, tag: tag.into().0 }
}

/// What was received or probed (section 3.2.5).
#[derive(Clone, Copy, Debug)]
pub struct Status(pub(crate) types::Status);

impl Status {
    /// The sender, or `None` if the operation received no message.
    pub fn source(&self) -> Option<Rank> {
        self.0.source.try_into().ok()
    }

    /// The message's tag, or `None` if the operation received no message.
    pub fn tag(&self) -> Option<Tag> {
        self.0.tag.try_into().ok()
    }

    /// How many `T`s the message holds, or `None` if that is not a whole number.
    pub fn count<T: Element>(&self) -> Option<usize> {
        let count = datatypes::convert(T::datatype().ok()?, Conversion::BytesToItems, self.0.bytes);
        count.ok()?.try_into().ok()
    }

    /// Whether the operation was cancelled before it took place.
    pub fn cancelled(&self) -> bool {
        self.0.cancelled
    }
}
