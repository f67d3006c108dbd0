//! Down a binomial tree, the largest subtree first. Cost: ⌈log p⌉(α + nβ).

use super::tree::Tree;
use crate::collective::{Buffer, Call, Channel, Result};

pub async fn run(call: &Call) -> Result<()> {
    bcast(&call.channel, call.receive.whole(), call.root as u32).await;
    Ok(())
}

pub async fn bcast(channel: &Channel, data: &Buffer, root: u32) {
    let tree = Tree::new(channel, root);
    if let Some(parent) = tree.parent() {
        channel.fetch(parent, data).await;
    }
    channel.all(tree.children().rev().map(|child| channel.send(child.rank, data))).await;
}
