//! Each rank adds its operand to its predecessor's total and passes that on.
//! Cost: p(α + nβ + nγ).

use crate::collective::{Call, Operation, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, into) = (&call.channel, call.receive.whole());
    let total = channel.copy_of(call.send.whole())?;
    if channel.rank() > 0 {
        channel.fetch(channel.rank() - 1, into).await;
        channel.combine(call.reduction(), into, &total).await;
    }
    if call.operation == Operation::Scan {
        channel.copy(into, &total);
    }
    if channel.rank() + 1 < channel.size() {
        channel.send(channel.rank() + 1, &total).done().await;
    }
    Ok(())
}
