//! Each rank receives its block of every operand and reduces that itself, in rank order.
//! For large blocks; any op. Cost: pα + nβ + nγ, for n in all.

use super::folding::merge;
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let (rank, size) = (channel.rank(), channel.size());
    let mine = call.send.block(rank);
    // Operands come from the ranks below this one, falling, and then from the last rank down.
    let (lower, upper, theirs) =
        (channel.copy_of(&mine)?, channel.scratch(mine.len())?, channel.scratch(mine.len())?);
    for step in 1..size {
        let (to, from) = ((rank + step) % size, (rank + size - step) % size);
        let first_upper = from == size - 1;
        channel
            .exchange(to, &call.send.block(to), from, if first_upper { &upper } else { &theirs })
            .await;
        if !first_upper {
            channel
                .combine(call.reduction(), &theirs, if from < rank { &lower } else { &upper })
                .await;
        }
    }
    if rank < size - 1 {
        merge(call, &lower, &upper, false).await;
    }
    channel.copy(call.receive.whole(), &lower);
    Ok(())
}
