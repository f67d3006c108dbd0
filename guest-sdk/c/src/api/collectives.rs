//! Collective communication and reduction operations (MPI-5 chapter 6 and section 8.6).

use rmpi_sys::collectives::{self, Block, Operation, Side};
use rmpi_sys::types::Buffer;

use super::prelude::*;

const NO_ROOT: i32 = 0;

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

/// The send or the receive arguments of a collective that takes arrays, such as `MPI_Gatherv`.
#[derive(Clone, Copy)]
struct Layout<'a, C: Width, D: Width> {
    data: Buffer,
    counts: Option<Array<'a, C>>,
    displacements: Option<Array<'a, D>>,
    datatypes: Option<Array<'a, Datatype>>,
}

impl<'a, C: Width, D: Width> Layout<'a, C, D> {
    fn uniform(address: Address, count: C, datatype: Datatype) -> Self {
        let data = buffer(address, count, datatype);
        Self { data, counts: None, displacements: None, datatypes: None }
    }

    fn with_counts(address: Address, counts: Array<'a, C>, datatype: Datatype) -> Self {
        Self { counts: Some(counts), ..Self::uniform(address, 0.into(), datatype) }
    }

    fn with_displs(
        address: Address,
        counts: Array<'a, C>,
        displacements: Array<'a, D>,
        datatype: Datatype,
    ) -> Self {
        Self { displacements: Some(displacements), ..Self::with_counts(address, counts, datatype) }
    }

    fn with_types(
        address: Address,
        counts: Array<'a, C>,
        displacements: Array<'a, D>,
        types: Array<'a, Datatype>,
    ) -> Self {
        let layout = Self::with_displs(address, counts, displacements, MPI_BYTE);
        Self { datatypes: Some(types), ..layout }
    }

    /// Merges the arrays into the host's form: one block for each of `length` peers.
    fn blocks(self, length: u32) -> Result<Vec<Block>> {
        let Some(counts) = self.counts.filter(|_| self.data.address != MPI_IN_PLACE) else {
            return Ok(Vec::new());
        };
        let displacements = self.displacements.map(|array| array.items(length)).transpose()?;
        let datatypes = self.datatypes.map(|array| array.cells(length)).transpose()?;
        let block = |(peer, &count): (usize, &C)| Block {
            count: count.into(),
            displacement: displacements.map_or(0, |displacements| displacements[peer].into()),
            datatype: datatypes.map_or(self.data.datatype, |datatypes| datatypes[peer].get()),
        };
        Ok(counts.items(length)?.iter().enumerate().map(block).collect())
    }
}

fn start_vector<C: Width, D: Width>(
    operation: Operation,
    send: Layout<C, D>,
    receive: Layout<C, D>,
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
    start(Operation::Barrier, Buffer::EMPTY, Buffer::EMPTY, MPI_OP_NULL, NO_ROOT, comm, form)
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
    start(
        Operation::Bcast,
        Buffer::EMPTY,
        buffer(buf, count, datatype),
        MPI_OP_NULL,
        root,
        comm,
        form,
    )
}

family! {
    [$name, $operation]
    [MPI_Gather, Gather]
    [MPI_Scatter, Scatter]
    =>
    pub fn $name<C: Width>(
        sendbuf: Input, sendcount: C, sendtype: Datatype,
        recvbuf: Address, recvcount: C, recvtype: Datatype,
        root: i32, comm: Comm, form: CollectiveForm,
    ) -> Result {
        let send = buffer(sendbuf, sendcount, sendtype);
        let receive = buffer(recvbuf, recvcount, recvtype);
        start(Operation::$operation, send, receive, MPI_OP_NULL, root, comm, form)
    }
}

pub fn MPI_Gatherv<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    recvbuf: Address,
    recvcounts: Array<C>,
    displs: Array<Displacement<C>>,
    recvtype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::uniform(sendbuf, sendcount, sendtype);
    let receive = Layout::with_displs(recvbuf, recvcounts, displs, recvtype);
    start_vector(Operation::Gatherv, send, receive, MPI_OP_NULL, root, comm, form)
}

pub fn MPI_Scatterv<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    displs: Array<Displacement<C>>,
    sendtype: Datatype,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    root: i32,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::with_displs(sendbuf, sendcounts, displs, sendtype);
    let receive = Layout::uniform(recvbuf, recvcount, recvtype);
    start_vector(Operation::Scatterv, send, receive, MPI_OP_NULL, root, comm, form)
}

family! {
    [$name, $operation]
    [MPI_Allgather, Allgather]
    [MPI_Alltoall, Alltoall]
    [MPI_Neighbor_allgather, NeighborAllgather]
    [MPI_Neighbor_alltoall, NeighborAlltoall]
    =>
    pub fn $name<C: Width>(
        sendbuf: Input, sendcount: C, sendtype: Datatype,
        recvbuf: Address, recvcount: C, recvtype: Datatype,
        comm: Comm, form: CollectiveForm,
    ) -> Result {
        let send = buffer(sendbuf, sendcount, sendtype);
        let receive = buffer(recvbuf, recvcount, recvtype);
        start(Operation::$operation, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
    }
}

family! {
    [$name, $operation]
    [MPI_Allgatherv, Allgatherv]
    [MPI_Neighbor_allgatherv, NeighborAllgatherv]
    =>
    pub fn $name<C: Width>(
        sendbuf: Input, sendcount: C, sendtype: Datatype,
        recvbuf: Address, recvcounts: Array<C>, displs: Array<Displacement<C>>, recvtype: Datatype,
        comm: Comm, form: CollectiveForm,
    ) -> Result {
        let send = Layout::uniform(sendbuf, sendcount, sendtype);
        let receive = Layout::with_displs(recvbuf, recvcounts, displs, recvtype);
        start_vector(Operation::$operation, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
    }
}

family! {
    [$name, $operation]
    [MPI_Alltoallv, Alltoallv]
    [MPI_Neighbor_alltoallv, NeighborAlltoallv]
    =>
    pub fn $name<C: Width>(
        sendbuf: Input, sendcounts: Array<C>, sdispls: Array<Displacement<C>>, sendtype: Datatype,
        recvbuf: Address, recvcounts: Array<C>, rdispls: Array<Displacement<C>>, recvtype: Datatype,
        comm: Comm, form: CollectiveForm,
    ) -> Result {
        let send = Layout::with_displs(sendbuf, sendcounts, sdispls, sendtype);
        let receive = Layout::with_displs(recvbuf, recvcounts, rdispls, recvtype);
        start_vector(Operation::$operation, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
    }
}

pub fn MPI_Alltoallw<C: Width>(
    sendbuf: Input,
    sendcounts: Array<C>,
    sdispls: Array<Displacement<C>>,
    sendtypes: Array<Datatype>,
    recvbuf: Address,
    recvcounts: Array<C>,
    rdispls: Array<Displacement<C>>,
    recvtypes: Array<Datatype>,
    comm: Comm,
    form: CollectiveForm,
) -> Result {
    let send = Layout::with_types(sendbuf, sendcounts, sdispls, sendtypes);
    let receive = Layout::with_types(recvbuf, recvcounts, rdispls, recvtypes);
    start_vector(Operation::Alltoallw, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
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
    let send = Layout::with_types(sendbuf, sendcounts, sdispls, sendtypes);
    let receive = Layout::with_types(recvbuf, recvcounts, rdispls, recvtypes);
    start_vector(Operation::NeighborAlltoallw, send, receive, MPI_OP_NULL, NO_ROOT, comm, form)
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
    let [send, receive] = [buffer(sendbuf, count, datatype), buffer(recvbuf, count, datatype)];
    start(Operation::Reduce, send, receive, op, root, comm, form)
}

family! {
    [$name, $operation]
    [MPI_Allreduce, Allreduce]
    [MPI_Reduce_scatter_block, ReduceScatterBlock]
    [MPI_Scan, Scan]
    [MPI_Exscan, Exscan]
    =>
    #[inline(always)]
    pub fn $name<C: Width>(
        sendbuf: Input, recvbuf: Address, count: C, datatype: Datatype,
        op: Op, comm: Comm, form: CollectiveForm,
    ) -> Result {
        let [send, receive] = [buffer(sendbuf, count, datatype), buffer(recvbuf, count, datatype)];
        start(Operation::$operation, send, receive, op, NO_ROOT, comm, form)
    }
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
    let send = Layout::uniform(sendbuf, 0.into(), datatype);
    let receive = Layout::with_counts(recvbuf, recvcounts, datatype);
    start_vector::<C, C>(Operation::ReduceScatter, send, receive, op, NO_ROOT, comm, form)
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
    store(op, collectives::create_op(function.required()?.for_host(false), commute != 0)?)
}

pub fn MPI_Op_create_c(function: MPI_User_function_c, commute: i32, op: Out<Op>) -> Result {
    store(op, collectives::create_op(function.required()?.for_host(true), commute != 0)?)
}

pub fn MPI_Op_commutative(op: Op, commute: Out<i32>) -> Result {
    store(commute, collectives::commutes(op)?.into())
}

pub fn MPI_Op_free(op: Out<Op>) -> Result {
    collectives::free_op(op.get())?;
    store(op, MPI_OP_NULL)
}
