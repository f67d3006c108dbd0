//! Distributed graph topologies.

use std::ops::Deref;

use rmpi_sys::address;
use rmpi_sys::topologies::{self, Edge, Listing};

use crate::envelope::number;
use crate::error::host;
use crate::{Comm, Rank, Result, progress};

/// A communicator whose ranks are the nodes of a directed graph (section 8.5.4). Each knows only
/// its own edges.
#[derive(Debug)]
pub struct Graph<'mpi> {
    comm: Comm<'mpi>,
    sources: Vec<Rank>,
    destinations: Vec<Rank>,
}

fn edges(pairs: impl IntoIterator<Item = (Rank, Rank)>) -> Vec<Edge> {
    let edge = |(from, to)| Edge { source: number(from), destination: number(to), weight: 0 };
    pairs.into_iter().map(edge).collect()
}

/// Distributed graph topologies (section 8.5.4).
impl<'mpi> Comm<'mpi> {
    /// A graph in which each rank names all of its own neighbours (`MPI_Dist_graph_create_adjacent`).
    pub fn graph(&self, sources: &[Rank], destinations: &[Rank]) -> Result<Graph<'mpi>> {
        let incoming = edges(sources.iter().map(|&source| (source, self.rank())));
        let outgoing = edges(destinations.iter().map(|&destination| (self.rank(), destination)));
        Graph::adopt(host(topologies::adjacent(self.handle, &incoming, &outgoing, false))?)
    }

    /// A graph of the `(source, destination)` pairs that any of the ranks give (`MPI_Dist_graph_create`).
    pub fn graph_of(&self, pairs: impl IntoIterator<Item = (Rank, Rank)>) -> Result<Graph<'mpi>> {
        let started = topologies::distribute(self.handle, &edges(pairs), false);
        Graph::adopt(progress::wait_for(started)?.made)
    }
}

impl Graph<'_> {
    fn adopt(handle: rmpi_sys::types::Comm) -> Result<Self> {
        let comm = Comm::adopt(handle)?;
        let list = |what| -> Result<Vec<Rank>> {
            let mut ranks = vec![0i32; host(topologies::query(handle, what, 0, 0, 0))? as usize];
            let (into, capacity) = (address(ranks.as_mut_ptr()), ranks.len() as u32);
            host(topologies::query(handle, what, 0, into, capacity))?;
            Ok(ranks.into_iter().map(|rank| rank as Rank).collect())
        };
        let (sources, destinations) = (list(Listing::Sources)?, list(Listing::Destinations)?);
        Ok(Self { comm, sources, destinations })
    }

    /// The ranks that send to this one.
    pub fn sources(&self) -> &[Rank] {
        &self.sources
    }

    /// The ranks that this one sends to.
    pub fn destinations(&self) -> &[Rank] {
        &self.destinations
    }
}

impl<'mpi> Deref for Graph<'mpi> {
    type Target = Comm<'mpi>;

    fn deref(&self) -> &Comm<'mpi> {
        &self.comm
    }
}
