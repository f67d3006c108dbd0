//! Reaches the arena and the guests' memories from the engine's own, through the *copy module*: a
//! small generated module that imports them all.
//!
//! That module imports the engine's memory, so the engine cannot import its functions. It finds
//! them in its own table instead, where an index is a function pointer. No JavaScript lies between,
//! but in WebKit, whose modules have only one memory: there the copies are `web/src/worker/views.ts`.

mod generate;

use std::cell::Cell;
use std::mem::transmute;

use js_sys::WebAssembly::{Instance, Memory, Module, Table};
use js_sys::{Array, Function, Object, Reflect};
use rmpi_engine::{COPY_PIECE, Place, Space, Strided, is_faster_in_pieces};
use wasm_bindgen::{JsCast, JsValue};

const IMPORTS: &str = "spaces";
const VIEWS: &str = "views";

/// The size of a WebAssembly page.
pub const PAGE: u64 = 1 << 16;

/// Where the arena starts in the memory that it shares with the ranks' engines. Their static data
/// lies below it, and their heaps above.
pub const ARENA_START: u32 = 4 << 20;

// The copy module's memories. The guests' follow, in the order of their slots. For a rank, though
// not for the coordinator, the first two are the same.
const ENGINE: u32 = 0;
const ARENA: u32 = 1;
const FIRST_GUEST: u32 = 2;

/// A function of the copy module.
#[derive(Clone, Copy)]
enum Routine {
    Load,
    Store,
    FetchAdd,
    CompareExchange,
    Wait,
    Notify,
    /// A memory's size as this worker knows it, which may lag behind its growth.
    Pages(u32),
    /// Its true size, which this worker's bounds checks then use.
    FreshPages(u32),
    Copy {
        to: u32,
        from: u32,
    },
}

impl Routine {
    /// In the order of their indices.
    fn all(memories: u32) -> impl Iterator<Item = Self> {
        use Routine::*;
        let pairs = move |to| (0..memories).map(move |from| Copy { to, from });
        [Load, Store, FetchAdd, CompareExchange, Wait, Notify]
            .into_iter()
            .chain((0..memories).flat_map(|memory| [Pages(memory), FreshPages(memory)]))
            .chain((0..memories).flat_map(pairs))
    }

    #[inline]
    fn index(self, memories: u32) -> u32 {
        match self {
            Self::Load => 0,
            Self::Store => 1,
            Self::FetchAdd => 2,
            Self::CompareExchange => 3,
            Self::Wait => 4,
            Self::Notify => 5,
            Self::Pages(memory) => 6 + 2 * memory,
            Self::FreshPages(memory) => 7 + 2 * memory,
            Self::Copy { to, from } => 6 + (2 + to) * memories + from,
        }
    }
}

/// The copy module for a job of this many ranks.
pub fn module(ranks: u32, uses_views: bool) -> Vec<u8> {
    generate::module(FIRST_GUEST + ranks, uses_views)
}

/// Blocks that lie inside one memory.
#[derive(Clone, Copy)]
pub struct Blocks {
    memory: u32,
    first: u32,
    stride: i32,
}

impl Blocks {
    /// Those from `index` on.
    fn nth(self, index: usize) -> Self {
        Self {
            first: self.first.wrapping_add_signed(self.stride.wrapping_mul(index as i32)),
            ..self
        }
    }

    /// Where they start, as if the memories lay end to end.
    fn address(self) -> u64 {
        (u64::from(self.memory) << 32) | u64::from(self.first)
    }
}

/// A worker's instance of the copy module.
#[derive(Clone)]
pub struct Spaces {
    /// Where its functions start in the table.
    first: u32,
    /// The size that each memory is known to have reached.
    sizes: Box<[Cell<u64>]>,
}

/// Calls a routine that touches no memory of Rust's.
macro_rules! call {
    ($spaces:ident, $routine:expr, ($($arg:ident: $type:ty),*) $(-> $result:ty)?) => {{
        type Pointer = extern "C" fn($($type),*) $(-> $result)?;
        // SAFETY: `link` has put a function at this index, and WebAssembly checks its type.
        let function = unsafe { transmute::<usize, Pointer>($spaces.pointer($routine)) };
        function($($arg),*)
    }};
}

impl Spaces {
    /// Instantiates `module` over the arena and the guests' memories. `views` is `viewRoutines`.
    pub fn link(
        module: &Module,
        views: &Function,
        arena: &Memory,
        arena_bytes: u64,
        guests: &[Memory],
    ) -> Result<Self, JsValue> {
        let memories = FIRST_GUEST + guests.len() as u32;
        let table: Table = wasm_bindgen::function_table().unchecked_into();
        let first = table.grow(Routine::all(memories).count() as u32)?;
        let mut values = Array::of2(&wasm_bindgen::memory(), arena);
        values.extend(guests);
        let imports = Object::new();
        Reflect::set(
            &imports,
            &VIEWS.into(),
            &views.call1(&JsValue::NULL, &values.slice(0, memories))?,
        )?;
        values.extend([table.into(), JsValue::from(first)]);
        Reflect::set(&imports, &IMPORTS.into(), &values)?;
        Instance::new(module, &imports)?;
        let sizes: Box<[_]> = vec![Cell::new(0); memories as usize].into();
        sizes[ARENA as usize].set(u64::from(ARENA_START) + arena_bytes);
        Ok(Self { first, sizes })
    }

    /// Empties its places in the table, after which a call through a clone traps.
    pub fn unlink(self) {
        let table: Table = wasm_bindgen::function_table().unchecked_into();
        for index in (self.first..).take(Routine::all(self.sizes.len() as u32).count()) {
            table.set(index, JsValue::NULL.unchecked_ref()).expect("the table has grown this far");
        }
    }

    #[inline]
    fn pointer(&self, routine: Routine) -> usize {
        (self.first + routine.index(self.sizes.len() as u32)) as usize
    }

    #[inline]
    pub fn load(&self, word: u32) -> u64 {
        call!(self, Routine::Load, (word: u32) -> u64)
    }

    #[inline]
    pub fn store(&self, word: u32, value: u64) {
        call!(self, Routine::Store, (word: u32, value: u64))
    }

    #[inline]
    pub fn fetch_add(&self, word: u32, amount: u64) -> u64 {
        call!(self, Routine::FetchAdd, (word: u32, amount: u64) -> u64)
    }

    #[inline]
    pub fn compare_exchange(&self, word: u32, expected: u64, new: u64) -> u64 {
        call!(self, Routine::CompareExchange, (word: u32, expected: u64, new: u64) -> u64)
    }

    /// Sleeps if the low half of the word is `value`, for ever if `nanoseconds` is negative.
    pub fn wait(&self, word: u32, value: u32, nanoseconds: i64) {
        call!(self, Routine::Wait, (word: u32, value: u32, nanoseconds: i64) -> u32);
    }

    pub fn notify(&self, word: u32) {
        let waiters = 1;
        call!(self, Routine::Notify, (word: u32, waiters: u32) -> u32);
    }

    /// The size of a guest that runs in this worker.
    #[inline]
    pub fn own_size(&self, slot: u32) -> u64 {
        let memory = FIRST_GUEST + slot;
        u64::from(call!(self, Routine::Pages(memory), (memory: u32) -> u32)) * PAGE
    }

    /// Panics unless `len` bytes lie at `place`.
    #[inline]
    pub fn range(&self, place: Place, len: u64) -> Blocks {
        let (memory, first) = match place.space {
            Space::Arena => (ARENA, place.offset.saturating_add(ARENA_START.into())),
            Space::Guest(slot) => (FIRST_GUEST + slot, place.offset),
        };
        let end = first.saturating_add(len);
        if end > self.sizes[memory as usize].get() {
            self.learn_size(memory, end);
        }
        Blocks { memory, first: first as u32, stride: 0 }
    }

    /// A browser tells other workers of a memory's growth only after a delay, so this asks for the
    /// true size.
    #[cold]
    fn learn_size(&self, memory: u32, end: u64) {
        assert!(memory != ARENA, "the engine passed bytes beyond the arena");
        let size = u64::from(call!(self, Routine::FreshPages(memory), (memory: u32) -> u32)) * PAGE;
        assert!(end <= size, "the engine passed bytes up to {end} in a memory of {size}");
        self.sizes[memory as usize].set(size);
    }

    /// Checks `count` blocks at once, by the span from the lowest to the highest.
    pub fn blocks(&self, blocks: Strided, block: usize, count: usize) -> Blocks {
        let reach = blocks.stride.saturating_mul(count.saturating_sub(1) as i64);
        let span = reach.unsigned_abs().saturating_add(block as u64);
        let Blocks { memory, first, .. } = self.range(blocks.first.shifted(reach.min(0)), span);
        Blocks {
            memory,
            first: first.wrapping_sub(reach.min(0) as u32),
            stride: blocks.stride as i32,
        }
    }

    /// Copies between memories that are not the engine's.
    #[inline]
    pub fn copy(&self, to: Blocks, from: Blocks, block: usize, count: usize) {
        match block {
            ..=COPY_PIECE => self.copy_whole(to, from, block, count),
            _ => (0..count).for_each(|index| self.copy_long(to.nth(index), from.nth(index), block)),
        }
    }

    /// Copies a run of bytes, in pieces where the `memcpy` behind the browser's `memory.copy` would
    /// be slow.
    #[inline(never)]
    fn copy_long(&self, to: Blocks, from: Blocks, len: usize) {
        if !is_faster_in_pieces(to.address(), from.address(), len) {
            return self.copy_whole(to, from, len, 1);
        }
        let [to, from] = [to, from].map(|side| Blocks { stride: COPY_PIECE as i32, ..side });
        let pieces = len / COPY_PIECE;
        self.copy_whole(to, from, COPY_PIECE, pieces);
        self.copy_whole(to.nth(pieces), from.nth(pieces), len % COPY_PIECE, 1);
    }

    #[inline]
    fn copy_whole(&self, to: Blocks, from: Blocks, block: usize, count: usize) {
        type Copy = unsafe extern "C" fn(u32, u32, usize, usize, i32, i32, u32);
        if count > 0 {
            let pointer = self.pointer(Routine::Copy { to: to.memory, from: from.memory });
            // SAFETY: `link` has put a function at this index, and WebAssembly checks its type.
            // Only `read` and `write` name the engine's memory, and they name a slice of theirs.
            unsafe {
                let copy = transmute::<usize, Copy>(pointer);
                let pair = (to.memory << 16) | from.memory;
                copy(to.first, from.first, block, count, to.stride, from.stride, pair);
            }
        }
    }

    /// Fills the start of `into` with `count` blocks.
    #[inline]
    pub fn read(&self, from: Blocks, block: usize, count: usize, into: &mut [u8]) {
        self.copy(packed(into[..block * count].as_mut_ptr(), block), from, block, count);
    }

    /// Stores the first `count` blocks of `from`.
    #[inline]
    pub fn write(&self, to: Blocks, block: usize, count: usize, from: &[u8]) {
        self.copy(to, packed(from[..block * count].as_ptr(), block), block, count);
    }
}

#[inline]
fn packed(first: *const u8, block: usize) -> Blocks {
    Blocks { memory: ENGINE, first: first.expose_provenance() as u32, stride: block as i32 }
}
