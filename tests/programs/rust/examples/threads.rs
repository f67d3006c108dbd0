//! Threads, channels, locks and rayon beside MPI. The tests build it for `wasm32-wasip1-threads`.

use std::cell::Cell;
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use rmpi::op::Sum;

thread_local!(static OWN: Cell<usize> = const { Cell::new(0) });

fn main() {
    rmpi::run(|world| {
        let (seen, barrier, (sender, receiver)) = (Mutex::new(0), Barrier::new(3), mpsc::channel());
        thread::scope(|scope| {
            for number in 1..=3 {
                let (seen, barrier, sender) = (&seen, &barrier, sender.clone());
                scope.spawn(move || {
                    OWN.set(number);
                    barrier.wait();
                    *seen.lock().unwrap() += OWN.get();
                    sender.send(number).unwrap();
                });
            }
        });
        assert_eq!((seen.into_inner()?, OWN.get()), (6, 0));
        assert_eq!(receiver.iter().take(3).sum::<usize>(), 6);
        assert!(receiver.recv_timeout(Duration::from_millis(2)).is_err());

        assert_eq!(rayon::current_num_threads(), rmpi::cores());
        // Neither half can end before the other has begun.
        let (pool, meeting) =
            (rayon::ThreadPoolBuilder::new().num_threads(2).build()?, Barrier::new(2));
        pool.broadcast(|_| meeting.wait());
        let (rank, size) = (world.rank() as u64, world.size() as u64);
        let part: u64 = (0..100_000u64).into_par_iter().filter(|it| it % size == rank).sum();
        let mut total = 0;
        world.all_reduce(&part, &mut total, Sum)?;
        assert_eq!(total, 99_999 * 100_000 / 2);

        if std::env::args().any(|it| it == "deadlock") {
            let lock = Mutex::new(());
            let _held = lock.lock();
            thread::scope(|scope| _ = scope.spawn(|| drop(lock.lock())));
        }
        if rank == 0 {
            println!("ok");
        }
        Ok(())
    });
}
