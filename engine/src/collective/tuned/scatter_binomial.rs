//! Down a binomial tree, each rank forwarding its subtree's blocks. For small blocks.
//! Cost: ⌈log p⌉α + pnβ, for blocks of n.

use super::folding::rotate;
use super::tree::Tree;
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, mine) = (&call.channel, call.receive.whole());
    let tree = Tree::new(channel, call.root as u32);
    let bytes = |blocks: u32| u64::from(blocks) * mine.len();
    let subtree = channel.scratch(bytes(tree.span()))?;
    match tree.parent() {
        Some(parent) => channel.receive(parent, &subtree).done().await,
        None => rotate(channel, &subtree, call.send.whole(), bytes(channel.rank())),
    }
    let part = |distance, span| subtree.slice(bytes(distance), bytes(span));
    channel
        .all(
            tree.children()
                .rev()
                .map(|child| channel.send(child.rank, &part(child.distance, child.span))),
        )
        .await;
    if !call.in_place {
        channel.copy(mine, &subtree.slice(0, mine.len()));
    }
    Ok(())
}
