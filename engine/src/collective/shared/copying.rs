//! Broadcast, allgather and all-to-all: a member's share is to fill its own receive buffer, with
//! one copy for each block. Cost: two meetings + nβ, for n received.

use super::Members;
use crate::collective::Operation;

pub fn work(members: &Members, share: u32) {
    let call = members.call;
    let memory = &*call.channel.owner().seams;
    let into = members.get(share).receive;
    let copy = |to, from, len: u64| {
        if to != from && len > 0 {
            memory.copy(to, from, len as usize);
        }
    };
    if call.operation == Operation::Bcast {
        return copy(into, members.get(call.root as u32).receive, call.receive.whole().len());
    }
    let len = call.receive.block_len(0);
    let offset = |block: u32| (u64::from(block) * len) as i64;
    let skip = if call.operation == Operation::Alltoall { offset(share) } else { 0 };
    for peer in (share..members.count()).chain(0..share) {
        copy(into.shifted(offset(peer)), members.get(peer).send.shifted(skip), len);
    }
}
