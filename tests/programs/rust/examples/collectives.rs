//! The collectives, with predefined operations and closures.

use std::cell::Cell;

use rmpi::op::{self, Located, Sum};
use rmpi::{Comm, ErrorKind, Result};
use rmpi_programs::{COUNTS, check, fails, series};

fn even(comm: &Comm) -> Result {
    let (me, size) = (comm.rank(), comm.size());
    for count in COUNTS {
        let root = count % size;
        let mut data = series(count, me);
        comm.broadcast(&mut data, root)?;
        assert_eq!(data, series(count, root));

        let (mine, whole) = (series(count, me * count), series(size * count, 0));
        let mut all = vec![0; if me == root { size * count } else { 0 }];
        comm.gather(&mine, &mut all, root)?;
        assert!(me != root || all == whole);
        comm.scatter(&all, &mut data, root)?;
        assert_eq!(data, mine);

        let mut all = vec![0; size * count];
        comm.all_gather(&mine, &mut all)?;
        assert_eq!(all, whole);
        all.fill(0);
        all[me * count..][..count].copy_from_slice(&mine);
        comm.all_gather_in_place(&mut all)?;
        assert_eq!(all, whole);
        comm.all_to_all(&whole, &mut all)?;
        assert_eq!(all, mine.repeat(size));
        comm.all_to_all_in_place(&mut all)?;
        assert_eq!(all, whole);
    }
    Ok(())
}

/// Bytes, since an empty slice of them has the address that means "in place".
fn varied(comm: &Comm) -> Result {
    let (me, size) = (comm.rank(), comm.size());
    let (counts, root) = (series(size, 0), size - 1);
    let whole: Vec<u8> = (0..size).flat_map(|rank| vec![rank as u8; rank]).collect();
    let (mine, mut all, mut back) = (vec![me as u8; me], vec![0; whole.len()], vec![0; me]);
    comm.gather_varied(&mine, &mut all, if me == root { &counts } else { &[] }, root)?;
    comm.scatter_varied(&all, &counts, &mut back, root)?;
    assert_eq!(back, mine);
    all.fill(0);
    comm.all_gather_varied(&mine, &mut all, &counts)?;
    assert_eq!(all, whole);
    all.fill(me as u8);
    comm.all_gather_varied_in_place(&mut all, &counts)?;
    assert_eq!(all, whole);
    let mut copies = vec![0; size * me];
    comm.all_to_all_varied(&whole, &counts, &mut copies, &vec![me; size])?;
    assert_eq!(copies, mine.repeat(size));
    comm.reduce_scatter_varied(&whole, &counts, &mut back, Sum)?;
    assert_eq!(back, vec![(me * size) as u8; me]);
    Ok(())
}

fn reductions(comm: &Comm) -> Result {
    let (me, size) = (comm.rank(), comm.size());
    for count in COUNTS {
        let sums = |ranks: usize, first: usize| {
            Vec::from_iter((first..first + count).map(|i| series(ranks, i).iter().sum::<usize>()))
        };
        let (mine, mut got, root) = (series(count, me), vec![0; count], count % size);
        comm.exclusive_scan(&mine, &mut got, Sum)?;
        assert_eq!(got, sums(me, 0));
        comm.scan(&mine, &mut got, Sum)?;
        assert_eq!(got, sums(me + 1, 0));
        comm.reduce(&mine, &mut got, Sum, root)?;
        assert_eq!(got, sums(if me == root { size } else { me + 1 }, 0));
        comm.all_reduce(&mine, &mut got, Sum)?;
        assert_eq!(got, sums(size, 0));
        comm.reduce_scatter(&series(size * count, me), &mut got, Sum)?;
        assert_eq!(got, sums(size, me * count));

        let [mut a, mut b, mut c] = [(); 3].map(|()| mine.clone());
        comm.reduce_in_place(&mut a, Sum, root)?;
        comm.all_reduce_in_place(&mut b, Sum)?;
        comm.scan_in_place(&mut c, Sum)?;
        assert_eq!(
            [a, b, c],
            [if me == root { sums(size, 0) } else { mine }, sums(size, 0), sums(me + 1, 0)]
        );
    }
    Ok(())
}

fn predefined(comm: &Comm) -> Result {
    fn all<T: rmpi::Element>(comm: &Comm, mut value: T, op: impl op::Operation<T>) -> Result<T> {
        comm.all_reduce_in_place(&mut value, op).map(|()| value)
    }
    let (me, size) = (comm.rank(), comm.size());
    assert_eq!(all(comm, 2.0f32, op::Product)?, 2f32.powi(size as i32));
    assert_eq!(all(comm, -(me as isize), op::Min)?, 1 - size as isize);
    assert_eq!(all(comm, u64::MAX - me as u64, op::Max)?, u64::MAX);
    assert_eq!(all(comm, 1u16 << me, op::BitOr)?, (1 << size) - 1);
    assert_eq!(all(comm, !(1i32 << me), op::BitAnd)?, -1 << size);
    assert_eq!(all(comm, 1u8, op::BitXor)?, size as u8 % 2);
    let mine = Located { value: (me % 2) as f64, index: me as i32 };
    assert_eq!(all(comm, mine, op::MaxLocated)?.index, i32::from(size > 1));
    assert_eq!(all(comm, mine, op::MinLocated)?, Located { value: 0.0, index: 0 });
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Digits {
    length: u8,
    value: u64,
}
rmpi::element!(Digits { length, value });

fn closures(comm: &Comm) -> Result {
    let (base, calls) = (10u64, Cell::new(0u32));
    let join = |a: Digits, b: Digits| Digits {
        length: a.length + b.length,
        value: a.value * base.pow(b.length.into()) + b.value,
    };
    let digit = |rank: usize| Digits { length: 1, value: rank as u64 + 1 };
    let concatenate = op::ordered(|a, b| {
        calls.set(calls.get() + 1);
        join(a, b)
    });
    for count in COUNTS {
        let (mine, mut total) = (vec![digit(comm.rank()); count], vec![digit(0); count]);
        let mut prefix = mine.clone();
        rmpi::scope(|scope| {
            comm.start_all_reduce(scope, &mine, &mut total, &concatenate)?;
            let (prefix, _) = comm.start_scan_in_place(scope, &mut prefix, &concatenate)?.wait()?;
            assert_eq!(*prefix, vec![(0..=comm.rank()).map(digit).reduce(join).unwrap(); count]);
            comm.start_barrier(scope).map(drop)
        })?;
        assert_eq!(total, vec![(0..comm.size()).map(digit).reduce(join).unwrap(); count]);
    }
    let mut calls = calls.get();
    comm.all_reduce_in_place(&mut calls, &op::commutative(u32::max))?;
    assert_eq!(calls > 0, comm.size() > 1);
    Ok(())
}

fn wrong_lengths(comm: &Comm) -> Result {
    let size = comm.size();
    fails(comm.all_gather(&[1, 2], &mut vec![0; 2 * size - 1]), ErrorKind::Count);
    fails(comm.all_gather_varied(&1, &mut vec![0; size], &vec![2; size]), ErrorKind::Count);
    fails(comm.all_gather_varied(&1, &mut vec![0; size + 1], &vec![1; size + 1]), ErrorKind::Count);
    fails(comm.all_to_all(&vec![0; 2 * size], &mut vec![0; size]), ErrorKind::Count);
    fails(comm.all_reduce(&[1, 2], &mut 0, Sum), ErrorKind::Count);
    fails(comm.reduce_scatter(&vec![0; size], &mut [0; 2], Sum), ErrorKind::Count);
    fails(comm.broadcast(&mut 0, size), ErrorKind::Root);
    Ok(())
}

fn main() {
    check(&[even, varied, reductions, predefined, closures, wrong_lengths]);
}
