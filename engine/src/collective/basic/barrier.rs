//! Everyone reports to rank 0, which then releases them. Two groups' leaders meet in between.
//! Cost: 2pα.

use super::{bcast, gather};
use crate::collective::{Buffer, Call, Result, Side};

pub async fn run(call: &Call) -> Result<()> {
    let local = call.channel.local();
    gather::gather(&local, &Buffer::EMPTY, &Side::ABSENT, 0).await;
    if call.channel.is_inter() && local.rank() == 0 {
        call.channel.exchange(0, &Buffer::EMPTY, 0, &Buffer::EMPTY).await;
    }
    bcast::bcast(&local, &Buffer::EMPTY, 0).await;
    Ok(())
}
