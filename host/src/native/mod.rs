//! Runs a job's ranks as wasmtime fibers in this process.

mod backtrace;
mod capacity;
mod children;
mod code;
mod copying;
mod embassy;
mod family;
mod imports;
mod ledger;
mod monitor;
mod node;
mod rank;
mod seams;
mod shared_pages;
mod turns;
mod wasi;

use std::sync::{Arc, Mutex};

use rmpi_engine::debug::Schedule;
use rmpi_engine::{Node, Settings};
use rmpi_executor::{Executor, Timers};
use wasmtime::Store;

pub use code::Code;
pub use family::run;

use self::ledger::Ledger;
use self::rank::Rank;
use self::seams::{RankSeams, Spaces};
use crate::output::Output;

/// What becomes of the process after a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Afterwards {
    CleanUp,
    Exit,
}

/// What the ranks that run one of a job's programs share.
struct Stage {
    module: Arc<[u8]>,
    code: code::Linked,
    settings: Settings,
    world: wasi::World,
}

/// What a running node's ranks and its monitor share.
struct Shared {
    stages: Vec<Stage>,
    node: Node,
    /// The number under which the first of them prints.
    first_voice: u32,
    schedule: Option<Schedule>,
    max_memory: u64,
    spaces: Arc<Spaces>,
    executor: Arc<Executor>,
    timers: Timers,
    output: Arc<Output>,
    ledger: Ledger,
    /// The stores of ranks that have ended, whose memories peers may still use.
    retired: Mutex<Vec<Store<Rank>>>,
}

impl Shared {
    fn stage(&self, slot: u32) -> &Stage {
        &self.stages[self.node.program_of(slot)]
    }

    /// The module of all ranks, or nothing if they run several.
    fn only_module(&self) -> &[u8] {
        let first = &self.stages[0].module;
        if self.stages.iter().all(|stage| Arc::ptr_eq(&stage.module, first)) { first } else { &[] }
    }

    fn seams(&self, slot: u32) -> RankSeams {
        RankSeams {
            spaces: self.spaces.clone(),
            output: self.output.clone(),
            executor: self.executor.clone(),
            module: self.stage(slot).module.clone(),
            slot,
        }
    }
}
