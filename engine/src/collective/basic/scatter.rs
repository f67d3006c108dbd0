//! The root sends each rank its block. Cost: p(α + nβ), for blocks of n.

use crate::collective::{Buffer, Call, Channel, Result, Side};

pub async fn run(call: &Call) -> Result<()> {
    if call.is_root() {
        scatter_from_root(&call.channel, &call.send, call.receive.whole()).await;
    } else if let Some(root) = call.root_peer() {
        call.channel.fetch(root, call.receive.whole()).await;
    }
    Ok(())
}

/// The root's part.
pub async fn scatter_from_root(channel: &Channel, all: &Side, mine: &Buffer) {
    if !channel.is_inter() {
        channel.copy(mine, &all.block(channel.rank()));
    }
    channel.all(channel.others().map(|peer| channel.send(peer, &all.block(peer)))).await;
}
