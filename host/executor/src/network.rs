//! Lets workers read the node's network while their ranks wait. A message from another node then
//! reaches its rank with no thread to wake.

use std::sync::{Arc, Weak};

use crate::Executor;

/// The node's connection to other nodes, which has a thread of its own for when no worker polls.
pub trait Network: Send + Sync {
    /// Reads and writes what it can without waiting, and returns whether any frame came or went.
    fn poll(&self) -> bool;

    /// A worker that may have polled goes to sleep.
    fn stop_polling(&self);
}

impl Executor {
    /// Call this once, before the workers start.
    pub fn set_network(&self, network: Weak<dyn Network>) {
        self.network.get_or_init(|| network);
    }

    #[inline]
    pub(crate) fn network(&self) -> Option<Arc<dyn Network>> {
        self.network.get()?.upgrade()
    }
}
