//! Broadcast, allgather and all-to-all: a member's share is to fill its own receive buffer, with
//! one copy for each block. The root of a broadcast has nothing to fill, so its share is the end of
//! every other member's. Cost: two meetings + nβ, for n received.

use super::Members;
use crate::collective::Operation;

/// A shorter one would cost the root a visit to every member for little.
const SHORTEST_END: u64 = 4 << 10;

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
        let (root, len) = (call.root as u32, call.receive.whole().len());
        let (data, end) = (members.get(root).receive, len / u64::from(members.count()));
        if share != root || end < SHORTEST_END {
            return copy(into, data, if end < SHORTEST_END { len } else { len - end });
        }
        let skip = (len - end) as i64;
        return (0..members.count()).for_each(|peer| {
            copy(members.get(peer).receive.shifted(skip), data.shifted(skip), end)
        });
    }
    let len = call.receive.block_len(0);
    let offset = |block: u32| (u64::from(block) * len) as i64;
    let skip = if call.operation == Operation::Alltoall { offset(share) } else { 0 };
    for peer in (share..members.count()).chain(0..share) {
        copy(into.shifted(offset(peer)), members.get(peer).send.shifted(skip), len);
    }
}
