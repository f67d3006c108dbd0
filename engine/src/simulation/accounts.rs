//! Each rank's time: how far it is ahead of the clock, and what it has spent its time on.

use serde::{Deserialize, Serialize};

use super::flows::flow;
use super::{END_OF_TIME, Fields, Simulator, rank, whole};
use crate::Slot;

/// What the rank has done since it last waited for the clock, in nanoseconds: run its own code, slept
/// or read the clock, and polled in vain.
const CODE: u64 = 0;
const PAUSES: u64 = 1;
const POLLS: u64 = 2;
/// Its processor time, but for `CODE`.
const USED: u64 = 3;
/// Up to this time it computes, or sleeps in place of computing.
const BUSY_UNTIL: u64 = 4;
/// How many flows from or to it are under way.
const FLOWS: u64 = 5;
/// The two sums, and the time that they reach to.
const COMPUTING: u64 = 6;
const TRANSFERRING: u64 = 7;
const COUNTED_UNTIL: u64 = 8;

/// These cost time even on cores of unlimited speed, so that a loop which waits by them ends.
const POLL_NANOSECONDS: i64 = 100;
const CLOCK_READING_NANOSECONDS: i64 = 25;

/// The parts of a cycle in which a metered module counts what its instructions cost.
pub const TICKS_PER_CYCLE: u64 = 8;

/// How long a job has taken, and a rank's mean time in two states. The rest of its time it has waited.
/// All are nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    /// From the job's start until its last rank ended.
    pub elapsed: u64,
    /// Outside MPI.
    pub computing: u64,
    /// In MPI, while data was on its way from or to the rank.
    pub transferring: u64,
}

impl<'a> Simulator<'a> {
    fn account(self, slot: Slot) -> Fields<'a> {
        self.rank(slot).part(rank::ACCOUNT)
    }

    /// Records what the rank's code has cost since it last waited for the clock.
    pub fn note_code(self, slot: Slot, ticks: u64) {
        let nanoseconds = ticks as f64 * 1e9 / (self.cluster.speed as f64 * TICKS_PER_CYCLE as f64);
        self.account(slot).set(CODE, (nanoseconds.round() as u64).min(END_OF_TIME));
    }

    pub fn note_sleep(self, slot: Slot, nanoseconds: u64) {
        self.account(slot).add(PAUSES, nanoseconds.min(END_OF_TIME) as i64);
    }

    pub fn note_poll(self, slot: Slot) {
        self.account(slot).add(POLLS, POLL_NANOSECONDS);
        self.account(slot).add(USED, POLL_NANOSECONDS);
    }

    /// A rank's own time, which may be ahead of [`now`](Self::now).
    fn time_of(self, slot: Slot) -> u64 {
        let ahead = [CODE, PAUSES, POLLS].map(|field| self.account(slot).get(field));
        ahead.into_iter().fold(self.now(), u64::saturating_add).min(END_OF_TIME)
    }

    /// That of the rank that has the turn, whose program reads it.
    pub fn read_clock(self) -> u64 {
        let slot = self.whole.get(whole::TURN) as Slot;
        self.account(slot).add(PAUSES, CLOCK_READING_NANOSECONDS);
        self.account(slot).add(USED, CLOCK_READING_NANOSECONDS);
        self.time_of(slot)
    }

    /// The time for which the rank's threads have run, and not slept or waited.
    pub fn processor_time(self, slot: Slot) -> u64 {
        self.read_clock();
        self.account(slot).get(USED).saturating_add(self.account(slot).get(CODE))
    }

    /// Gives the time for which the rank must wait, if what it has done since it last waited could
    /// begin at `start`. It is later than now, so that other ranks never starve.
    pub fn catch_up(self, slot: Slot, start: u64) -> u64 {
        let (account, ahead) = (self.account(slot), self.time_of(slot) - self.now());
        let (due, polls) = ((start + ahead.max(1)).min(END_OF_TIME), account.take(POLLS));
        account.add(USED, account.take(CODE) as i64);
        account.set(PAUSES, 0);
        self.count(slot);
        account.set(BUSY_UNTIL, account.get(BUSY_UNTIL).max(due.saturating_sub(polls)));
        due
    }

    /// Counts what a rank has done last before it exited.
    pub fn note_exit(self, slot: Slot) {
        let end = self.catch_up(slot, self.now());
        self.whole.set(whole::END, self.whole.get(whole::END).max(end));
    }

    /// A flow has started, or with a `change` of -1 ended.
    pub(super) fn count_flow(self, it: Fields, change: i64) {
        for slot in [flow::FROM, flow::TO].map(|end| it.get(end) as Slot) {
            // The sums depend only on whether the rank has any flow.
            if self.account(slot).get(FLOWS) == u64::from(change < 0) {
                self.count(slot);
            }
            self.account(slot).add(FLOWS, change);
        }
    }

    /// A rank's two sums as they would be at a time.
    fn sums(self, slot: Slot, time: u64) -> [u64; 2] {
        let account = self.account(slot);
        let from = account.get(COUNTED_UNTIL).min(time);
        let free = account.get(BUSY_UNTIL).clamp(from, time);
        let transferring = if account.get(FLOWS) > 0 { time - free } else { 0 };
        [account.get(COMPUTING) + free - from, account.get(TRANSFERRING) + transferring]
    }

    fn count(self, slot: Slot) {
        let (account, [computing, transferring]) =
            (self.account(slot), self.sums(slot, self.clock()));
        account.set(COMPUTING, computing);
        account.set(TRANSFERRING, transferring);
        account.set(COUNTED_UNTIL, self.clock());
    }

    /// It only reads, so any thread of the host may call it.
    pub fn times(self) -> Times {
        let (elapsed, ranks) = (self.whole.get(whole::END), self.map.ranks);
        let mean = |state: usize| {
            let each = (0..ranks).map(|slot| u128::from(self.sums(slot, elapsed)[state]));
            (each.sum::<u128>() / u128::from(ranks)) as u64
        };
        let computing = mean(0).min(elapsed);
        Times { elapsed, computing, transferring: mean(1).min(elapsed - computing) }
    }
}
