//! The root sends to each rank. Cost: p(α + nβ).

use crate::collective::{Buffer, Call, Channel, Result};

pub async fn run(call: &Call) -> Result<()> {
    let data = call.receive.whole();
    if call.is_root() {
        send_to_all(&call.channel, data).await;
    } else if let Some(root) = call.root_peer() {
        call.channel.fetch(root, data).await;
    }
    Ok(())
}

/// On an intracommunicator.
pub async fn bcast(channel: &Channel, data: &Buffer, root: u32) {
    if channel.rank() == root {
        send_to_all(channel, data).await;
    } else {
        channel.fetch(root, data).await;
    }
}

async fn send_to_all(channel: &Channel, data: &Buffer) {
    channel.all(channel.others().map(|peer| channel.send(peer, data))).await;
}
