//! Where a read or a write takes place, and with which other ranks (MPI-5 section 14.4).

use rmpi_sys::abi::*;
use rmpi_sys::types::Buffer;

use super::transfer::Transfer;
use super::{Direction, OpenFile};
use crate::agreement::{self, identical, together};
use crate::error::{Result, ensure, error};

/// Where an access starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Offset(i64),
    Individual,
    Shared,
    /// At the shared pointer, in rank order. It is collective.
    Ordered,
}

impl OpenFile {
    /// Reads or writes, and returns how many of the buffer's bytes were moved.
    pub fn access(&self, direction: Direction, place: Place, data: Buffer) -> Result<i64> {
        let view = self.view();
        let transfer = self.permit(direction, place);
        let transfer =
            transfer.and_then(|()| Transfer::new(&self.descriptor, &view, direction, data));
        let transfer =
            if place == Place::Ordered { together(self.comm, transfer) } else { transfer }?;
        let offset = match place {
            Place::Offset(offset) => offset,
            Place::Individual => self.pointer.get(),
            Place::Shared => self.shared.update(MPI_SUM, transfer.etypes)?,
            Place::Ordered => self.claim_in_order(transfer.etypes)?,
        };
        let writes = direction == Direction::Write;
        self.unsynchronized.update(|was| was || writes && transfer.etypes > 0);
        let run = || transfer.run(offset);
        let moved = if self.atomic.get() { self.shared.locked(writes, run) } else { run() }?;
        if place == Place::Individual {
            self.pointer.set(offset + transfer.etypes);
        }
        Ok(moved)
    }

    fn permit(&self, direction: Direction, place: Place) -> Result {
        if matches!(place, Place::Offset(_) | Place::Individual) {
            self.ensure_random_access()?;
        }
        if direction == Direction::Write {
            return self.ensure_writable();
        }
        ensure!(!self.has(MPI_MODE_WRONLY), MPI_ERR_ACCESS, "the file is open only for writing");
        Ok(())
    }

    /// Moves the shared pointer past all ranks' etypes, and returns where this rank's start.
    fn claim_in_order(&self, etypes: i64) -> Result<i64> {
        let so_far = agreement::running_sum(self.comm, etypes)?;
        let is_last = self.rank == self.ranks - 1;
        let start = if is_last { self.shared.update(MPI_SUM, so_far)? } else { 0 };
        let [start] = agreement::combine(self.comm, MPI_SUM, [start])?;
        Ok(start.saturating_add(so_far - etypes))
    }

    fn sought(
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
        let sought = from.saturating_add(offset);
        view.bytes_before(sought)?;
        Ok(sought)
    }

    pub fn seek(&self, offset: i64, whence: i32) -> Result {
        self.pointer.set(self.sought(offset, whence, || Ok(self.pointer.get()))?);
        Ok(())
    }

    /// Collective.
    pub fn seek_shared(&self, offset: i64, whence: i32) -> Result {
        identical(self.comm, "offset or whence", [offset, whence.into()])?;
        self.on_rank_zero(|| {
            let sought = self.sought(offset, whence, || self.shared.pointer())?;
            self.shared.update(MPI_REPLACE, sought).map(drop)
        })
    }

    pub fn position(&self) -> Result<i64> {
        self.ensure_random_access().map(|()| self.pointer.get())
    }

    pub fn shared_position(&self) -> Result<i64> {
        self.ensure_random_access().and_then(|()| self.shared.pointer())
    }
}
