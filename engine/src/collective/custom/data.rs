//! The buffers and the op of a call, as an embedder's algorithm sees them.

use std::sync::Arc;

use super::command::Handle;

/// A stretch of message data: in a guest's memory, by any datatype, or in scratch memory.
/// A clone names the same bytes. Using it in another call fails that call.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub(super) memory: Option<Arc<Handle>>,
    pub(super) start: u64,
    len: u64,
}

impl Buffer {
    /// No data.
    pub const EMPTY: Self = Self { memory: None, start: 0, len: 0 };

    pub(super) fn new(memory: Handle, len: u64) -> Self {
        Self { memory: Some(Arc::new(memory)), start: 0, len }
    }

    /// The number of bytes, without any gaps between them.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The `len` bytes that follow the first `start`.
    ///
    /// # Panics
    ///
    /// If they are not all within the buffer.
    #[must_use]
    pub fn slice(&self, start: u64, len: u64) -> Self {
        assert!(start.saturating_add(len) <= self.len, "slice beyond a buffer");
        Self { memory: self.memory.clone(), start: self.start + start, len }
    }
}

/// The data that a rank sends or receives in a collective: one block, or one for each peer.
#[derive(Clone, Debug)]
pub struct Side {
    pub(super) whole: Buffer,
    pub(super) each: u64,
    pub(super) uneven: Option<Arc<[Buffer]>>,
}

impl Side {
    /// The side of a rank that has no such data.
    pub const ABSENT: Self = Self { whole: Buffer::EMPTY, each: 0, uneven: None };

    /// `whole`, cut into `blocks` equal parts.
    pub fn even(whole: Buffer, blocks: u32) -> Self {
        Self { each: whole.len().checked_div(blocks.into()).unwrap_or(0), whole, uneven: None }
    }

    /// All blocks in order. It is empty for the `v` and `w` forms, whose blocks may lie anywhere.
    pub fn whole(&self) -> &Buffer {
        &self.whole
    }

    /// The block of one peer.
    pub fn block(&self, peer: u32) -> Buffer {
        match &self.uneven {
            Some(blocks) => blocks[peer as usize].clone(),
            None => self.whole.slice(u64::from(peer) * self.each, self.each),
        }
    }

    /// The length of one peer's block.
    pub fn block_len(&self, peer: u32) -> u64 {
        self.uneven.as_ref().map_or(self.each, |blocks| blocks[peer as usize].len())
    }
}

/// A call's op, bound to the datatype that it combines.
#[derive(Clone, Debug)]
pub struct Reduction {
    pub(super) commutes: bool,
    pub(super) item_size: u64,
}

impl Reduction {
    /// Whether operands may be combined in any order.
    pub fn commutes(&self) -> bool {
        self.commutes
    }

    /// The size of one item in bytes. Buffers may be cut only between items.
    pub fn item_size(&self) -> u64 {
        self.item_size
    }
}
