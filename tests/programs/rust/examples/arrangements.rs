//! Intercommunicators, graphs and persistent collectives.

use rmpi::op::{self, Sum};
use rmpi::{Any, Comm, Element, ErrorKind, Persistent, Result, Root};
use rmpi_programs::{check, fails, ring, series};

/// Between the even ranks and the odd ones.
fn two_groups(comm: &Comm) -> Result {
    if comm.size() == 1 {
        return Ok(());
    }
    let (rank, side) = (comm.rank(), comm.rank() % 2);
    let inter = comm.split(side, 0)?.bridge(0, comm, 1 - side, 7)?;
    let others = Vec::from_iter((1 - side..comm.size()).step_by(2));
    assert_eq!((inter.rank(), inter.remote_size()), (rank / 2, others.len()));
    assert_eq!(inter.remote_group()?.translate(0, &comm.group()?)?, Some(1 - side));

    if inter.rank() == 0 {
        let mut theirs = 9;
        rmpi::scope(|scope| {
            inter.start_send(scope, &rank, 0, 1)?;
            inter.receive(&mut theirs, Any, 1)
        })?;
        assert_eq!(theirs, 1 - side);
    }
    inter.barrier()?;

    let (mut all, mut one) = (vec![0; others.len()], 0);
    inter.all_gather(&rank, &mut all)?;
    assert_eq!(all, others);
    inter.all_to_all(&others, &mut all)?;
    assert_eq!(all, vec![rank; others.len()]);
    inter.all_reduce(&rank, &mut one, Sum)?;
    assert_eq!(one, others.iter().sum());

    let root = [Root::Here, Root::Remote(0), Root::Beside][if rank == 0 { 0 } else { 2 - side }];
    let (mut news, mut part, mut sum) = (rank + 100, 0, 0);
    inter.broadcast(&mut news, root)?;
    inter.scatter(&others, &mut part, root)?;
    inter.gather(&rank, &mut all, root)?;
    inter.reduce(&rank, &mut sum, Sum, root)?;
    match root {
        Root::Here => assert_eq!((&all, sum), (&others, one)),
        Root::Remote(_) => assert_eq!((news, part), (100, rank)),
        Root::Beside => assert_eq!((news, part, sum), (rank + 100, 0, 0)),
    }
    assert_eq!(inter.merge(side == 1)?.rank(), rank / 2 + side * comm.size().div_ceil(2));
    Ok(())
}

/// Each rank sends to all those above it.
fn graphs(comm: &Comm) -> Result {
    let (rank, next, previous) = ring(comm);
    let (below, above) = (series(rank, 0), Vec::from_iter(rank + 1..comm.size()));
    let graph = comm.graph(&below, &above)?;
    assert_eq!((graph.sources(), graph.destinations()), (&below[..], &above[..]));
    let mut got = vec![0; rank];
    graph.neighbor_all_gather(&rank, &mut got)?;
    assert_eq!(got, below);
    graph.neighbor_all_to_all(&above, &mut got)?;
    assert_eq!(got, vec![rank; rank]);
    fails(graph.neighbor_all_gather(&rank, &mut vec![0; rank + 1]), ErrorKind::Count);

    let repeated =
        |ranks: &[usize]| Vec::from_iter(ranks.iter().flat_map(|&rank| vec![rank; rank]));
    let mut got = vec![0; below.iter().sum()];
    graph.neighbor_all_gather_varied(&vec![rank; rank], &mut got, &below)?;
    assert_eq!(got, repeated(&below));
    let mut got = vec![0; rank * rank];
    graph.neighbor_all_to_all_varied(&repeated(&above), &above, &mut got, &vec![rank; rank])?;
    assert_eq!(got, vec![rank; rank * rank]);

    let edges = (0..comm.size()).map(|from| (from, (from + 1) % comm.size()));
    let circle = comm.graph_of(edges.filter(|_| rank == 0))?;
    assert_eq!((circle.sources(), circle.destinations()), (&[previous][..], &[next][..]));
    Ok(())
}

fn run<T: Element>(request: &mut Persistent<T>, fill: T) -> Result<Vec<T>> {
    request.items_mut()?.fill(fill);
    request.start()?;
    request.wait()?;
    Ok(request.items()?.to_vec())
}

fn persistent_collectives(comm: &Comm) -> Result {
    let (rank, size) = (comm.rank(), comm.size());
    let last = Box::leak(Box::new(op::ordered(|_, second: usize| second)));
    let mut barrier = comm.persistent_barrier()?;
    let mut broadcast = comm.persistent_broadcast(vec![0], size - 1)?;
    let mut all_gather = comm.persistent_all_gather(vec![0; size])?;
    let mut all_to_all = comm.persistent_all_to_all(vec![0; size])?;
    let mut reduce = comm.persistent_reduce(vec![0], Sum, 0)?;
    let mut all_reduce = comm.persistent_all_reduce(vec![0], &*last)?;
    let mut scan = comm.persistent_scan(vec![0], Sum)?;
    for round in 1..4 {
        assert_eq!(run(&mut barrier, 0)?, []);
        assert_eq!(run(&mut broadcast, rank + round)?, [size - 1 + round]);
        assert_eq!(run(&mut all_gather, rank + round)?, series(size, round));
        assert_eq!(run(&mut all_to_all, rank + round)?, series(size, round));
        assert_eq!(run(&mut reduce, round)?, [if rank == 0 { size * round } else { round }]);
        assert_eq!(run(&mut all_reduce, rank + round)?, [size - 1 + round]);
        assert_eq!(run(&mut scan, round)?, [(rank + 1) * round]);
    }
    Ok(())
}

fn main() {
    check(&[two_groups, graphs, persistent_collectives]);
}
