//! The native host: it runs a node's ranks as wasmtime fibers in this process, each with a `Store`
//! of its own, and carries out the orders of the node's [`Lifecycle`](rmpi_node::Lifecycle).
//!
//! `launch` starts the nodes of a job, `node` sets one up, and `monitor` drives its state machine.
//! `rank` runs one guest, whose calls arrive in `imports` and `wasi`. `platform` gives the engines
//! memory, and `progress` connects the node to others. `threads` runs a rank that has several,
//! and `debugger` one that gdb controls.

mod capacity;
mod code;
mod copying;
mod cpu_time;
mod debugger;
mod dense;
mod ending;
mod events;
mod imports;
mod launch;
mod monitor;
mod node;
mod platform;
mod prefetch;
mod private_tmp;
mod progress;
mod rank;
mod schedule;
mod shared_pages;
mod threads;
mod wasi;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use rmpi_engine::debug::Schedule;
use rmpi_engine::{Node, Settings};
use rmpi_executor::{Executor, Timers};
use wasmtime::{SharedMemory, Store};

pub use code::Code;
pub use launch::run;

use self::cpu_time::{CpuClock, Ticks};
use self::events::EventSender;
use self::platform::{AddressSpaces, NativePlatform};
use self::prefetch::Prefetcher;
use self::rank::Rank;
use crate::output::Output;

/// What the process does after a job, which decides whether the job's memory is worth freeing.
#[derive(Clone, Copy, PartialEq)]
pub enum Afterwards {
    CleanUp,
    Exit,
}

/// What the ranks of one application context share.
struct AppState {
    module: Arc<[u8]>,
    code: code::Linked,
    initial_pages: u32,
    settings: Settings,
    environment: wasi::Environment,
}

/// What a running node's ranks and its monitor share.
struct NodeState {
    node: Node,
    apps: Vec<AppState>,
    /// The number under which the node's first rank prints.
    first_output_rank: u32,
    schedule: Option<Schedule>,
    max_memory: u64,
    spaces: Arc<AddressSpaces>,
    executor: Arc<Executor>,
    timers: Timers,
    ticks: Ticks,
    /// One for each rank.
    cpu_clocks: Box<[CpuClock]>,
    prefetcher: Prefetcher,
    output: Arc<Output>,
    events: EventSender,
    /// How many ranks have not ended.
    running: AtomicU32,
    /// Set in a deadlock, when each blocked rank must report what it waits for.
    describe_waits: AtomicBool,
    /// By slot, the ranks that are to run under a debugger and have not started yet.
    debuggees: Mutex<HashMap<u32, debugger::Debuggee>>,
    /// The stores of ranks that have ended. Peers may still hold addresses in their memories, so
    /// they live until the job ends.
    retired: Mutex<Vec<Store<Rank>>>,
    /// The memories of ranks with threads, which live as long.
    shared_memories: Mutex<Vec<SharedMemory>>,
}

impl NodeState {
    fn app(&self, slot: u32) -> &AppState {
        &self.apps[self.node.program_of(slot)]
    }

    /// The platform for the engine in this slot. The slot after the ranks' is the agent's.
    fn platform(&self, slot: u32) -> NativePlatform {
        NativePlatform {
            spaces: self.spaces.clone(),
            output: self.output.clone(),
            executor: self.executor.clone(),
            module: self.app(slot).module.clone(),
            spins: !self.app(slot).settings.has_threads,
            slot,
        }
    }
}
