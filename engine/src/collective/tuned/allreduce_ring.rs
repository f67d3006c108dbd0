//! Each piece goes round a ring collecting operands, and round again to be shared. For long data
//! on any number of ranks; the op must commute. Cost: 2pα + 2nβ + nγ.

use super::allgather_ring::circulate;
use super::folding::Pieces;
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, total) = (&call.channel, call.receive.whole());
    let (rank, size) = (channel.rank(), channel.size());
    let pieces = Pieces::new(total, call.reduction().item_size(), size);
    // No piece is longer than the last.
    let spare = channel.scratch(pieces.one(size - 1).len())?;
    channel.copy(total, call.send.whole());
    let behind = |steps: u32| (rank + size - steps) % size;
    for step in 1..size {
        let growing = pieces.one(behind(step + 1));
        let theirs = spare.slice(0, growing.len());
        channel.exchange((rank + 1) % size, &pieces.one(behind(step)), behind(1), &theirs).await;
        channel.combine(call.reduction(), &theirs, &growing).await;
    }
    circulate(channel, |owner| pieces.one(owner)).await;
    Ok(())
}
