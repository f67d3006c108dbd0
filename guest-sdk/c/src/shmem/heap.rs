//! Symmetric memory: the static data, and a heap that grows as the program needs it.
//!
//! All PEs run the same module, so static data has the same address on each. So does the heap:
//! every PE puts an extension at the address where the largest of their memories ends.

use core::ops::Range;

use rmpi_sys::address;

use super::allocator::{ALIGNMENT, Allocator};
use super::collectives::barrier;
use super::prelude::*;
use super::{settings, teams, window};
use crate::agreement::allreduce;
use crate::libc;

const PAGE: u64 = 64 << 10;
/// The heap ends a page short of 4 GiB, so that its end fits in a 32-bit address.
const ADDRESS_LIMIT: u64 = (1 << 32) - PAGE;
const MIN_GROWTH: u64 = 1 << 20;

unsafe extern "C" {
    // The linker defines these.
    safe static __global_base: u8;
    safe static __data_end: u8;
}

struct Heap {
    blocks: Allocator,
    size: u64,
    end: Address,
    /// Memory from here on has never been in a block, and so is still zero.
    fresh: u64,
}

static HEAP: Global<Heap> =
    Global::new(Heap { blocks: Allocator::new(), size: 0, end: 0, fresh: 0 });

#[inline]
pub(super) fn static_data() -> Range<Address> {
    address(&raw const __global_base)..address(&raw const __data_end)
}

/// How many symmetric bytes there are from `address` on, or `None` if it is not symmetric.
#[inline]
fn symmetric_bytes_at(address: Address) -> Option<u64> {
    let end = if static_data().contains(&address) {
        static_data().end.into()
    } else {
        HEAP.with(|heap| heap.blocks.end_around(address.into()))?
    };
    Some(end - u64::from(address))
}

#[inline]
pub(super) fn ensure_symmetric(name: &str, address: Address, bytes: u64) -> Result {
    if bytes == 0 {
        return Ok(());
    }
    let available = symmetric_bytes_at(address).ok_or_else(|| {
        error!(
            MPI_ERR_RMA_RANGE,
            "`{name}` is not symmetric: {address:#x} lies neither in a global or static variable \
             nor in a live block from shmem_malloc"
        )
    })?;
    ensure!(
        bytes <= available,
        MPI_ERR_RMA_RANGE,
        "`{name}` is not symmetric for all of {bytes} bytes: only {available} follow {address:#x}"
    );
    Ok(())
}

/// Collective: exposes the static data, and a heap of at least `size` bytes.
pub(super) fn open(size: u64) -> Result {
    let (present, end) = HEAP.with(|heap| (heap.size, heap.end));
    let world = teams::world()?;
    let [size] = allreduce(world.comm, MPI_MAX, [size.min(ADDRESS_LIMIT + 1) as i64])?
        .map(|size| size as u64);
    if size <= present {
        return window::expose(world.comm, end.max(static_data().end));
    }
    ensure!(extend(size, 0)?, MPI_ERR_NO_MEM, "there is no memory for SHMEM_SYMMETRIC_SIZE");
    Ok(())
}

pub(super) fn close() -> Result {
    HEAP.with(|heap| heap.blocks.release_all());
    window::close()
}

/// Collective: tries to grow the heap by at least `least` bytes, so that `size` bytes are free at
/// its end.
fn extend(size: u64, least: u64) -> Result<bool> {
    let world = teams::world()?;
    libc::make_room(size.max(least));
    let top = || libc::memory_bytes() as u64;
    let start = allreduce(world.comm, MPI_MAX, [top() as i64])?[0] as u64;
    let lacking = size.saturating_sub(HEAP.with(|heap| heap.blocks.free_before(start)));
    let end = start + lacking.max(least).next_multiple_of(PAGE);
    let grown = top() <= start && end <= ADDRESS_LIMIT && libc::grow_memory(end - top());
    if allreduce(world.comm, MPI_MAX, [(!grown).into()])? != [0] {
        return Ok(false);
    }
    let size = HEAP.with(|heap| {
        heap.blocks.add(start, end);
        (heap.size, heap.end) = (heap.size + end - start, end as Address);
        heap.size
    });
    settings::debug(&world, format_args!("the symmetric heap has grown to {size} bytes"));
    window::expose(world.comm, end as Address)?;
    Ok(true)
}

/// Collective: calls `place`, and if it finds no space, grows the heap for `size` bytes and
/// retries.
fn place_or_grow(size: u64, place: impl Fn(&mut Allocator) -> Option<u64>) -> Result<Option<u64>> {
    let attempt = || HEAP.with(|heap| place(&mut heap.blocks));
    if let Some(start) = attempt() {
        return Ok(Some(start));
    }
    // Grow geometrically, since each extension creates the window anew.
    let growth = MIN_GROWTH.max(HEAP.with(|heap| heap.size) / 4);
    Ok(if extend(size, growth)? || extend(size, 0)? { attempt() } else { None })
}

/// Marks a block as used. Returns how many of its first bytes were used before, and may not be
/// zero.
fn mark_used(start: u64, size: u64) -> u64 {
    HEAP.with(|heap| {
        let dirty = heap.fresh.saturating_sub(start).min(size);
        heap.fresh = heap.fresh.max(start + size);
        dirty
    })
}

/// The barrier that heap functions imply. It also checks that all PEs pass the same arguments,
/// without which their heaps would no longer be symmetric.
fn barrier_and_compare(block: Address, size: u64, alignment: u32) -> Result {
    let world = teams::world()?;
    window::flush(MPI_ANY_SOURCE)?;
    let [block, size, alignment] = [block.into(), size as i64, alignment.into()];
    let all = allreduce(world.comm, MPI_MAX, [block, !block, size, !size, alignment, !alignment])?;
    for (what, range) in ["pointer", "size", "alignment"].into_iter().zip(all.chunks(2)) {
        let (least, most) = (!range[1], range[0]);
        ensure!(
            least == most,
            MPI_ERR_NOT_SAME,
            "the {what} must be the same on all PEs, but goes from {least} to {most}"
        );
    }
    Ok(())
}

/// A new block, and how many of its first bytes may not be zero.
fn new_block(alignment: u32, size: u64) -> Result<Option<(Address, u64)>> {
    barrier_and_compare(0, size, alignment)?;
    if size > ADDRESS_LIMIT {
        return Ok(None);
    }
    let (size, alignment) = (size.next_multiple_of(ALIGNMENT), ALIGNMENT.max(alignment.into()));
    let start =
        place_or_grow(size + alignment - ALIGNMENT, |blocks| blocks.allocate(size, alignment))?;
    Ok(start.map(|start| (start as Address, mark_used(start, size))))
}

fn size_of_block(block: Address) -> Result<u64> {
    teams::world()?;
    HEAP.with(|heap| heap.blocks.size_of(block.into())).ok_or_else(|| {
        error!(
            MPI_ERR_BASE,
            "`ptr` is not symmetric: {block:#x} is no live block from shmem_malloc"
        )
    })
}

pub fn allocate(alignment: u32, size: u32) -> Result<Address> {
    if size == 0 {
        return Ok(0);
    }
    let valid = alignment.is_power_of_two();
    ensure!(valid, MPI_ERR_ARG, "the alignment {alignment} is not a power of two");
    Ok(new_block(alignment, size.into())?.map_or(0, |(block, _)| block))
}

pub fn allocate_zeroed(count: u32, size: u32) -> Result<Address> {
    if count == 0 || size == 0 {
        return Ok(0);
    }
    let Some((block, dirty)) = new_block(1, u64::from(count) * u64::from(size))? else {
        return Ok(0);
    };
    // SAFETY: the bytes are the new block's.
    unsafe { (block as *mut u8).write_bytes(0, dirty as usize) };
    barrier(teams::WORLD)?;
    Ok(block)
}

pub fn reallocate(ptr: Address, size: u32) -> Result<Address> {
    if ptr == 0 {
        return allocate(1, size);
    } else if size == 0 {
        return release(ptr).map(|()| 0);
    }
    let (old, old_size) = (u64::from(ptr), size_of_block(ptr)?);
    barrier_and_compare(ptr, size.into(), 1)?;
    let size = u64::from(size).next_multiple_of(ALIGNMENT);
    let place = |blocks: &mut Allocator| {
        if blocks.resize(old, size) { Some(old) } else { blocks.allocate(size, ALIGNMENT) }
    };
    let Some(new) = place_or_grow(size, place)? else { return Ok(0) };
    mark_used(new, size);
    if new != old {
        // SAFETY: a block moves only to grow, so both have `old_size` bytes.
        unsafe { core::ptr::copy(ptr as *const u8, new as *mut u8, old_size as usize) };
        HEAP.with(|heap| heap.blocks.release(old));
        barrier(teams::WORLD)?;
    }
    Ok(new as Address)
}

pub fn release(ptr: Address) -> Result {
    if ptr != 0 {
        size_of_block(ptr)?;
        barrier_and_compare(ptr, 0, 1)?;
        HEAP.with(|heap| heap.blocks.release(ptr.into()));
    }
    Ok(())
}

pub fn addr_accessible(addr: Address, pe: i32) -> Result<i32> {
    Ok((teams::world()?.has(pe) && symmetric_bytes_at(addr).is_some()).into())
}

/// `shmem_ptr`. A PE can load from and store to only its own memory.
pub fn pointer(team: TeamHandle, dest: Address, pe: i32) -> Result<Address> {
    let Some(team) = teams::find(team)? else { return Ok(0) };
    Ok(if pe == team.me && symmetric_bytes_at(dest).is_some() { dest } else { 0 })
}
