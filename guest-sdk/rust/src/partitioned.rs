//! Partitioned communication.

use rmpi_sys::{partitions, types};

use crate::envelope::{incoming, number, outgoing};
use crate::error::{ensure, host};
use crate::{Comm, Element, Persistent, Rank, Result, Status, Tag, progress};

/// A persistent send whose partitions are sent one by one, as they become ready (chapter 4).
#[derive(Debug)]
pub struct PartitionedSend<'mpi, T> {
    request: Persistent<'mpi, T>,
    /// Which partitions are marked ready, and so may be read by the host.
    ready: Vec<bool>,
}

/// A persistent receive whose partitions can be read as they arrive (chapter 4).
#[derive(Debug)]
pub struct PartitionedReceive<'mpi, T> {
    request: Persistent<'mpi, T>,
    partitions: usize,
}

/// The first of `partitions` equal parts.
fn first_part(whole: types::Buffer, partitions: usize) -> Result<types::Buffer> {
    let (items, parts) = (whole.count, partitions as i64);
    ensure!(
        parts > 0 && items % parts == 0,
        Count,
        "{items} items do not make {parts} equal partitions"
    );
    Ok(types::Buffer { count: items / parts, ..whole })
}

/// Partitioned communication (chapter 4). The two sides may partition the data differently.
impl<'mpi> Comm<'mpi> {
    /// A send of `items` in equal `partitions` (`MPI_Psend_init`).
    pub fn partitioned_send<T: Element>(
        &self,
        items: Vec<T>,
        partitions: usize,
        to: Rank,
        tag: Tag,
    ) -> Result<PartitionedSend<'mpi, T>> {
        let request = Persistent::new(items, |data| {
            let each = first_part(data, partitions)?;
            host(partitions::send(self.handle, each, number(partitions), outgoing(to, tag)))
        })?;
        Ok(PartitionedSend { request, ready: vec![false; partitions] })
    }

    /// A receive into `items` in equal `partitions` (`MPI_Precv_init`).
    pub fn partitioned_receive<T: Element>(
        &self,
        items: Vec<T>,
        partitions: usize,
        from: Rank,
        tag: Tag,
    ) -> Result<PartitionedReceive<'mpi, T>> {
        let request = Persistent::new(items, |data| {
            let each = first_part(data, partitions)?;
            host(partitions::receive(self.handle, each, number(partitions), incoming(from, tag)))
        })?;
        Ok(PartitionedReceive { request, partitions })
    }
}

impl<T: Element> PartitionedSend<'_, T> {
    /// Begins a round, with no partition ready (`MPI_Start`).
    pub fn start(&mut self) -> Result {
        self.request.start()
    }

    /// A partition, to fill. Fails from [`ready`](Self::ready) until [`wait`](Self::wait).
    pub fn partition_mut(&mut self, index: usize) -> Result<&mut [T]> {
        let part = self.request.part(index, self.ready.len())?;
        ensure!(!self.ready[index], Request, "partition {index} is being sent");
        // SAFETY: the host reads a partition only once it is ready.
        Ok(unsafe { &mut *part })
    }

    /// Marks a partition as ready to be sent (`MPI_Pready`).
    pub fn ready(&mut self, index: usize) -> Result {
        self.partition_mut(index)?;
        host(partitions::ready(self.request.handle, number(index), number(index)))?;
        self.ready[index] = true;
        Ok(())
    }

    /// Blocks until all partitions have been sent. Fails, rather than hang, if one is not ready.
    pub fn wait(&mut self) -> Result {
        ensure!(!self.ready.contains(&false), Request, "not every partition is ready");
        self.ready.fill(false);
        self.request.wait().map(drop)
    }
}

impl<T: Element> PartitionedReceive<'_, T> {
    /// Begins a round (`MPI_Start`).
    pub fn start(&mut self) -> Result {
        self.request.start()
    }

    /// A partition, if it has arrived in this round (`MPI_Parrived`).
    pub fn arrived(&self, index: usize) -> Result<Option<&[T]>> {
        self.request.require(true)?;
        let part = self.request.part(index, self.partitions)?;
        if !host(partitions::arrived(self.request.handle, number(index)))? {
            progress::poll();
            return Ok(None);
        }
        // SAFETY: the host writes this partition again only after a `start`, which needs `&mut self`.
        Ok(Some(unsafe { &*part }))
    }

    /// Blocks until all partitions have arrived.
    pub fn wait(&mut self) -> Result<Status> {
        self.request.wait()
    }

    /// The whole buffer. Fails during a round.
    pub fn items(&self) -> Result<&[T]> {
        self.request.items()
    }
}
