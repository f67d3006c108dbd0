//! In step k each rank sends to the one k after it, a window of steps at a time, so that the
//! transfers under way do not grow with the ranks. Cost: p(α + nβ), for blocks of n.

use crate::collective::{Call, Result};

pub const WINDOW: u32 = 64;

pub async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let (rank, size) = (channel.rank(), channel.size());
    channel.copy(&call.receive.block(rank), &call.send.block(rank));
    for first in (1..size).step_by(WINDOW as usize) {
        let steps = first..size.min(first + WINDOW);
        let sources = steps.clone().map(|step| (rank + size - step) % size);
        let receives = sources.map(|peer| channel.receive(peer, &call.receive.block(peer)));
        let sends = steps
            .map(|step| (rank + step) % size)
            .map(|peer| channel.send(peer, &call.send.block(peer)));
        channel.all(receives.chain(sends)).await;
    }
    Ok(())
}
