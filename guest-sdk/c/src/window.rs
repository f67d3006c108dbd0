//! The guest's side of a window: its memory, and the values of its predefined attributes.

use alloc::boxed::Box;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::windows::{self, Flavor, Span};
use rmpi_sys::{address, communicators};

use crate::agreement::{self, agree};
use crate::arguments::Aint;
use crate::completion::{wait, wait_if_active};
use crate::error::{Result, ensure, error};
use crate::info::Pairs;
use crate::libc::Block;
use crate::table::Table;

/// The size of a WebAssembly page. The host maps shared windows in whole pages.
const PAGE: i64 = 64 << 10;
/// With `alloc_shared_noncontig`, each segment starts on a cache line of its own.
const CACHE_LINE: usize = 64;

static UNIFIED: i32 = MPI_WIN_UNIFIED;

/// One rank's memory in a window, at its address in this rank's memory.
#[derive(Clone, Copy)]
pub struct Segment {
    pub base: Address,
    pub size: Aint,
    pub disp_unit: i32,
}

impl Segment {
    pub const EMPTY: Self = Self { base: MPI_BOTTOM, size: 0, disp_unit: 1 };

    pub fn check(self) -> Result<Self> {
        ensure!(self.size >= 0, MPI_ERR_SIZE, "the size {} is negative", self.size);
        ensure!(self.disp_unit > 0, MPI_ERR_DISP, "{} is not a displacement unit", self.disp_unit);
        Ok(self)
    }
}

pub struct Window {
    flavor: i32,
    own: Segment,
    /// For a shared window, the segments of all ranks.
    segments: Vec<Segment>,
    rank: i32,
    ranks: i32,
    memory: Option<Block>,
}

/// Boxed so that they never move, since `MPI_Win_get_attr` returns pointers to their fields.
static WINDOWS: Table<Box<Window>> = Table::empty();

fn with<R>(handle: Win, work: impl FnOnce(&Window) -> R) -> Result<R> {
    let result = WINDOWS.with(|windows| windows.get(&handle).map(|window| work(window)));
    result.ok_or_else(|| match handle {
        MPI_WIN_NULL => error!(MPI_ERR_WIN, "the window is MPI_WIN_NULL"),
        _ => error!(MPI_ERR_WIN, "{handle:#x} is not a window, or has been freed"),
    })
}

pub fn check(handle: Win) -> Result {
    with(handle, |_| ())
}

impl Window {
    /// A window over memory that the program has.
    pub fn over(comm: Comm, flavor: i32, own: Segment) -> Result<Self> {
        let (rank, ranks) = (agreement::intra_rank(comm)?, communicators::describe(comm)?.size);
        Ok(Self { flavor, own, segments: Vec::new(), rank, ranks, memory: None })
    }

    /// Collective. A window over newly allocated memory of the size of `own`.
    pub fn allocated(comm: Comm, own: Segment, hints: &Pairs) -> Result<Self> {
        let window = Self::over(comm, MPI_WIN_FLAVOR_ALLOCATE, own)?;
        // Whole cache lines, so that peers' accesses do not slow down the owner's other variables.
        let size = (own.size.max(0) as u64).next_multiple_of(CACHE_LINE as u64) as i64;
        let memory = own.check().and_then(|_| Block::new(size, hints.alignment().max(CACHE_LINE)));
        let memory = agree(comm, memory)?;
        Ok(Self { own: Segment { base: memory.address(), ..own }, memory: Some(memory), ..window })
    }

    /// Collective. A window over newly allocated pages that hold all ranks' segments, in rank
    /// order.
    pub fn shared(comm: Comm, own: Segment, hints: &Pairs) -> Result<Self> {
        let window = Self::over(comm, MPI_WIN_FLAVOR_SHARED, own)?;
        let noncontig = hints.get("alloc_shared_noncontig") == Some(b"true");
        let alignment = if noncontig { hints.alignment().max(CACHE_LINE) } else { 1 };
        let requested =
            agreement::allgather(comm, [own.size.max(0), own.disp_unit.into(), alignment as i64])?;
        let mut end = 0u64;
        let mut segments = Vec::from_iter(requested.iter().map(|&[size, disp_unit, alignment]| {
            let start = end.next_multiple_of(alignment as u64);
            // No sum may wrap round. One this large cannot be allocated.
            end = (start + size as u64).min(1 << 48);
            Segment { base: start as Address, size, disp_unit: disp_unit as i32 }
        }));
        let size = end.next_multiple_of(PAGE as u64) as i64;
        let memory =
            own.check().and_then(|_| Block::new(size, hints.alignment().max(PAGE as usize)));
        let memory = agree(comm, memory)?;
        for segment in &mut segments {
            // An empty segment needs an address only if the window is contiguous, since a program
            // may then compute its neighbours' addresses from it.
            segment.base =
                if noncontig && segment.size == 0 { 0 } else { segment.base + memory.address() };
        }
        Ok(Self { own: segments[window.rank as usize], segments, memory: Some(memory), ..window })
    }

    pub fn base(&self) -> Address {
        self.own.base
    }

    /// Collective. Registers the window with the host, after which other ranks can access it.
    pub fn expose(self, comm: Comm) -> Result<Win> {
        let (flavor, pages) = match (self.flavor, &self.memory) {
            (MPI_WIN_FLAVOR_DYNAMIC, _) => (Flavor::Dynamic, Span::EMPTY),
            (MPI_WIN_FLAVOR_SHARED, Some(pages)) => {
                (Flavor::Shared, Span { address: pages.address(), size: pages.size() })
            }
            _ => (Flavor::Fixed, Span::EMPTY),
        };
        let handle = create(comm, flavor, self.own, pages)?;
        WINDOWS.with(|windows| windows.insert(handle, Box::new(self)));
        Ok(handle)
    }
}

/// Collective. Creates a window in the host only, with no entry in this module's table.
pub fn create(comm: Comm, flavor: Flavor, own: Segment, pages: Span) -> Result<Win> {
    let memory = Span { address: own.base, size: own.size };
    let made = windows::create(comm, flavor, memory, own.disp_unit.into(), pages)?;
    wait(made.request, None).inspect_err(|_| _ = windows::discard(made.window))?;
    Ok(made.window)
}

/// Collective. After the outer error the window is unchanged. After the inner one it is freed, but
/// a pending RMA operation has failed.
pub fn free(handle: Win) -> Result<Result> {
    let outcome = wait_if_active(windows::free(handle)?);
    WINDOWS.with(|windows| windows.remove(&handle));
    Ok(outcome)
}

/// `MPI_Win_shared_query`: the segment of `rank` that the caller can load from and store to. Unless
/// the window is a shared one, that is empty for all ranks but the caller.
pub fn shared_segment(handle: Win, rank: i32) -> Result<Segment> {
    with(handle, |window| {
        let Window { flavor, own, segments, ranks, .. } = window;
        ensure!(*flavor != MPI_WIN_FLAVOR_DYNAMIC, MPI_ERR_RMA_FLAVOR, "the window is dynamic");
        if rank == MPI_PROC_NULL {
            // It stands for the first rank that has memory, which may be another's and out of reach.
            let otherwise =
                if window.rank == 0 || !segments.is_empty() { own } else { &Segment::EMPTY };
            return Ok(*segments.iter().find(|segment| segment.size > 0).unwrap_or(otherwise));
        }
        ensure!(
            (0..*ranks).contains(&rank),
            MPI_ERR_RANK,
            "rank {rank} is not in a window of {ranks} ranks"
        );
        let unshared = if rank == window.rank { *own } else { Segment::EMPTY };
        Ok(segments.get(rank as usize).copied().unwrap_or(unshared))
    })?
}

/// The value of a predefined attribute.
pub fn attribute(handle: Win, keyval: i32) -> Option<Address> {
    let value = |window: &Window| match keyval {
        MPI_WIN_BASE => Some(window.own.base),
        MPI_WIN_SIZE => Some(address(&window.own.size)),
        MPI_WIN_DISP_UNIT => Some(address(&window.own.disp_unit)),
        MPI_WIN_CREATE_FLAVOR => Some(address(&window.flavor)),
        MPI_WIN_MODEL => Some(address(&UNIFIED)),
        _ => None,
    };
    with(handle, value).ok()?
}
