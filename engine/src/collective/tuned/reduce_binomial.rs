//! Up a binomial tree. For an op that does not commute, the tree is rooted at rank 0, which
//! keeps rank order, and the result makes one more hop. Cost: ⌈log p⌉(α + nβ + nγ).

use super::tree::Tree;
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let (channel, root) = (&call.channel, call.root as u32);
    let top = if call.reduction().commutes() { root } else { 0 };
    let tree = Tree::new(channel, top);
    let mut total = call.send.whole().clone();
    for child in tree.children() {
        let later = channel.scratch(total.len())?;
        channel.fetch(child.rank, &later).await;
        channel.combine(call.reduction(), &total, &later).await;
        total = later;
    }
    match tree.parent().or((top != root).then_some(root)) {
        Some(next) => channel.send(next, &total).done().await,
        None => channel.copy(call.receive.whole(), &total),
    }
    if call.is_root() && top != root {
        channel.fetch(top, call.receive.whole()).await;
    }
    Ok(())
}
