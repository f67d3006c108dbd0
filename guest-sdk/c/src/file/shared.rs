//! What the ranks of a file have in common: a window on rank 0, whose one number is the shared
//! file pointer and whose lock makes accesses atomic. Neither needs rank 0 to call MPI.

use rmpi_sys::abi::*;
use rmpi_sys::address;
use rmpi_sys::types::Buffer;
use rmpi_sys::windows::{self, Flavor, Span, Target};

use crate::completion::settle;
use crate::error::Result;
use crate::libc::Block;
use crate::window::{self, Part};

const OWNER: i32 = 0;
const POINTER: Target = Target { rank: OWNER, displacement: 0, count: 1, datatype: MPI_INT64_T };

pub struct Shared {
    window: Win,
    _memory: Block,
}

impl Shared {
    /// Collective. The pointer starts at rank 0's `pointer`.
    pub fn new(comm: Comm, pointer: i64) -> Result<Self> {
        let memory = Block::new(size_of::<i64>() as i64, align_of::<i64>())?;
        // SAFETY: the block is new, and fits the number.
        unsafe { (memory.address() as *mut i64).write(pointer) };
        let own = Part { base: memory.address(), size: memory.size() as i32, unit: 1 };
        Ok(Self { window: window::create(comm, Flavor::Fixed, own, Span::EMPTY)?, _memory: memory })
    }

    /// Collective: it waits for all ranks.
    pub fn free(&self) -> Result {
        settle(windows::free(self.window)?)
    }

    fn in_epoch<R>(
        &self,
        exclusive: bool,
        assertions: i32,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        settle(windows::lock(self.window, OWNER, exclusive, assertions)?)?;
        let result = work();
        settle(windows::unlock(self.window, OWNER)?)?;
        result
    }

    /// Does `work` while no other rank does any under an exclusive lock, or any at all if this is one.
    pub fn locked<R>(&self, exclusive: bool, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.in_epoch(exclusive, 0, work)
    }

    /// Changes the pointer atomically, which needs no lock, and returns what it was.
    pub fn update(&self, op: Op, operand: i64) -> Result<i64> {
        let mut old = 0i64;
        let [operand, fetched] = [address(&operand), address(&raw mut old)].map(|address| Buffer {
            address,
            count: 1,
            datatype: MPI_INT64_T,
        });
        self.in_epoch(false, MPI_MODE_NOCHECK, || {
            settle(windows::accumulate(self.window, operand, fetched, true, POINTER, op, false)?)
        })?;
        Ok(old)
    }

    pub fn pointer(&self) -> Result<i64> {
        self.update(MPI_NO_OP, 0)
    }
}
