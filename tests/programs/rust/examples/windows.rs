//! Windows: each kind of epoch, shared memory, and errors.

use rmpi::op::{Max, Replace, Sum};
use rmpi::{Comm, ErrorKind, Layout, Lock, Result};
use rmpi_programs::{COUNTS, check, fails, ring, series};

fn fences(comm: &Comm) -> Result {
    let (rank, next, previous) = ring(comm);
    for count in COUNTS {
        let (out, mut back) = (series(count, rank), vec![0; count]);
        let mut window = comm.zeroed_window(count)?;
        window.fence(|epoch| epoch.put(&out, (next, 0)))?;
        assert_eq!(*window.local()?, series(count, previous));
        window.local()?.iter_mut().for_each(|item| *item += 1);
        window.fence(|epoch| epoch.get(&mut back, (next, 0)))?;
        assert_eq!(back, series(count, rank + 1));
    }
    Ok(())
}

fn layouts_and_structs(comm: &Comm) -> Result {
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Reading {
        sensor: u8,
        value: f64,
    }
    rmpi::element!(Reading { sensor, value });

    let (rank, next, previous) = ring(comm);
    let (second, third) = (Layout::strided(2, 1, 2)?, Layout::strided(2, 1, 3)?);
    let (mut window, mut old) = (comm.window(&[10; 5])?, [0; 2]);
    let data = second.of(&[1, 2, 3])?;
    window.fence(|epoch| epoch.get_accumulate(&data, &mut old, (next, 1, &third), Sum))?;
    assert_eq!((old, &*window.local()?), ([10; 2], &[10, 11, 10, 10, 13][..]));

    let reading = |rank| Reading { sensor: rank as u8, value: 0.5 };
    let mut window = comm.window(&[reading(99)])?;
    window.lock(Lock::Exclusive, next, |epoch| epoch.write(&reading(rank), (next, 0)))?;
    comm.barrier()?;
    assert_eq!(window.local()?[0], reading(previous));
    Ok(())
}

fn neighbors(comm: &Comm) -> Result {
    let (rank, next, previous) = ring(comm);
    let (origins, targets) = (comm.group()?.include([previous])?, comm.group()?.include([next])?);
    let mut window = comm.window(&[0])?;
    for round in 0..3 {
        let value = rank + round;
        window.among(&origins, &targets, |epoch| epoch.accumulate(&value, (next, 0), Replace))?;
        assert_eq!(window.local()?[0], previous + round);
    }
    Ok(())
}

fn no_update_is_lost(comm: &Comm) -> Result {
    const ROUNDS: usize = 200;
    let mut window = comm.window(&[0; 4])?;
    for _ in 0..ROUNDS {
        if comm.rank() == 0 {
            window.local()?[0] += 1;
        } else {
            window.lock(Lock::Exclusive, 0, |epoch| {
                let mut seen = 0;
                epoch.read(&mut seen, (0, 0))?;
                epoch.write(&(seen + 1), (0, 0))
            })?;
        }
        window.lock_all(|epoch| {
            let ticket = epoch.fetch_and_update(1, (0, 1), Sum)?;
            epoch.fetch_and_update(ticket + 1, (0, 2), Max)?;
            loop {
                let seen = epoch.load((0, 3))?;
                if epoch.compare_and_swap(seen, seen + 1, (0, 3))? == seen {
                    return epoch.flush();
                }
            }
        })?;
    }
    comm.barrier()?;
    assert_eq!(*window.local()?, [if comm.rank() == 0 { ROUNDS * comm.size() } else { 0 }; 4]);
    Ok(())
}

fn shared_memory(comm: &Comm) -> Result {
    let node = comm.split_shared()?;
    let mut table = node.shared_window::<usize>(node.rank() * 10_000 + 1)?;
    let (own, total) = (table.part(node.rank()), table.part(node.size() - 1).end);
    assert_eq!(table.read()?, vec![0; total]);
    for round in 0..3 {
        table.write()?.copy_from_slice(&series(own.len(), own.start + round));
        assert_eq!(table.read()?, series(total, round));
    }
    if node.size() > 1 {
        let mixed = if node.rank() == 0 { table.write().map(drop) } else { table.read().map(drop) };
        fails(mixed, ErrorKind::Epoch);
    }
    if node.size() < comm.size() {
        fails(comm.shared_window::<u8>(1), ErrorKind::NotShared);
    }
    Ok(())
}

fn errors(comm: &Comm) -> Result {
    let (rank, next, _) = ring(comm);
    let (mut window, pair) = (comm.window(&[7, 7])?, Layout::strided(2, 1, 1)?);
    fails(window.fence(|epoch| epoch.put(&[1, 2], (next, 1))), ErrorKind::Range);
    fails(window.fence(|epoch| epoch.put(&1, (next, usize::MAX))), ErrorKind::Range);
    fails(window.fence(|epoch| epoch.put(&1, (next, 0, &pair))), ErrorKind::Count);
    fails(window.lock(Lock::Shared, comm.size(), |_| Ok(())), ErrorKind::Rank);
    if next != rank {
        fails(window.lock(Lock::Shared, rank, |epoch| epoch.load((next, 0))), ErrorKind::Epoch);
    }
    assert_eq!(*window.local()?, [7, 7]);
    fails(
        comm.zeroed_window::<u64>(if rank == 0 { usize::MAX } else { 1 }),
        ErrorKind::OutOfMemory,
    );
    Ok(())
}

fn dropping(comm: &Comm) -> Result {
    // The memory stays until all have dropped it, and dropping waits for nobody.
    let mut window = comm.window(&[comm.rank() + 42])?;
    if comm.rank() == 0 {
        drop(window);
        return comm.barrier();
    }
    comm.barrier()?;
    assert_eq!(window.lock(Lock::Shared, 0, |epoch| epoch.load((0, 0)))?, 42);
    Ok(())
}

/// More windows than a rank may have at once.
fn dropped_windows_are_reclaimed(comm: &Comm) -> Result {
    (0..2100).try_for_each(|_| comm.zeroed_window::<u8>(1).map(drop))
}

fn main() {
    check(&[
        fences,
        layouts_and_structs,
        neighbors,
        no_update_is_lost,
        shared_memory,
        errors,
        dropping,
        dropped_windows_are_reclaimed,
    ]);
}
