//! What the engine does to explain a program: `--check`, traces, seeded schedules, and the facts
//! behind a deadlock report.
//!
//! A host rewrites the guest so that each call into MPI first stores its [`Site`] at [`SITE_ADDRESS`].
//! The engine only passes those numbers on, and the host turns them into source lines.

mod causality;
mod check;
mod exploration;
mod history;
mod hooks;
mod names;
mod observer;
mod polling;
mod sanitizer;
mod schedule;
mod trace_buffer;
mod tracer;
mod wait_state;

use serde::{Deserialize, Serialize};

pub(crate) use check::{CollectiveSignature, RmaCheck, Use};
pub use exploration::{Choices, Exploration, RawChoice, RawMatches};
pub use names::CallId;
pub(crate) use observer::{Observer, ThreadObserver};
pub use schedule::Schedule;
pub use trace_buffer::{Link, LinkKind, PeerTraffic, RankTrace, Record, Total, TraceBuffer};
pub use wait_state::{Awaited, CollectiveCall, UnexpectedMessage, WaitKind, WaitState};

use crate::arena::{ArenaMap, control, signals};
pub use crate::finding::{Misuse, Participant, RawFinding, Site};
use crate::{Arena, Cluster, Node, Place, Platform, Slot};

/// The address at which a guest stores its [`Site`]. No object lies so close to `NULL`.
pub const SITE_ADDRESS: u32 = 8;

/// How far past [`SITE_ADDRESS`] a thread stores its sites. A module's data may start at 1024, so
/// later threads share the words of earlier ones.
pub fn site_offset(thread: u32) -> u32 {
    thread % ((1024 - SITE_ADDRESS) / 4) * 4
}

/// Where a rank has made its latest MPI call. Its module must store sites, and its memory exist.
pub fn latest_site(platform: &dyn Platform, node: &Node, slot: Slot) -> Site {
    let mut stored = [0; 4];
    platform.read(Place::guest(slot, SITE_ADDRESS.into()), &mut stored);
    match platform.load(ArenaMap::new(node.ranks).control(slot, control::SITE)) {
        0 => Site(u32::from_le_bytes(stored) & !Site::REPEATED),
        observed => Site(observed as u32),
    }
}

/// The debugging features that a job asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debugging {
    /// Whether to run the checks of `--check`. All of a job's nodes must agree on it.
    pub check: bool,
    /// Makes ranks take turns by a [`Schedule`]. The node must be a whole job, without an agent.
    pub seed: Option<u64>,
    /// Whether to keep a [`TraceBuffer`].
    pub trace: bool,
    /// With a seed: what this run of an exploration does differently.
    #[serde(default)]
    pub exploration: Exploration,
    /// With a seed: makes the job run on this cluster's modelled time. Its modules must be metered.
    #[serde(default)]
    pub cluster: Option<Cluster>,
}

impl Debugging {
    /// The size of the node's arena with room for these aids, a multiple of 64 KiB.
    pub fn arena_bytes(&self, node: &Node) -> u64 {
        let end =
            self.trace_buffer(node).map_or(Schedule::end(node), |trace_buffer| trace_buffer.end());
        end.next_multiple_of(1 << 16)
    }

    /// The node's schedule, if it has a seed.
    pub fn schedule(&self, node: &Node) -> Option<Schedule> {
        self.seed.map(|seed| Schedule::new(node, seed, self.exploration))
    }

    /// Sends Linux's signal `number` to the node's ranks that handle it, and tells whether any does.
    pub fn send_signal(&self, arena: &dyn Arena, node: &Node, number: u8) -> bool {
        let set = 1u64.checked_shl(u32::from(number).wrapping_sub(1)).unwrap_or(0);
        // With a seed, only the schedule may wake a rank.
        let is_handled = signals::send(arena, &ArenaMap::new(node.ranks), set, self.seed.is_none());
        node.simulation().inspect(|simulation| simulation.on(arena).note_signal());
        is_handled
    }

    /// The node's trace buffer, if it is traced.
    pub fn trace_buffer(&self, node: &Node) -> Option<TraceBuffer> {
        self.trace.then(|| TraceBuffer::new(node, Schedule::end(node)))
    }
}
