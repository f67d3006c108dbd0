//! Has the processor fetch a rank's [`WorkingSet`] before its turn, on a node with very many ranks.
//!
//! Ranks mostly take their turns in the same order again and again, forwards or backwards. So during
//! each turn a thread fetches for the rank that is likely to come next. It does so in steps, because a
//! processor follows only some dozens of misses at once, and stands still when it is given more.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use rmpi_engine::{Slot, WorkingSet};

const LINE: usize = 64;
const LINES_PER_STEP: usize = 40;
/// A working set changes little, so after a rank's first turns it is recorded only this often.
const RECORDING_PERIOD: u32 = 64;
/// A run of lines is one word: the number of the first, and in these low bits how many there are.
const LENGTH_BITS: u32 = 8;
const LONGEST_RUN: usize = (1 << LENGTH_BITS) - 1;

/// From so many ranks on, fetching pays. With fewer, their state stays in a cache of some tens of
/// megabytes, and fetching only costs. A simulated job gets there sooner, since its calls take the general
/// path and its messages wait in the arena.
const FEWEST_RANKS: u32 = 3072;
const FEWEST_SIMULATED_RANKS: u32 = 512;

thread_local! {
    /// The rank whose turn this thread has begun last. It may be another node's, as may the next.
    static PREVIOUS: Cell<Slot> = const { Cell::new(0) };
    static NEXT: Cell<Cursor> = const { Cell::new(Cursor::at_start_of(0)) };
}

/// How far a rank's working set has been fetched.
#[derive(Clone, Copy)]
struct Cursor {
    slot: Slot,
    run: usize,
    line: usize,
}

impl Cursor {
    const fn at_start_of(slot: Slot) -> Self {
        Self { slot, run: 0, line: 0 }
    }
}

/// What is known of one rank. A thread that reads it while it changes at worst fetches the wrong lines.
#[derive(Default)]
struct Record {
    turns: AtomicU32,
    /// The ranks that came before and after its latest turn.
    predecessor: AtomicU32,
    successor: AtomicU32,
    /// First those of its task, and then those of its working set, up to the first that is 0.
    runs: [AtomicUsize; 32],
}

const TASK_RUNS: usize = 2;

impl Record {
    /// The rank that will likely follow this one, if it has followed `previous`.
    fn likely_next(&self, previous: Slot) -> Slot {
        let successor = self.successor.load(Relaxed);
        if successor == previous { self.predecessor.load(Relaxed) } else { successor }
    }
}

/// A record for each rank, or none if the ranks are few.
pub struct Prefetcher(Box<[Record]>);

impl Prefetcher {
    pub fn new(ranks: u32, is_simulated: bool) -> Self {
        let fewest = if is_simulated { FEWEST_SIMULATED_RANKS } else { FEWEST_RANKS };
        Self((0..if ranks < fewest { 0 } else { ranks }).map(|_| Record::default()).collect())
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        !self.0.is_empty()
    }

    /// Runs a rank, and in its turns fetches for the next.
    pub async fn run<T>(&self, slot: Slot, rank: impl Future<Output = T>) -> T {
        let mut rank = pin!(rank);
        poll_fn(|context| {
            if !self.is_active() {
                return rank.as_mut().poll(context);
            }
            let header = context.waker().data().addr();
            self.begin_turn(slot, [header..header + LINE, WorkingSet::bytes_of(&*rank)]);
            let poll = rank.as_mut().poll(context);
            self.step();
            poll
        })
        .await
    }

    #[inline(never)]
    fn begin_turn(&self, slot: Slot, task: [Range<usize>; TASK_RUNS]) {
        let (own, previous) = (&self.0[slot as usize], PREVIOUS.replace(slot));
        let fetched = Some(NEXT.get()).filter(|it| it.slot == slot);
        self.fetch(fetched.unwrap_or(Cursor::at_start_of(slot)), usize::MAX);
        store_runs(&own.runs, task.map(lines_of));
        own.turns.store(own.turns.load(Relaxed).wrapping_add(1), Relaxed);

        self.0.get(previous as usize).inspect(|it| it.successor.store(slot, Relaxed));
        let next = own.likely_next(previous);
        own.predecessor.store(previous, Relaxed);
        NEXT.set(self.fetch(Cursor::at_start_of(next), LINES_PER_STEP));
        // The next turn will read the record of the rank after it.
        let later =
            self.0.get(next as usize).and_then(|it| self.0.get(it.likely_next(slot) as usize));
        later.map_or(0..0, |it| lines_of(WorkingSet::bytes_of(it))).for_each(fetch_line);
    }

    /// Fetches some more for the next rank. It is not inlined, since a fiber can change threads and must
    /// not keep the address of a thread-local.
    #[inline(never)]
    pub fn step(&self) {
        NEXT.set(self.fetch(NEXT.get(), LINES_PER_STEP));
    }

    /// Fetches at most so many lines, and gives the place after them.
    fn fetch(&self, mut at: Cursor, mut most: usize) -> Cursor {
        let runs = self.0.get(at.slot as usize).map_or(&[][..], |record| &record.runs);
        while most > 0
            && let Some(run @ 1..) = runs.get(at.run).map(|run| run.load(Relaxed))
        {
            let (first, left) =
                ((run >> LENGTH_BITS) + at.line, (run & LONGEST_RUN).saturating_sub(at.line));
            let count = left.min(most);
            (first..first + count).for_each(fetch_line);
            most -= count;
            (at.run, at.line) =
                if count == left { (at.run + 1, 0) } else { (at.run, at.line + count) };
        }
        at
    }

    /// Whether a rank that is about to leave its fiber should [`record`](Self::record) its working set.
    pub fn is_due(&self, slot: Slot) -> bool {
        let turns = self.0[slot as usize].turns.load(Relaxed);
        turns.is_power_of_two() || turns.is_multiple_of(RECORDING_PERIOD)
    }

    pub fn record(&self, slot: Slot, set: WorkingSet) {
        let runs = joined_lines(set).into_iter().chain(std::iter::once(0..0));
        store_runs(&self.0[slot as usize].runs[TASK_RUNS..], runs);
    }
}

fn lines_of(bytes: Range<usize>) -> Range<usize> {
    bytes.start / LINE..bytes.end.div_ceil(LINE)
}

/// The lines of a working set in order, as few runs as can be.
fn joined_lines(WorkingSet(bytes): WorkingSet) -> Vec<Range<usize>> {
    let mut runs: Vec<_> = bytes.into_iter().filter(|it| !it.is_empty()).map(lines_of).collect();
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|later, first| {
        let touches = later.start <= first.end;
        if touches {
            first.end = first.end.max(later.end);
        }
        touches
    });
    runs
}

fn store_runs(words: &[AtomicUsize], runs: impl IntoIterator<Item = Range<usize>>) {
    for (word, run) in words.iter().zip(runs) {
        word.store(run.start << LENGTH_BITS | run.len().min(LONGEST_RUN), Relaxed);
    }
}

/// On other processors it does nothing, which is all that a hint promises.
#[inline(always)]
fn fetch_line(line: usize) {
    let _address = line * LINE;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction is only a hint, whatever the address.
    unsafe {
        std::arch::asm!("prefetcht0 [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: likewise.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_working_set_becomes_runs_of_whole_lines() {
        let set = WorkingSet(vec![640..641, 100..130, 70..70, 190..200, 120..125, 1000..1000]);
        assert_eq!(joined_lines(set), [1..4, 10..11]);
    }

    #[test]
    fn the_next_rank_is_foreseen_in_a_repeated_and_in_a_reversed_order() {
        let prefetcher = Prefetcher::new(FEWEST_RANKS, false);
        let foreseen = |order: [Slot; 5]| {
            order.map(|slot| {
                prefetcher.begin_turn(slot, [0..0, 0..0]);
                NEXT.get().slot
            })
        };
        foreseen([7, 3, 9, 4, 8]);
        assert_eq!(foreseen([7, 3, 9, 4, 8])[..4], [3, 9, 4, 8]);
        assert_eq!(foreseen([8, 4, 9, 3, 7])[1..4], [9, 3, 7]);
        assert_eq!(foreseen([7, 3, 9, 4, 8])[1..4], [9, 4, 8]);
    }
}
