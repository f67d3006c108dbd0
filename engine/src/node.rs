//! A node: the ranks of one job that run in one host process or one tab, and share an arena.

use std::ops::Range;

use rmpi_wire::{NodeId, NodeIdentity, ranks_of};
use serde::{Deserialize, Serialize};

use crate::arena::{ArenaMap, sleep};
use crate::simulation::Simulation;
use crate::{Arena, Cluster, DataModels, Slot};

/// A node has fewer ranks than this.
pub const SLOT_LIMIT: u32 = 1 << 20;

/// A process's identity, which is the same in every job that it is connected to, and also says where it
/// runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process {
    pub node: NodeId,
    pub slot: Slot,
}

/// Which other nodes a node can communicate with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// Nobody: it is a whole job, and has no [`Agent`](crate::Agent).
    Alone,
    /// Only its own job's nodes, and the jobs that are spawned from them.
    Private,
    /// Any job that comes to its relay.
    Open,
}

/// What one side needs to make an intercommunicator: its context, and the encoded remote group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IntercommInfo {
    pub(crate) context: u64,
    pub(crate) remote: Vec<u64>,
}

/// Facts that all of a job's ranks in one host process, or one tab, share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// Its address, and its job's secret.
    pub identity: NodeIdentity,
    /// How many ranks it has.
    pub ranks: u32,
    /// The rank in `MPI_COMM_WORLD` of the first of them.
    pub first_rank: u32,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// How many nodes the job has.
    pub nodes: u32,
    /// Which other nodes it can communicate with.
    pub reach: Reach,
    /// The parent intercommunicator, if the job was spawned.
    pub parent: Option<IntercommInfo>,
    /// The first rank of each of the job's programs but the first.
    pub later_programs: Vec<u32>,
    /// The data models of the job's programs.
    pub models: DataModels,
    /// Those of all modules that it may spawn, which are the same for the jobs that it spawns.
    pub spawnable_models: DataModels,
    /// How many of its ranks can run at once.
    pub cores: u32,
    /// Each rank's share of the machine's cores, for its threads.
    pub cores_per_rank: u32,
    /// Whether two guests can map the same pages.
    pub shares_pages: bool,
    /// What `MPI_Get_processor_name` gives.
    pub name: String,
    /// In a simulated job: the cluster over which its ranks seem to be spread.
    pub cluster: Option<Cluster>,
    /// Whether the job goes on when some of its ranks or nodes fail.
    pub survives: bool,
}

impl Node {
    /// The node at this address in a job of one program. It reaches no other node and has one core,
    /// until the caller says otherwise.
    pub fn new(identity: NodeIdentity, nodes: u32, world_size: u32) -> Self {
        let ranks = ranks_of(identity.node.index(), nodes, world_size);
        Self {
            identity,
            ranks: ranks.len() as u32,
            first_rank: ranks.start,
            world_size,
            nodes,
            reach: Reach::Alone,
            parent: None,
            later_programs: Vec::new(),
            models: DataModels::NONE,
            spawnable_models: DataModels::NONE,
            cores: 1,
            cores_per_rank: 1,
            shares_pages: false,
            cluster: None,
            survives: false,
            name: if nodes == 1 {
                "localhost".into()
            } else {
                format!("node{}", identity.node.index())
            },
        }
    }

    /// The size of the arena, a multiple of 64 KiB. Little of it is ever touched.
    pub fn arena_bytes(&self) -> u64 {
        self.simulation().map_or(ArenaMap::new(self.ranks).end, |simulation| simulation.end())
    }

    pub(crate) fn simulation(&self) -> Option<Simulation> {
        self.cluster.map(|cluster| Simulation::new(cluster, self.ranks))
    }

    /// Equal for the processes that share a node, as far as the program can tell. In a simulated job
    /// that is a modelled node.
    pub(crate) fn location_of(&self, process: Process) -> (NodeId, u32) {
        (process.node, self.cluster.map_or(0, |cluster| cluster.node_of(process.slot)))
    }

    /// Its address.
    #[inline]
    pub fn id(&self) -> NodeId {
        self.identity.node
    }

    /// The world ranks of the job's node with this index.
    pub fn ranks_of(&self, index: u32) -> Range<u32> {
        ranks_of(index, self.nodes, self.world_size)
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
}

/// Tells when no rank of a node can go on by itself. For a node with no agent, that is a deadlock.
pub struct StallDetector {
    map: ArenaMap,
    previous: Option<Vec<u64>>,
}

impl StallDetector {
    /// A detector that has not looked yet.
    pub fn new(node: &Node) -> Self {
        Self { map: ArenaMap::new(node.ranks), previous: None }
    }

    /// True if every rank has exited or is in the same sleep as at the last look, and not all have
    /// exited.
    pub fn look(&mut self, arena: &dyn Arena) -> bool {
        let now = sleep::snapshot(arena, &self.map);
        let stalled = now.as_deref().is_some_and(sleep::has_sleeper) && now == self.previous;
        self.previous = now;
        stalled
    }
}
