//! Refuses a job or a shared window that cannot fit, before the system would fail it halfway.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use rmpi_node::Module;
use rustix::process::{Resource, getrlimit};

use crate::Error;

/// A rank's memory with its guards, its stack and its part of the arena, with some to spare.
const ADDRESSES_PER_RANK: u64 = (4 << 30) + (96 << 20);
/// Three quarters of the usual 47 bits.
const ADDRESS_SPACE: u64 = 3 << 45;
/// Three for a rank's memory, two for that memory's guards, and two for its stack.
const MAPPINGS_PER_RANK: u64 = 7;
/// The same in the layout of [`dense`](super::dense), with exceptions too.
const MAPPINGS_PER_DENSE_RANK: u64 = 2;
/// A rank's heap of exceptions, and that heap's two guards.
const MAPPINGS_FOR_EXCEPTIONS: u64 = 3;
/// For the process's code, heaps and threads.
const OTHER_MAPPINGS: u64 = 4000;
/// A shared window's pages in one rank, and the part of its memory that they split off.
const MAPPINGS_PER_WINDOW: u64 = 2;
/// A thread's stack and that stack's guard, and its heap of exceptions.
const MAPPINGS_PER_THREAD: u64 = 2 + MAPPINGS_FOR_EXCEPTIONS;
/// Linux's default, for a system that does not tell its own.
const USUAL_MAPPING_LIMIT: u64 = 65530;

/// The mappings that the ranks of all jobs in this process take, and those that their shared
/// windows and their threads take.
static RANK_MAPPINGS: AtomicU64 = AtomicU64::new(0);
static LATER_MAPPINGS: AtomicU64 = AtomicU64::new(0);

/// One node's part of the kernel's limit on a process's mappings, past which the host's own
/// allocations would fail.
pub struct Mappings {
    ranks: u64,
    later: u64,
}

impl Mappings {
    pub fn of_ranks(ranks: u32) -> Self {
        let ranks = u64::from(ranks) * (MAPPINGS_PER_RANK + MAPPINGS_FOR_EXCEPTIONS);
        RANK_MAPPINGS.fetch_add(ranks, Relaxed);
        Self { ranks, later: 0 }
    }

    /// Counts one thread of a rank, if there is room for it.
    pub fn of_thread() -> io::Result<Self> {
        let mut mappings = Self::of_ranks(0);
        mappings.add(MAPPINGS_PER_THREAD).map(|()| mappings)
    }

    /// Counts one rank's view of a shared window, if there is room for it.
    pub fn add_window(&mut self) -> io::Result<()> {
        self.add(MAPPINGS_PER_WINDOW)
    }

    fn add(&mut self, count: u64) -> io::Result<()> {
        static LIMIT: LazyLock<u64> =
            LazyLock::new(|| mapping_limit().unwrap_or(USUAL_MAPPING_LIMIT));
        let room = LIMIT.saturating_sub(OTHER_MAPPINGS + RANK_MAPPINGS.load(Relaxed));
        let add = |taken| Some(taken + count).filter(|&taken| taken <= room);
        let added = LATER_MAPPINGS.fetch_update(Relaxed, Relaxed, add);
        added.map_err(|_| io::ErrorKind::QuotaExceeded)?;
        self.later += count;
        Ok(())
    }

    pub fn remove_window(&mut self) {
        LATER_MAPPINGS.fetch_sub(MAPPINGS_PER_WINDOW, Relaxed);
        self.later -= MAPPINGS_PER_WINDOW;
    }
}

impl Drop for Mappings {
    fn drop(&mut self) {
        RANK_MAPPINGS.fetch_sub(self.ranks, Relaxed);
        LATER_MAPPINGS.fetch_sub(self.later, Relaxed);
    }
}

fn mapping_limit() -> Option<u64> {
    fs::read_to_string("/proc/sys/vm/max_map_count").ok()?.trim().parse().ok()
}

/// Checks that so many ranks fit in this process. Each counts as if it ran the costliest of the
/// modules.
pub fn check<'a>(
    ranks: u32,
    modules: impl IntoIterator<Item = &'a Module>,
    is_dense: bool,
) -> Result<(), Error> {
    let mappings =
        |Module { info, .. }: &Module| match (is_dense && !info.has_threads, info.has_exceptions) {
            (true, _) => MAPPINGS_PER_DENSE_RANK,
            (false, true) => MAPPINGS_PER_RANK + MAPPINGS_FOR_EXCEPTIONS,
            (false, false) => MAPPINGS_PER_RANK,
        };
    let each = modules.into_iter().map(mappings).max().unwrap_or(MAPPINGS_PER_RANK);
    let taken = OTHER_MAPPINGS + LATER_MAPPINGS.load(Relaxed);
    let limits = [
        (Some(ADDRESS_SPACE / ADDRESSES_PER_RANK), "the address space", ""),
        (
            getrlimit(Resource::As).current.map(|bytes| bytes / ADDRESSES_PER_RANK),
            "this process's limit on virtual memory",
            ", or lift the limit with `ulimit -v unlimited`",
        ),
        (
            mapping_limit().map(|count| count.saturating_sub(taken) / each),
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
