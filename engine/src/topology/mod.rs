//! Virtual topologies: who a rank's neighbours are.

mod balance;
mod cartesian;

use std::rc::Rc;

pub use balance::balance;
pub use cartesian::Grid;

use crate::abi;
use crate::budget::{Budget, Charge};
use crate::error::Result;
use crate::group::Group;

/// A graph that every member knows whole.
pub struct Graph {
    /// The running total of the nodes' degrees.
    pub index: Vec<i32>,
    pub edges: Vec<i32>,
}

/// One direction of a rank's edges in a distributed graph.
#[derive(Default)]
pub struct Neighbors {
    pub ranks: Vec<i32>,
    pub weights: Vec<i32>,
}

pub enum Shape {
    Cartesian(Grid),
    Graph(Graph),
    Distributed { sources: Neighbors, destinations: Neighbors, weighted: bool },
}

pub struct Topology {
    pub shape: Shape,
    /// Whom the neighbourhood collectives receive from and send to; may hold `MPI_PROC_NULL`.
    pub sources: Vec<i32>,
    pub destinations: Vec<i32>,
    _charge: Charge,
}

impl Neighbors {
    /// Checks each neighbour's rank and weight.
    pub fn new(
        group: &Group,
        neighbors: impl Iterator<Item = (i32, i32)>,
        weighted: bool,
    ) -> Result<Self> {
        let mut list = Self::default();
        for (rank, weight) in neighbors {
            group.check_rank(rank)?;
            list.ranks.push(rank);
            if weighted {
                ensure!(weight >= 0, Arg, "an edge has the negative weight {weight}");
                list.weights.push(weight);
            }
        }
        Ok(list)
    }
}

impl Graph {
    pub fn new(index: Vec<i32>, edges: Vec<i32>) -> Result<Self> {
        let rising = index.first().is_none_or(|&first| first >= 0) && index.is_sorted();
        ensure!(rising, Arg, "the graph's index is not a running total of degrees");
        let total = index.last().copied().unwrap_or(0);
        ensure!(
            total as usize == edges.len(),
            Arg,
            "the index counts {total} edges, not {}",
            edges.len()
        );
        for &node in &edges {
            ensure!(
                (node as usize) < index.len(),
                Rank,
                "an edge leads to {node} in a graph of {} nodes",
                index.len()
            );
        }
        Ok(Self { index, edges })
    }

    pub fn neighbors(&self, node: u32) -> &[i32] {
        let start = node.checked_sub(1).map_or(0, |before| self.index[before as usize]);
        &self.edges[start as usize..self.index[node as usize] as usize]
    }
}

impl Topology {
    pub fn new(shape: Shape, rank: u32, budget: &Rc<Budget>) -> Result<Self> {
        let (sources, destinations, held) = match &shape {
            Shape::Cartesian(grid) => (grid.neighbors(rank), grid.neighbors(rank), 0),
            Shape::Graph(graph) => {
                let neighbors = graph.neighbors(rank);
                (neighbors.to_vec(), neighbors.to_vec(), graph.index.len() + graph.edges.len())
            }
            Shape::Distributed { sources, destinations, .. } => {
                (sources.ranks.clone(), destinations.ranks.clone(), 0)
            }
        };
        let charge = budget.charge_for::<i32>(held + 3 * (sources.len() + destinations.len()))?;
        Ok(Self { shape, sources, destinations, _charge: charge })
    }

    pub fn kind(&self) -> i32 {
        match self.shape {
            Shape::Cartesian(_) => abi::CART,
            Shape::Graph(_) => abi::GRAPH,
            Shape::Distributed { .. } => abi::DIST_GRAPH,
        }
    }
}
