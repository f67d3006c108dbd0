//! Point-to-point communication, and scoped, persistent and partitioned requests.

use rmpi::{Any, Comm, ErrorKind, Mode, Request, Result};
use rmpi_programs::{COUNTS, check, fails, ring, series};

fn modes(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    for count in COUNTS {
        for mode in [Mode::Standard, Mode::Buffered, Mode::Synchronous, Mode::Ready] {
            let (out, mut first, mut second) = (series(count, me), vec![0; count], vec![0; count]);
            rmpi::scope(|scope| {
                let request = comm.start_receive(scope, &mut first, previous, Any)?;
                comm.start_receive(scope, &mut second[..], Any, 2)?;
                comm.barrier()?;
                comm.send_in(mode, &out, next, 1)?;
                comm.start_send_in(scope, mode, &out, next, 2)?;
                let (got, status) = request.wait()?;
                assert_eq!(*got, series(count, previous));
                assert_eq!(
                    (status.source(), status.tag(), status.count::<usize>()),
                    (Some(previous), Some(1), Some(count))
                );
                Ok(())
            })?;
            assert_eq!(first, second);
        }
    }
    Ok(())
}

fn exchanges(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    for count in COUNTS {
        let mut data = vec![0; count];
        comm.exchange(&series(count, me), next, &mut data, previous, 0)?;
        assert_eq!(data, series(count, previous));
        comm.exchange_in_place(&mut data, previous, next, 0)?;
        assert_eq!(data, series(count, me));
    }
    let mut kept = 5u8;
    assert_eq!(comm.exchange(&1u8, None, &mut kept, None, 0)?.source(), None);
    assert_eq!(kept, 5);
    Ok(())
}

fn probes(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    for count in COUNTS {
        let out = series(count, me);
        rmpi::scope(|scope| {
            for tag in 0..4 {
                comm.start_send(scope, &out, next, tag)?;
            }
            assert!(comm.try_probe(Any, 9)?.is_none());
            assert_eq!(comm.probe(previous, 1)?.count::<u32>(), Some(count));
            let claimed = comm.claim(previous, Any)?;
            assert_eq!(claimed.status().tag(), Some(0));
            let (items, status) = comm.receive_vec::<usize>(previous, Any)?;
            assert_eq!((items, status.tag()), (series(count, previous), Some(1)));
            assert_eq!(claimed.receive_vec::<usize>()?.0, series(count, previous));
            // Dropped, a message still lets its sender go on.
            while comm.try_claim(previous, 2)?.is_none() {}
            assert_eq!(comm.receive_vec::<usize>(previous, Any)?.1.tag(), Some(3));
            Ok(())
        })?;
        comm.barrier()?;
    }
    Ok(())
}

fn scopes(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    let (out, mut forgotten, mut cells, mut unused) =
        (series(50_000, me), vec![0; 50_000], [0u32; 5], 0u32);
    rmpi::scope(|scope| {
        #[allow(
            clippy::forget_non_drop,
            reason = "this must stay safe whatever a request becomes"
        )]
        std::mem::forget(comm.start_receive(scope, &mut forgotten, previous, 9)?);
        let receives = cells
            .iter_mut()
            .zip(0..)
            .map(|(cell, tag)| comm.start_receive(scope, cell, previous, tag));
        let mut receives = receives.collect::<Result<Vec<_>>>()?;
        assert!(!receives[0].is_complete());
        comm.barrier()?;
        (0..5).rev().try_for_each(|tag| comm.send(&(tag * 10), next, tag))?;
        for _ in 0..2 {
            let (cell, status) = Request::wait_any(&mut receives).unwrap()?;
            assert_eq!(Some(*cell / 10), status.tag());
        }
        while !receives[0].is_complete() {}
        assert_eq!(Request::wait_all(receives)?.len(), 3);
        assert!(Request::<u32>::wait_any(&mut Vec::new()).is_none());

        let request = comm.start_receive(scope, &mut unused, Any, 77)?;
        request.cancel()?;
        assert!(request.wait()?.1.cancelled());
        comm.start_send(scope, &out, next, 9).map(drop)
    })?;
    assert_eq!((forgotten, cells), (series(50_000, previous), [0, 10, 20, 30, 40]));
    Ok(())
}

fn errors(comm: &Comm) -> Result {
    let (_, next, previous) = ring(comm);
    fails(comm.send(&1, comm.size(), 0), ErrorKind::Rank);
    fails(comm.receive(&mut 1, usize::MAX, 0), ErrorKind::Rank);
    fails(comm.receive(&mut 1, 0, u32::MAX - 1), ErrorKind::Tag);
    fails(rmpi::init(), ErrorKind::Other);
    let send = |tag| comm.send_in(Mode::Buffered, &[1u8; 3], next, tag);
    if std::env::var("ILLEGAL").is_ok() {
        (0..2).try_for_each(send)?;
        fails(comm.receive_value::<u32>(previous, 0), ErrorKind::Count);
        fails(comm.receive_vec::<u16>(previous, 1), ErrorKind::Type);
    }
    send(2)?;

    // A scope reports what nobody waited for, and does not wait for a receive after a failure.
    let mut short = [0u8; 2];
    fails(
        rmpi::scope(|scope| comm.start_receive(scope, &mut short, previous, 2).map(drop)),
        ErrorKind::Truncated,
    );
    let abandoned = rmpi::scope(|scope| {
        comm.start_receive(scope, &mut short, Any, 3)?;
        comm.send(&1, comm.size(), 0)
    });
    fails(abandoned, ErrorKind::Rank);
    Ok(())
}

fn persistent(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    for count in COUNTS {
        let mut send = comm.persistent_send(Mode::Standard, vec![0; count], next, 0)?;
        let mut receive = comm.persistent_receive(vec![0usize; count], previous, 0)?;
        fails(receive.wait(), ErrorKind::Request);
        for round in 0..3 {
            send.items_mut()?.copy_from_slice(&series(count, me + round));
            receive.start()?;
            send.start()?;
            fails(receive.items(), ErrorKind::Request);
            fails(send.items_mut(), ErrorKind::Request);
            while receive.test()?.is_none() {}
            send.wait()?;
            assert_eq!(receive.items()?, series(count, previous + round));
        }
        receive.start()?;
        drop(receive);
        comm.barrier()?;
    }
    Ok(())
}

fn partitioned(comm: &Comm) -> Result {
    let (me, next, previous) = ring(comm);
    fails(comm.partitioned_send(vec![0; 7], 2, next, 0), ErrorKind::Count);
    for each in [3, 30_000] {
        let mut send = comm.partitioned_send(vec![0; 4 * each], 4, next, 0)?;
        let mut receive = comm.partitioned_receive(vec![0usize; 4 * each], 2, previous, 0)?;
        for round in 0..2 {
            receive.start()?;
            send.start()?;
            for half in [1, 0] {
                fails(send.wait(), ErrorKind::Request);
                for part in [2 * half, 2 * half + 1] {
                    send.partition_mut(part)?
                        .copy_from_slice(&series(each, me + round + part * each));
                    send.ready(part)?;
                    fails(send.partition_mut(part), ErrorKind::Request);
                }
                while receive.arrived(half)?.is_none() {}
                assert_eq!(
                    receive.arrived(half)?.unwrap(),
                    series(2 * each, previous + round + 2 * half * each)
                );
            }
            send.wait()?;
            receive.wait()?;
            assert_eq!(receive.items()?, series(4 * each, previous + round));
        }
    }
    Ok(())
}

fn main() {
    check(&[modes, exchanges, probes, scopes, errors, persistent, partitioned]);
}
