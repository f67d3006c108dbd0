//! Neighbourhood collectives.

use super::*;
use crate::{Cartesian, Graph};

/// Neighbourhood collectives (section 8.6).
///
/// The neighbours are the lower and the upper one in each dimension, in that order. The part for
/// one beyond the grid's edge stays as it is.
impl<'mpi, const D: usize> Cartesian<'mpi, D> {
    collectives! {
        grid => grid;

        /// Collects each neighbour's `data` (`MPI_Neighbor_allgather`).
        fn neighbor_all_gather, start_neighbor_all_gather[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let receive = Side::even(into.writable()?, data.item_count(), 2 * D)?;
            Call::new(Kind::NeighborAllgather, Side::whole(data.readable()?), receive)
        }

        /// Sends each neighbour its part of `data`, and receives a part from each (`MPI_Neighbor_alltoall`).
        fn neighbor_all_to_all, start_neighbor_all_to_all[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let send = Side::divided(data.readable()?, 2 * D)?;
            let receive = Side::even(into.writable()?, send.data.count as usize, 2 * D)?;
            Call::new(Kind::NeighborAlltoall, send, receive)
        }
    }
}

/// Neighbourhood collectives (section 8.6). Parts are received in the order of the sources, and
/// sent in that of the destinations.
impl<'mpi> Graph<'mpi> {
    collectives! {
        graph => graph;

        /// Collects each source's `data` (`MPI_Neighbor_allgather`).
        fn neighbor_all_gather, start_neighbor_all_gather[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let receive = Side::even(into.writable()?, data.item_count(), graph.sources().len())?;
            Call::new(Kind::NeighborAllgather, Side::whole(data.readable()?), receive)
        }

        /// Collects `counts[n]` items from the nth source (`MPI_Neighbor_allgatherv`).
        fn neighbor_all_gather_varied, start_neighbor_all_gather_varied[S: Buffer + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R, counts: &[usize]) writes into: R
        {
            let receive = Side::counted(into.writable()?, counts, graph.sources().len())?;
            Call::new(Kind::NeighborAllgatherv, Side::whole(data.readable()?), receive)
        }

        /// Sends each destination its part of `data`, and receives a part from each source (`MPI_Neighbor_alltoall`).
        fn neighbor_all_to_all, start_neighbor_all_to_all[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, into: &'a mut R) writes into: R
        {
            let send = Side::divided(data.readable()?, graph.destinations().len())?;
            Call::new(Kind::NeighborAlltoall, send, Side::divided(into.writable()?, graph.sources().len())?)
        }

        /// Sends `sent[n]` items to the nth destination, and receives `received[n]` from the nth source (`MPI_Neighbor_alltoallv`).
        fn neighbor_all_to_all_varied, start_neighbor_all_to_all_varied[S: Contiguous + ?Sized, R: Contiguous<Item = S::Item> + ?Sized]
            (data: &'a S, sent: &[usize], into: &'a mut R, received: &[usize]) writes into: R
        {
            let send = Side::counted(data.readable()?, sent, graph.destinations().len())?;
            Call::new(Kind::NeighborAlltoallv, send, Side::counted(into.writable()?, received, graph.sources().len())?)
        }
    }
}
