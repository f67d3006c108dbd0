//! Collectives on intercommunicators.

use rmpi_sys::abi::{MPI_PROC_NULL, MPI_ROOT};

use super::*;
use crate::Intercomm;

/// Where the root of an [`Intercomm`]'s collective is, as the caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// It is the caller (`MPI_ROOT`).
    Here,
    /// It is another rank of the caller's group, so the caller moves no data (`MPI_PROC_NULL`).
    Beside,
    /// It is this rank of the other group.
    Remote(Rank),
}

impl Root {
    fn call(self, call: Call) -> Call {
        match self {
            Self::Here => Call { root: MPI_ROOT, ..call },
            Self::Beside => Call { root: MPI_PROC_NULL, ..call },
            Self::Remote(rank) => call.at(rank),
        }
    }

    /// A buffer that is significant only at the root, and has a part for each remote rank.
    fn divides(self, data: types::Buffer, inter: &Intercomm) -> Result<Side> {
        if self == Self::Here { Side::divided(data, inter.remote_size()) } else { Ok(Side::UNUSED) }
    }
}

/// Collective communication between the groups (section 6.2.2). Each rank gets the other group's
/// data. Buffers that a rank does not use may be empty.
impl<'mpi> Intercomm<'mpi> {
    collectives! {
        inter => &inter.comm;

        /// Copies the root's `data` to all ranks of the other group (`MPI_Bcast`).
        fn broadcast, start_broadcast[B: BufferMut + ?Sized](data: &'a mut B, root: Root) writes data: B {
            root.call(Call::new(Kind::Bcast, Side::UNUSED, Side::whole(data.writable()?)))
        }

        /// Collects the other group's `data` at the root (`MPI_Gather`).
        fn gather, start_gather[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, root: Root) writes into: R
        {
            root.call(Call::new(Kind::Gather, Side::whole(data.readable()?), root.divides(into.writable()?, inter)?))
        }

        /// Gives each rank of the other group its part of the root's `data` (`MPI_Scatter`).
        fn scatter, start_scatter[S: Contiguous + ?Sized, R: BufferMut<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, root: Root) writes into: R
        {
            root.call(Call::new(Kind::Scatter, root.divides(data.readable()?, inter)?, Side::whole(into.writable()?)))
        }

        /// Combines the other group's `data` at the root (`MPI_Reduce`).
        fn reduce, start_reduce[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a, root: Root) writes into: R
        {
            let at_root = Call::new(Kind::Reduce, Side::UNUSED, Side::whole(into.writable()?));
            root.call(if root == Root::Here { at_root } else { Call::non_root_reduce(data.readable()?) }).with(op)?
        }

        /// Collects each remote rank's `data` (`MPI_Allgather`).
        fn all_gather, start_all_gather[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            Call::new(Kind::Allgather, Side::whole(data.readable()?), Side::divided(into.writable()?, inter.remote_size())?)
        }

        /// Sends each remote rank its part of `data`, and receives a part from each (`MPI_Alltoall`).
        fn all_to_all, start_all_to_all[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let send = Side::divided(data.readable()?, inter.remote_size())?;
            Call::new(Kind::Alltoall, send, Side::divided(into.writable()?, inter.remote_size())?)
        }

        /// Combines the other group's `data`, item by item (`MPI_Allreduce`).
        fn all_reduce, start_all_reduce[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a) writes into: R
        {
            Call::reduction(Kind::Allreduce, data, into)?.with(op)?
        }
    }
}
