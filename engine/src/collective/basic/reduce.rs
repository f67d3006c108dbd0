//! The root receives each operand in turn, from the last rank down, so any op keeps rank order.
//! Cost: p(α + nβ + nγ).

use crate::collective::{Buffer, Call, Channel, Reduction, Result};

pub async fn run(call: &Call) -> Result<()> {
    if call.is_root() {
        let into = call.receive.whole();
        let total = fold(&call.channel, call.reduction(), call.send.whole(), into.len()).await?;
        call.channel.copy(into, &total);
    } else if let Some(root) = call.root_peer() {
        call.channel.send(root, call.send.whole()).done().await;
    }
    Ok(())
}

/// Everyone's operand, reduced on rank 0; on an intercommunicator, the remote group's.
pub async fn onto_leader(call: &Call, len: u64) -> Result<Option<Buffer>> {
    let (channel, mine) = (&call.channel, call.send.whole());
    let sending = (channel.is_inter() || channel.rank() != 0).then(|| channel.send(0, mine));
    let total = if channel.rank() == 0 {
        Some(fold(channel, call.reduction(), mine, len).await?)
    } else {
        None
    };
    if let Some(sending) = sending {
        sending.done().await;
    }
    Ok(total)
}

async fn fold(channel: &Channel, reduction: &Reduction, mine: &Buffer, len: u64) -> Result<Buffer> {
    let (total, next) = (channel.scratch(len)?, channel.scratch(len)?);
    let last = channel.peers() - 1;
    for peer in (0..=last).rev() {
        let operand = if peer == last { &total } else { &next };
        if peer == channel.rank() && !channel.is_inter() {
            channel.copy(operand, mine);
        } else {
            channel.fetch(peer, operand).await;
        }
        if peer != last {
            channel.combine(reduction, &next, &total).await;
        }
    }
    Ok(total)
}
