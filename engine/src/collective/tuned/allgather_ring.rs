//! Each block goes round a ring. For large blocks, of any sizes. Cost: p(α + nβ), for blocks of n.

use crate::collective::{Buffer, Call, Channel, Result};

pub async fn run(call: &Call) -> Result<()> {
    call.channel.copy(&call.receive.block(call.channel.rank()), call.send.whole());
    circulate(&call.channel, |owner| call.receive.block(owner)).await;
    Ok(())
}

/// Each rank starts with its own block, and ends with all.
pub async fn circulate(channel: &Channel, block: impl Fn(u32) -> Buffer) {
    let (rank, size) = (channel.rank(), channel.size());
    let behind = |steps: u32| (rank + size - steps) % size;
    for step in 0..size - 1 {
        channel
            .exchange((rank + 1) % size, &block(behind(step)), behind(1), &block(behind(step + 1)))
            .await;
    }
}
