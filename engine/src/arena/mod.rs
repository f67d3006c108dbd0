//! The arena: the shared memory segment of one node, which its engines reach and no guest does.
//! This file says where each thing lies in it.

pub mod failures;
pub mod heap;
pub mod signals;
pub mod sleep;

use crate::Slot;

/// The arena's sections. Each has an equal share for every rank, so that the parts that all
/// ranks touch lie together and the rest stay unmapped.
#[derive(Clone, Copy)]
pub enum Section {
    /// The words of [`control`].
    Control,
    /// A bit for each rank that sleeps until one of this rank's words changes. See
    /// [`sleep::join_waiters`].
    Waiters,
    /// The mailbox's packet headers.
    Cells,
    /// The mailbox's payloads.
    Payloads,
    /// The cancel tokens of the rank's latest sends.
    CancelTokens,
    /// An entry for each of the rank's windows.
    Windows,
    /// What the rank allocates for others to see.
    Heap,
    /// What a rank that has failed leaves for the others. See [`failures::FinishedCalls`].
    FinishedCalls,
}

const SECTIONS: [Section; 8] = {
    use Section::*;
    [Control, Waiters, Cells, Payloads, CancelTokens, Windows, Heap, FinishedCalls]
};

pub const CELLS_BYTES: u64 = 16 << 10;
pub const PAYLOADS_BYTES: u64 = 128 << 10;
pub const CANCEL_TOKENS_BYTES: u64 = 1 << 20;
pub const WINDOWS_BYTES: u64 = 256 << 10;
pub const HEAP_BYTES: u64 = 2 << 20;
pub const FINISHED_CALLS_BYTES: u64 = 1 << 10;

/// Words that different ranks write lie this far apart, since processors fetch lines in pairs.
pub const LINE: u64 = 128;

/// A rank's control words, grouped into cache lines by who writes them.
pub mod control {
    use super::LINE;

    /// Counts the rank's sleeps, and is odd during one.
    pub const SLEEP: u64 = 0;
    /// Set while the rank holds too many bytes of unexpected messages.
    pub const CONGESTED: u64 = 8;
    /// The sets of signals that the rank handles, and of those that it has yet to take.
    pub const HANDLED_SIGNALS: u64 = 16;
    pub const PENDING_SIGNALS: u64 = 24;
    /// Set when a signal comes, until the guest has been told.
    pub const INTERRUPTED: u64 = 32;
    /// When the rank's alarm is due, in nanoseconds, or 0 if it has none.
    pub const ALARM: u64 = 40;
    /// For a rank with threads: when the first of them goes on by itself, in nanoseconds. It is 1
    /// while one runs, and 0 if each waits for another thread or rank. A simulated job also sets it
    /// for a rank that computes, and for the agent's slot while any event is left.
    pub const THREAD_DUE: u64 = 48;
    /// The site of an observed rank's latest call, which the guest's own word does not keep.
    pub const SITE: u64 = 56;
    /// In a simulated job: the word that starts the list of woken ranks, and the rank's link in it.
    pub const WAKE_LIST: u64 = 64;
    pub const NEXT_WOKEN: u64 = 72;
    /// The entry of the node's log of failures that has this slot's number.
    pub const FAILURE_LOG: u64 = 80;
    /// In the agent's slot: the length of that log, how many ranks have come to `MPI_Finalize`, and
    /// whether they may leave it.
    pub const FAILURES: u64 = 88;
    pub const FINALIZING: u64 = 96;
    pub const FINALIZED: u64 = 104;
    /// In the agent's slot: set if the job survives failures.
    pub const SURVIVES: u64 = 112;
    /// How far writers have reserved in the mailbox.
    pub const TAIL: u64 = LINE;
    /// The writers' copy of `HEAD`, which saves them a miss on the reader's cache line.
    pub const KNOWN_HEAD: u64 = LINE + 8;
    /// How far the mailbox's reader has read, as of its last report.
    pub const HEAD: u64 = 2 * LINE;
    /// Set when some bit of the rank's [`Waiters`](super::Section::Waiters) is.
    pub const HAS_WAITERS: u64 = 3 * LINE;
    /// Held during an atomic update of any of the rank's windows, since they may overlap.
    pub const UPDATING: u64 = 4 * LINE;
    /// Counts the writes to the rank's watched windows, which OpenSHMEM's `shmem_wait_until` waits for.
    pub const CHANGES: u64 = 5 * LINE;
    /// Written only for the memory barrier that comes with it.
    pub const FENCE: u64 = 6 * LINE;
    /// For the long message that the rank and its sender are copying together: the pieces that are
    /// left, how many the sender has copied, and which message it is.
    pub const CLAIMS: u64 = 7 * LINE;
    pub const SENDER_PIECES: u64 = 7 * LINE + 8;
    pub const MESSAGE: u64 = 7 * LINE + 16;
    pub const BYTES: u64 = 8 * LINE;
}

impl Section {
    #[inline(always)]
    fn share(self, waiters: u64) -> u64 {
        match self {
            Self::Control => control::BYTES,
            Self::Waiters => waiters,
            Self::Cells => CELLS_BYTES,
            Self::Payloads => PAYLOADS_BYTES,
            Self::CancelTokens => CANCEL_TOKENS_BYTES,
            Self::Windows => WINDOWS_BYTES,
            Self::Heap => HEAP_BYTES,
            Self::FinishedCalls => FINISHED_CALLS_BYTES,
        }
    }
}

/// Finds a rank's share of a section.
#[derive(Clone, Copy)]
pub struct ArenaMap {
    starts: [u64; SECTIONS.len()],
    /// A rank's share of the one section that grows with the node.
    waiters: u64,
    pub end: u64,
    pub ranks: u32,
}

impl ArenaMap {
    pub fn new(ranks: u32) -> Self {
        // The last slot is the agent's.
        let slots = u64::from(ranks) + 1;
        let waiters = slots.div_ceil(8).next_multiple_of(LINE);
        let mut end = 0u64;
        let starts = SECTIONS.map(|section| {
            let start = end;
            end = (start + section.share(waiters) * slots).next_multiple_of(1 << 16);
            start
        });
        Self { starts, waiters, end, ranks }
    }

    #[inline(always)]
    pub fn find(&self, section: Section, slot: Slot) -> u64 {
        self.starts[section as usize] + section.share(self.waiters) * u64::from(slot)
    }

    #[inline]
    pub fn control(&self, slot: Slot, word: u64) -> u64 {
        // The first section starts the arena.
        control::BYTES * u64::from(slot) + word
    }
}
