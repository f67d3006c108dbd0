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

/// All that there is to say of a send or a receive that has simply succeeded.
#[derive(Clone, Copy)]
pub struct SimpleStatus {
    source: i32,
    tag: i32,
    bytes: u64,
}

impl SimpleStatus {
    /// The status of a send.
    pub const NOTHING: Self = Self { source: abi::ANY_SOURCE, tag: abi::ANY_TAG, bytes: 0 };

    #[inline(always)]
    pub fn of(Envelope { source, tag, .. }: Envelope, bytes: u64) -> Self {
        Self { source, tag, bytes }
    }

    #[inline(always)]
    pub fn status(self) -> Status {
        let Self { source, tag, bytes } = self;
        Status { bytes: bytes as i64, source, tag, error: 0, made: 0, cancelled: false }
    }

    pub fn outcome(self) -> Outcome {
        Outcome { source: self.source, tag: self.tag, bytes: self.bytes, ..Outcome::EMPTY }
    }
}
