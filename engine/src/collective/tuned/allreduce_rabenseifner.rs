//! Rabenseifner's algorithm: recursive halving reduces a piece on each rank, and recursive
//! doubling shares the pieces. For long data; any op. Cost: 2⌈log p⌉α + 2nβ + nγ.

use super::folding::{Folded, Pieces, merge};
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let Some(folded) = Folded::enter(call).await? else { return Ok(()) };
    let pieces = Pieces::new(call.receive.whole(), call.reduction().item_size(), folded.size);
    let mut rounds = Vec::new();
    let (mut first, mut len) = (0, folded.size);
    // Nearest partners first, so that every total covers consecutive ranks.
    for partner in (0..folded.size.ilog2()).map(|round| folded.place ^ 1 << round) {
        len /= 2;
        let upper = partner < folded.place;
        let (kept, given) = if upper { (first + len, first) } else { (first, first + len) };
        first = kept;
        let (peer, kept, given) =
            (folded.rank_at(partner), pieces.range(kept, len), pieces.range(given, len));
        let theirs = folded.spare.slice(0, kept.len());
        call.channel.exchange(peer, &given, peer, &theirs).await;
        merge(call, &kept, &theirs, upper).await;
        rounds.push((peer, kept, given));
    }
    for (peer, kept, given) in rounds.iter().rev() {
        call.channel.exchange(*peer, kept, *peer, given).await;
    }
    folded.leave(call).await;
    Ok(())
}
