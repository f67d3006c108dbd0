//! Refuses a job that cannot fit, before the system would fail it halfway.

use std::fs;

use rustix::process::{Resource, getrlimit};

use crate::{Error, Program};

/// A rank's memory with its guards, its stack and its part of the arena, with some to spare.
const ADDRESSES_A_RANK: u64 = (4 << 30) + (96 << 20);
/// Half of the usual 47 bits.
const ADDRESS_SPACE: u64 = 1 << 46;
/// Three for its memory, two for that memory's guards, and two for its stack.
const MAPPINGS_A_RANK: u64 = 7;
/// Its heap of exceptions, and that heap's two guards.
const MAPPINGS_TO_THROW: u64 = 3;
/// For the process's code, heaps and threads.
const OTHER_MAPPINGS: u64 = 4000;

/// Each rank counts as if it ran the costliest of the programs.
pub fn check<'a>(ranks: u32, mut programs: impl Iterator<Item = &'a Program>) -> Result<(), Error> {
    let can_throw = programs.any(|program| program.outline.has_exceptions);
    let each = MAPPINGS_A_RANK + if can_throw { MAPPINGS_TO_THROW } else { 0 };
    let mappings = fs::read_to_string("/proc/sys/vm/max_map_count")
        .ok()
        .and_then(|text| text.trim().parse::<u64>().ok());
    let limits = [
        (Some(ADDRESS_SPACE / ADDRESSES_A_RANK), "the address space", ""),
        (
            getrlimit(Resource::As).current.map(|bytes| bytes / ADDRESSES_A_RANK),
            "this process's limit on virtual memory",
            ", or lift the limit with `ulimit -v unlimited`",
        ),
        (
            mappings.map(|count| count.saturating_sub(OTHER_MAPPINGS) / each),
            "the kernel's limit on memory mappings",
            ", or raise the limit with `sysctl vm.max_map_count=1048576`",
        ),
    ];
    match limits.into_iter().filter_map(|(room, limit, remedy)| Some((room?, limit, remedy))).min()
    {
        Some((room, limit, remedy)) if u64::from(ranks) > room => {
            Err(Error::TooManyRanks { asked: ranks, room: room as u32, limit, remedy })
        }
        _ => Ok(()),
    }
}
