//! Down a binomial tree, each rank forwarding its subtree's blocks. For small blocks.
//! Cost: ⌈log p⌉α + pnβ, for blocks of n.

use super::folding::rotate;
use super::tree::Tree;
use crate::collective::{Buffer, Call, Channel, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, mine) = (&call.channel, call.receive.whole());
    let own = scatter(channel, call.send.whole(), mine.len(), call.root as u32).await?;
    if !call.in_place {
        channel.copy(mine, &own);
    }
    Ok(())
}

/// Gives this rank's block. Only the root uses `all`.
pub async fn scatter(channel: &Channel, all: &Buffer, block: u64, root: u32) -> Result<Buffer> {
    let tree = Tree::new(channel, root);
    let bytes = |blocks: u32| u64::from(blocks) * block;
    let subtree = channel.scratch(bytes(tree.span()))?;
    match tree.parent() {
        Some(parent) => channel.receive(parent, &subtree).done().await,
        None => rotate(channel, &subtree, all, bytes(channel.rank())),
    }
    let part = |distance, span| subtree.slice(bytes(distance), bytes(span));
    channel
        .all(
            tree.children()
                .rev()
                .map(|child| channel.send(child.rank, &part(child.distance, child.span))),
        )
        .await;
    Ok(subtree.slice(0, block))
}
