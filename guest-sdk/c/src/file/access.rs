//! Positioning of reads and writes: explicit offsets and file pointers (MPI-5 section 14.4).

use rmpi_sys::abi::*;
use rmpi_sys::types::Buffer;

use super::transfer::Transfer;
use super::{Direction, OpenFile};
use crate::agreement::{self, agree, ensure_same};
use crate::error::{Result, ensure, error};

/// Where an access starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Positioning {
    /// At an offset in etypes.
    Explicit(i64),
    Individual,
    Shared,
    /// At the shared file pointer, in rank order. The access is collective.
    Ordered,
}

impl OpenFile {
    /// Reads or writes, and returns how many of the buffer's bytes were moved.
    pub fn access(&self, direction: Direction, at: Positioning, data: Buffer) -> Result<i64> {
        let view = self.view();
        let transfer = self.check_mode(direction, at);
        let transfer =
            transfer.and_then(|()| Transfer::new(&self.descriptor, &view, direction, data));
        let transfer =
            if at == Positioning::Ordered { agree(self.comm, transfer) } else { transfer }?;
        let offset = match at {
            Positioning::Explicit(offset) => offset,
            Positioning::Individual => self.pointer.get(),
            Positioning::Shared => self.shared.update(MPI_SUM, transfer.etypes)?,
            Positioning::Ordered => self.ordered_offset(transfer.etypes)?,
        };
        let writes = direction == Direction::Write;
        self.dirty.update(|was| was || writes && transfer.etypes > 0);
        let run = || transfer.run(offset);
        let moved = if self.atomic.get() { self.shared.locked(writes, run) } else { run() }?;
        if at == Positioning::Individual {
            self.pointer.set(offset + transfer.etypes);
        }
        Ok(moved)
    }

    fn check_mode(&self, direction: Direction, at: Positioning) -> Result {
        if matches!(at, Positioning::Explicit(_) | Positioning::Individual) {
            self.ensure_random_access()?;
        }
        if direction == Direction::Write {
            return self.ensure_writable();
        }
        ensure!(!self.has(MPI_MODE_WRONLY), MPI_ERR_ACCESS, "the file is open only for writing");
        Ok(())
    }

    /// Advances the shared file pointer by all ranks' etypes, and returns this rank's offset.
    fn ordered_offset(&self, etypes: i64) -> Result<i64> {
        let prefix_sum = agreement::scan_sum(self.comm, etypes)?;
        let is_last = self.rank == self.ranks - 1;
        let start = if is_last { self.shared.update(MPI_SUM, prefix_sum)? } else { 0 };
        let [start] = agreement::allreduce(self.comm, MPI_SUM, [start])?;
        Ok(start.saturating_add(prefix_sum - etypes))
    }

    fn seek_target(
        &self,
        offset: i64,
        whence: i32,
        current: impl FnOnce() -> Result<i64>,
    ) -> Result<i64> {
        self.ensure_random_access()?;
        let view = self.view();
        let from = match whence {
            MPI_SEEK_SET => 0,
            MPI_SEEK_CUR => current()?,
            MPI_SEEK_END => view.end(self.descriptor.size()?)?,
            _ => {
                return Err(error!(MPI_ERR_ARG, "{whence} is not one of the MPI_SEEK_* constants"));
            }
        };
        let target = from.saturating_add(offset);
        view.bytes_before(target)?;
        Ok(target)
    }

    pub fn seek(&self, offset: i64, whence: i32) -> Result {
        self.pointer.set(self.seek_target(offset, whence, || Ok(self.pointer.get()))?);
        Ok(())
    }

    /// Collective.
    pub fn seek_shared(&self, offset: i64, whence: i32) -> Result {
        ensure_same(self.comm, "offset or whence", [offset, whence.into()])?;
        self.on_rank_zero(|| {
            let target = self.seek_target(offset, whence, || self.shared.pointer())?;
            self.shared.update(MPI_REPLACE, target).map(drop)
        })
    }

    pub fn position(&self) -> Result<i64> {
        self.ensure_random_access().map(|()| self.pointer.get())
    }

    pub fn shared_position(&self) -> Result<i64> {
        self.ensure_random_access().and_then(|()| self.shared.pointer())
    }
}
