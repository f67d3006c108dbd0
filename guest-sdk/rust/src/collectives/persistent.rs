//! Persistent collectives.

use super::*;
use crate::{Element, Persistent};

/// Persistent collectives (section 6.13). Each owns its items and works on them in place, as the
/// `*_in_place` methods do. All ranks must start them in the same order.
impl<'mpi> Comm<'mpi> {
    fn persistent_collective<T: Element>(
        &self,
        items: Vec<T>,
        call: impl FnOnce(types::Buffer) -> Result<Call>,
    ) -> Result<Persistent<'mpi, T>> {
        Persistent::new(items, |data| call(data)?.start(self, Form::Persistent))
    }

    /// A persistent barrier (`MPI_Barrier_init`). It has no items.
    pub fn persistent_barrier(&self) -> Result<Persistent<'mpi, u8>> {
        Persistent::new(Vec::new(), |_| self.begin_barrier(Form::Persistent))
    }

    /// A persistent broadcast (`MPI_Bcast_init`).
    pub fn persistent_broadcast<T: Element>(
        &self,
        items: Vec<T>,
        root: Rank,
    ) -> Result<Persistent<'mpi, T>> {
        self.persistent_collective(items, |data| {
            Ok(Call::new(Kind::Bcast, Side::UNUSED, Side::whole(data)).at(root))
        })
    }

    /// A persistent all-gather (`MPI_Allgather_init`).
    pub fn persistent_all_gather<T: Element>(&self, items: Vec<T>) -> Result<Persistent<'mpi, T>> {
        self.persistent_collective(items, |data| {
            Ok(Call::new(Kind::Allgather, Side::IN_PLACE, Side::divided(data, self.size())?))
        })
    }

    /// A persistent all-to-all (`MPI_Alltoall_init`).
    pub fn persistent_all_to_all<T: Element>(&self, items: Vec<T>) -> Result<Persistent<'mpi, T>> {
        self.persistent_collective(items, |data| {
            Ok(Call::new(Kind::Alltoall, Side::IN_PLACE, Side::divided(data, self.size())?))
        })
    }

    /// A persistent reduction to the root (`MPI_Reduce_init`).
    pub fn persistent_reduce<T: Element>(
        &self,
        items: Vec<T>,
        op: impl Operation<T> + 'static,
        root: Rank,
    ) -> Result<Persistent<'mpi, T>> {
        self.persistent_collective(items, |data| {
            let at_root = Call::new(Kind::Reduce, Side::IN_PLACE, Side::whole(data));
            if self.rank() == root { at_root } else { Call::non_root_reduce(data) }
                .at(root)
                .with(op)
        })
    }

    /// A persistent all-reduce (`MPI_Allreduce_init`).
    pub fn persistent_all_reduce<T: Element>(
        &self,
        items: Vec<T>,
        op: impl Operation<T> + 'static,
    ) -> Result<Persistent<'mpi, T>> {
        self.persistent_collective(items, |data| {
            Call::new(Kind::Allreduce, Side::IN_PLACE, Side::whole(data)).with(op)
        })
    }

    /// A persistent scan (`MPI_Scan_init`).
    pub fn persistent_scan<T: Element>(
        &self,
        items: Vec<T>,
        op: impl Operation<T> + 'static,
    ) -> Result<Persistent<'mpi, T>> {
        self.persistent_collective(items, |data| {
            Call::new(Kind::Scan, Side::IN_PLACE, Side::whole(data)).with(op)
        })
    }
}
