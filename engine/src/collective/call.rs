//! A collective's checked arguments, in one form for all operations.

use std::rc::Rc;

use super::{Buffer, Channel, Operation, Reduction, Result};
use crate::abi;

/// The data that a rank sends or receives in a collective: one block, or one for each peer.
#[derive(Clone, Debug)]
pub struct Side {
    pub(super) whole: Buffer,
    pub(super) each: u64,
    pub(super) uneven: Option<Rc<[Buffer]>>,
}

impl Side {
    /// The side of a rank that has no such data.
    pub const ABSENT: Self = Self { whole: Buffer::EMPTY, each: 0, uneven: None };

    /// `whole`, cut into `blocks` equal parts.
    pub fn even(whole: Buffer, blocks: u32) -> Self {
        Self { each: whole.len().checked_div(blocks.into()).unwrap_or(0), whole, uneven: None }
    }

    pub(crate) fn single(whole: Buffer) -> Self {
        Self { each: whole.len(), whole, uneven: None }
    }

    /// Blocks that may lie anywhere.
    pub(crate) fn scattered(blocks: Rc<[Buffer]>) -> Self {
        Self { uneven: Some(blocks), ..Self::ABSENT }
    }

    /// `whole`, cut into blocks of these lengths.
    pub(crate) fn packed(whole: Buffer, lengths: impl Iterator<Item = u64>) -> Self {
        let blocks = lengths.scan(0, |end, len| {
            *end += len;
            Some(whole.slice(*end - len, len))
        });
        Self { uneven: Some(blocks.collect()), whole, each: 0 }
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

    /// All of its data: the whole, or each block if they may lie anywhere.
    pub(crate) fn parts(&self) -> &[Buffer] {
        self.uneven.as_deref().unwrap_or(std::slice::from_ref(&self.whole))
    }

    /// The length of one peer's block.
    pub fn block_len(&self, peer: u32) -> u64 {
        self.uneven.as_ref().map_or(self.each, |blocks| blocks[peer as usize].len())
    }

    /// Scratch memory with blocks of the same lengths, side by side.
    pub(crate) fn scratch_alike(&self, channel: &Channel, blocks: u32) -> Result<Self> {
        let lengths = || (0..blocks).map(|peer| self.block_len(peer));
        let whole = channel.scratch(lengths().sum())?;
        Ok(if self.uneven.is_some() {
            Self::packed(whole, lengths())
        } else {
            Self::even(whole, blocks)
        })
    }

    pub(crate) fn copy_from(&self, channel: &Channel, source: &Self, blocks: u32) {
        if self.uneven.is_none() && source.uneven.is_none() {
            return channel.copy(&self.whole, &source.whole);
        }
        (0..blocks).for_each(|peer| channel.copy(&self.block(peer), &source.block(peer)));
    }
}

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
    pub(crate) reduction: Option<Reduction>,
    pub(crate) in_place: bool,
    /// Whether members may start it in different orders relative to their other calls, as they may a
    /// persistent one.
    pub(crate) unordered: bool,
    pub(crate) is_nonblocking: bool,
}

impl Call {
    /// A barrier that the engine needs for itself.
    pub(crate) fn barrier(channel: Channel) -> Self {
        let (send, receive, operation) = (Side::ABSENT, Side::ABSENT, Operation::Barrier);
        Self {
            channel,
            operation,
            send,
            receive,
            root: 0,
            reduction: None,
            in_place: false,
            unordered: false,
            is_nonblocking: false,
        }
    }

    /// The op and its datatype.
    ///
    /// # Panics
    ///
    /// If the operation is not a reduction.
    pub fn reduction(&self) -> &Reduction {
        self.reduction.as_ref().expect("the operation is a reduction")
    }

    /// The bytes of this rank's that each other member's result depends on, as the standard defines the
    /// operation. An algorithm may pass them on by other ways.
    pub(crate) fn contributions(&self) -> Vec<(u32, u64)> {
        use Operation::*;
        let (own, peers, is_inter) =
            (self.channel.rank(), self.channel.peers(), self.channel.is_inter());
        let whole = self.send.whole.len();
        let bytes_for = |peer: u32| match self.operation {
            Bcast if self.is_root() => self.receive.whole.len(),
            Gather | Gatherv | Reduce if self.root_peer() == Some(peer) => whole,
            Scatter | Scatterv if self.is_root() => self.send.block_len(peer),
            // Only the other group knows how it divides the result.
            ReduceScatter | ReduceScatterBlock if is_inter => whole / u64::from(peers),
            Alltoall | Alltoallv | Alltoallw | ReduceScatter | ReduceScatterBlock => {
                self.send.block_len(peer)
            }
            Allgather | Allgatherv | Allreduce => whole,
            Scan | Exscan if peer > own => whole,
            _ => 0,
        };
        let all: Vec<_> = match (self.operation, &self.channel.comm().topology) {
            (
                NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv
                | NeighborAlltoallw,
                Some(topology),
            ) => {
                let is_gather = matches!(self.operation, NeighborAllgather | NeighborAllgatherv);
                let bytes = |block| if is_gather { whole } else { self.send.block_len(block) };
                let numbered = (0..).zip(topology.destinations.iter());
                numbered
                    .filter_map(|(block, &peer)| Some((u32::try_from(peer).ok()?, bytes(block))))
                    .collect()
            }
            _ => (0..peers).map(|peer| (peer, bytes_for(peer))).collect(),
        };
        all.into_iter().filter(|&(peer, bytes)| bytes > 0 && (is_inter || peer != own)).collect()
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
