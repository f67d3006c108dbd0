//! Collective communication and reduction operations (MPI-5 chapter 6 and section 8.6).

use rmpi_sys::collectives::{self, Block, Operation, Side};
use rmpi_sys::types::Buffer;

use super::prelude::*;

const NO_ROOT: i32 = 0;
const NOTHING: Buffer = Buffer { address: 0, count: 0, datatype: MPI_BYTE };

#[inline(always)]
fn start(
    operation: Operation,
    send: Buffer,
    receive: Buffer,
    op: Op,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result {
    let side = |data| Side { data, blocks: &[] };
    form.run(|form| collectives::start(operation, comm, side(send), side(receive), root, op, form))
}

/// One side of an operation that takes arrays.
#[derive(Clone, Copy)]
struct Layout<'a, C> {
    data: Buffer,
    counts: Option<Array<'a, C>>,
    displacements: Option<Array<'a, i32>>,
    datatypes: Option<Array<'a, Datatype>>,
}

impl<'a, C: Width> Layout<'a, C> {
    fn even(address: Address, count: C, datatype: Datatype) -> Self {
        Self {
            data: buffer(address, count, datatype),
            counts: None,
            displacements: None,
            datatypes: None,
        }
    }

    fn counted(address: Address, counts: Array<'a, C>, datatype: Datatype) -> Self {
        Self { counts: Some(counts), ..Self::even(address, 0.into(), datatype) }
    }

    fn varied(
        address: Address,
        counts: Array<'a, C>,
        displacements: Array<'a, i32>,
        datatype: Datatype,
    ) -> Self {
        Self { displacements: Some(displacements), ..Self::counted(address, counts, datatype) }
    }

    fn typed(
        address: Address,
        counts: Array<'a, C>,
        displacements: Array<'a, i32>,
        types: Array<'a, Datatype>,
    ) -> Self {
        Self { datatypes: Some(types), ..Self::varied(address, counts, displacements, MPI_BYTE) }
    }

    fn blocks(self, length: u32) -> Result<Vec<Block>> {
        let Some(counts) = self.counts.filter(|_| self.data.address != MPI_IN_PLACE) else {
            return Ok(Vec::new());
        };
        let displacements = self.displacements.map(|array| array.items(length)).transpose()?;
        let datatypes = self.datatypes.map(|array| array.items(length)).transpose()?;
        let block = |(peer, &count): (usize, &C)| Block {
            count: count.into(),
            displacement: displacements.map_or(0, |displacements| displacements[peer].into()),
            datatype: datatypes.map_or(self.data.datatype, |datatypes| datatypes[peer]),
        };
        Ok(counts.items(length)?.iter().enumerate().map(block).collect())
    }
}

fn start_blocks<C: Width>(
    operation: Operation,
    send: Layout<C>,
    receive: Layout<C>,
    op: Op,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result {
    let lengths = collectives::block_counts(operation, comm, root)?;
    let send = Side { data: send.data, blocks: &send.blocks(lengths.send)? };
    let receive = Side { data: receive.data, blocks: &receive.blocks(lengths.receive)? };
    form.run(|form| collectives::start(operation, comm, send, receive, root, op, form))
}

#[inline(always)]
pub fn MPI_Barrier(comm: Comm, form: CollectiveForm) -> Result {
    start(Operation::Barrier, NOTHING, NOTHING, MPI_OP_NULL, NO_ROOT, comm, form)
}

#[inline(always)]
pub fn MPI_Bcast<C: Width>(
    buf: Address,
    count: C,
    datatype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    start(Operation::Bcast, NOTHING, buffer(buf, count, datatype), MPI_OP_NULL, root, comm, form)
}

pub fn MPI_Gather<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (buffer(sendbuf, sendcount, sendtype), buffer(recvbuf, recvcount, recvtype));
    start(Operation::Gather, send, receive, MPI_OP_NULL, root, comm, form)
}

pub fn MPI_Gatherv<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcounts: Array<C>,
    displs: Array<Displacement>,
    recvtype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::even(sendbuf, sendcount, sendtype);
    let receive = Layout::varied(recvbuf, recvcounts, displs, recvtype);
    start_blocks(Operation::Gatherv, send, receive, MPI_OP_NULL, root, comm, form)
}

pub fn MPI_Scatter<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (buffer(sendbuf, sendcount, sendtype), buffer(recvbuf, recvcount, recvtype));
    start(Operation::Scatter, send, receive, MPI_OP_NULL, root, comm, form)
}

pub fn MPI_Scatterv<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    displs: Array<Displacement>,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::varied(sendbuf, sendcounts, displs, sendtype);
    let receive = Layout::even(recvbuf, recvcount, recvtype);
    start_blocks(Operation::Scatterv, send, receive, MPI_OP_NULL, root, comm, form)
}

pub fn MPI_Allgather<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (buffer(sendbuf, sendcount, sendtype), buffer(recvbuf, recvcount, recvtype));
    start(Operation::Allgather, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Allgatherv<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcounts: Array<C>,
    displs: Array<Displacement>,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::even(sendbuf, sendcount, sendtype);
    let receive = Layout::varied(recvbuf, recvcounts, displs, recvtype);
    start_blocks(Operation::Allgatherv, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Alltoall<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (buffer(sendbuf, sendcount, sendtype), buffer(recvbuf, recvcount, recvtype));
    start(Operation::Alltoall, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Alltoallv<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    sdispls: Array<Displacement>,
    sendtype: Datatype,
    recvbuf: Address,
    recvcounts: Array<C>,
    rdispls: Array<Displacement>,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::varied(sendbuf, sendcounts, sdispls, sendtype);
    let receive = Layout::varied(recvbuf, recvcounts, rdispls, recvtype);
    start_blocks(Operation::Alltoallv, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Alltoallw<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    sdispls: Array<Displacement>,
    sendtypes: Array<Datatype>,
    recvbuf: Address,
    recvcounts: Array<C>,
    rdispls: Array<Displacement>,
    recvtypes: Array<Datatype>,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::typed(sendbuf, sendcounts, sdispls, sendtypes);
    let receive = Layout::typed(recvbuf, recvcounts, rdispls, recvtypes);
    start_blocks(Operation::Alltoallw, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Neighbor_allgather<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (buffer(sendbuf, sendcount, sendtype), buffer(recvbuf, recvcount, recvtype));
    start(Operation::NeighborAllgather, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Neighbor_allgatherv<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcounts: Array<C>,
    displs: Array<Displacement>,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::even(sendbuf, sendcount, sendtype);
    let receive = Layout::varied(recvbuf, recvcounts, displs, recvtype);
    start_blocks(Operation::NeighborAllgatherv, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Neighbor_alltoall<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (buffer(sendbuf, sendcount, sendtype), buffer(recvbuf, recvcount, recvtype));
    start(Operation::NeighborAlltoall, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Neighbor_alltoallv<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    sdispls: Array<Displacement>,
    sendtype: Datatype,
    recvbuf: Address,
    recvcounts: Array<C>,
    rdispls: Array<Displacement>,
    recvtype: Datatype,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::varied(sendbuf, sendcounts, sdispls, sendtype);
    let receive = Layout::varied(recvbuf, recvcounts, rdispls, recvtype);
    start_blocks(Operation::NeighborAlltoallv, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

pub fn MPI_Neighbor_alltoallw<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    sdispls: Array<Aint>,
    sendtypes: Array<Datatype>,
    recvbuf: Address,
    recvcounts: Array<C>,
    rdispls: Array<Aint>,
    recvtypes: Array<Datatype>,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::typed(sendbuf, sendcounts, sdispls, sendtypes);
    let receive = Layout::typed(recvbuf, recvcounts, rdispls, recvtypes);
    start_blocks(Operation::NeighborAlltoallw, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
}

#[inline(always)]
fn reduce(
    operation: Operation,
    sendbuf: Input,
    receive: Buffer,
    op: Op,
    root: i32,
    comm: Comm,
    form: Form,
) -> Result {
    start(operation, Buffer { address: sendbuf, ..receive }, receive, op, root, comm, form)
}

#[inline(always)]
pub fn MPI_Reduce<C: Width>(
    sendbuf: Input,
    recvbuf: Address,
    count: C,
    datatype: Datatype,
    op: Op,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    reduce(Operation::Reduce, sendbuf, buffer(recvbuf, count, datatype), op, root, comm, form)
}

#[inline(always)]
pub fn MPI_Allreduce<C: Width>(
    sendbuf: Input,
    recvbuf: Address,
    count: C,
    datatype: Datatype,
    op: Op,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    reduce(Operation::Allreduce, sendbuf, buffer(recvbuf, count, datatype), op, NO_ROOT, comm, form)
}

pub fn MPI_Reduce_scatter_block<C: Width>(
    sendbuf: Input,
    recvbuf: Address,
    count: C,
    datatype: Datatype,
    op: Op,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    reduce(
        Operation::ReduceScatterBlock,
        sendbuf,
        buffer(recvbuf, count, datatype),
        op,
        NO_ROOT,
        comm,
        form,
    )
}

pub fn MPI_Scan<C: Width>(
    sendbuf: Input,
    recvbuf: Address,
    count: C,
    datatype: Datatype,
    op: Op,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    reduce(Operation::Scan, sendbuf, buffer(recvbuf, count, datatype), op, NO_ROOT, comm, form)
}

pub fn MPI_Exscan<C: Width>(
    sendbuf: Input,
    recvbuf: Address,
    count: C,
    datatype: Datatype,
    op: Op,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    reduce(Operation::Exscan, sendbuf, buffer(recvbuf, count, datatype), op, NO_ROOT, comm, form)
}

pub fn MPI_Reduce_scatter<C: Width>(
    sendbuf: Input,
    recvbuf: Address,
    recvcounts: Array<C>,
    datatype: Datatype,
    op: Op,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let (send, receive) =
        (Layout::even(sendbuf, 0.into(), datatype), Layout::counted(recvbuf, recvcounts, datatype));
    start_blocks(Operation::ReduceScatter, send, receive, op, NO_ROOT, comm, form)
}

pub fn MPI_Reduce_local<C: Width>(
    inbuf: Input,
    inoutbuf: Address,
    count: C,
    datatype: Datatype,
    op: Op,
) -> Result {
    Form::Blocking(None)
        .run(|_| collectives::reduce_local(inbuf, buffer(inoutbuf, count, datatype), op))
}

pub fn MPI_Op_create(function: MPI_User_function, commute: i32, op: Out<Op>) -> Result {
    give(op, collectives::create_op(function.required()?.for_host(false), commute != 0)?)
}

pub fn MPI_Op_create_c(function: MPI_User_function_c, commute: i32, op: Out<Op>) -> Result {
    give(op, collectives::create_op(function.required()?.for_host(true), commute != 0)?)
}

pub fn MPI_Op_commutative(op: Op, commute: Out<i32>) -> Result {
    give(commute, collectives::commutes(op)?.into())
}

pub fn MPI_Op_free(op: Out<Op>) -> Result {
    collectives::free_op(op.get())?;
    give(op, MPI_OP_NULL)
}
