//! Every block travels by itself, all at once. Cost: p(α + nβ), for blocks of n.

use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    if !channel.is_inter() {
        channel.copy(&call.receive.block(channel.rank()), &call.send.block(channel.rank()));
    }
    let receives = channel.others().map(|peer| channel.receive(peer, &call.receive.block(peer)));
    let sends = channel.others().map(|peer| channel.send(peer, &call.send.block(peer)));
    channel.all(receives.chain(sends)).await;
    Ok(())
}
