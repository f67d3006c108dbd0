//! Recursive doubling: in round k, ranks 2^k apart swap their totals. For short data; any op.
//! Cost: ⌈log p⌉(α + nβ + nγ).

use super::folding::{Folded, merge};
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let Some(folded) = Folded::enter(call).await? else { return Ok(()) };
    let total = call.receive.whole();
    for partner in (0..folded.size.ilog2()).map(|round| folded.place ^ 1 << round) {
        let peer = folded.rank_at(partner);
        call.channel.exchange(peer, total, peer, &folded.spare).await;
        merge(call, total, &folded.spare, partner < folded.place).await;
    }
    folded.leave(call).await;
    Ok(())
}
