//! What both hosts check when a job joins others, or spawns one.

use rmpi_engine::{AppContext, Settings};
use rmpi_loader::validate::Outline;
use rmpi_report::{Error, Inert};
use rmpi_wire::{NODE_LIMIT, Team};

/// The most spawned jobs that may run at once in one process or tab.
pub const SPAWN_LIMIT: usize = 256;

/// Refuses a job that could run on no host.
pub fn admit(outline: &Outline, ranks: u32, max_memory: u64) -> Result<(), Error> {
    if ranks == 0 {
        return Err(Error::NoRanks);
    }
    if outline.initial_memory > max_memory {
        return Err(Error::TooLittleMemory { needed: outline.initial_memory, limit: max_memory });
    }
    Ok(())
}

/// Checks that each node would have a rank.
pub fn check_nodes(nodes: u32, ranks: u32, index: Option<u32>) -> Result<(), Error> {
    let most = ranks.min(NODE_LIMIT);
    let fault = match index {
        _ if !(1..=most).contains(&nodes) => {
            format!("a job of {ranks} ranks can have from 1 to {most} nodes, not {nodes}")
        }
        Some(index) if index >= nodes => {
            format!("there is no node {index} in a job of {nodes} nodes")
        }
        _ => return Ok(()),
    };
    Err(Error::Network(fault))
}

/// Checks that a job with a seed has a schedule to itself.
pub fn check_seed(settings: &Settings, meets_others: bool) -> Result<(), Error> {
    if settings.debugging.seed.is_some() && meets_others {
        let why = "a seed needs a job of one node, with no relay, that cannot spawn or open ports";
        return Err(Error::Network(why.into()));
    }
    Ok(())
}

/// What a node tells the relay of its job, if that has other nodes.
pub fn team(
    name: &str,
    (nodes, ranks, index): (u32, u32, Option<u32>),
    module: &[u8],
    settings: &Settings,
) -> Option<Team> {
    (nodes > 1).then(|| Team {
        name: name.into(),
        nodes,
        ranks,
        module: blake3::hash(module).into(),
        settings: settings.shared_terms(),
        index,
    })
}

/// Which of the granted modules a launch names. Folders and `.wasm` may be left out or differ, so
/// that `./worker` finds `build/worker.wasm`.
pub fn find_granted(launch: &AppContext, granted: &[&str]) -> Result<usize, String> {
    fn stem(name: &str) -> &str {
        let file = name.rsplit('/').next().unwrap_or(name);
        file.strip_suffix(".wasm").unwrap_or(file)
    }
    let command = launch.command.as_str();
    let exact = granted.iter().position(|&name| name == command);
    exact.or_else(|| granted.iter().position(|name| stem(name) == stem(command))).ok_or_else(|| {
        format!(
            "\"{}\" is not a module that the job may spawn; grant it with --spawn",
            Inert(command)
        )
    })
}

/// For [`Node::later_programs`](rmpi_engine::Node::later_programs), and the number of all ranks.
pub fn program_starts(ranks: impl Iterator<Item = u32>) -> (Vec<u32>, u32) {
    let mut ends: Vec<_> = ranks
        .scan(0, |end, ranks| {
            *end += ranks;
            Some(*end)
        })
        .collect();
    let total = ends.pop().unwrap_or(0);
    (ends, total)
}
