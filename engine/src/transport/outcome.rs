//! How a send or a receive has ended: what its `MPI_Status` will hold, and its error.

use super::{DebugHeader, Envelope};
use crate::datatype::Signature;
use crate::finding::Site;
use crate::wit::Status;
use crate::{Error, Slot, abi};

/// What a message tells its receiver about its send.
#[derive(Clone, Copy, Debug)]
pub struct SendInfo {
    pub from: Slot,
    pub signature: Signature,
    pub debug_header: Option<DebugHeader>,
}

impl SendInfo {
    pub const NONE: Self = Self { from: 0, signature: Signature::ANY, debug_header: None };

    /// Where the message was sent, which it says only if the job is checked or traced.
    pub fn site(&self) -> Site {
        self.debug_header.map_or(Site::UNKNOWN, |header| header.site)
    }
}

pub struct Outcome {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
    pub error: Option<Error>,
    /// Set for a receive.
    pub send_info: SendInfo,
}

impl Outcome {
    pub const EMPTY: Self = Self {
        source: abi::ANY_SOURCE,
        tag: abi::ANY_TAG,
        bytes: 0,
        cancelled: false,
        error: None,
        send_info: SendInfo::NONE,
    };

    pub const FROM_PROC_NULL: Self = Self { source: abi::PROC_NULL, ..Self::EMPTY };

    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::EMPTY }
    }
}

/// All that there is to say of a send or a receive that has simply succeeded. As two words it stays in
/// registers.
#[derive(Clone, Copy)]
pub struct SimpleStatus {
    source_and_tag: u64,
    bytes: u64,
}

impl SimpleStatus {
    /// The status of a send.
    pub const NOTHING: Self =
        Self::of(Envelope { context: 0, source: abi::ANY_SOURCE, tag: abi::ANY_TAG }, 0);

    #[inline(always)]
    pub const fn of(Envelope { source, tag, .. }: Envelope, bytes: u64) -> Self {
        Self { source_and_tag: (tag as u32 as u64) << 32 | source as u32 as u64, bytes }
    }

    #[inline(always)]
    pub fn status(self) -> Status {
        let (source, tag) = (self.source_and_tag as i32, (self.source_and_tag >> 32) as i32);
        Status { bytes: self.bytes as i64, source, tag, error: 0, made: 0, cancelled: false }
    }

    pub fn outcome(self) -> Outcome {
        let Status { source, tag, .. } = self.status();
        Outcome { source, tag, bytes: self.bytes, ..Outcome::EMPTY }
    }
}
