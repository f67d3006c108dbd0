//! Each rank sends to the root, straight into its place. Cost: p(α + nβ), for blocks of n.

use crate::collective::{Buffer, Call, Channel, Result, Side};

pub async fn run(call: &Call) -> Result<()> {
    if call.is_root() {
        gather_at_root(&call.channel, call.send.whole(), &call.receive).await;
    } else if let Some(root) = call.root_peer() {
        call.channel.send(root, call.send.whole()).done().await;
    }
    Ok(())
}

/// On an intracommunicator.
pub async fn gather(channel: &Channel, mine: &Buffer, all: &Side, root: u32) {
    if channel.rank() == root {
        gather_at_root(channel, mine, all).await;
    } else {
        channel.send(root, mine).done().await;
    }
}

/// The root's part.
pub async fn gather_at_root(channel: &Channel, mine: &Buffer, all: &Side) {
    if !channel.is_inter() {
        channel.copy(&all.block(channel.rank()), mine);
    }
    channel.all(channel.others().map(|peer| channel.receive(peer, &all.block(peer)))).await;
}
