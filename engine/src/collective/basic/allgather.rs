//! Rank 0 gathers the blocks and broadcasts them. Cost: 2pα + p²nβ, for blocks of n.

use super::{bcast, gather};
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, mine) = (&call.channel, call.send.whole());
    let all = call.receive.scratch_alike(channel, channel.peers())?;
    let sending = (channel.is_inter() || channel.rank() != 0).then(|| channel.send(0, mine));
    if channel.rank() == 0 {
        gather::gather_at_root(channel, mine, &all).await;
    }
    if let Some(sending) = sending {
        sending.done().await;
    }
    bcast::bcast(&channel.local(), all.whole(), 0).await;
    call.receive.copy_from(channel, &all, channel.peers());
    Ok(())
}
