//! Rank 0 reduces and broadcasts. Cost: p(2α + 2nβ + nγ).

use super::{bcast, reduce};
use crate::collective::{Call, Result};

pub async fn run(call: &Call) -> Result<()> {
    let into = call.receive.whole();
    if let Some(total) = reduce::onto_leader(call, into.len()).await? {
        call.channel.copy(into, &total);
    }
    bcast::bcast(&call.channel.local(), into, 0).await;
    Ok(())
}
