//! One message along each edge, all at once. Cost: d(α + nβ), for d neighbours.

use crate::abi;
use crate::collective::{Call, Operation, Result};

pub async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let topology = channel.comm().topology.as_ref().expect("checked with the arguments");
    let peer = |rank: i32| u32::try_from(rank).ok();
    // In a periodic dimension of length 1 or 2 both neighbours are one rank. What it sends
    // downwards comes first and belongs in the upper block, so that block is posted first.
    let swap = u32::from(topology.kind() == abi::CART);
    let receives = (0..topology.sources.len() as u32).filter_map(|edge| {
        let block = edge ^ swap;
        Some(channel.receive(peer(topology.sources[block as usize])?, &call.receive.block(block)))
    });
    let same_for_all =
        matches!(call.operation, Operation::NeighborAllgather | Operation::NeighborAllgatherv);
    let sends = topology.destinations.iter().zip(0..).filter_map(|(&to, edge)| {
        Some(channel.send(peer(to)?, &call.send.block(if same_for_all { 0 } else { edge })))
    });
    channel.all(receives.chain(sends)).await;
    Ok(())
}
