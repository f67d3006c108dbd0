//! Memory that all ranks load from and store to (section 12.2.3).

use std::ops::Range;

use rmpi_sys::windows::{self, Flavor};

use super::memory::{Exposed, Memory, span};
use crate::error::{ensure, host};
use crate::op::Sum;
use crate::progress::wait_if_active;
use crate::{Comm, Element, Rank, Result};

/// The size of a WebAssembly page. The host maps shared windows in whole pages.
const PAGE: usize = 64 << 10;

/// One array in memory that all ranks share, with a part for each (`MPI_Win_allocate_shared`).
///
/// The ranks go through phases together. In each, all [`write`](Self::write) their own part or all
/// [`read`](Self::read) the whole, with no copy.
///
/// ```standalone_crate
/// rmpi::run(|world| {
///     let node = world.split_shared()?;
///     let mut table = node.shared_window(1)?;
///     table.write()?[0] = node.rank();
///     assert!(table.read()?.iter().copied().eq(0..node.size()));
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct SharedWindow<'mpi, T> {
    exposed: Exposed<'mpi>,
    comm: Comm<'mpi>,
    /// Where each rank's part starts, and where the last ends.
    bounds: Vec<usize>,
    item: std::marker::PhantomData<*mut T>,
}

/// Shared memory (section 12.2.3).
impl<'mpi> Comm<'mpi> {
    /// A zeroed array in which this rank's part has `len` items. The ranks must be able to share
    /// memory, as those of [`split_shared`](Self::split_shared) are.
    pub fn shared_window<T: Element>(&self, len: usize) -> Result<SharedWindow<'mpi, T>> {
        let (comm, mut lens) = (self.duplicate()?, vec![0; self.size()]);
        comm.all_gather(&len, &mut lens)?;
        let mut bounds = vec![0usize];
        lens.iter().for_each(|&len| bounds.push(bounds[bounds.len() - 1].saturating_add(len)));
        let bytes =
            (bounds[lens.len()] as u64 * size_of::<T>() as u64).next_multiple_of(PAGE as u64);
        let memory = Memory::new(bytes, PAGE.max(align_of::<T>()));
        let exposed = Exposed::new::<T>(&comm, Flavor::Shared, memory, |memory| {
            (memory.items(bounds[comm.rank()], len), span::<u8>(memory.items(0, bytes as usize)))
        })?;
        Ok(SharedWindow { exposed, comm, bounds, item: std::marker::PhantomData })
    }
}

impl<T: Element> SharedWindow<'_, T> {
    /// Where a rank's part lies in the array.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn part(&self, rank: Rank) -> Range<usize> {
        self.bounds[rank]..self.bounds[rank + 1]
    }

    /// Starts a phase: waits until all ranks have released the slices of the last one, and checks
    /// that they all want to write or all want to read.
    fn enter(&mut self, writes: bool, items: Range<usize>) -> Result<*mut [T]> {
        let (mut writers, ranks) = (usize::from(writes), self.comm.size());
        wait_if_active(host(windows::sync(self.exposed.handle))?)?;
        self.comm.all_reduce_in_place(&mut writers, Sum)?;
        wait_if_active(host(windows::sync(self.exposed.handle))?)?;
        ensure!(
            writers % ranks == 0,
            Epoch,
            "{writers} of {ranks} ranks want to write, and the rest to read"
        );
        Ok(self.exposed.memory().items(items.start, items.len()))
    }

    /// The whole array. All ranks must call it.
    pub fn read(&mut self) -> Result<&[T]> {
        let items = self.enter(false, 0..self.bounds[self.comm.size()])?;
        // SAFETY: nobody writes until this rank has entered another phase, which ends the borrow.
        Ok(unsafe { &*items })
    }

    /// This rank's part. All ranks must call it.
    pub fn write(&mut self) -> Result<&mut [T]> {
        let items = self.enter(true, self.part(self.comm.rank()))?;
        // SAFETY: the others keep to their parts until this rank has entered another phase.
        Ok(unsafe { &mut *items })
    }
}
