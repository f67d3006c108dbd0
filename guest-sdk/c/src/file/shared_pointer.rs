//! The shared file pointer, which is an integer in a window on rank 0. The window's lock also
//! serializes accesses in atomic mode. Both use passive-target RMA, so rank 0 need not call MPI.

use rmpi_sys::abi::*;
use rmpi_sys::address;
use rmpi_sys::types::Buffer;
use rmpi_sys::windows::{self, Flavor, Span, Target};

use crate::completion::wait_if_active;
use crate::error::Result;
use crate::libc::Block;
use crate::window::{self, Segment};

const OWNER: i32 = 0;
const POINTER: Target = Target { rank: OWNER, displacement: 0, count: 1, datatype: MPI_INT64_T };

pub struct SharedPointer {
    window: Win,
    _memory: Block,
}

impl SharedPointer {
    /// Collective. The pointer starts at rank 0's `pointer`.
    pub fn new(comm: Comm, pointer: i64) -> Result<Self> {
        let memory = Block::new(size_of::<i64>() as i64, align_of::<i64>())?;
        // SAFETY: the block is new, and fits the number.
        unsafe { (memory.address() as *mut i64).write(pointer) };
        let own = Segment { base: memory.address(), size: memory.size(), disp_unit: 1 };
        Ok(Self { window: window::create(comm, Flavor::Fixed, own, Span::EMPTY)?, _memory: memory })
    }

    /// Collective: it waits for all ranks.
    pub fn free(&self) -> Result {
        wait_if_active(windows::free(self.window)?)
    }

    fn in_epoch<R>(
        &self,
        exclusive: bool,
        assertions: i32,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        wait_if_active(windows::lock(self.window, OWNER, exclusive, assertions)?)?;
        let result = work();
        wait_if_active(windows::unlock(self.window, OWNER)?)?;
        result
    }

    /// Runs `work` under the window's lock: exclusive for a write, and shared for a read.
    pub fn locked<R>(&self, exclusive: bool, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.in_epoch(exclusive, 0, work)
    }

    /// Updates the pointer atomically and returns its old value, without waiting for the lock.
    pub fn update(&self, op: Op, operand: i64) -> Result<i64> {
        let mut old = 0i64;
        let buffer = |address| Buffer { address, count: 1, datatype: MPI_INT64_T };
        let [operand, fetched] = [address(&operand), address(&raw mut old)].map(buffer);
        self.in_epoch(false, MPI_MODE_NOCHECK, || {
            let started =
                windows::accumulate(self.window, operand, fetched, true, POINTER, op, false);
            wait_if_active(started?)
        })?;
        Ok(old)
    }

    pub fn pointer(&self) -> Result<i64> {
        self.update(MPI_NO_OP, 0)
    }
}
