//! A communicator's control block in the arena: where members post their buffers and wait for each
//! other. Each such wait is a *round*.
//!
//! A member's descriptor names buffers that its own engine has checked, which the others may use until
//! the call ends. The last member to arrive compares the descriptors, so none ever reads more than
//! another has offered.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use smallvec::SmallVec;

use super::descriptor::{Data, Descriptor, INLINE};
use crate::arena::{LINE, heap};
use crate::collective::{Buffer, Channel, Result};
use crate::comm::Comm;
use crate::rank::Rank;
use crate::tasks::TaskMutex;
use crate::{Arena, Error, Place, Sleep};

/// Counts the teams that have arrived, over all rounds. A team is the members that share a core.
const ARRIVALS: u64 = 0;
/// Four times the number of rounds that have ended, plus the last one's [`Agreement`].
const COMPLETION: u64 = LINE;
/// The result of a tiny allreduce, on the cache line that all members are polling anyway.
const INLINE_RESULT: u64 = COMPLETION + 8;
/// A line for each team that counts its members' arrivals, and then the descriptors.
const TEAMS: u64 = 2 * LINE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agreement {
    Agreed,
    /// Some member's data is not one run of bytes in its guest.
    Unreachable,
    Disagreed,
}

/// What the `shared` module keeps for a communicator.
#[derive(Default)]
pub struct SharedState {
    pub mutex: TaskMutex,
    /// Set at the first call; `None` if rank 0 had no room for it.
    block: OnceCell<Option<ControlBlock>>,
}

impl SharedState {
    #[inline]
    pub fn existing(&self) -> Option<&ControlBlock> {
        self.block.get()?.as_ref()
    }

    /// The control block, which the first call sets up. The caller holds the mutex.
    pub async fn block(&self, channel: &Channel) -> Result<Option<&ControlBlock>> {
        if self.block.get().is_none() {
            let block = Box::pin(ControlBlock::set_up(channel)).await?;
            self.block.get_or_init(|| block);
        }
        Ok(self.existing())
    }
}

pub struct ControlBlock {
    pub rank: Rc<Rank>,
    offset: u64,
    descriptors: u64,
    teams: u64,
    /// The counter of this rank's team.
    team: u64,
    team_size: u64,
    /// What the completion word held when the last round ended.
    result: Cell<u64>,
    /// This rank's descriptor as last written. Not writing the same one again leaves it in the other
    /// cores' caches.
    posted: Cell<Option<Descriptor>>,
}

impl ControlBlock {
    async fn set_up(channel: &Channel) -> Result<Option<Self>> {
        let rank = channel.owner();
        let (me, members) = (u64::from(channel.rank()), u64::from(channel.size()));
        // Consecutive ranks share a core, so a team for each core counts without cache misses.
        let teams = u64::from(rank.node.cores).clamp(1, members.div_ceil(2));
        let descriptors = TEAMS + teams * LINE;
        let allocate = || {
            let bytes = descriptors + members * Descriptor::BYTES as u64;
            let offset = rank.heap.borrow_mut().allocate(&*rank.host, bytes, members)?;
            (0..descriptors)
                .step_by(LINE as usize)
                .for_each(|counter| rank.host.store(offset + counter, 0));
            Some(offset)
        };
        let offset = if me == 0 { allocate() } else { None };
        let told = channel.private().bcast_words(0, offset.into_iter().collect()).await?;
        let team = me * teams / members;
        let first_of = |team: u64| (team * members).div_ceil(teams);
        Ok(told.first().map(|&offset| Self {
            rank: rank.clone(),
            offset,
            descriptors: offset + descriptors,
            teams,
            team: offset + TEAMS + team * LINE,
            team_size: first_of(team + 1) - first_of(team),
            result: Cell::new(0),
            posted: Cell::new(None),
        }))
    }

    pub fn descriptors(&self, comm: &Comm) -> SmallVec<[Descriptor; 16]> {
        let mut bytes =
            SmallVec::<[_; 16]>::from_elem([0; Descriptor::BYTES], comm.size() as usize);
        self.rank.host.read(Place::arena(self.descriptors), bytes.as_flattened_mut());
        bytes.iter().map(Descriptor::decode).collect()
    }

    /// One round: waits for all members. If their descriptors agree, the last to arrive runs `last`
    /// before any goes on.
    #[inline]
    pub fn synchronize(
        &self,
        comm: &Comm,
        descriptor: &Descriptor,
        last: impl FnOnce(&[Descriptor]),
    ) -> impl Future<Output = Agreement> {
        self.post(comm, descriptor, last);
        self.agreement()
    }

    /// The first half of [`synchronize`](Self::synchronize): posts the descriptor and arrives, without
    /// waiting.
    #[inline(always)]
    pub fn post(&self, comm: &Comm, descriptor: &Descriptor, last: impl FnOnce(&[Descriptor])) {
        if self.posted.replace(Some(*descriptor)) != Some(*descriptor) {
            let place =
                Place::arena(self.descriptors + u64::from(comm.rank) * Descriptor::BYTES as u64);
            self.rank.host.write(place, &descriptor.encode());
        }
        self.arrive(comm, || {
            let descriptors = self.descriptors(comm);
            if descriptors.iter().any(|other| other.arguments != descriptor.arguments) {
                Agreement::Disagreed
            } else if descriptors.iter().any(|other| other.data == Data::Unreachable) {
                Agreement::Unreachable
            } else {
                last(&descriptors);
                Agreement::Agreed
            }
        });
    }

    /// A round that ends when all members have finished with the descriptors and the buffers.
    pub async fn release(&self, comm: &Comm) {
        self.arrive(comm, || Agreement::Agreed);
        self.agreement().await;
    }

    #[inline(always)]
    fn arrive(&self, comm: &Comm, judge: impl FnOnce() -> Agreement) {
        let round = self.result.get() / 4 + 1;
        let is_last =
            |counter, expected| self.rank.host.fetch_add(counter, 1) + 1 == round * expected;
        if is_last(self.team, self.team_size) && is_last(self.offset + ARRIVALS, self.teams) {
            self.end(comm, round, judge);
        }
    }

    #[inline(never)]
    fn end(&self, comm: &Comm, round: u64, judge: impl FnOnce() -> Agreement) {
        self.rank.host.store(self.offset + COMPLETION, 4 * round + judge() as u64);
        // Every other round wakes in reverse, and so starts with the members that have run last, whose
        // state is still in the processor's caches.
        let wake = |member| self.rank.wake(comm.group.member(member).slot);
        if round.is_multiple_of(2) {
            (0..comm.size()).rev().for_each(wake)
        } else {
            (0..comm.size()).for_each(wake)
        }
    }

    #[inline]
    async fn agreement(&self) -> Agreement {
        let Sleep { word, value } = self.completion_word();
        self.rank.changed(word, value, None).await;
        self.take_agreement()
    }

    #[inline]
    pub fn completion_word(&self) -> Sleep {
        Sleep { word: self.offset + COMPLETION, value: self.result.get() }
    }

    /// Reads how the round has ended, once it has.
    #[inline]
    pub fn take_agreement(&self) -> Agreement {
        let result = self.rank.host.load(self.offset + COMPLETION);
        self.result.set(result);
        [Agreement::Agreed, Agreement::Unreachable, Agreement::Disagreed][result as usize % 4]
    }

    /// The last to arrive may leave some bytes, which members can read until they arrive again.
    pub fn write_result(&self, answer: &[u8]) {
        self.rank.host.write(Place::arena(self.offset + INLINE_RESULT), answer);
    }

    #[inline]
    pub fn read_result(&self, into: &Buffer) {
        let answer = self.rank.host.read_words::<{ INLINE / 8 }>(self.offset + INLINE_RESULT);
        into.write_own(
            &self.rank.host,
            &answer.map(u64::to_le_bytes).as_flattened()[..INLINE.min(into.len() as usize)],
        );
    }

    /// The error that says how the members disagreed. Every member must call it, since it takes a
    /// round.
    pub async fn explain(&self, comm: &Comm) -> Error {
        let error = Descriptor::explain(&self.descriptors(comm), comm.rank);
        self.release(comm).await;
        error
    }
}

impl Drop for ControlBlock {
    fn drop(&mut self) {
        heap::release(&*self.rank.host, self.offset);
    }
}
