//! A communicator's board: where members post their buffers and wait for each other.
//!
//! A notice lends the buffers that the member's own engine has checked, until the call ends. The
//! last to arrive compares the notices, so no member ever reads more than another has lent.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use smallvec::SmallVec;

use super::notice::{Data, ENCLOSED, Notice};
use crate::collective::{Buffer, Channel, Result};
use crate::comm::Comm;
use crate::node::LINE;
use crate::rank::Rank;
use crate::tasks::Turnstile;
use crate::{Arena, Error, Place, Sleep, heap};

/// Counts the teams that have arrived, at all meetings.
const ARRIVALS: u64 = 0;
/// The number of meetings that have ended, and below it the last one's verdict.
const RESULT: u64 = LINE;
/// What the last to arrive leaves for all, on the line that they are watching anyway.
const ANSWER: u64 = RESULT + 8;
/// A line for each team that counts its members' arrivals, and then the notices.
const TEAMS: u64 = 2 * LINE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Agreed,
    /// Some member's data is not one run of bytes in its guest.
    Unreachable,
    Disagreed,
}

/// A communicator's place for meetings.
#[derive(Default)]
pub struct Venue {
    pub turnstile: Turnstile,
    /// Set at the first meeting; `None` if rank 0 had no room for it.
    board: OnceCell<Option<Board>>,
}

impl Venue {
    #[inline]
    pub fn existing(&self) -> Option<&Board> {
        self.board.get()?.as_ref()
    }

    /// The caller holds the turnstile.
    pub async fn board(&self, channel: &Channel) -> Result<Option<&Board>> {
        if self.board.get().is_none() {
            let board = Box::pin(Board::set_up(channel)).await?;
            self.board.get_or_init(|| board);
        }
        Ok(self.existing())
    }
}

pub struct Board {
    pub rank: Rc<Rank>,
    offset: u64,
    notices: u64,
    teams: u64,
    /// The counter of this rank's team.
    team: u64,
    team_size: u64,
    /// What the result word held when the last meeting ended.
    result: Cell<u64>,
    /// Not writing the same notice again leaves it in the other cores' caches.
    posted: Cell<Option<Notice>>,
}

impl Board {
    async fn set_up(channel: &Channel) -> Result<Option<Self>> {
        let rank = channel.owner();
        let (me, members) = (u64::from(channel.rank()), u64::from(channel.size()));
        // Consecutive ranks share a core, so a team for each core counts without cache misses.
        let teams = u64::from(rank.node.cores).clamp(1, members.div_ceil(2));
        let notices = TEAMS + teams * LINE;
        let lend = || {
            let bytes = notices + members * Notice::BYTES as u64;
            let offset = rank.heap.borrow_mut().lend(&*rank.seams, bytes, members)?;
            (0..notices)
                .step_by(LINE as usize)
                .for_each(|counter| rank.seams.store(offset + counter, 0));
            Some(offset)
        };
        let offset = if me == 0 { lend() } else { None };
        let told = channel.private().spread_words(0, offset.into_iter().collect()).await?;
        let team = me * teams / members;
        let first_of = |team: u64| (team * members).div_ceil(teams);
        Ok(told.first().map(|&offset| Self {
            rank: rank.clone(),
            offset,
            notices: offset + notices,
            teams,
            team: offset + TEAMS + team * LINE,
            team_size: first_of(team + 1) - first_of(team),
            result: Cell::new(0),
            posted: Cell::new(None),
        }))
    }

    pub fn notices(&self, comm: &Comm) -> SmallVec<[Notice; 16]> {
        let mut bytes = SmallVec::<[_; 16]>::from_elem([0; Notice::BYTES], comm.size() as usize);
        self.rank.seams.read(Place::arena(self.notices), bytes.as_flattened_mut());
        bytes.iter().map(Notice::decode).collect()
    }

    /// Waits for all members. If they agree, the last to come runs `last` before any goes on.
    #[inline]
    pub fn meet(
        &self,
        comm: &Comm,
        notice: &Notice,
        last: impl FnOnce(&[Notice]),
    ) -> impl Future<Output = Verdict> {
        self.post(comm, notice, last);
        self.verdict()
    }

    /// The first half of [`meet`](Self::meet).
    #[inline(always)]
    pub fn post(&self, comm: &Comm, notice: &Notice, last: impl FnOnce(&[Notice])) {
        if self.posted.replace(Some(*notice)) != Some(*notice) {
            let place = Place::arena(self.notices + u64::from(comm.rank) * Notice::BYTES as u64);
            self.rank.seams.write(place, &notice.encode());
        }
        self.arrive(comm, || {
            let notices = self.notices(comm);
            if notices.iter().any(|other| other.terms != notice.terms) {
                Verdict::Disagreed
            } else if notices.iter().any(|other| other.data == Data::Unreachable) {
                Verdict::Unreachable
            } else {
                last(&notices);
                Verdict::Agreed
            }
        });
    }

    /// Waits until all members have finished with the notices and the buffers.
    pub async fn part(&self, comm: &Comm) {
        self.arrive(comm, || Verdict::Agreed);
        self.verdict().await;
    }

    #[inline(always)]
    fn arrive(&self, comm: &Comm, judge: impl FnOnce() -> Verdict) {
        let meeting = self.result.get() / 4 + 1;
        let is_last =
            |counter, expected| self.rank.seams.fetch_add(counter, 1) + 1 == meeting * expected;
        if is_last(self.team, self.team_size) && is_last(self.offset + ARRIVALS, self.teams) {
            self.end(comm, meeting, judge);
        }
    }

    #[inline(never)]
    fn end(&self, comm: &Comm, meeting: u64, judge: impl FnOnce() -> Verdict) {
        self.rank.seams.store(self.offset + RESULT, 4 * meeting + judge() as u64);
        comm.group.members().for_each(|member| self.rank.wake(member.slot));
    }

    #[inline]
    async fn verdict(&self) -> Verdict {
        let Sleep { word, value } = self.sign_of_end();
        self.rank.changed(word, value, None).await;
        self.take_verdict()
    }

    #[inline]
    pub fn sign_of_end(&self) -> Sleep {
        Sleep { word: self.offset + RESULT, value: self.result.get() }
    }

    /// Once the meeting has ended.
    #[inline]
    pub fn take_verdict(&self) -> Verdict {
        let result = self.rank.seams.load(self.offset + RESULT);
        self.result.set(result);
        [Verdict::Agreed, Verdict::Unreachable, Verdict::Disagreed][result as usize % 4]
    }

    /// The last to arrive may leave some bytes, which members can read until they arrive again.
    pub fn leave_answer(&self, answer: &[u8]) {
        self.rank.seams.write(Place::arena(self.offset + ANSWER), answer);
    }

    #[inline]
    pub fn take_answer(&self, into: &Buffer) {
        let answer = self.rank.seams.read_words::<{ ENCLOSED / 8 }>(self.offset + ANSWER);
        into.write_near(
            &self.rank.seams,
            &answer.map(u64::to_le_bytes).as_flattened()[..ENCLOSED.min(into.len() as usize)],
        );
    }

    /// After a disagreement, which every member must ask about.
    pub async fn explain(&self, comm: &Comm) -> Error {
        let error = Notice::explain(&self.notices(comm), comm.rank);
        self.part(comm).await;
        error
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        heap::release(&*self.rank.seams, self.offset);
    }
}
