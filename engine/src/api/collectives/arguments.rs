//! Which of a collective's arguments are significant on this rank, and the buffers that they name.

use crate::buffer::Buffer;
use crate::collective::{Call, MatchKey, Reduction, Side};
use crate::comm::Comm;
use crate::error::Result;
use crate::wit::Operation::{self, *};
use crate::wit::{self, Block, Lengths};
use crate::{DataModels, Engine, abi};

/// How much data one side has on this rank.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Nothing,
    One,
    /// This many blocks of the same count.
    Even(u32),
    /// This many blocks, each with its own count.
    Listed(u32),
}

pub struct Arguments<'a> {
    engine: &'a Engine,
    comm: &'a Comm,
    operation: Operation,
    root: i32,
    send: Extent,
    receive: Extent,
}

pub struct Checked {
    pub send: Side,
    pub receive: Side,
    pub root: i32,
    pub reduction: Option<Reduction>,
    pub in_place: bool,
}

/// Refuses two buffers without gaps that start at the same byte.
#[inline(always)]
pub fn ensure_apart(send: &Buffer, receive: &Buffer) -> Result<()> {
    let aliased = !send.is_empty()
        && !receive.is_empty()
        && send.start().is_some()
        && send.start() == receive.start();
    ensure!(!aliased, Buffer, "the send and receive buffers are the same; use MPI_IN_PLACE");
    Ok(())
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn new(
        engine: &'a Engine,
        operation: Operation,
        comm: &'a Comm,
        root: i32,
    ) -> Result<Self> {
        use Extent::*;
        let (inter, peers) = (comm.remote.is_some(), comm.peers().size());
        let rooted = operation.has_root();
        let is_leaf = (root as u32) < peers;
        if rooted {
            comm.check_root(root)?;
        }
        let is_root = root == if inter { abi::ROOT } else { comm.rank as i32 };
        let when = |significant: bool, extent: Extent| if significant { extent } else { Nothing };
        let (send, receive) = match operation {
            Barrier => (Nothing, Nothing),
            Bcast => (Nothing, when(is_leaf || is_root, One)),
            Gather => (when(is_leaf, One), when(is_root, Even(peers))),
            Gatherv => (when(is_leaf, One), when(is_root, Listed(peers))),
            Scatter => (when(is_root, Even(peers)), when(is_leaf, One)),
            Scatterv => (when(is_root, Listed(peers)), when(is_leaf, One)),
            Allgather => (One, Even(peers)),
            Allgatherv => (One, Listed(peers)),
            Alltoall => (Even(peers), Even(peers)),
            Alltoallv | Alltoallw => (Listed(peers), Listed(peers)),
            Reduce => (when(is_leaf, One), when(is_root, One)),
            Allreduce => (One, One),
            ReduceScatter => (One, Listed(comm.size())),
            ReduceScatterBlock => (Even(comm.size()), One),
            Scan | Exscan => {
                comm.ensure_intra()?;
                (One, when(operation == Scan || comm.rank > 0, One))
            }
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv
            | NeighborAlltoallw => {
                let topology = comm
                    .topology
                    .as_ref()
                    .ok_or_else(|| error!(Topology, "the communicator has no topology"))?;
                let (outgoing, incoming) =
                    (topology.destinations.len() as u32, topology.sources.len() as u32);
                match operation {
                    NeighborAllgather => (One, Even(incoming)),
                    NeighborAllgatherv => (One, Listed(incoming)),
                    NeighborAlltoall => (Even(outgoing), Even(incoming)),
                    _ => (Listed(outgoing), Listed(incoming)),
                }
            }
        };
        Ok(Self { engine, comm, operation, root: if rooted { root } else { 0 }, send, receive })
    }

    pub fn block_counts(&self) -> Lengths {
        let listed = |extent| if let Extent::Listed(blocks) = extent { blocks } else { 0 };
        Lengths { send: listed(self.send), receive: listed(self.receive) }
    }

    fn blocks(&self, side: wit::Side, expected: u32) -> Result<Vec<Block>> {
        let given = side.blocks.len();
        ensure!(
            given == expected as usize,
            Arg,
            "{given} blocks were given where {expected} are needed"
        );
        self.engine.rank.read_list(side.blocks)
    }

    #[inline]
    fn side(&self, side: wit::Side, extent: Extent) -> Result<Side> {
        let data = side.data;
        match extent {
            Extent::Nothing | Extent::Even(0) => Ok(Side::ABSENT),
            Extent::One => self.engine.buffer(data).map(Side::single),
            Extent::Even(blocks) => {
                ensure!(data.count >= 0, Count, "the count {} is negative", data.count);
                let whole = wit::Buffer { count: data.count.saturating_mul(blocks.into()), ..data };
                Ok(Side::even(self.engine.buffer(whole)?, blocks))
            }
            Extent::Listed(blocks) => {
                let blocks =
                    self.blocks(side, blocks)?.into_iter().map(|block| self.block(data, block));
                blocks.collect::<Result<_>>().map(Side::scattered)
            }
        }
    }

    fn block(&self, data: wit::Buffer, block: Block) -> Result<Buffer> {
        let typed = matches!(self.operation, Alltoallw | NeighborAlltoallw);
        if block.count == 0 && (typed || data.datatype == abi::DATATYPE_NULL) {
            return Ok(Buffer::EMPTY);
        }
        let datatype = if typed { block.datatype } else { data.datatype };
        let map = &self.engine.datatypes.committed(datatype)?.map;
        let shift =
            i128::from(block.displacement) * i128::from(if typed { 1 } else { map.extent() });
        ensure!(data.address != abi::IN_PLACE, Buffer, "MPI_IN_PLACE is not allowed here");
        self.engine.rank.guest_buffer(data.address, shift, block.count, map)
    }

    #[inline]
    pub fn check(&self, mut send: wit::Side, receive: wit::Side, op: u32) -> Result<Checked> {
        let (operation, rank) = (self.operation, self.comm.rank);
        let scatters = matches!(operation, Scatter | Scatterv);
        // The side that may be MPI_IN_PLACE, and the other one, which must then hold its data.
        let (replaced, holder) = if scatters { (receive, self.send) } else { (send, self.receive) };
        let in_place = replaced.data.address == abi::IN_PLACE
            && self.comm.remote.is_none()
            && (holder != Extent::Nothing || operation == Exscan)
            && !matches!(operation, Bcast)
            && (operation as u32) < NeighborAllgather as u32;

        let reduces = matches!(
            operation,
            Reduce | Allreduce | ReduceScatter | ReduceScatterBlock | Scan | Exscan
        );
        let takes_part = (self.send, self.receive) != (Extent::Nothing, Extent::Nothing);
        let reduction = (reduces && takes_part)
            .then(|| self.engine.reduction(op, receive.data.datatype))
            .transpose()?;
        if reduces {
            let address = if in_place { receive.data.address } else { send.data.address };
            send.data = wit::Buffer { address, ..receive.data };
        }

        let (outgoing, incoming) = match operation {
            ReduceScatter => self.reduce_scatter(send.data, receive)?,
            _ if !in_place || reduces => {
                (self.side(send, self.send)?, self.side(receive, self.receive)?)
            }
            Scatter | Scatterv => {
                let all = self.side(send, self.send)?;
                let mine = Side::single(all.block(rank));
                (all, mine)
            }
            _ => {
                let all = self.side(receive, self.receive)?;
                let sends_one = self.send == Extent::One;
                (if sends_one { Side::single(all.block(rank)) } else { all.clone() }, all)
            }
        };
        if !in_place {
            // Rank 0 of `MPI_Exscan` receives nothing, but must refuse aliased buffers as the other
            // ranks do.
            let same = operation == Exscan && send.data.address == receive.data.address;
            ensure_apart(outgoing.whole(), if same { outgoing.whole() } else { incoming.whole() })?;
            self.ensure_own_blocks_apart(&outgoing, &incoming)?;
        }
        Ok(Checked { send: outgoing, receive: incoming, root: self.root, reduction, in_place })
    }

    /// What the members must agree on: the call's key, and its size in bytes if all of them know that.
    #[inline]
    pub fn key(&self, checked: &Checked) -> (MatchKey, Option<u64>) {
        let mut key = MatchKey::plain(self.operation);
        // The two groups of an intercommunicator name the root differently, and some give no op.
        if self.comm.remote.is_some() {
            return (key, None);
        }
        if self.operation.has_root() {
            key = key.rooted(self.root as u32);
        }
        let Checked { send, receive, reduction, .. } = checked;
        let bytes = match self.operation {
            Bcast | Scatter => Some(receive.whole().len()),
            Gather | Allgather | Alltoall => Some(send.block_len(0)),
            _ => reduction.as_ref().map(|_| send.whole().len()),
        };
        (reduction.as_ref().map_or(key, |reduction| key.reducing(reduction)), bytes)
    }

    /// The datatypes of a side that has been checked: one for each block in `MPI_Alltoallw`, else just
    /// one.
    pub fn datatypes(&self, side: wit::Side) -> Vec<u32> {
        match self.operation {
            Alltoallw => {
                let blocks = self.engine.rank.read_list(side.blocks).unwrap_or_default();
                blocks.iter().map(|block| block.datatype).collect()
            }
            _ => vec![side.data.datatype],
        }
    }

    /// The data model of the `long`s that this rank sends or receives in a checked call, if any.
    #[cold]
    pub fn longs(&self, [send, receive]: [wit::Side; 2], call: &Call) -> DataModels {
        // In place and in a reduction, one side's arguments stand for both.
        let arguments = match self.operation {
            Scatter | Scatterv if call.in_place => [send; 2],
            _ if call.in_place || call.reduction.is_some() => [receive; 2],
            _ => [send, receive],
        };
        let mut datatypes = Vec::new();
        for (side, data) in arguments.into_iter().zip([&call.send, &call.receive]) {
            if matches!(self.operation, Alltoallw | NeighborAlltoallw) {
                let blocks = self.engine.rank.read_list(side.blocks).unwrap_or_default();
                datatypes.extend(blocks.iter().filter(|it| it.count > 0).map(|it| it.datatype));
            } else if data.parts().iter().any(|part| !part.is_empty()) {
                datatypes.push(side.data.datatype);
            }
        }
        let datatypes = datatypes.into_iter().flat_map(|handle| self.engine.datatypes.get(handle));
        datatypes.map(|datatype| datatype.kind.longs()).collect()
    }

    /// Refuses a call in which the block that a rank sends to itself is also where it receives that
    /// block.
    #[inline]
    fn ensure_own_blocks_apart(&self, send: &Side, receive: &Side) -> Result<()> {
        let own = |side: &Side, extent| match extent {
            Extent::Even(_) | Extent::Listed(_) => side.block(self.comm.rank),
            Extent::Nothing | Extent::One => side.whole().clone(),
        };
        let moves_blocks = (Gather as u32..=Alltoallw as u32).contains(&(self.operation as u32));
        if moves_blocks && self.comm.remote.is_none() {
            ensure_apart(&own(send, self.send), &own(receive, self.receive))?;
        }
        Ok(())
    }

    fn reduce_scatter(&self, operand: wit::Buffer, receive: wit::Side) -> Result<(Side, Side)> {
        let counts: Vec<_> =
            self.blocks(receive, self.comm.size())?.iter().map(|block| block.count).collect();
        if let Some(negative) = counts.iter().find(|&&count| count < 0) {
            return Err(error!(Count, "the count {negative} is negative"));
        }
        let total = counts.iter().fold(0, |total: i64, &count| total.saturating_add(count));
        let whole = self.engine.buffer(wit::Buffer { count: total, ..operand })?;
        let item = whole.len().checked_div(total as u64).unwrap_or(0);
        let mine = wit::Buffer { count: counts[self.comm.rank as usize], ..receive.data };
        let lengths = counts.iter().map(|&count| count as u64 * item);
        Ok((Side::packed(whole, lengths), Side::single(self.engine.buffer(mine)?)))
    }
}
