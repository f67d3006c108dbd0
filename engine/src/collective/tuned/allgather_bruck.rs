//! Bruck's algorithm: each round doubles the blocks that a rank holds. For small blocks.
//! Cost: ⌈log p⌉α + pnβ, for blocks of n.

use super::folding::rotate;
use crate::collective::{Buffer, Call, Channel, Result};

pub async fn run(call: &Call) -> Result<()> {
    allgather(&call.channel, call.send.whole(), call.receive.whole()).await
}

pub async fn allgather(channel: &Channel, mine: &Buffer, all: &Buffer) -> Result<()> {
    let (rank, size) = (channel.rank(), channel.size());
    let bytes = |blocks: u32| all.len() / u64::from(size) * u64::from(blocks);
    // This rank's block first, then those of the ranks after it.
    let held = channel.scratch(all.len())?;
    channel.copy(&held.slice(0, bytes(1)), mine);
    for have in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let len = bytes(u32::min(have, size - have));
        let (to, from) = ((rank + size - have) % size, (rank + have) % size);
        channel.exchange(to, &held.slice(0, len), from, &held.slice(bytes(have), len)).await;
    }
    rotate(channel, all, &held, bytes(size - rank));
    Ok(())
}
