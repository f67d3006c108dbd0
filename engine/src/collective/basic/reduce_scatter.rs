//! Rank 0 reduces and scatters. Cost: p(2α + nβ + nγ), for n in all.

use super::{reduce, scatter};
use crate::collective::{Call, Result, Side};

pub async fn run(call: &Call) -> Result<()> {
    let local = call.channel.local();
    match reduce::onto_leader(call, call.send.whole().len()).await? {
        Some(total) => {
            let blocks =
                Side::packed(total, (0..local.size()).map(|peer| call.send.block_len(peer)));
            scatter::scatter_from_root(&local, &blocks, call.receive.whole()).await;
        }
        None => local.receive(0, call.receive.whole()).done().await,
    }
    Ok(())
}
