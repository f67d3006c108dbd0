//! Ways to cut data and to renumber ranks that several algorithms share.

use crate::collective::{Buffer, Call, Channel, Result};

/// A buffer cut between items into nearly equal pieces.
pub struct Pieces<'a> {
    whole: &'a Buffer,
    item: u64,
    count: u64,
}

impl<'a> Pieces<'a> {
    pub fn new(whole: &'a Buffer, item: u64, count: u32) -> Self {
        Self { whole, item, count: count.into() }
    }

    /// `len` pieces from `first` on.
    pub fn range(&self, first: u32, len: u32) -> Buffer {
        let start =
            |piece: u32| self.whole.len() / self.item * u64::from(piece) / self.count * self.item;
        self.whole.slice(start(first), start(first + len) - start(first))
    }

    pub fn one(&self, piece: u32) -> Buffer {
        self.range(piece, 1)
    }
}

/// Copies `from` so that its byte `by` comes first.
pub fn rotate(channel: &Channel, into: &Buffer, from: &Buffer, by: u64) {
    if into.len() != from.len() {
        // The program's counts disagree, which this reports.
        return channel.copy(into, from);
    }
    let rest = from.len() - by;
    channel.copy(&into.slice(0, rest), &from.slice(by, rest));
    channel.copy(&into.slice(rest, by), &from.slice(0, by));
}

/// Brings an allreduce down to a power of two of ranks, in rank order: of the first few pairs,
/// the even rank hands its operand to the odd one and sits out.
pub struct Folded {
    pairs: u32,
    pub size: u32,
    /// This rank among those that take part.
    pub place: u32,
    /// Where operands are received.
    pub spare: Buffer,
}

impl Folded {
    /// Leaves this rank's operand in its receive buffer. `None` for a rank that sat out, and has
    /// the result.
    pub async fn enter(call: &Call) -> Result<Option<Self>> {
        let (channel, total) = (&call.channel, call.receive.whole());
        let (rank, size) = (channel.rank(), 1 << channel.size().ilog2());
        let pairs = channel.size() - size;
        let paired = rank < 2 * pairs;
        if paired && rank % 2 == 0 {
            channel.send(rank + 1, call.send.whole()).done().await;
            channel.fetch(rank + 1, total).await;
            return Ok(None);
        }
        let spare = channel.scratch(total.len())?;
        channel.copy(total, call.send.whole());
        if paired {
            channel.fetch(rank - 1, &spare).await;
            channel.combine(call.reduction(), &spare, total).await;
        }
        Ok(Some(Self { pairs, size, place: if paired { rank / 2 } else { rank - pairs }, spare }))
    }

    pub fn rank_at(&self, place: u32) -> u32 {
        if place < self.pairs { 2 * place + 1 } else { place + self.pairs }
    }

    /// Gives the result to the rank that sat out.
    pub async fn leave(self, call: &Call) {
        if self.place < self.pairs {
            call.channel.send(call.channel.rank() - 1, call.receive.whole()).done().await;
        }
    }
}

/// Combines `theirs` into `mine` with the lower ranks' operand on the left, so that both partners
/// get the same bits. `theirs` may change.
pub async fn merge(call: &Call, mine: &Buffer, theirs: &Buffer, theirs_first: bool) {
    if theirs_first {
        call.channel.combine(call.reduction(), theirs, mine).await;
    } else {
        call.channel.combine(call.reduction(), mine, theirs).await;
        call.channel.copy(mine, theirs);
    }
}
