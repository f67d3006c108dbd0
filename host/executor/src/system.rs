//! What the executor takes from the system: the real thing, or a model whose every step Shuttle orders.

#[cfg(all(test, feature = "interleavings"))]
pub use crate::interleavings::model::*;
#[cfg(not(all(test, feature = "interleavings")))]
pub use real::*;

#[cfg(not(all(test, feature = "interleavings")))]
mod real {
    pub use std::sync::Mutex;
    pub use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
    pub use std::{hint, thread, thread_local};

    pub fn now() -> std::time::Instant {
        std::time::Instant::now()
    }
}
