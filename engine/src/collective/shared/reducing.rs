//! Reductions with a predefined op: a member's share is one slice of the data, which it reads from
//! every member in rank order and writes wherever the result belongs. Each byte is reduced once, so all
//! members get the same bits. Cost: two rounds + n(2β + γ).

use super::Members;
use super::descriptor::{Data, Descriptor, INLINE};
use crate::collective::Operation::*;
use crate::op::{Kernel, PIECE, with_pieces};

/// Reduces the operands that came in the descriptors.
pub fn reduce_inline(kernel: Kernel, len: u64, descriptors: &[Descriptor]) -> [u8; INLINE] {
    let len = len as usize;
    let operands = descriptors.iter().filter_map(|descriptor| match descriptor.data {
        Data::Inline(operand) => Some(operand),
        _ => None,
    });
    let total = operands.reduce(|total, mut next| {
        kernel(&total[..len], &mut next[..len]);
        next
    });
    total.unwrap_or_default()
}

pub fn work(members: &Members, share: u32) {
    let call = members.call;
    let memory = &*call.channel.owner().host;
    let (kernel, _) = call.reduction().kernel().expect("the algorithm applies to kernels only");
    let (len, count) = (call.send.whole().len(), u64::from(members.count()));
    let edge = |share: u64| match call.operation {
        ReduceScatterBlock => share * (len / count),
        // Whole pieces, so that many ranks do not each visit all others for a few bytes.
        _ => ((len.div_ceil(PIECE as u64) * share).div_ceil(count) * PIECE as u64).min(len),
    };
    let (start, end) = (edge(share.into()), edge(u64::from(share) + 1));
    if start == end {
        return;
    }
    with_pieces(end - start, |total, next| {
        for at in (start..end).step_by(PIECE) {
            let piece = (end - at).min(PIECE as u64) as usize;
            let (mut total, mut next) = (&mut total[..piece], &mut next[..piece]);
            let give = |rank: u32, at: u64, bytes: &[u8]| {
                memory.write(members.get(rank).receive.shifted(at as i64), bytes)
            };
            for rank in 0..members.count() {
                memory.read(members.get(rank).send.shifted(at as i64), next);
                if rank > 0 {
                    if call.operation == Exscan {
                        give(rank, at, total);
                    }
                    kernel(total, next);
                }
                std::mem::swap(&mut total, &mut next);
                if call.operation == Scan {
                    give(rank, at, total);
                }
            }
            match call.operation {
                Allreduce => (0..members.count()).for_each(|rank| give(rank, at, total)),
                Reduce => give(call.root as u32, at, total),
                ReduceScatterBlock => give(share, at - start, total),
                _ => {}
            }
        }
    });
}
