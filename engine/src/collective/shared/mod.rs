//! The `shared` module: members on one node synchronise at a control block in the arena, and then copy
//! and reduce directly between each other's buffers.
//!
//! A call with little work is done whole by the last rank to arrive, so every rank is scheduled once. A
//! larger one is cut into a share for each member, and ends with a second round. If some member's data
//! has gaps, all fall back on messages.

mod control_block;
mod copying;
mod descriptor;
mod pending;
mod reducing;

use control_block::Agreement;
pub use control_block::SharedState;
pub use descriptor::INLINE;
use descriptor::{Data, Descriptor};
pub use pending::{NO_TASK, PendingCollective};

use super::Operation::*;
use super::{Algorithm, Call, Result, State, basic, tuned};
use crate::Place;
use crate::transport::EAGER_LIMIT;

/// The last rank to arrive does all of a call that moves at most this much for each member.
const ONE_RANK_BYTES: u64 = 2 << 10;

/// In an allgather or all-to-all every member copies from every other, so with small blocks this module
/// pays only up to this many ranks.
const ALL_PAIRS_RANKS: u32 = 64;

/// A member's buffers.
#[derive(Clone, Copy)]
pub struct Member {
    send: Place,
    receive: Place,
}

/// The descriptors of a round in which all members have made the same call.
pub struct Members<'a> {
    call: &'a Call,
    descriptors: &'a [Descriptor],
}

impl Members<'_> {
    fn get(&self, rank: u32) -> Member {
        let slot = self.call.channel.comm().slot_of(self.call.channel.owner(), rank);
        let Data::Buffers { send, receive } = self.descriptors[rank as usize].data else {
            unreachable!("members that agree on a call all name their buffers");
        };
        Member { send: send.place(slot), receive: receive.place(slot) }
    }

    fn count(&self) -> u32 {
        self.descriptors.len() as u32
    }

    fn do_all_shares(&self) {
        match self.call.operation {
            Allgather | Alltoall => copying::copy_all_shares(self),
            _ => (0..self.count()).for_each(|share| self.work(share)),
        }
    }

    /// Does one member's share of the work.
    fn work(&self, share: u32) {
        match self.call.operation {
            Barrier => {}
            Bcast | Allgather | Alltoall => copying::work(self, share),
            _ => reducing::work(self, share),
        }
    }
}

/// Rounds are matched by their order alone, so all members must start their calls in the same order.
fn ordered(call: &Call) -> bool {
    !call.unordered
}

/// One rank reduces for others, which it can do only with a predefined op.
fn reducible(call: &Call) -> bool {
    ordered(call) && call.reduction().kernel().is_some()
}

/// The size that all members must agree on: of the whole operand, or of all blocks.
fn bytes(call: &Call) -> u64 {
    call.send.whole().len().max(call.receive.whole().len())
}

/// Two ranks exchange small messages faster than they get through a round.
fn many_or_long(call: &Call) -> bool {
    call.channel.size() > 2 || long(call)
}

/// Below this, a tree of eager messages lets ranks go on without waiting for each other.
fn long(call: &Call) -> bool {
    bytes(call) > EAGER_LIMIT
}

const fn direct(operations: &'static [super::Operation]) -> Algorithm {
    Algorithm::new("direct", operations, |call| Box::pin(run(call)))
}

pub const ALGORITHMS: &[Algorithm] = &[
    direct(&[Barrier]).applying(ordered).suiting(many_or_long),
    direct(&[Bcast]).applying(ordered).suiting(long),
    direct(&[Allgather, Alltoall]).applying(ordered).suiting(|call| {
        many_or_long(call)
            && (call.channel.size() <= ALL_PAIRS_RANKS
                || call.receive.block_len(0) > ONE_RANK_BYTES)
    }),
    direct(&[Allreduce, ReduceScatterBlock]).applying(reducible).suiting(many_or_long),
    direct(&[Reduce, Scan, Exscan]).applying(reducible).suiting(long),
];

async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let shared = &State::of(channel.comm()).shared;
    let turn = shared.mutex.lock(&channel.owner().ready).await;
    if let Some(block) = shared.block(channel).await? {
        let is_for_one_rank = bytes(call) <= ONE_RANK_BYTES;
        let descriptor = Descriptor::of(call, bytes(call));
        let is_inline = matches!(descriptor.data, Data::Inline(_));
        let do_all_shares = |descriptors: &[Descriptor]| {
            if is_inline && let Some((kernel, _)) = call.reduction().kernel() {
                block.write_result(&reducing::reduce_inline(kernel, bytes(call), descriptors));
            } else if is_for_one_rank {
                Members { call, descriptors }.do_all_shares();
            }
        };
        match block.synchronize(channel.comm(), &descriptor, do_all_shares).await {
            Agreement::Agreed if is_inline => {
                block.read_result(call.receive.whole());
                return Ok(());
            }
            Agreement::Agreed if is_for_one_rank => return Ok(()),
            Agreement::Agreed => {
                Members { call, descriptors: &block.descriptors(channel.comm()) }
                    .work(channel.rank());
                block.release(channel.comm()).await;
                return Ok(());
            }
            Agreement::Disagreed => return Err(Box::pin(block.explain(channel.comm())).await),
            Agreement::Unreachable => {}
        }
    }
    drop(turn);
    // Boxed, so that this function's future does not carry those algorithms' state when it does not
    // need it.
    Box::pin(by_messages(call)).await
}

async fn by_messages(call: &Call) -> Result<()> {
    let candidates = tuned::ALGORITHMS.iter().chain(basic::ALGORITHMS);
    let mut fitting = candidates.filter(|algorithm| algorithm.operations.contains(&call.operation));
    let chosen = fitting.find(|algorithm| (algorithm.applies)(call) && (algorithm.suits)(call));
    (chosen.expect("basic takes every call").run)(call).await
}
