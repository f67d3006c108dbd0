//! The `tuned` module: the classic message-passing algorithms, chosen by size.
//!
//! Costs count p ranks, n bytes, α for a message, β for a byte moved and γ for a byte combined.

pub mod allgather_bruck;
mod allgather_ring;
pub mod allreduce_doubling;
mod allreduce_rabenseifner;
mod allreduce_ring;
pub mod alltoall_bruck;
mod alltoall_pairwise;
pub mod barrier_dissemination;
pub mod bcast_binomial;
mod bcast_scatter_ring;
mod folding;
pub mod gather_binomial;
pub mod reduce_binomial;
mod reduce_scatter_pairwise;
mod scan_doubling;
pub mod scatter_binomial;
pub mod tree;

use super::Operation::*;
use super::{Algorithm, Call};
use crate::transport::EAGER_LIMIT;

/// Below this many ranks, or above this many bytes a block, forwarding others' blocks costs more
/// than the messages that it saves.
const MANY_RANKS: u32 = 16;
const SMALL_BLOCK: u64 = 256;

fn forwarding_pays(call: &Call, block: u64) -> bool {
    call.channel.size() >= MANY_RANKS && block <= SMALL_BLOCK
}

/// Whether each rank's share of the result is still a large message.
fn long(call: &Call) -> bool {
    call.receive.whole().len() / u64::from(call.channel.size()) >= EAGER_LIMIT
}

/// Whether ranks can work at the same time, so that spreading a load over them shortens it.
fn parallel(call: &Call) -> bool {
    // Nodes may differ in their cores, and all must choose alike.
    !call.channel.comm().group.is_on_one_node()
        || call.channel.owner().simulation.is_some()
        || call.channel.size() <= call.channel.owner().node.cores
}

pub const ALGORITHMS: &[Algorithm] = &[
    Algorithm::new("dissemination", &[Barrier], |call| Box::pin(barrier_dissemination::run(call))),
    Algorithm::new("scatter-ring", &[Bcast], |call| Box::pin(bcast_scatter_ring::run(call)))
        .suiting(|call| call.channel.size() > 4 && long(call) && parallel(call)),
    Algorithm::new("binomial", &[Bcast], |call| Box::pin(bcast_binomial::run(call))),
    Algorithm::new("binomial", &[Gather], |call| Box::pin(gather_binomial::run(call)))
        .suiting(|call| forwarding_pays(call, call.send.whole().len())),
    Algorithm::new("binomial", &[Scatter], |call| Box::pin(scatter_binomial::run(call)))
        .suiting(|call| forwarding_pays(call, call.receive.whole().len())),
    Algorithm::new("bruck", &[Allgather], |call| Box::pin(allgather_bruck::run(call)))
        .suiting(|call| call.channel.size() > 2 && call.receive.block_len(0) <= 4 * SMALL_BLOCK),
    Algorithm::new("ring", &[Allgather, Allgatherv], |call| Box::pin(allgather_ring::run(call)))
        .suiting(|call| {
            let size = call.channel.size();
            size == 2
                || (0..size).map(|peer| call.receive.block_len(peer)).sum::<u64>()
                    > 4 * SMALL_BLOCK * u64::from(size)
        }),
    Algorithm::new("bruck", &[Alltoall], |call| Box::pin(alltoall_bruck::run(call)))
        .applying(|call| call.send.whole().len() == call.receive.whole().len())
        .suiting(|call| forwarding_pays(call, call.receive.block_len(0))),
    Algorithm::new("pairwise", &[Alltoall, Alltoallv, Alltoallw], |call| {
        Box::pin(alltoall_pairwise::run(call))
    })
    .suiting(|call| call.channel.size() > alltoall_pairwise::WINDOW),
    Algorithm::new("binomial", &[Reduce], |call| Box::pin(reduce_binomial::run(call))),
    Algorithm::new("ring", &[Allreduce], |call| Box::pin(allreduce_ring::run(call)))
        .applying(|call| call.reduction().commutes())
        .suiting(|call| long(call) && !call.channel.size().is_power_of_two()),
    Algorithm::new("rabenseifner", &[Allreduce], |call| {
        Box::pin(allreduce_rabenseifner::run(call))
    })
    .suiting(|call| call.receive.whole().len() > EAGER_LIMIT),
    Algorithm::new("recursive-doubling", &[Allreduce], |call| {
        Box::pin(allreduce_doubling::run(call))
    }),
    Algorithm::new("pairwise", &[ReduceScatter, ReduceScatterBlock], |call| {
        Box::pin(reduce_scatter_pairwise::run(call))
    })
    .suiting(|call| call.send.whole().len() > SMALL_BLOCK * u64::from(call.channel.size())),
    Algorithm::new("recursive-doubling", &[Scan, Exscan], |call| {
        Box::pin(scan_doubling::run(call))
    })
    .suiting(parallel),
];
