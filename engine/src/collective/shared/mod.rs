//! The `shared` module: members of one node meet at a board in the arena, and then read and
//! reduce straight from each other's buffers.
//!
//! A call with little work is done whole by the last rank to arrive, so every rank is scheduled
//! once. A larger one is cut into a share for each member, and ends with a second meeting. If some
//! member's data has gaps, all fall back on messages.

mod board;
mod brief;
mod copying;
mod notice;
mod reducing;

pub use board::Venue;
use board::Verdict;
pub use brief::{ATTENDANT, Attendance, Brief};
use notice::{Data, Notice};

use super::Operation::*;
use super::{Algorithm, Call, Result, basic, tuned};
use crate::Place;
use crate::transport::EAGER_LIMIT;

/// The last rank to arrive does all of a call that moves at most this much for each member.
const SOLO_BYTES: u64 = 2 << 10;

/// Every member copies from every other, so small blocks pay only among this many.
const ALL_PAIRS_RANKS: u32 = 64;

/// A member's buffers.
#[derive(Clone, Copy)]
pub struct Member {
    send: Place,
    receive: Place,
}

/// The checked notices of a meeting, at which all members made the same call.
pub struct Members<'a> {
    call: &'a Call,
    notices: &'a [Notice],
}

impl Members<'_> {
    fn get(&self, rank: u32) -> Member {
        let slot = self.call.channel.comm().slot_of(self.call.channel.owner(), rank);
        let Data::Lent { send, receive } = self.notices[rank as usize].data else {
            unreachable!("members that agree on a call all lend their buffers");
        };
        Member {
            send: Place::guest(slot, send.into()),
            receive: Place::guest(slot, receive.into()),
        }
    }

    fn count(&self) -> u32 {
        self.notices.len() as u32
    }

    fn work_alone(&self) {
        match self.call.operation {
            Allgather | Alltoall => copying::exchange_alone(self),
            _ => (0..self.count()).for_each(|share| self.work(share)),
        }
    }

    /// Does one member's share of the work.
    fn work(&self, share: u32) {
        match self.call.operation {
            Barrier => {}
            Bcast | Allgather | Alltoall => copying::work(self, share),
            _ => reducing::work(self, share),
        }
    }
}

/// Meetings follow each other in the order of the calls.
fn ordered(call: &Call) -> bool {
    !call.unordered
}

/// The engine can run only a predefined op for another rank.
fn reducible(call: &Call) -> bool {
    ordered(call) && call.reduction().kernel().is_some()
}

/// The size that all members must agree on: of the whole operand, or of all blocks.
fn bytes(call: &Call) -> u64 {
    call.send.whole().len().max(call.receive.whole().len())
}

/// Two ranks swap small messages faster than they meet.
fn crowd_or_long(call: &Call) -> bool {
    call.channel.size() > 2 || long(call)
}

/// Below this, a tree of eager messages lets ranks go on without waiting for each other.
fn long(call: &Call) -> bool {
    bytes(call) > EAGER_LIMIT
}

const fn meeting(operations: &'static [super::Operation]) -> Algorithm {
    Algorithm::new("meeting", operations, |call| Box::pin(run(call)))
}

pub const ALGORITHMS: &[Algorithm] = &[
    meeting(&[Barrier]).applying(ordered).suiting(crowd_or_long),
    meeting(&[Bcast]).applying(ordered).suiting(long),
    meeting(&[Allgather, Alltoall]).applying(ordered).suiting(|call| {
        crowd_or_long(call)
            && (call.channel.size() <= ALL_PAIRS_RANKS || call.receive.block_len(0) > SOLO_BYTES)
    }),
    meeting(&[Allreduce, ReduceScatterBlock]).applying(reducible).suiting(crowd_or_long),
    meeting(&[Reduce, Scan, Exscan]).applying(reducible).suiting(long),
];

async fn run(call: &Call) -> Result<()> {
    let channel = &call.channel;
    let venue = &channel.comm().collectives.venue;
    let turn = venue.turnstile.enter(&channel.owner().ready).await;
    if let Some(board) = venue.board(channel).await? {
        let solo = bytes(call) <= SOLO_BYTES;
        let notice = Notice::of(call, bytes(call));
        let enclosed = matches!(notice.data, Data::Enclosed(_));
        let work_alone = |notices: &[Notice]| {
            if enclosed && let Some((kernel, _)) = call.reduction().kernel() {
                board.leave_answer(&reducing::total_enclosed(kernel, bytes(call), notices));
            } else if solo {
                Members { call, notices }.work_alone();
            }
        };
        match board.meet(channel.comm(), &notice, work_alone).await {
            Verdict::Agreed if enclosed => {
                board.take_answer(call.receive.whole());
                return Ok(());
            }
            Verdict::Agreed if solo => return Ok(()),
            Verdict::Agreed => {
                Members { call, notices: &board.notices(channel.comm()) }.work(channel.rank());
                board.part(channel.comm()).await;
                return Ok(());
            }
            Verdict::Disagreed => return Err(Box::pin(board.explain(channel.comm())).await),
            Verdict::Unreachable => {}
        }
    }
    drop(turn);
    // Boxed, so that the usual path does not carry these algorithms' state.
    Box::pin(by_messages(call)).await
}

async fn by_messages(call: &Call) -> Result<()> {
    let candidates = tuned::ALGORITHMS.iter().chain(basic::ALGORITHMS);
    let mut fitting = candidates.filter(|algorithm| algorithm.operations.contains(&call.operation));
    let chosen = fitting.find(|algorithm| (algorithm.applies)(call) && (algorithm.suits)(call));
    (chosen.expect("basic takes every call").run)(call).await
}
