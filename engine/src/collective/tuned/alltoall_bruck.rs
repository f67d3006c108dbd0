//! Bruck's algorithm: a block travels its distance in powers of two. For small, equal blocks.
//! Cost: ⌈log p⌉(α + pnβ/2), for blocks of n.

use super::folding::rotate;
use crate::collective::{Buffer, Call, Channel, Result, Side};

pub async fn run(call: &Call) -> Result<()> {
    alltoall(&call.channel, call.send.whole(), call.receive.whole()).await
}

/// The buffers are equally long, and may be the same.
pub async fn alltoall(channel: &Channel, send: &Buffer, receive: &Buffer) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let bytes = |blocks: u32| send.len() / u64::from(size) * u64::from(blocks);
    // Block d is on its way to the rank d after its sender.
    let held = channel.scratch(send.len())?;
    rotate(channel, &held, send, bytes(rank));
    let (outgoing, incoming) =
        (channel.scratch(bytes(size / 2))?, channel.scratch(bytes(size / 2))?);
    for hop in (0..size.next_power_of_two().ilog2()).map(|round| 1u32 << round) {
        // The blocks whose distance has this bit lie in stretches of `hop`.
        let stretches = || {
            (hop..size).step_by(2 * hop as usize).zip(0..).map(|(first, stretch)| {
                (held.slice(bytes(first), bytes(hop.min(size - first))), bytes(stretch * hop))
            })
        };
        let len = stretches().map(|(blocks, _)| blocks.len()).sum();
        stretches()
            .for_each(|(blocks, at)| channel.copy(&outgoing.slice(at, blocks.len()), &blocks));
        let (to, from) = ((rank + hop) % size, (rank + size - hop) % size);
        channel.exchange(to, &outgoing.slice(0, len), from, &incoming.slice(0, len)).await;
        stretches()
            .for_each(|(blocks, at)| channel.copy(&blocks, &incoming.slice(at, blocks.len())));
    }
    let (held, receive) = (Side::even(held, size), Side::even(receive.clone(), size));
    for distance in 0..size {
        channel.copy(&receive.block((rank + size - distance) % size), &held.block(distance));
    }
    Ok(())
}
