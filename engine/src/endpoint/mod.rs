//! An endpoint: one slot of a node, with what it needs to reach memory and to name its peers.
//!
//! Each rank has one, and so has the node's agent. It knows nothing of messages, so the transport and
//! the reductions can both be built on it.

mod failures;
mod guest_memory;
mod peers;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use failures::{Failed, Failures, Rule, Scope};
pub use peers::{REMOTE_OVERHEAD, Senders};

use crate::arena::heap::Heap;
use crate::arena::{ArenaMap, Section, sleep};
use crate::budget::Budget;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::node::Process;
use crate::platform::Host;
use crate::simulation::{Simulation, Simulator};
use crate::tasks::ReadyQueue;
use crate::{DataModel, Node, Platform, Slot};

/// What the engine may allocate for an endpoint by default: as much as a guest itself can have.
pub const MEMORY_LIMIT: u64 = 4 << 30;

/// Lower addresses are `NULL` and the ABI's markers, such as `MPI_IN_PLACE`.
const MARKERS: u64 = 16;

pub struct Endpoint {
    pub host: Host,
    pub node: Node,
    pub slot: Slot,
    pub map: ArenaMap,
    pub budget: Rc<Budget>,
    pub heap: RefCell<Heap>,
    pub ready: ReadyQueue,
    pub simulation: Option<Box<Simulation>>,
    /// `None` unless the job survives failures.
    pub failures: Option<Box<Failures>>,
    /// Whether it has either of the two, whose events do not come by the mailbox.
    pub has_other_events: bool,
    /// Packets for the slots below this go straight into their mailboxes.
    pub direct_peers: Slot,
    remote: peers::RemotePeers,
    /// The guest's memory has at least this size, since it never shrinks.
    known_size: Cell<u64>,
    /// The lowest address at which the guest may have data.
    first_address: u64,
}

impl Endpoint {
    pub fn new(platform: Box<dyn Platform>, node: Node, slot: Slot, memory_limit: u64) -> Self {
        let map = ArenaMap::new(node.ranks);
        let (host, budget) = (Host::new(platform, slot), Budget::new(memory_limit));
        let heap = RefCell::new(Heap::new(map.find(Section::Heap, slot)));
        let (ready, remote, known_size) = Default::default();
        Self {
            simulation: node.simulation().map(Box::new),
            failures: node.survives.then(Box::default),
            has_other_events: node.survives || node.cluster.is_some(),
            direct_peers: if node.cluster.is_some() { 0 } else { node.ranks },
            host,
            node,
            slot,
            map,
            budget,
            heap,
            ready,
            remote,
            known_size,
            first_address: MARKERS,
        }
    }

    /// For a guest of this data model, whose null region holds no buffer.
    pub fn with_model(self, model: DataModel) -> Self {
        Self { first_address: MARKERS.max(model.null_region().into()), ..self }
    }

    /// `None` unless the job is simulated.
    #[inline(always)]
    pub fn simulator(&self) -> Option<Simulator<'_>> {
        self.simulation.as_ref().map(|simulation| simulation.on(&self.host))
    }

    /// The rank in `MPI_COMM_WORLD`.
    pub fn world_rank(&self) -> u32 {
        self.node.first_rank + self.slot
    }

    pub fn process(&self) -> Process {
        self.node.process(self.slot)
    }

    /// A random context, which no other call gives, and from which a connected job can work out no
    /// other.
    pub fn fresh_context(&self) -> u64 {
        self.host.random() & !3
    }

    #[inline]
    pub fn wake(&self, peer: Slot) {
        sleep::wake(&self.host, &self.map, peer);
    }

    pub fn scratch(&self, len: u64) -> Result<Buffer> {
        Buffer::zeroed(&self.budget, len)
    }

    pub fn copy_of(&self, data: &Buffer) -> Result<Buffer> {
        let copy = self.scratch(data.len())?;
        copy.copy_from(&*self.host, data);
        Ok(copy)
    }

    pub fn buffer_of(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.scratch(bytes.len() as u64)?;
        buffer.write(&*self.host, 0, bytes);
        Ok(buffer)
    }
}
