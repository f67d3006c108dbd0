//! Distributed graphs, whose edges any member may name.

use std::rc::Rc;

use crate::collective::Channel;
use crate::comm::Comm;
use crate::error::Result;
use crate::rank::Rank;
use crate::topology::{Neighbors, Shape, Topology};
use crate::wit::Edge;

/// `comm` with the given neighbours.
pub fn attach(
    rank: &Rank,
    mut comm: Comm,
    sources: Neighbors,
    destinations: Neighbors,
    weighted: bool,
) -> Result<Comm> {
    let topology = Topology::new(
        Shape::Distributed { sources, destinations, weighted },
        comm.rank,
        &rank.budget,
    )?;
    comm.topology = Some(Rc::new(topology));
    Ok(comm)
}

/// Tells both ends of every edge about it. The edges have been checked.
pub async fn distribute(
    channel: Channel,
    edges: Vec<Edge>,
    weighted: bool,
) -> Result<Option<Comm>> {
    const OUTGOING: u64 = 1 << 63;
    let comm = channel.comm();
    let mut parts = vec![Vec::new(); comm.size() as usize];
    for edge in edges {
        let weight = if weighted { (edge.weight as u64) << 32 } else { 0 };
        parts[edge.source as usize].push(OUTGOING | weight | edge.destination as u64);
        parts[edge.destination as usize].push(weight | edge.source as u64);
    }
    let ends = channel.alltoallv_words(&parts).await?;
    let side = |direction: u64| {
        let chosen = ends.iter().filter(move |&end| end & OUTGOING == direction);
        Neighbors::new(
            &comm.group,
            chosen.map(|&end| (end as i32, ((end & !OUTGOING) >> 32) as i32)),
            weighted,
        )
    };
    let made =
        Comm::with_rank(comm.rank, channel.child_context(), comm.group.clone(), comm.session);
    attach(channel.owner(), made, side(0)?, side(OUTGOING)?, weighted).map(Some)
}
