//! Up a binomial tree, each rank forwarding its subtree's blocks. For small blocks.
//! Cost: ⌈log p⌉α + pnβ, for blocks of n.

use super::folding::rotate;
use super::tree::Tree;
use crate::collective::{Buffer, Call, Channel, Result};

pub async fn run(call: &Call) -> Result<()> {
    gather(&call.channel, call.send.whole(), call.receive.whole(), call.root as u32).await
}

/// Only the root uses `all`.
pub async fn gather(channel: &Channel, mine: &Buffer, all: &Buffer, root: u32) -> Result<()> {
    let tree = Tree::new(channel, root);
    let bytes = |blocks: u32| u64::from(blocks) * mine.len();
    let subtree = channel.scratch(bytes(tree.span()))?;
    channel.copy(&subtree.slice(0, mine.len()), mine);
    let part = |distance, span| subtree.slice(bytes(distance), bytes(span));
    channel
        .all(
            tree.children()
                .map(|child| channel.receive(child.rank, &part(child.distance, child.span))),
        )
        .await;
    match tree.parent() {
        Some(parent) => channel.send(parent, &subtree).done().await,
        None => rotate(channel, all, &subtree, bytes(channel.size() - channel.rank())),
    }
    Ok(())
}
