use super::*;
use crate::{Element, Persistent};

/// Persistent collectives (section 6.13). Each works in place on the items that it owns, like the
/// method with `_in_place` after the rest of its name. All ranks must start them in the same order.
impl<'mpi> Comm<'mpi> {
    fn repeatable<T: Element>(
        &self,
        items: Vec<T>,
        call: impl FnOnce(types::Buffer) -> Result<Call>,
    ) -> Result<Persistent<'mpi, T>> {
        Persistent::new(items, |data| call(data)?.start(self, Form::Persistent))
    }

    /// A barrier that can be repeated (`MPI_Barrier_init`). It has no items.
    pub fn persistent_barrier(&self) -> Result<Persistent<'mpi, u8>> {
        Persistent::new(Vec::new(), |_| self.begin_barrier(Form::Persistent))
    }

    /// A broadcast that can be repeated (`MPI_Bcast_init`).
    pub fn persistent_broadcast<T: Element>(
        &self,
        items: Vec<T>,
        root: Rank,
    ) -> Result<Persistent<'mpi, T>> {
        self.repeatable(items, |data| {
            Ok(Call::new(Kind::Bcast, Side::UNUSED, Side::whole(data)).at(root))
        })
    }

    /// An all-gather that can be repeated (`MPI_Allgather_init`).
    pub fn persistent_all_gather<T: Element>(&self, items: Vec<T>) -> Result<Persistent<'mpi, T>> {
        self.repeatable(items, |data| {
            Ok(Call::new(Kind::Allgather, Side::IN_PLACE, Side::divided(data, self.size())?))
        })
    }

    /// An all-to-all that can be repeated (`MPI_Alltoall_init`).
    pub fn persistent_all_to_all<T: Element>(&self, items: Vec<T>) -> Result<Persistent<'mpi, T>> {
        self.repeatable(items, |data| {
            Ok(Call::new(Kind::Alltoall, Side::IN_PLACE, Side::divided(data, self.size())?))
        })
    }

    /// A reduction to the root that can be repeated (`MPI_Reduce_init`).
    pub fn persistent_reduce<T: Element>(
        &self,
        items: Vec<T>,
        op: impl Operation<T> + 'static,
        root: Rank,
    ) -> Result<Persistent<'mpi, T>> {
        self.repeatable(items, |data| {
            let at_root = Call::new(Kind::Reduce, Side::IN_PLACE, Side::whole(data));
            if self.rank() == root { at_root } else { Call::contribution(data) }.at(root).with(op)
        })
    }

    /// A reduction on all ranks that can be repeated (`MPI_Allreduce_init`).
    pub fn persistent_all_reduce<T: Element>(
        &self,
        items: Vec<T>,
        op: impl Operation<T> + 'static,
    ) -> Result<Persistent<'mpi, T>> {
        self.repeatable(items, |data| {
            Call::new(Kind::Allreduce, Side::IN_PLACE, Side::whole(data)).with(op)
        })
    }

    /// A scan that can be repeated (`MPI_Scan_init`).
    pub fn persistent_scan<T: Element>(
        &self,
        items: Vec<T>,
        op: impl Operation<T> + 'static,
    ) -> Result<Persistent<'mpi, T>> {
        self.repeatable(items, |data| {
            Call::new(Kind::Scan, Side::IN_PLACE, Side::whole(data)).with(op)
        })
    }
}
