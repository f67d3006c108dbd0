//! The ranks that share an arena, and where each thing lies in it.

use rmpi_wire::{JobId, NodeId, Seat, ranks_of};
use serde::{Deserialize, Serialize};

use crate::comm::derive_context;
use crate::group::Group;
use crate::{IntercommInfo, Slot};

/// A node has fewer ranks than this.
pub const SLOT_LIMIT: u32 = 1 << 20;

/// A process's identity in every job that it meets, which also says where it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process {
    pub node: NodeId,
    pub slot: Slot,
}

/// Whom a node can meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// Nobody: it is a whole job, and has no [`Agent`](crate::Agent).
    Alone,
    /// Only its own job's nodes, and the jobs that are spawned from them.
    Private,
    /// Any job that comes to its relay.
    Open,
}

/// Facts that all of a job's ranks in one host process, or one tab, share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// Its address, and its job's secret.
    pub seat: Seat,
    /// How many ranks it has.
    pub ranks: u32,
    /// The rank in `MPI_COMM_WORLD` of the first of them.
    pub first_rank: u32,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// How many nodes the job has.
    pub nodes: u32,
    /// Whom it can meet.
    pub reach: Reach,
    /// Those who spawned the job.
    pub parent: Option<IntercommInfo>,
    /// The first rank of each of the job's programs but the first.
    pub later_programs: Vec<u32>,
    /// How many of its ranks can run at once.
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
    /// Of the long message that the rank is copying: what is left, how much its sender has copied,
    /// and which message it is.
    pub const CLAIMS: u64 = 7 * LINE;
    pub const HELPED: u64 = 7 * LINE + 8;
    pub const MESSAGE: u64 = 7 * LINE + 16;
    pub const BYTES: u64 = 8 * LINE;
}

impl Section {
    #[inline(always)]
    fn share(self, crowd: u64) -> u64 {
        match self {
            Self::Control => control::BYTES,
            Self::Crowd => crowd,
            Self::Cells => CELLS_BYTES,
            Self::Payloads => PAYLOADS_BYTES,
            Self::Tickets => TICKETS_BYTES,
            Self::Windows => WINDOWS_BYTES,
            Self::Heap => HEAP_BYTES,
        }
    }
}

/// Finds a rank's share of a section.
#[derive(Clone, Copy)]
pub struct ArenaMap {
    starts: [u64; SECTIONS.len()],
    /// A rank's share of the one section that grows with the node.
    crowd: u64,
    end: u64,
    pub ranks: u32,
}

impl ArenaMap {
    pub fn new(ranks: u32) -> Self {
        // The last slot is the agent's.
        let slots = u64::from(ranks) + 1;
        let crowd = slots.div_ceil(8).next_multiple_of(LINE);
        let mut end = 0u64;
        let starts = SECTIONS.map(|section| {
            let start = end;
            end = (start + section.share(crowd) * slots).next_multiple_of(1 << 16);
            start
        });
        Self { starts, crowd, end, ranks }
    }

    #[inline(always)]
    pub fn find(&self, section: Section, slot: Slot) -> u64 {
        self.starts[section as usize] + section.share(self.crowd) * u64::from(slot)
    }

    /// A word of the agent's that is not 0 while a process on another node wants only offers.
    /// Processes may share one, which costs only speed.
    pub fn hush_word(&self, process: Process) -> u64 {
        let hash = derive_context(process.node.0, &[process.slot.into()]) >> 52;
        self.find(Section::Heap, self.ranks) + 8 * hash
    }

    #[inline]
    pub fn control(&self, slot: Slot, word: u64) -> u64 {
        // The first section starts the arena.
        control::BYTES * u64::from(slot) + word
    }
}

impl Node {
    /// The node with this seat in a job of one program, which reaches nobody and has one core.
    pub fn new(seat: Seat, nodes: u32, world_size: u32) -> Self {
        let ranks = ranks_of(seat.node.index(), nodes, world_size);
        Self {
            seat,
            ranks: ranks.len() as u32,
            first_rank: ranks.start,
            world_size,
            nodes,
            reach: Reach::Alone,
            parent: None,
            later_programs: Vec::new(),
            cores: 1,
            shares_pages: false,
            name: if nodes == 1 {
                "localhost".into()
            } else {
                format!("node{}", seat.node.index())
            },
        }
    }

    /// The size of the arena, a multiple of 64 KiB. Little of it is ever touched.
    pub fn arena_bytes(&self) -> u64 {
        ArenaMap::new(self.ranks).end
    }

    /// Its address.
    #[inline]
    pub fn id(&self) -> NodeId {
        self.seat.node
    }

    /// Whether its host runs an [`Agent`](crate::Agent) for it.
    pub fn has_agent(&self) -> bool {
        self.reach != Reach::Alone
    }

    /// Which of the job's programs a rank of this node runs.
    pub fn program_of(&self, slot: Slot) -> usize {
        self.later_programs.partition_point(|&first| first <= self.first_rank + slot)
    }

    #[inline]
    pub(crate) fn process(&self, slot: Slot) -> Process {
        Process { node: self.id(), slot }
    }

    pub(crate) fn job_nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        let job = self.id().job();
        (0..self.nodes).map(move |index| job.node(index))
    }

    pub(crate) fn is_of_job(&self, node: NodeId) -> bool {
        node.job() == self.id().job() && node.index() < self.nodes
    }

    /// The ranks on one of the job's nodes.
    pub(crate) fn ranks_on(&self, node: NodeId) -> std::ops::Range<u32> {
        ranks_of(node.index(), self.nodes, self.world_size)
    }

    /// `None` for a process that is not of this job.
    pub(crate) fn world_rank_of(&self, process: Process) -> Option<u32> {
        self.is_of_job(process.node)
            .then(|| self.ranks_on(process.node).nth(process.slot as usize))?
    }

    pub(crate) fn parent_jobs(&self) -> Vec<JobId> {
        let runs = self.parent.iter().flat_map(|parent| Group::encoded_runs(&parent.remote));
        runs.map(|(first, ..)| first.node.job()).collect()
    }
}
