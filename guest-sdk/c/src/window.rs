//! What the library keeps about a window: its memory, and the values of its predefined attributes.

use alloc::boxed::Box;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::windows::{self, Flavor, Span};
use rmpi_sys::{address, communicators};

use crate::agreement::{self, together};
use crate::arguments::Aint;
use crate::completion::{finish, settle};
use crate::error::{Result, ensure, error};
use crate::info::Pairs;
use crate::libc::Block;
use crate::table::Table;

/// The host shares memory in multiples of this.
const PAGE: i64 = 64 << 10;
/// Parts that need not be contiguous start on cache lines of their own.
const CACHE_LINE: usize = 64;

static UNIFIED: i32 = MPI_WIN_UNIFIED;

/// One rank's memory in a window, as this rank sees it.
#[derive(Clone, Copy)]
pub struct Part {
    pub base: Address,
    pub size: Aint,
    pub unit: i32,
}

impl Part {
    pub const EMPTY: Self = Self { base: MPI_BOTTOM, size: 0, unit: 1 };

    pub fn check(self) -> Result<Self> {
        ensure!(self.size >= 0, MPI_ERR_SIZE, "the size {} is negative", self.size);
        ensure!(self.unit > 0, MPI_ERR_DISP, "{} is not a displacement unit", self.unit);
        Ok(self)
    }
}

pub struct Window {
    flavor: i32,
    own: Part,
    /// A shared window's parts, by rank.
    parts: Vec<Part>,
    rank: i32,
    ranks: i32,
    memory: Option<Block>,
}

/// Boxed, since attributes point into them.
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
    pub fn over(comm: Comm, flavor: i32, own: Part) -> Result<Self> {
        let (rank, ranks) = (agreement::intra_rank(comm)?, communicators::describe(comm)?.size);
        Ok(Self { flavor, own, parts: Vec::new(), rank, ranks, memory: None })
    }

    /// Collective. A window over new memory of the size of `own`.
    pub fn allocated(comm: Comm, own: Part, hints: &Pairs) -> Result<Self> {
        let window = Self::over(comm, MPI_WIN_FLAVOR_ALLOCATE, own)?;
        // Whole cache lines, so that peers' accesses do not slow down the owner's other variables.
        let lines = |own: Part| {
            Block::new(
                (own.size as u64).next_multiple_of(CACHE_LINE as u64) as i64,
                hints.alignment().max(CACHE_LINE),
            )
        };
        let memory = own.check().and_then(lines);
        let memory = together(comm, memory)?;
        Ok(Self { own: Part { base: memory.address(), ..own }, memory: Some(memory), ..window })
    }

    /// Collective. A window over new pages that hold all ranks' parts, in rank order.
    pub fn shared(comm: Comm, own: Part, hints: &Pairs) -> Result<Self> {
        let window = Self::over(comm, MPI_WIN_FLAVOR_SHARED, own)?;
        let apart = hints.get("alloc_shared_noncontig") == Some(b"true");
        let alignment = if apart { hints.alignment().max(CACHE_LINE) } else { 1 };
        let wishes =
            agreement::gather(comm, [own.size.max(0).into(), own.unit.into(), alignment as i64])?;
        let mut end = 0u64;
        let mut parts = Vec::from_iter(wishes.iter().map(|&[size, unit, alignment]| {
            let start = end.next_multiple_of(alignment as u64);
            end = start + size as u64;
            Part { base: start as Address, size: size as Aint, unit: unit as i32 }
        }));
        let size = end.next_multiple_of(PAGE as u64) as i64;
        let memory =
            own.check().and_then(|_| Block::new(size, hints.alignment().max(PAGE as usize)));
        let memory = together(comm, memory)?;
        for part in &mut parts {
            // An empty part has a place only where its neighbours' can be reckoned from it.
            part.base = if apart && part.size == 0 { 0 } else { part.base + memory.address() };
        }
        Ok(Self { own: parts[window.rank as usize], parts, memory: Some(memory), ..window })
    }

    pub fn base(&self) -> Address {
        self.own.base
    }

    /// Collective. Opens the window to the other ranks.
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

/// Collective. A window of the host's, of which the library keeps nothing.
pub fn create(comm: Comm, flavor: Flavor, own: Part, pages: Span) -> Result<Win> {
    let memory = Span { address: own.base, size: own.size.into() };
    let made = windows::create(comm, flavor, memory, own.unit.into(), pages)?;
    finish(made.request, None).inspect_err(|_| _ = windows::discard(made.window))?;
    Ok(made.window)
}

/// Collective. The outer error leaves the window as it was; the inner one is that of an access.
pub fn free(handle: Win) -> Result<Result> {
    let settled = settle(windows::free(handle)?);
    WINDOWS.with(|windows| windows.remove(&handle));
    Ok(settled)
}

/// The memory of a rank that this one can load from and store to. Only a shared window has any
/// but the rank's own.
pub fn reachable_part(handle: Win, rank: i32) -> Result<Part> {
    with(handle, |window| {
        let Window { flavor, own, parts, ranks, .. } = window;
        ensure!(*flavor != MPI_WIN_FLAVOR_DYNAMIC, MPI_ERR_RMA_FLAVOR, "the window is dynamic");
        if rank == MPI_PROC_NULL {
            return Ok(*parts.iter().find(|part| part.size > 0).unwrap_or(own));
        }
        ensure!(
            (0..*ranks).contains(&rank),
            MPI_ERR_RANK,
            "rank {rank} is not in a window of {ranks} ranks"
        );
        let unshared = if rank == window.rank { *own } else { Part::EMPTY };
        Ok(parts.get(rank as usize).copied().unwrap_or(unshared))
    })?
}

/// The value of a predefined attribute.
pub fn attribute(handle: Win, keyval: i32) -> Option<Address> {
    let value = |window: &Window| match keyval {
        MPI_WIN_BASE => Some(window.own.base),
        MPI_WIN_SIZE => Some(address(&window.own.size)),
        MPI_WIN_DISP_UNIT => Some(address(&window.own.unit)),
        MPI_WIN_CREATE_FLAVOR => Some(address(&window.flavor)),
        MPI_WIN_MODEL => Some(address(&UNIFIED)),
        _ => None,
    };
    with(handle, value).ok()?
}
