//! Structs and layouts as datatypes, groups, communicators and grids.

use rmpi::{Comm, ErrorKind, Layout, Result};
use rmpi_programs::{COUNTS, check, fails, ring, series};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Label {
    kind: u8,
    id: u32,
}
rmpi::element!(Label { kind, id });

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
struct Particle {
    label: Label,
    motion: [[f64; 3]; 2],
    charge: i8,
}
rmpi::element!(Particle { charge, label, motion });

fn structs(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    let particle = |n: usize| Particle {
        label: Label { kind: 7, id: n as u32 },
        motion: [[n as f64; 3], [0.5; 3]],
        charge: -1,
    };
    for count in COUNTS {
        let mut particles: Vec<_> = (me..me + count).map(particle).collect();
        let status = comm.exchange_in_place(&mut particles, next, previous, 0)?;
        assert_eq!(status.count::<Particle>(), Some(count));
        assert!(particles.into_iter().eq((previous..previous + count).map(particle)));
    }
    comm.send_in(rmpi::Mode::Buffered, &particle(me), next, 1)?;
    assert_eq!(comm.receive_value::<Particle>(previous, 1)?.0, particle(previous));
    Ok(())
}

fn layouts(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    let (pairs, scattered) = (Layout::strided(2, 2, 5)?, Layout::blocks(&[4..5, 9..9, 0..3])?);
    let (mut data, mut got) = (series(7, 10 * me), [0; 6]);
    comm.exchange(&pairs.of(&data)?, next, &mut scattered.of_mut(&mut got)?, previous, 0)?;
    let first = 10 * previous;
    assert_eq!(got, [first + 1, first + 5, first + 6, 0, first, 0]);

    let mut all = vec![0; 4 * comm.size()];
    comm.all_gather(&pairs.of(&data)?, &mut all)?;
    assert_eq!(all[4 * previous..][..4], [first, first + 1, first + 5, first + 6]);

    let alternate = Layout::strided(3, 1, 2)?;
    comm.exchange_within(&mut data, &alternate, (0, next), (1, previous), 0)?;
    assert_eq!(data, [10 * me, first, 10 * me + 2, first + 2, 10 * me + 4, first + 4, 10 * me + 6]);

    fails(pairs.of(&data[1..]), ErrorKind::Count);
    fails(
        comm.exchange_within(&mut data, &alternate, (0, next), (usize::MAX, previous), 0),
        ErrorKind::Count,
    );
    fails(Layout::<u8>::strided(2, 3, 2), ErrorKind::Argument);
    fails(Layout::<u8>::blocks(&[2..4, 0..3]), ErrorKind::Argument);
    fails(Layout::strided(3, 1, usize::MAX / 2 + 1)?.of(&[0u8; 8]), ErrorKind::Count);
    Ok(())
}

fn members(comm: &Comm, world: &Comm) -> Result<Vec<usize>> {
    let mut all = vec![0; comm.size()];
    comm.all_gather(&world.rank(), &mut all).map(|()| all)
}

fn groups(world: &Comm) -> Result {
    let (me, size) = (world.rank(), world.size());
    let (all, even_ranks) = (world.group()?, (0..size).step_by(2));
    let (evens, odds) = (all.include(even_ranks.clone())?, all.exclude(even_ranks.clone())?);
    assert_eq!((odds.size(), odds.rank()), (size / 2, (me % 2 == 1).then_some(me / 2)));
    assert_eq!(all.difference(&odds)?, evens);
    assert_eq!(evens.union(&odds)?.size(), size);
    assert_eq!(evens.intersection(&odds)?.size(), 0);
    assert_eq!(all.translate(me, &evens)?, evens.rank());
    fails(all.include([size]), ErrorKind::Rank);

    let subset = world.subset(&evens)?.map(|comm| members(&comm, world)).transpose()?;
    assert_eq!(subset, evens.rank().map(|_| even_ranks.collect()));
    let third = world.split(me % 3, -(me as isize))?;
    assert_eq!(members(&third, world)?, Vec::from_iter((me % 3..size).step_by(3).rev()));
    assert!(members(&world.split_shared()?, world)?.contains(&me));
    Ok(())
}

fn grids(world: &Comm) -> Result {
    let grid = world.grid([true, false])?;
    let ([height, width], [y, x], me, size) =
        (grid.dimensions(), grid.coordinates(), grid.rank(), grid.size());
    assert_eq!((height * width, y * width + x), (size, me));
    assert_eq!(grid.coordinates_of(size - 1)?, [height - 1, width - 1]);
    assert_eq!(grid.rank_at([y as isize - height as isize, x as isize])?, me);
    let ((up, down), (left, right)) = (grid.shift(0, 1)?, grid.shift(1, 1)?);
    assert_eq!((down, left), (Some((me + width) % size), (x > 0).then(|| me - 1)));

    let mut heard = [usize::MAX; 4];
    grid.neighbor_all_gather(&me, &mut heard)?;
    assert_eq!(heard, [up, down, left, right].map(|rank| rank.unwrap_or(usize::MAX)));
    let mut sides = [9u8; 4];
    grid.neighbor_all_to_all(&[0, 1, 2, 3], &mut sides)?;
    assert_eq!(sides, [1, 0, left.map_or(9, |_| 3), right.map_or(9, |_| 2)]);

    let row = grid.slice([false, true])?;
    assert_eq!((row.dimensions(), row.coordinates()), ([width], [x]));
    fails(grid.slice::<2>([false, true]), ErrorKind::Dimensions);
    assert_eq!(world.grid_of([1, 1, 1], [false; 3])?.is_some(), me == 0);
    Ok(())
}

fn main() {
    check(&[structs, layouts, groups, grids]);
}
