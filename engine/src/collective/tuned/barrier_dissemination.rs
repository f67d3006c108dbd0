//! In round k each rank signals the one 2^k after it. Cost: ⌈log p⌉α.

use crate::collective::{Buffer, Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let (rank, size) = (channel.rank(), channel.size());
    for distance in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let (to, from) = ((rank + distance) % size, (rank + size - distance) % size);
        channel.exchange(to, &Buffer::EMPTY, from, &Buffer::EMPTY).await;
    }
    Ok(())
}
