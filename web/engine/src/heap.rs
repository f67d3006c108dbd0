//! A heap for each worker. The engines of a node's ranks share one memory, since a tab may have only
//! so many. They share no object, so no heap needs a lock, at which 120 workers would spin.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32::memory_grow;
use std::cell::UnsafeCell;
use std::ptr::{null_mut, with_exposed_provenance_mut};

use dlmalloc::{Allocator, Dlmalloc};

const PAGE: usize = crate::spaces::PAGE as usize;
/// A browser interrupts all workers of a memory that grows, so a heap takes at least this much.
const LEAST_GROWTH: usize = 16 * PAGE;

#[global_allocator]
static ALLOCATOR: WorkerHeap = WorkerHeap;

thread_local! {
    static HEAP: UnsafeCell<Dlmalloc<Pages>> =
        const { UnsafeCell::new(Dlmalloc::new_with_allocator(Pages)) };
}

/// The start and size of new pages at the memory's end. The start is null if there is no room.
fn grow(size: usize) -> (*mut u8, usize) {
    let pages = size.div_ceil(PAGE);
    match memory_grow::<0>(pages) {
        usize::MAX => (null_mut(), 0),
        first => {
            let start = first * PAGE;
            // No block may end at 4 GiB, which is address 0.
            (with_exposed_provenance_mut(start), (pages * PAGE).min(usize::MAX - 15 - start))
        }
    }
}

struct Pages;

// SAFETY: `memory.grow` is atomic, so no other worker gets the same pages, and they are zero.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let (start, size) = grow(size.max(LEAST_GROWTH));
        (start, size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

struct WorkerHeap;

// SAFETY: a worker reaches only its own heap, which does not call the allocator again, and it frees
// only what it has allocated.
unsafe impl GlobalAlloc for WorkerHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let heap = HEAP.with(UnsafeCell::get);
        // A new worker first allocates its stack and its thread-local variables, which it never
        // frees. Until then those variables count from address 0, and there is no heap to use.
        if heap.addr() < PAGE {
            return grow(layout.size()).0;
        }
        // SAFETY: see above.
        unsafe { (*heap).malloc(layout.size(), layout.align()) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe { (*HEAP.with(UnsafeCell::get)).calloc(layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above.
        unsafe { (*HEAP.with(UnsafeCell::get)).realloc(block, layout.size(), layout.align(), size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { (*HEAP.with(UnsafeCell::get)).free(block, layout.size(), layout.align()) }
    }
}
