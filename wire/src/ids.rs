//! Job ids, node addresses, and the block distribution of ranks over nodes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The most nodes in one job.
pub const NODE_LIMIT: u32 = 1 << 12;

/// A job's random id, whose low bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(u64);

/// A node's address: its job's id, with the node's index in the low bits. It is always encoded in 8
/// bytes, so that a relay can overwrite it in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(#[serde(with = "postcard::fixint::le")] pub u64);

impl JobId {
    /// Makes an id from a random number.
    pub fn new(random: u64) -> Self {
        NodeId(random).job()
    }

    /// The job's node with this index, which is below [`NODE_LIMIT`].
    pub fn node(self, index: u32) -> NodeId {
        NodeId(self.0 | u64::from(index))
    }
}

impl NodeId {
    /// The job that it belongs to.
    pub fn job(self) -> JobId {
        JobId(self.0 - u64::from(self.index()))
    }

    /// Its index among the job's nodes.
    pub fn index(self) -> u32 {
        self.0 as u32 % NODE_LIMIT
    }
}

/// The ranks on one node of a job: a block of consecutive ones. Block sizes differ by at most one.
pub fn ranks_of(index: u32, nodes: u32, ranks: u32) -> Range<u32> {
    let first = |index: u32| (u64::from(index) * u64::from(ranks)).div_ceil(nodes.into()) as u32;
    first(index)..first(index + 1)
}
