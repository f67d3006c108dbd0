//! The ranks that share an arena, and where each thing lies in it.

use crate::Slot;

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
    /// The sleep word, and the mailbox's counters.
    Control,
    /// A bit for each rank that waits for room in the mailbox.
    Crowd,
    /// The mailbox's packet headers.
    Cells,
    /// The mailbox's payloads.
    Payloads,
    /// A word for each send that can be cancelled.
    Claims,
    /// What the rank allocates for others to see.
    Heap,
}

const SECTIONS: [Section; 6] = {
    use Section::*;
    [Control, Crowd, Cells, Payloads, Claims, Heap]
};

pub const CELLS_BYTES: u64 = 16 << 10;
pub const PAYLOADS_BYTES: u64 = 128 << 10;
pub const CLAIMS_BYTES: u64 = 1 << 20;
pub const HEAP_BYTES: u64 = 2 << 20;

/// Words that different ranks write lie this far apart, since processors fetch lines in pairs.
pub const LINE: u64 = 128;

/// Finds a rank's share of a section.
#[derive(Clone, Copy)]
pub struct ArenaMap {
    starts: [u64; SECTIONS.len()],
    shares: [u64; SECTIONS.len()],
    end: u64,
}

impl ArenaMap {
    pub fn new(ranks: u32) -> Self {
        let shares = SECTIONS.map(|section| match section {
            Section::Control => 4 * LINE,
            Section::Crowd => u64::from(ranks).div_ceil(8).next_multiple_of(LINE),
            Section::Cells => CELLS_BYTES,
            Section::Payloads => PAYLOADS_BYTES,
            Section::Claims => CLAIMS_BYTES,
            Section::Heap => HEAP_BYTES,
        });
        let mut end = 0u64;
        let starts = shares.map(|share| {
            let start = end;
            end = (start + share * u64::from(ranks)).next_multiple_of(1 << 16);
            start
        });
        Self { starts, shares, end }
    }

    #[inline]
    pub fn find(&self, section: Section, slot: Slot) -> u64 {
        self.starts[section as usize] + self.shares[section as usize] * u64::from(slot)
    }
}

impl Node {
    /// The size of the arena, a multiple of 64 KiB. Little of it is ever touched.
    pub fn arena_bytes(&self) -> u64 {
        ArenaMap::new(self.ranks).end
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
