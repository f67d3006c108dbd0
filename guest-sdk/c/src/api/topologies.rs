//! Virtual topologies (MPI-5 chapter 8).

use rmpi_sys::topologies::{self, Edge, Listing};
use rmpi_sys::{address, communicators};

use super::communicators::create_child;
use super::prelude::*;

type Weights<'a> = Array<'a, i32>;
type WeightsOut<'a> = Array<'a, i32>;

const UNWEIGHTED: Address = 10;
const WEIGHTS_EMPTY: Address = 11;
/// For the queries that take no rank.
const NO_RANK: i32 = 0;

/// The length of one of the lists that describe a topology.
fn count(comm: Comm, what: Listing, rank: i32) -> Result<i32> {
    Ok(topologies::query(comm, what, rank, 0, 0)? as i32)
}

/// Copies as much of one of those lists as fits.
fn list(comm: Comm, what: Listing, rank: i32, into: ArrayOut<i32>, capacity: i32) -> Result {
    let length = into.cells(capacity.min(count(comm, what, rank)?))?.len();
    topologies::query(comm, what, rank, into.address(), length as u32)?;
    Ok(())
}

fn dimensions(ndims: i32, dims: Array<'_, i32>) -> Result<&[i32]> {
    ensure!(ndims >= 0, MPI_ERR_DIMS, "the number of dimensions is {ndims}");
    dims.items(ndims)
}

/// The number of dimensions, if arrays of `maxdims` can hold them.
fn fitting_dimensions(comm: Comm, maxdims: i32) -> Result<i32> {
    let ndims = count(comm, Listing::Dimensions, NO_RANK)?;
    ensure!(
        maxdims >= ndims,
        MPI_ERR_ARG,
        "maxdims is {maxdims}, but the grid has {ndims} dimensions"
    );
    Ok(ndims)
}

/// `MPI_Cart_map` and `MPI_Graph_map`. Ranks are never reordered, so the first `nodes` ranks keep
/// their numbers and the others get `MPI_UNDEFINED`.
fn map_rank(comm: Comm, nodes: i64, newrank: Out<i32>) -> Result {
    let shape = communicators::describe(comm)?;
    ensure!(shape.remote_size == 0, MPI_ERR_COMM, "an intercommunicator cannot have a topology");
    ensure!(
        nodes <= shape.size.into(),
        MPI_ERR_ARG,
        "the topology has {nodes} nodes, but there are {} ranks",
        shape.size
    );
    store(newrank, if i64::from(shape.rank) < nodes { shape.rank } else { MPI_UNDEFINED })
}

pub fn MPI_Topo_test(comm: Comm, status: Out<i32>) -> Result {
    store(status, communicators::describe(comm)?.topology)
}

pub fn MPI_Dims_create(nnodes: i32, ndims: i32, dims: ArrayOut<i32>) -> Result {
    let given = Vec::from(dimensions(ndims, dims)?);
    Ok(topologies::balance(nnodes, &given, dims.address())?)
}

pub fn MPI_Cart_create(
    comm: Comm,
    ndims: i32,
    dims: Array<i32>,
    periods: Array<i32>,
    _reorder: i32,
    comm_cart: Out<Comm>,
) -> Result {
    create_child(comm, MPI_INFO_NULL, comm_cart, || {
        Ok(topologies::cartesian(comm, dimensions(ndims, dims)?, periods.items(ndims)?)?)
    })
}

pub fn MPI_Cart_sub(comm: Comm, remain_dims: Array<i32>, newcomm: Out<Comm>) -> Result {
    create_child(comm, MPI_INFO_NULL, newcomm, || {
        Ok(topologies::slice(comm, remain_dims.items(count(comm, Listing::Dimensions, NO_RANK)?)?)?)
    })
}

pub fn MPI_Cart_map(
    comm: Comm,
    ndims: i32,
    dims: Array<i32>,
    _periods: Array<i32>,
    newrank: Out<i32>,
) -> Result {
    let dims = dimensions(ndims, dims)?;
    // A grid may be empty, and then has no place for any rank.
    ensure!(dims.iter().all(|&length| length >= 0), MPI_ERR_DIMS, "a dimension is negative");
    let nodes = dims.iter().fold(1i64, |nodes, &length| nodes.saturating_mul(length.into()));
    map_rank(comm, nodes, newrank)
}

pub fn MPI_Cartdim_get(comm: Comm, ndims: Out<i32>) -> Result {
    store(ndims, count(comm, Listing::Dimensions, NO_RANK)?)
}

pub fn MPI_Cart_get(
    comm: Comm,
    maxdims: i32,
    dims: ArrayOut<i32>,
    periods: ArrayOut<i32>,
    coords: ArrayOut<i32>,
) -> Result {
    let ndims = fitting_dimensions(comm, maxdims)?;
    list(comm, Listing::Dimensions, NO_RANK, dims, ndims)?;
    list(comm, Listing::Periods, NO_RANK, periods, ndims)?;
    list(comm, Listing::Coordinates, communicators::describe(comm)?.rank, coords, ndims)
}

pub fn MPI_Cart_coords(comm: Comm, rank: i32, maxdims: i32, coords: ArrayOut<i32>) -> Result {
    list(comm, Listing::Coordinates, rank, coords, fitting_dimensions(comm, maxdims)?)
}

pub fn MPI_Cart_rank(comm: Comm, coords: Array<i32>, rank: Out<i32>) -> Result {
    let coords = coords.items(count(comm, Listing::Dimensions, NO_RANK)?)?;
    store(rank, topologies::rank_at(comm, coords)?)
}

pub fn MPI_Cart_shift(
    comm: Comm,
    direction: i32,
    disp: i32,
    source: Out<i32>,
    dest: Out<i32>,
) -> Result {
    let shifted = topologies::shift(comm, direction, disp)?;
    source.set(shifted.source);
    store(dest, shifted.destination)
}

pub fn MPI_Graph_create(
    comm: Comm,
    nnodes: i32,
    indx: Array<i32>,
    edges: Array<i32>,
    _reorder: i32,
    comm_graph: Out<Comm>,
) -> Result {
    create_child(comm, MPI_INFO_NULL, comm_graph, || {
        let index = indx.items(nnodes)?;
        Ok(topologies::graph(comm, index, edges.items(index.last().copied().unwrap_or(0))?)?)
    })
}

pub fn MPI_Graph_map(
    comm: Comm,
    nnodes: i32,
    indx: Array<i32>,
    _edges: Array<i32>,
    newrank: Out<i32>,
) -> Result {
    map_rank(comm, indx.items(nnodes)?.len() as i64, newrank)
}

pub fn MPI_Graphdims_get(comm: Comm, nnodes: Out<i32>, nedges: Out<i32>) -> Result {
    nnodes.set(count(comm, Listing::Index, NO_RANK)?);
    store(nedges, count(comm, Listing::Edges, NO_RANK)?)
}

pub fn MPI_Graph_get(
    comm: Comm,
    maxindex: i32,
    maxedges: i32,
    indx: ArrayOut<i32>,
    edges: ArrayOut<i32>,
) -> Result {
    list(comm, Listing::Index, NO_RANK, indx, maxindex)?;
    list(comm, Listing::Edges, NO_RANK, edges, maxedges)
}

pub fn MPI_Graph_neighbors_count(comm: Comm, rank: i32, nneighbors: Out<i32>) -> Result {
    store(nneighbors, count(comm, Listing::Neighbors, rank)?)
}

pub fn MPI_Graph_neighbors(
    comm: Comm,
    rank: i32,
    maxneighbors: i32,
    neighbors: ArrayOut<i32>,
) -> Result {
    list(comm, Listing::Neighbors, rank, neighbors, maxneighbors)
}

/// Makes edges from pairs of source and destination, and their weights.
fn weighted_edges(ends: impl Iterator<Item = (i32, i32)>, weights: Weights) -> Result<Vec<Edge>> {
    let mut edges: Vec<_> =
        ends.map(|(source, destination)| Edge { source, destination, weight: 1 }).collect();
    if weights.address() != UNWEIGHTED && !edges.is_empty() {
        ensure!(
            weights.address() != WEIGHTS_EMPTY,
            MPI_ERR_ARG,
            "MPI_WEIGHTS_EMPTY is given for {} edges",
            edges.len()
        );
        let weights = weights.items(edges.len() as u32)?;
        edges.iter_mut().zip(weights).for_each(|(edge, &weight)| edge.weight = weight);
    }
    Ok(edges)
}

pub fn MPI_Dist_graph_create_adjacent(
    comm: Comm,
    indegree: i32,
    sources: Array<i32>,
    sourceweights: Weights,
    outdegree: i32,
    destinations: Array<i32>,
    destweights: Weights,
    info: Info,
    _reorder: i32,
    comm_dist_graph: Out<Comm>,
) -> Result {
    create_child(comm, info, comm_dist_graph, || {
        let me = communicators::describe(comm)?.rank;
        let incoming = sources.items(indegree)?.iter().map(|&source| (source, me));
        let incoming = weighted_edges(incoming, sourceweights)?;
        let outgoing = destinations.items(outdegree)?.iter().map(|&destination| (me, destination));
        let outgoing = weighted_edges(outgoing, destweights)?;
        let weighted = sourceweights.address() != UNWEIGHTED && destweights.address() != UNWEIGHTED;
        Ok(topologies::adjacent(comm, &incoming, &outgoing, weighted)?)
    })
}

pub fn MPI_Dist_graph_create(
    comm: Comm,
    n: i32,
    sources: Array<i32>,
    degrees: Array<i32>,
    destinations: Array<i32>,
    weights: Weights,
    info: Info,
    _reorder: i32,
    comm_dist_graph: Out<Comm>,
) -> Result {
    create_child(comm, info, comm_dist_graph, || {
        let degrees = degrees.items(n)?;
        ensure!(degrees.iter().all(|&degree| degree >= 0), MPI_ERR_ARG, "a degree is negative");
        let destinations =
            destinations.items(degrees.iter().map(|&degree| i64::from(degree)).sum::<i64>())?;
        let sources = sources.items(n)?.iter().zip(degrees);
        let sources =
            sources.flat_map(|(&source, &degree)| core::iter::repeat_n(source, degree as usize));
        let edges = weighted_edges(sources.zip(destinations.iter().copied()), weights)?;
        wait(topologies::distribute(comm, &edges, weights.address() != UNWEIGHTED)?, None)
    })
}

pub fn MPI_Dist_graph_neighbors_count(
    comm: Comm,
    indegree: Out<i32>,
    outdegree: Out<i32>,
    weighted: Out<i32>,
) -> Result {
    topologies::query(comm, Listing::Weighted, NO_RANK, address(weighted.as_ptr()), 1)?;
    indegree.set(count(comm, Listing::Sources, NO_RANK)?);
    store(outdegree, count(comm, Listing::Destinations, NO_RANK)?)
}

pub fn MPI_Dist_graph_neighbors(
    comm: Comm,
    maxindegree: i32,
    sources: ArrayOut<i32>,
    sourceweights: WeightsOut,
    maxoutdegree: i32,
    destinations: ArrayOut<i32>,
    destweights: WeightsOut,
) -> Result {
    list(comm, Listing::Sources, NO_RANK, sources, maxindegree)?;
    list(comm, Listing::Destinations, NO_RANK, destinations, maxoutdegree)?;
    let weights = [
        (Listing::SourceWeights, sourceweights, maxindegree),
        (Listing::DestinationWeights, destweights, maxoutdegree),
    ];
    let mut wanted = weights
        .into_iter()
        .filter(|(_, into, _)| !matches!(into.address(), UNWEIGHTED | WEIGHTS_EMPTY));
    wanted.try_for_each(|(what, into, capacity)| list(comm, what, NO_RANK, into, capacity))
}
