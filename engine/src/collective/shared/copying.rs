//! Broadcast, allgather and all-to-all: a member's share is to fill its own receive buffer, with one
//! copy for each block. The root of a broadcast has nothing to fill, so its share is the end of every
//! other member's buffer. Cost: two rounds + nβ, for n received.

use smallvec::SmallVec;

use super::Members;
use crate::collective::Operation;

/// The root of a broadcast helps only if its piece of each buffer is at least this long.
const SHORTEST_END: u64 = 4 << 10;

type Bytes = SmallVec<[u8; 512]>;

/// All shares of a short allgather or all-to-all, done by one rank. It visits each buffer once rather
/// than for each block, which saves most of the calls and the cache misses.
pub fn copy_all_shares(members: &Members) {
    let call = members.call;
    let memory = &*call.channel.owner().host;
    let (each, block) = (call.send.whole().len() as usize, call.receive.block_len(0) as usize);
    if block == 0 {
        return;
    }
    let mut given = Bytes::from_elem(0, each * members.count() as usize);
    for (rank, bytes) in (0..).zip(given.chunks_mut(each)) {
        memory.read(members.get(rank).send, bytes);
    }
    if call.operation == Operation::Allgather {
        return (0..members.count())
            .for_each(|rank| memory.write(members.get(rank).receive, &given));
    }
    let mut column = Bytes::from_elem(0, each);
    for rank in 0..members.count() {
        for (into, row) in column.chunks_mut(block).zip(given.chunks(each)) {
            into.copy_from_slice(&row[rank as usize * block..][..block]);
        }
        memory.write(members.get(rank).receive, &column);
    }
}

pub fn work(members: &Members, share: u32) {
    let call = members.call;
    let memory = &*call.channel.owner().host;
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
