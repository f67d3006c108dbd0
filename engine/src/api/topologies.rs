//! The interface `topologies`: Cartesian grids, graphs and distributed graphs.

use std::rc::Rc;

use crate::Engine;
use crate::comm::Comm;
use crate::comm_create::dist_graph;
use crate::context::derive_context;
use crate::error::Result;
use crate::group::Group;
use crate::guest::{Address, List};
use crate::topology::{Graph, Grid, Neighbors, Shape, Topology, balance};
use crate::wit::{Edge, Listing, Shifted, Topologies};

impl Engine {
    /// Makes the communicator of some of `parent`'s ranks.
    fn arrange(
        &mut self,
        parent: &Comm,
        ranks: impl Iterator<Item = u32>,
        shape: Shape,
    ) -> Result<u32> {
        let group = Group::new(ranks.map(|rank| parent.group.member(rank)), &self.rank.budget)?;
        let context = derive_context(parent.child_context(), &[group.fingerprint()]);
        let mut made = Comm::new(&self.rank, context, group, parent.session);
        if let Some(comm) = &mut made {
            comm.topology = Some(Rc::new(Topology::new(shape, comm.rank, &self.rank.budget)?));
        }
        self.add_comm(made)
    }
}

impl Topologies for Engine {
    fn balance(&mut self, nodes: i32, dimensions: List<i32>, into: Address) -> Result<()> {
        let mut dimensions = self.rank.read_list(dimensions)?;
        balance(nodes, &mut dimensions)?;
        self.rank.write_list(into, &dimensions)
    }

    fn cartesian(&mut self, comm: u32, dimensions: List<i32>, periods: List<i32>) -> Result<u32> {
        let comm = self.intracomm(comm)?;
        ensure!(
            dimensions.len() == periods.len(),
            Dims,
            "{} dimensions have {} periods",
            dimensions.len(),
            periods.len()
        );
        let periodic = self.rank.read_list(periods)?.into_iter().map(|period| period != 0);
        let grid =
            Grid::new(self.rank.read_list(dimensions)?.into_iter().zip(periodic), comm.size())?;
        self.arrange(&comm, 0..grid.size, Shape::Cartesian(grid))
    }

    fn slice(&mut self, comm: u32, keep: List<i32>) -> Result<u32> {
        let comm = self.comm(comm)?.clone();
        let (grid, members) = comm.grid()?.slice(comm.rank, &self.rank.read_list(keep)?)?;
        self.arrange(&comm, members.into_iter(), Shape::Cartesian(grid))
    }

    fn graph(&mut self, comm: u32, index: List<i32>, edges: List<i32>) -> Result<u32> {
        let comm = self.intracomm(comm)?;
        let nodes = index.len() as u32;
        ensure!(
            nodes <= comm.size(),
            Arg,
            "a graph of {nodes} nodes needs more than {} ranks",
            comm.size()
        );
        let graph = Graph::new(self.rank.read_list(index)?, self.rank.read_list(edges)?)?;
        self.arrange(&comm, 0..nodes, Shape::Graph(graph))
    }

    fn adjacent(
        &mut self,
        comm: u32,
        incoming: List<Edge>,
        outgoing: List<Edge>,
        weighted: bool,
    ) -> Result<u32> {
        let comm = self.intracomm(comm)?;
        let (incoming, outgoing) = (self.rank.read_list(incoming)?, self.rank.read_list(outgoing)?);
        let sources = incoming.iter().map(|edge| (edge.source, edge.weight));
        let destinations = outgoing.iter().map(|edge| (edge.destination, edge.weight));
        let sources = Neighbors::new(&comm.group, sources, weighted)?;
        let destinations = Neighbors::new(&comm.group, destinations, weighted)?;
        let made =
            dist_graph::attach(&self.rank, comm.duplicate(), sources, destinations, weighted)?;
        self.add_comm(Some(made))
    }

    fn distribute(&mut self, handle: u32, edges: List<Edge>, weighted: bool) -> Result<u32> {
        let comm = self.intracomm(handle)?;
        let edges = self.rank.read_list(edges)?;
        let ends = edges
            .iter()
            .flat_map(|edge| [(edge.source, edge.weight), (edge.destination, edge.weight)]);
        Neighbors::new(&comm.group, ends, weighted)?;
        self.construct(handle, comm, "MPI_Dist_graph_create", |channel| {
            dist_graph::distribute(channel, edges, weighted)
        })
    }

    fn query(
        &mut self,
        comm: u32,
        what: Listing,
        rank: i32,
        into: Address,
        capacity: u32,
    ) -> Result<u32> {
        let comm = self.comm(comm)?;
        let dimensions = || comm.grid().map(|grid| grid.dimensions.iter());
        let list: &[i32] = match what {
            Listing::Dimensions => &Vec::from_iter(dimensions()?.map(|it| it.length)),
            Listing::Periods => &Vec::from_iter(dimensions()?.map(|it| it.periodic.into())),
            Listing::Coordinates => &comm.grid()?.coordinates(comm.group.check_rank(rank)?),
            Listing::Index => &comm.graph()?.index,
            Listing::Edges => &comm.graph()?.edges,
            Listing::Neighbors => comm.graph()?.neighbors(comm.group.check_rank(rank)?),
            Listing::Sources => &comm.neighborhood()?.0.ranks,
            Listing::SourceWeights => &comm.neighborhood()?.0.weights,
            Listing::Destinations => &comm.neighborhood()?.1.ranks,
            Listing::DestinationWeights => &comm.neighborhood()?.1.weights,
            Listing::Weighted => &[comm.neighborhood()?.2.into()],
        };
        self.rank.write_list(into, &list[..list.len().min(capacity as usize)])?;
        Ok(list.len() as u32)
    }

    fn rank_at(&mut self, comm: u32, coordinates: List<i32>) -> Result<i32> {
        self.comm(comm)?.grid()?.rank_at(&self.rank.read_list(coordinates)?)
    }

    fn shift(&mut self, comm: u32, dimension: i32, steps: i32) -> Result<Shifted> {
        let comm = self.comm(comm)?;
        let dimensions = &comm.grid()?.dimensions;
        let along = (dimensions.get(dimension as usize)).ok_or_else(|| {
            error!(Arg, "direction {dimension} is not one of {} dimensions", dimensions.len())
        })?;
        let steps = i64::from(steps);
        Ok(Shifted {
            source: along.step(comm.rank, -steps),
            destination: along.step(comm.rank, steps),
        })
    }
}
