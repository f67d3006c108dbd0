//! The `basic` module: the plainest algorithm for every operation, on intercommunicators too.
//! It is the reference that the others are tested against.

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
pub mod gather;
pub mod neighbor;
pub mod reduce;
pub mod reduce_scatter;
pub mod scan;
pub mod scatter;

use super::Algorithm;
use super::Operation::*;

pub const ALGORITHMS: &[Algorithm] = &[
    Algorithm::new("fan-in-out", &[Barrier], |call| Box::pin(barrier::run(call))),
    Algorithm::new("linear", &[Bcast], |call| Box::pin(bcast::run(call))),
    Algorithm::new("linear", &[Gather, Gatherv], |call| Box::pin(gather::run(call))),
    Algorithm::new("linear", &[Scatter, Scatterv], |call| Box::pin(scatter::run(call))),
    Algorithm::new("gather-bcast", &[Allgather, Allgatherv], |call| Box::pin(allgather::run(call))),
    Algorithm::new("linear", &[Alltoall, Alltoallv, Alltoallw], |call| {
        Box::pin(alltoall::run(call))
    }),
    Algorithm::new("linear", &[Reduce], |call| Box::pin(reduce::run(call))),
    Algorithm::new("reduce-bcast", &[Allreduce], |call| Box::pin(allreduce::run(call))),
    Algorithm::new("reduce-scatter", &[ReduceScatter, ReduceScatterBlock], |call| {
        Box::pin(reduce_scatter::run(call))
    }),
    Algorithm::new("chain", &[Scan, Exscan], |call| Box::pin(scan::run(call))),
    Algorithm::new(
        "linear",
        &[
            NeighborAllgather,
            NeighborAllgatherv,
            NeighborAlltoall,
            NeighborAlltoallv,
            NeighborAlltoallw,
        ],
        |call| Box::pin(neighbor::run(call)),
    ),
];
