//! The root scatters the data, and a ring passes the pieces round. For long messages.
//! Cost: 2pα + 2nβ.

use super::folding::Pieces;
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let (rank, size, root) = (channel.rank(), channel.size(), call.root as u32);
    let pieces = Pieces::new(call.receive.whole(), 1, size);
    if rank == root {
        channel.all(channel.others().map(|peer| channel.send(peer, &pieces.one(peer)))).await;
    } else {
        channel.fetch(root, &pieces.one(rank)).await;
    }
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    for step in 0..size - 1 {
        // The root has everything, and its buffer is only to be read.
        let sending =
            (next != root).then(|| channel.send(next, &pieces.one((rank + size - step) % size)));
        let receiving = (rank != root)
            .then(|| channel.receive(previous, &pieces.one((previous + size - step) % size)));
        channel.all(receiving.into_iter().chain(sending)).await;
    }
    Ok(())
}
