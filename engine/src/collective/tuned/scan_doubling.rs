//! Recursive doubling: in round k each rank gets the total of the 2^k ranks before its own 2^k.
//! Any op. Cost: ⌈log p⌉(α + nβ + 2nγ).

use crate::collective::{Call, Operation, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, into) = (&call.channel, call.receive.whole());
    let (rank, size) = (channel.rank(), channel.size());
    let total = channel.copy_of(call.send.whole())?;
    let earlier = channel.scratch(total.len())?;
    for distance in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let sending = (rank + distance < size).then(|| channel.send(rank + distance, &total));
        let receiving = (rank >= distance).then(|| channel.receive(rank - distance, &earlier));
        channel.all(receiving.into_iter().chain(sending)).await;
        if rank < distance {
            continue;
        }
        channel.combine(call.reduction(), &earlier, &total).await;
        match call.operation {
            Operation::Exscan if distance == 1 => channel.copy(into, &earlier),
            Operation::Exscan => channel.combine(call.reduction(), &earlier, into).await,
            _ => {}
        }
    }
    if call.operation == Operation::Scan {
        channel.copy(into, &total);
    }
    Ok(())
}
