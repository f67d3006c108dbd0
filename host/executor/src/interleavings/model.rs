//! Shuttle's stand-ins for the system, and a clock that moves only when it is read.

use std::cell::Cell;
use std::time::{Duration, Instant};

pub use shuttle::sync::Mutex;
pub use shuttle::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub use shuttle::{hint, thread, thread_local};

/// Long enough that a spin ends after a few looks.
const TICK: Duration = Duration::from_micros(300);

pub fn now() -> Instant {
    // All of a run's threads are this one.
    std::thread_local!(static NOW: Cell<Instant> = Cell::new(Instant::now()));
    NOW.replace(NOW.get() + TICK)
}

/// What `std`'s thread-local cells have, and Shuttle's lack.
pub trait LocalCell<T: Copy> {
    fn get(&'static self) -> T;
    fn replace(&'static self, value: T) -> T;

    fn set(&'static self, value: T) {
        self.replace(value);
    }
}

impl<T: Copy> LocalCell<T> for thread::LocalKey<Cell<T>> {
    fn get(&'static self) -> T {
        self.with(Cell::get)
    }

    fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}
