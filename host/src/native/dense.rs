//! Lays out the stacks and memories of a job that has too many ranks for wasmtime's own layout.
//!
//! The kernel limits a process's mappings, and counts each run of pages with the same rights as one.
//! Wasmtime takes seven for a rank, or ten with exceptions. Here a rank takes two, since its stack
//! lies just below its memory:
//!
//! ```text
//! | guard | stack | memory so far | the rest of 4 GiB, and a guard | the next slot's guard | ...
//! ```
//!
//! Both are guarded in the direction in which they can overflow. What this gives up is wasmtime's
//! guard *before* a memory, against faults in its compiler, and the sharing of initial data between
//! ranks. So smaller jobs do not use it.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{io, ptr};

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use wasmtime::{Config, LinearMemory, MemoryCreator, MemoryType, StackCreator, StackMemory};

/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;
const MEMORY_BYTES: usize = 4 << 30;
const MEMORY_GUARD: usize = 32 << 20;
const UNBACKED: MapFlags = MapFlags::PRIVATE.union(MapFlags::NORESERVE);

/// Has an engine use this layout, for fibers' stacks of so many bytes.
pub fn configure(config: &mut Config, stack_bytes: usize) {
    let slots = Slots { stack_bytes: stack_bytes.next_multiple_of(PAGE), state: Mutex::default() };
    let creator = Arc::new(Creator(Arc::new(slots)));
    config
        .memory_reservation(MEMORY_BYTES as u64)
        .memory_guard_size(MEMORY_GUARD as u64)
        .guard_before_linear_memory(false)
        .memory_init_cow(false)
        // With these, the code checks each access to the heap of exceptions, so that needs no mapping.
        .gc_heap_reservation(0)
        .gc_heap_guard_size(0)
        .with_host_memory(creator.clone())
        .with_host_stack(creator);
}

#[derive(Clone, Copy)]
enum Part {
    Stack,
    Memory,
}

/// Reserved addresses, each for one stack and one memory. Those need not be the same rank's.
struct Slots {
    stack_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The address in each slot at which its stack ends and its memory starts.
    all: Vec<usize>,
    /// Those whose stack is free, and those whose memory is.
    free: [Vec<usize>; 2],
}

impl Slots {
    fn below_memory(&self) -> usize {
        PAGE + self.stack_bytes
    }

    fn slot_bytes(&self) -> usize {
        self.below_memory() + MEMORY_BYTES + MEMORY_GUARD
    }

    fn take(self: &Arc<Self>, part: Part) -> io::Result<Lease> {
        let mut state = self.state.lock().unwrap();
        if state.free[part as usize].is_empty() {
            let (anywhere, none) = (ptr::null_mut(), ProtFlags::empty());
            // SAFETY: this asks for new addresses.
            let start = unsafe { mmap_anonymous(anywhere, self.slot_bytes(), none, UNBACKED) }?;
            let middle = start.expose_provenance() + self.below_memory();
            state.all.push(middle);
            state.free.iter_mut().for_each(|free| free.push(middle));
        }
        let middle = state.free[part as usize].pop().expect("it is not empty");
        Ok(Lease { slots: self.clone(), part, middle, bytes: 0 })
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        for middle in std::mem::take(&mut self.state.get_mut().unwrap().all) {
            // SAFETY: each lease holds the slots, so none is left that uses these addresses.
            unsafe { munmap(pointer(middle - self.below_memory()).cast(), self.slot_bytes()) }.ok();
        }
    }
}

fn pointer(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address)
}

/// One part of a slot, which is its holder's alone.
struct Lease {
    slots: Arc<Slots>,
    part: Part,
    middle: usize,
    /// How many are accessible.
    bytes: usize,
}

impl Lease {
    fn pages(&self, bytes: usize) -> Range<usize> {
        match self.part {
            Part::Stack => self.middle - bytes..self.middle,
            Part::Memory => self.middle..self.middle + bytes,
        }
    }

    fn grow(&mut self, bytes: usize) -> io::Result<()> {
        let most = [self.slots.stack_bytes, MEMORY_BYTES][self.part as usize];
        if bytes > most {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // The pages so far keep their rights, also where a shared window has replaced them.
        let (start, rights) = (self.pages(bytes).start, MprotectFlags::READ | MprotectFlags::WRITE);
        // SAFETY: the pages lie in this lease's part of its slot.
        unsafe { mprotect(pointer(start).cast(), bytes, rights) }?;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (start, flags) = (pointer(self.pages(self.bytes).start), UNBACKED | MapFlags::FIXED);
        // SAFETY: the pages are this lease's, and wasmtime is done with them.
        let cleared =
            unsafe { mmap_anonymous(start.cast(), self.bytes, ProtFlags::empty(), flags) };
        // Pages that may still hold a guest's data go to no other.
        if cleared.is_ok() {
            self.slots.state.lock().unwrap().free[self.part as usize].push(self.middle);
        }
    }
}

// SAFETY: its pages are aligned, zeroed at first and its own, and inaccessible ones lie below them.
unsafe impl StackMemory for Lease {
    fn top(&self) -> *mut u8 {
        pointer(self.middle)
    }

    fn range(&self) -> Range<usize> {
        self.pages(self.bytes)
    }

    fn guard_range(&self) -> Range<*mut u8> {
        let bottom = self.range().start;
        pointer(bottom - PAGE)..pointer(bottom)
    }
}

// SAFETY: its pages are zeroed at first and never move. All addresses from its size to the end of the
// reservation and the guard that `configure` has set are inaccessible.
unsafe impl LinearMemory for Lease {
    fn byte_size(&self) -> usize {
        self.bytes
    }

    fn byte_capacity(&self) -> usize {
        MEMORY_BYTES
    }

    fn grow_to(&mut self, bytes: usize) -> wasmtime::Result<()> {
        Ok(self.grow(bytes)?)
    }

    fn as_ptr(&self) -> *mut u8 {
        pointer(self.middle)
    }
}

/// The heap for exceptions in flight, in units of the alignment that its objects need.
struct ExceptionHeap(Vec<u128>);

// SAFETY: it is zeroed as it grows. It has no guard and may move, as `configure` tells the compiler.
unsafe impl LinearMemory for ExceptionHeap {
    fn byte_size(&self) -> usize {
        size_of_val(&self.0[..])
    }

    fn byte_capacity(&self) -> usize {
        self.byte_size()
    }

    fn grow_to(&mut self, bytes: usize) -> wasmtime::Result<()> {
        let len = bytes.div_ceil(size_of::<u128>());
        self.0.try_reserve_exact(len.saturating_sub(self.0.len()))?;
        self.0.resize(len, 0);
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }
}

struct Creator(Arc<Slots>);

// SAFETY: as for the stacks that it gives.
unsafe impl StackCreator for Creator {
    fn new_stack(&self, bytes: usize, _zeroed: bool) -> wasmtime::Result<Box<dyn StackMemory>> {
        let mut stack = self.0.take(Part::Stack)?;
        stack.grow(bytes.next_multiple_of(PAGE))?;
        Ok(Box::new(stack))
    }
}

// SAFETY: it gives each kind of memory only for the reservation and the guard which that has.
unsafe impl MemoryCreator for Creator {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        _maximum: Option<usize>,
        reservation: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        let mut memory: Box<dyn LinearMemory> = match (reservation, guard) {
            (Some(MEMORY_BYTES), MEMORY_GUARD) => {
                Box::new(self.0.take(Part::Memory).map_err(|error| error.to_string())?)
            }
            (Some(0), 0) => Box::new(ExceptionHeap(Vec::new())),
            _ => return Err("a memory of an unknown layout".into()),
        };
        memory.grow_to(minimum).map_err(|error| error.to_string())?;
        Ok(memory)
    }
}
