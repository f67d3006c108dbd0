//! What the self-checking Rust programs share.

use rmpi::{Comm, ErrorKind, Rank, Result};

/// Numbers of `u32`s: none, small, either side of the 16 KiB that is sent eagerly, and large.
pub const COUNTS: [usize; 6] = [0, 1, 7, 4096, 4097, 100_003];

/// Runs the tests with their messages kept apart. Rank 0 prints "ok" if none failed.
pub fn check(tests: &[fn(&Comm) -> Result]) {
    rmpi::run(|world| {
        for test in tests {
            test(&world.duplicate()?)?;
            world.barrier()?;
        }
        if world.rank() == 0 {
            println!("ok");
        }
        Ok(())
    });
}

/// This rank, the next and the previous one.
pub fn ring(comm: &Comm) -> (Rank, Rank, Rank) {
    let (rank, size) = (comm.rank(), comm.size());
    (rank, (rank + 1) % size, (rank + size - 1) % size)
}

/// `count` numbers that count up from `first`.
pub fn series(count: usize, first: usize) -> Vec<usize> {
    (first..first + count).collect()
}

/// Asserts that a call failed with this kind of error, and a cause.
#[track_caller]
pub fn fails<T>(result: Result<T>, kind: ErrorKind) {
    let error = result.err().expect("the call succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(!error.to_string().is_empty());
}
