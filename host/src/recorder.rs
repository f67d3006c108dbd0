//! Takes a job's trace.

use std::sync::{Arc, Mutex};

use crate::trace::Trace;

/// Gets the [`Trace`] of a job when it has ended, however it did. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Recorder(Arc<Mutex<Trace>>);

impl Recorder {
    /// A recorder whose trace is empty.
    pub fn new() -> Self {
        Self::default()
    }

    /// The trace of the last job that it was given to, and an empty one from then on.
    pub fn take(&self) -> Trace {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub(crate) fn put(&self, trace: Trace) {
        *self.0.lock().unwrap() = trace;
    }
}
