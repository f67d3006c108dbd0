//! A communicator's board: where members post their buffers and wait for each other.
//!
//! A notice lends the buffers that the member's own engine has checked, until the call ends. The
//! last to arrive compares the notices, so no member ever reads more than another has lent.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use smallvec::SmallVec;

use crate::collective::{Buffer, Call, Channel, Operation, Result};
use crate::node::LINE;
use crate::rank::Rank;
use crate::tasks::Turnstile;
use crate::{Error, Place, heap};

/// Counts arrivals at all meetings.
const ARRIVALS: u64 = 0;
/// The number of meetings that have ended, and below it the last one's verdict.
const RESULT: u64 = LINE;
const NOTICES: u64 = 2 * LINE;
const NOTICE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Agreed,
    /// Some member's data is not one run of bytes in its guest.
    Unreachable,
    Disagreed,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Notice {
    operation: u32,
    root: u32,
    reduction: u32,
    bytes: u32,
    pub send: u32,
    pub receive: u32,
    unreachable: bool,
}

impl Notice {
    pub fn of(call: &Call, bytes: u64) -> Self {
        let address = |buffer: &Buffer| buffer.start().map(|start| start.offset as u32);
        let (send, receive) = (call.send.whole(), call.receive.whole());
        let blocks = u64::from(call.channel.size());
        let lengths_fit = match call.operation {
            Operation::Allgather => send.len() * blocks == receive.len(),
            Operation::Alltoall => send.len() == receive.len(),
            // In place, a result would overwrite the block that rank 0 is still reading.
            Operation::ReduceScatterBlock => !call.in_place,
            _ => true,
        };
        let addresses = address(send).zip(address(receive)).filter(|_| lengths_fit);
        let (send, receive) = addresses.unwrap_or_default();
        Self {
            operation: call.operation as u32,
            root: call.root as u32,
            reduction: call
                .reduction
                .as_ref()
                .and_then(|reduction| reduction.kernel())
                .map_or(0, |kernel| kernel.1),
            bytes: bytes as u32,
            send,
            receive,
            unreachable: addresses.is_none(),
        }
    }

    fn encode(&self) -> [u8; NOTICE] {
        let Self { operation, root, reduction, bytes, send, receive, unreachable } = *self;
        let words = [operation, root, reduction, bytes, send, receive, unreachable.into(), 0]
            .map(u32::to_le_bytes);
        words.as_flattened().try_into().expect("eight words")
    }

    fn decode(bytes: &[u8; NOTICE]) -> Self {
        let [operation, root, reduction, bytes, send, receive, unreachable] =
            std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        Self { operation, root, reduction, bytes, send, receive, unreachable: unreachable != 0 }
    }

    fn terms(&self) -> [u32; 4] {
        [self.operation, self.root, self.reduction, self.bytes]
    }
}

/// A communicator's place for meetings.
#[derive(Default)]
pub struct Venue {
    pub turnstile: Turnstile,
    /// Set at the first meeting; `None` if rank 0 had no room for it.
    board: OnceCell<Option<Board>>,
}

impl Venue {
    /// The caller holds the turnstile.
    pub async fn board(&self, channel: &Channel) -> Result<Option<&Board>> {
        if self.board.get().is_none() {
            let board = Box::pin(Board::set_up(channel)).await?;
            self.board.get_or_init(|| board);
        }
        Ok(self.board.get().and_then(Option::as_ref))
    }
}

pub struct Board {
    rank: Rc<Rank>,
    offset: u64,
    /// What the result word held when the last meeting ended.
    result: Cell<u64>,
    /// Not writing the same notice again leaves it in the other cores' caches.
    posted: Cell<Option<Notice>>,
}

impl Board {
    async fn set_up(channel: &Channel) -> Result<Option<Self>> {
        let rank = channel.owner();
        let members = u64::from(channel.size());
        let lend = || {
            let offset = rank.heap.borrow_mut().lend(
                &*rank.seams,
                NOTICES + members * NOTICE as u64,
                members,
            )?;
            rank.seams.store(offset + ARRIVALS, 0);
            rank.seams.store(offset + RESULT, 0);
            Some(offset)
        };
        let offset = if channel.rank() == 0 { lend() } else { None };
        let told = channel.private().spread_words(0, offset.into_iter().collect()).await?;
        let board = |&offset| Self {
            rank: rank.clone(),
            offset,
            result: Cell::new(0),
            posted: Cell::new(None),
        };
        Ok(told.first().map(board))
    }

    pub fn notices(&self, channel: &Channel) -> SmallVec<[Notice; 16]> {
        let mut bytes = SmallVec::<[_; 16]>::from_elem([0; NOTICE], channel.size() as usize);
        self.rank.seams.read(Place::arena(self.offset + NOTICES), bytes.as_flattened_mut());
        bytes.iter().map(Notice::decode).collect()
    }

    /// Waits for all members. If they agree, the last to come runs `last` before any goes on.
    pub async fn meet(
        &self,
        channel: &Channel,
        notice: Notice,
        last: impl FnOnce(&[Notice]),
    ) -> Verdict {
        if self.posted.replace(Some(notice)) != Some(notice) {
            let place =
                Place::arena(self.offset + NOTICES + u64::from(channel.rank()) * NOTICE as u64);
            self.rank.seams.write(place, &notice.encode());
        }
        self.arrive(channel, || {
            let notices = self.notices(channel);
            if notices.iter().any(|other| other.terms() != notice.terms()) {
                Verdict::Disagreed
            } else if notices.iter().any(|other| other.unreachable) {
                Verdict::Unreachable
            } else {
                last(&notices);
                Verdict::Agreed
            }
        })
        .await
    }

    /// Waits until all members have finished with the notices and the buffers.
    pub async fn part(&self, channel: &Channel) {
        self.arrive(channel, || Verdict::Agreed).await;
    }

    async fn arrive(&self, channel: &Channel, judge: impl FnOnce() -> Verdict) -> Verdict {
        let meeting = self.result.get() / 4 + 1;
        let arrivals = self.rank.seams.fetch_add(self.offset + ARRIVALS, 1) + 1;
        let result = if arrivals == meeting * u64::from(channel.size()) {
            let result = 4 * meeting + judge() as u64;
            self.rank.seams.store(self.offset + RESULT, result);
            channel
                .others()
                .for_each(|peer| self.rank.wake(channel.comm().slot_of(&self.rank, peer)));
            result
        } else {
            self.rank.changed(self.offset + RESULT, self.result.get(), None).await
        };
        self.result.set(result);
        [Verdict::Agreed, Verdict::Unreachable, Verdict::Disagreed][result as usize % 4]
    }

    /// After a disagreement, which every member must ask about.
    pub async fn explain(&self, channel: &Channel) -> Error {
        let notices = self.notices(channel);
        self.part(channel).await;
        let mine = notices[channel.rank() as usize];
        let differing = notices.iter().enumerate().find(|(_, other)| other.terms() != mine.terms());
        let (peer, theirs) = differing.expect("the last to arrive saw a difference");
        if theirs.operation != mine.operation {
            let name =
                Operation::from_index(theirs.operation).map(Operation::name).unwrap_or_default();
            error!(NotSame, "rank {peer} called {name} instead")
        } else if theirs.root != mine.root {
            error!(Root, "rank {peer} gave the root {}, and this rank {}", theirs.root, mine.root)
        } else if theirs.reduction != mine.reduction {
            error!(Op, "rank {peer} gave another op or another type of element")
        } else {
            error!(
                Truncate,
                "rank {peer} gave {} bytes, and this rank {}", theirs.bytes, mine.bytes
            )
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        heap::release(&*self.rank.seams, self.offset);
    }
}
