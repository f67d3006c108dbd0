//! Collective communication, in blocking and nonblocking forms.

use rmpi_sys::abi::MPI_OP_NULL;
use rmpi_sys::collectives::{self, Block, Operation as Kind};
use rmpi_sys::types::{self, Form};

use crate::envelope::number;
use crate::error::{ensure, host};
use crate::op::{Handle, Operation};
use crate::progress::wait_if_active;
use crate::request::nothing;
use crate::{Buffer, BufferMut, Comm, Contiguous, Rank, Request, Result, Scope};

/// The sending or receiving arguments of a collective. The host trusts their lengths, so the
/// constructors check them against the buffers.
struct Side {
    data: types::Buffer,
    blocks: Vec<Block>,
}

impl Side {
    const UNUSED: Self = Self::whole(types::Buffer::EMPTY);
    const IN_PLACE: Self = Self::whole(types::Buffer::IN_PLACE);

    const fn whole(data: types::Buffer) -> Self {
        Self { data, blocks: Vec::new() }
    }

    /// `each` items for each of `peers`.
    #[inline]
    fn even(data: types::Buffer, each: usize, peers: usize) -> Result<Self> {
        let items = data.count as u64;
        ensure!(
            items == each as u64 * peers as u64,
            Count,
            "the buffer has {items} items, not {peers} times {each}"
        );
        Ok(Self::whole(types::Buffer { count: each as i64, ..data }))
    }

    /// The same number of items for each of `peers`.
    fn divided(data: types::Buffer, peers: usize) -> Result<Self> {
        Self::even(data, (data.count as usize).checked_div(peers).unwrap_or(0), peers)
    }

    /// `counts[peer]` items for each of `peers`, with no gaps between them.
    fn counted(data: types::Buffer, counts: &[usize], peers: usize) -> Result<Self> {
        let given = counts.len();
        ensure!(given == peers, Count, "there are {given} counts for {peers} ranks");
        let mut end = 0;
        let block = |&count: &usize| {
            end += count as i64;
            Block { count: count as i64, displacement: end - count as i64, datatype: data.datatype }
        };
        let blocks = counts.iter().map(block).collect();
        let items = data.count;
        ensure!(
            end == items,
            Count,
            "the buffer has {items} items, but the counts add up to {end}"
        );
        Ok(Self { data, blocks })
    }

    fn borrowed(&self) -> collectives::Side<'_> {
        collectives::Side { data: self.data, blocks: &self.blocks }
    }
}

struct Call {
    kind: Kind,
    send: Side,
    receive: Side,
    root: i32,
    op: Handle,
}

impl Call {
    #[inline]
    fn new(kind: Kind, send: Side, receive: Side) -> Self {
        Self { kind, send, receive, root: 0, op: Handle { op: MPI_OP_NULL, user_defined: false } }
    }

    /// A reduction with a result as long as each operand.
    #[inline]
    fn reduction<S: Contiguous + ?Sized, R: Contiguous + ?Sized>(
        kind: Kind,
        data: &S,
        into: &mut R,
    ) -> Result<Self> {
        let send = Side::whole(data.readable()?);
        Ok(Self::new(kind, send, Side::even(into.writable()?, data.item_count(), 1)?))
    }

    #[inline]
    fn in_place<B: Contiguous + ?Sized>(kind: Kind, data: &mut B) -> Result<Self> {
        Ok(Self::new(kind, Side::IN_PLACE, Side::whole(data.writable()?)))
    }

    /// `MPI_Reduce` on a rank that is not the root.
    fn non_root_reduce(data: types::Buffer) -> Self {
        let no_result = Side::whole(types::Buffer { address: 0, ..data });
        Self::new(Kind::Reduce, Side::whole(data), no_result)
    }

    #[inline]
    fn at(self, root: Rank) -> Self {
        Self { root: number(root), ..self }
    }

    #[inline]
    fn with<T>(self, op: impl Operation<T>) -> Result<Self> {
        Ok(Self { op: op.handle()?, ..self })
    }

    #[inline]
    fn start(self, comm: &Comm, form: Form) -> Result<types::Request> {
        let (send, receive) = (self.send.borrowed(), self.receive.borrowed());
        host(collectives::start(self.kind, comm.handle, send, receive, self.root, self.op.op, form))
    }
}

/// Defines the blocking and the nonblocking method of each collective. The body builds its
/// [`Call`], and `writes` names the receive buffer, which the request returns when it completes.
macro_rules! collectives {
    ($comm:ident => $on:expr; $(
        $(#[$doc:meta])*
        fn $name:ident, $start:ident[$($generics:tt)*]($($parameter:ident: $kind:ty),*) writes $output:ident: $Output:ty $body:block
    )*) => {$(
        $(#[$doc])*
        #[allow(clippy::needless_lifetimes, reason = "the nonblocking method needs it")]
        pub fn $name<'a, $($generics)*>(&self, $($parameter: $kind),*) -> Result {
            let $comm = self;
            wait_if_active($body.start($on, Form::Blocking)?)
        }

        #[doc = concat!("Starts [`", stringify!($name), "`](Self::", stringify!($name), ").")]
        pub fn $start<'a, $($generics)*>(&self, scope: &'a Scope<'a, '_>, $($parameter: $kind),*) -> Result<Request<'a, $Output>>
        where
            'mpi: 'a,
        {
            let $comm = self;
            scope.start($output, |$output| $body.start($on, Form::Nonblocking))
        }
    )*};
}

// These modules use the macro, so they must be declared after it.
mod intercomm;
mod neighbors;
mod persistent;

pub use intercomm::Root;

/// Collective communication (chapter 6).
///
/// A buffer with a part for each rank holds them one after another in rank order, and must have
/// exactly their total length. Arguments that are significant only at the root may be empty on the
/// other ranks.
impl<'mpi> Comm<'mpi> {
    pub(crate) fn begin_barrier(&self, form: Form) -> Result<types::Request> {
        Call::new(Kind::Barrier, Side::UNUSED, Side::UNUSED).start(self, form)
    }

    /// Blocks until all ranks have called it (`MPI_Barrier`).
    pub fn barrier(&self) -> Result {
        wait_if_active(self.begin_barrier(Form::Blocking)?)
    }

    /// Starts [`barrier`](Self::barrier).
    pub fn start_barrier<'a>(&self, scope: &'a Scope<'a, '_>) -> Result<Request<'a>>
    where
        'mpi: 'a,
    {
        scope.start(nothing(), |()| self.begin_barrier(Form::Nonblocking))
    }

    fn if_root(&self, root: Rank, side: impl FnOnce() -> Result<Side>) -> Result<Side> {
        if self.rank() == root { side() } else { Ok(Side::UNUSED) }
    }

    collectives! {
        comm => comm;

        /// Copies the root's `data` to all ranks (`MPI_Bcast`).
        fn broadcast, start_broadcast[B: BufferMut + ?Sized](data: &'a mut B, root: Rank) writes data: B {
            Call::new(Kind::Bcast, Side::UNUSED, Side::whole(data.writable()?)).at(root)
        }

        /// Collects each rank's `data` at the root (`MPI_Gather`).
        fn gather, start_gather[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, root: Rank) writes into: R
        {
            let receive = comm.if_root(root, || Side::even(into.writable()?, data.item_count(), comm.size()))?;
            Call::new(Kind::Gather, Side::whole(data.readable()?), receive).at(root)
        }

        /// Collects `counts[rank]` items from each rank at the root (`MPI_Gatherv`).
        fn gather_varied, start_gather_varied[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, counts: &[usize], root: Rank) writes into: R
        {
            let receive = comm.if_root(root, || Side::counted(into.writable()?, counts, comm.size()))?;
            Call::new(Kind::Gatherv, Side::whole(data.readable()?), receive).at(root)
        }

        /// Gives each rank its part of the root's `data` (`MPI_Scatter`).
        fn scatter, start_scatter[S: Contiguous + ?Sized, R: BufferMut<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, root: Rank) writes into: R
        {
            let send = comm.if_root(root, || Side::even(data.readable()?, into.item_count(), comm.size()))?;
            Call::new(Kind::Scatter, send, Side::whole(into.writable()?)).at(root)
        }

        /// Gives each rank `counts[rank]` items of the root's `data` (`MPI_Scatterv`).
        fn scatter_varied, start_scatter_varied[S: Contiguous + ?Sized, R: BufferMut<Item = S::Item> + ?Sized]
            (data: &'a S, counts: &[usize], into: &'a mut R, root: Rank) writes into: R
        {
            let send = comm.if_root(root, || Side::counted(data.readable()?, counts, comm.size()))?;
            Call::new(Kind::Scatterv, send, Side::whole(into.writable()?)).at(root)
        }

        /// Collects each rank's `data` on all ranks (`MPI_Allgather`).
        fn all_gather, start_all_gather[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let receive = Side::even(into.writable()?, data.item_count(), comm.size())?;
            Call::new(Kind::Allgather, Side::whole(data.readable()?), receive)
        }

        /// Fills in the other ranks' parts of `data` (`MPI_Allgather` with `MPI_IN_PLACE`).
        fn all_gather_in_place, start_all_gather_in_place[B: Contiguous + ?Sized](data: &'a mut B) writes data: B {
            Call::new(Kind::Allgather, Side::IN_PLACE, Side::divided(data.writable()?, comm.size())?)
        }

        /// Collects `counts[rank]` items from each rank on all ranks (`MPI_Allgatherv`).
        fn all_gather_varied, start_all_gather_varied[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, counts: &[usize]) writes into: R
        {
            let receive = Side::counted(into.writable()?, counts, comm.size())?;
            Call::new(Kind::Allgatherv, Side::whole(data.readable()?), receive)
        }

        /// Fills in the other ranks' parts of `data`, which have `counts[rank]` items.
        fn all_gather_varied_in_place, start_all_gather_varied_in_place[B: Contiguous + ?Sized]
            (data: &'a mut B, counts: &[usize]) writes data: B
        {
            Call::new(Kind::Allgatherv, Side::IN_PLACE, Side::counted(data.writable()?, counts, comm.size())?)
        }

        /// Sends each rank its part of `data`, and receives a part from each (`MPI_Alltoall`).
        fn all_to_all, start_all_to_all[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let send = Side::divided(data.readable()?, comm.size())?;
            Call::new(Kind::Alltoall, send, Side::even(into.writable()?, data.item_count() / comm.size(), comm.size())?)
        }

        /// Exchanges each part of `data` with the rank that it is for (`MPI_Alltoall` with
        /// `MPI_IN_PLACE`).
        fn all_to_all_in_place, start_all_to_all_in_place[B: Contiguous + ?Sized](data: &'a mut B) writes data: B {
            Call::new(Kind::Alltoall, Side::IN_PLACE, Side::divided(data.writable()?, comm.size())?)
        }

        /// Sends `sent[rank]` items to each rank, and receives `received[rank]` (`MPI_Alltoallv`).
        fn all_to_all_varied, start_all_to_all_varied[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, sent: &[usize], into: &'a mut R, received: &[usize]) writes into: R
        {
            let send = Side::counted(data.readable()?, sent, comm.size())?;
            Call::new(Kind::Alltoallv, send, Side::counted(into.writable()?, received, comm.size())?)
        }

        /// Combines all ranks' `data`, item by item, at the root (`MPI_Reduce`).
        fn reduce, start_reduce[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a, root: Rank) writes into: R
        {
            let at_root = comm.rank() == root;
            let call = if at_root { Call::reduction(Kind::Reduce, data, into)? } else { Call::non_root_reduce(data.readable()?) };
            call.at(root).with(op)?
        }

        /// Replaces the root's `data` with the combination of all ranks'.
        fn reduce_in_place, start_reduce_in_place[B: Contiguous + ?Sized]
            (data: &'a mut B, op: impl Operation<B::Item> + 'a, root: Rank) writes data: B
        {
            let at_root = comm.rank() == root;
            let call = if at_root { Call::in_place(Kind::Reduce, data)? } else { Call::non_root_reduce(data.readable()?) };
            call.at(root).with(op)?
        }

        /// Combines all ranks' `data`, item by item, on all ranks (`MPI_Allreduce`).
        fn all_reduce, start_all_reduce[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a) writes into: R
        {
            Call::reduction(Kind::Allreduce, data, into)?.with(op)?
        }

        /// Replaces `data` with the combination of all ranks'.
        fn all_reduce_in_place, start_all_reduce_in_place[B: Contiguous + ?Sized]
            (data: &'a mut B, op: impl Operation<B::Item> + 'a) writes data: B
        {
            Call::in_place(Kind::Allreduce, data)?.with(op)?
        }

        /// Combines all ranks' `data`, and gives each rank its part (`MPI_Reduce_scatter_block`).
        fn reduce_scatter, start_reduce_scatter[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a) writes into: R
        {
            let send = Side::even(data.readable()?, into.item_count(), comm.size())?;
            Call::new(Kind::ReduceScatterBlock, send, Side::whole(into.writable()?)).with(op)?
        }

        /// Combines all ranks' `data`, and gives each rank `counts[rank]` items (`MPI_Reduce_scatter`).
        fn reduce_scatter_varied, start_reduce_scatter_varied[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, counts: &[usize], into: &'a mut R, op: impl Operation<S::Item> + 'a) writes into: R
        {
            let Side { data, blocks } = Side::counted(data.readable()?, counts, comm.size())?;
            let receive = Side { blocks, ..Side::even(into.writable()?, counts[comm.rank()], 1)? };
            Call::new(Kind::ReduceScatter, Side::whole(data), receive).with(op)?
        }

        /// Combines the `data` of this rank and those below it (`MPI_Scan`).
        fn scan, start_scan[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a) writes into: R
        {
            Call::reduction(Kind::Scan, data, into)?.with(op)?
        }

        /// Replaces `data` with the combination of this rank's and of those below it.
        fn scan_in_place, start_scan_in_place[B: Contiguous + ?Sized]
            (data: &'a mut B, op: impl Operation<B::Item> + 'a) writes data: B
        {
            Call::in_place(Kind::Scan, data)?.with(op)?
        }

        /// Combines the `data` of the ranks below this one (`MPI_Exscan`). Rank 0's `into` stays as it is.
        fn exclusive_scan, start_exclusive_scan[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, op: impl Operation<S::Item> + 'a) writes into: R
        {
            Call::reduction(Kind::Exscan, data, into)?.with(op)?
        }
    }
}
