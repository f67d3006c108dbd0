//! The ranks that share an arena, and where each thing lies in it.

use crate::{Arena, Slot, sleep};

/// A process's identity in every job that it meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process {
    pub job: u64,
    pub index: u32,
}

/// Facts that all ranks of one host process, or one tab, share.
#[derive(Clone, Debug)]
pub struct Node {
    /// A random number that names the job.
    pub job: u64,
    /// How many ranks there are.
    pub ranks: u32,
    /// How many of them can run at once.
    pub cores: u32,
    /// Whether two guests can map the same pages.
    pub shares_pages: bool,
    /// What `MPI_Get_processor_name` gives.
    pub name: String,
}

/// The arena's sections. Each has an equal share for every rank, so that the parts that all
/// ranks touch lie together and the rest stay unmapped.
#[derive(Clone, Copy)]
pub enum Section {
    /// The words of [`control`].
    Control,
    /// A bit for each rank that sleeps until one of this rank's words changes.
    Crowd,
    /// The mailbox's packet headers.
    Cells,
    /// The mailbox's payloads.
    Payloads,
    /// The tickets of sends that can be cancelled.
    Tickets,
    /// An entry for each of the rank's windows.
    Windows,
    /// What the rank allocates for others to see.
    Heap,
}

const SECTIONS: [Section; 7] = {
    use Section::*;
    [Control, Crowd, Cells, Payloads, Tickets, Windows, Heap]
};

pub const CELLS_BYTES: u64 = 16 << 10;
pub const PAYLOADS_BYTES: u64 = 128 << 10;
pub const TICKETS_BYTES: u64 = 1 << 20;
pub const WINDOWS_BYTES: u64 = 256 << 10;
pub const HEAP_BYTES: u64 = 2 << 20;

/// Words that different ranks write lie this far apart, since processors fetch lines in pairs.
pub const LINE: u64 = 128;

/// A rank's control words, on lines by who writes them.
pub mod control {
    use super::LINE;

    /// Counts the rank's sleeps.
    pub const SLEEP: u64 = 0;
    /// Set while the rank holds too many unexpected bytes.
    pub const CONGESTED: u64 = 8;
    /// How far writers have reserved in the mailbox.
    pub const TAIL: u64 = LINE;
    /// The writers' copy of `HEAD`, which saves them the reader's cache line.
    pub const KNOWN_HEAD: u64 = LINE + 8;
    /// How far the mailbox's reader has reported.
    pub const HEAD: u64 = 2 * LINE;
    /// Set when the rank's crowd has a member.
    pub const CROWDED: u64 = 3 * LINE;
    /// Held during an atomic update of any of the rank's windows, since they may overlap.
    pub const UPDATING: u64 = 4 * LINE;
    /// Counts the writes to the rank's watched windows.
    pub const CHANGES: u64 = 5 * LINE;
    /// Written only for the memory barrier that comes with it.
    pub const FENCE: u64 = 6 * LINE;
    pub const BYTES: u64 = 7 * LINE;
}

/// Finds a rank's share of a section.
#[derive(Clone, Copy)]
pub struct ArenaMap {
    starts: [u64; SECTIONS.len()],
    shares: [u64; SECTIONS.len()],
    end: u64,
    pub ranks: u32,
}

impl ArenaMap {
    pub fn new(ranks: u32) -> Self {
        // The last slot is the agent's.
        let slots = u64::from(ranks) + 1;
        let shares = SECTIONS.map(|section| match section {
            Section::Control => control::BYTES,
            Section::Crowd => slots.div_ceil(8).next_multiple_of(LINE),
            Section::Cells => CELLS_BYTES,
            Section::Payloads => PAYLOADS_BYTES,
            Section::Tickets => TICKETS_BYTES,
            Section::Windows => WINDOWS_BYTES,
            Section::Heap => HEAP_BYTES,
        });
        let mut end = 0u64;
        let starts = shares.map(|share| {
            let start = end;
            end = (start + share * slots).next_multiple_of(1 << 16);
            start
        });
        Self { starts, shares, end, ranks }
    }

    #[inline]
    pub fn find(&self, section: Section, slot: Slot) -> u64 {
        self.starts[section as usize] + self.shares[section as usize] * u64::from(slot)
    }

    #[inline]
    pub fn control(&self, slot: Slot, word: u64) -> u64 {
        self.starts[Section::Control as usize] + control::BYTES * u64::from(slot) + word
    }
}

impl Node {
    /// The size of the arena, a multiple of 64 KiB. Little of it is ever touched.
    pub fn arena_bytes(&self) -> u64 {
        ArenaMap::new(self.ranks).end
    }

    /// Ends a rank's sleep, after its [`Link`](crate::Link) has got a packet.
    pub fn wake(&self, arena: &dyn Arena, rank: Slot) {
        sleep::wake(arena, &ArenaMap::new(self.ranks), rank);
    }

    pub(crate) fn process(&self, slot: Slot) -> Process {
        Process { job: self.job, index: slot }
    }

    /// Where a process runs. A job has one node, and groups hold only its processes.
    #[inline]
    pub(crate) fn slot_of(&self, process: Process) -> Slot {
        debug_assert_eq!(process.job, self.job);
        process.index
    }
}
