//! Takes a job's trace.

use std::sync::{Arc, Mutex};

use crate::trace::{NodeTrace, Trace};

/// Gets the [`Trace`] of a job when it has ended, however it did. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Recorder(Arc<Mutex<Option<Recorded>>>);

#[derive(Debug)]
pub(crate) enum Recorded {
    Native(NodeTrace),
    Tab(Trace),
}

impl Recorder {
    /// A recorder whose trace is empty.
    pub fn new() -> Self {
        Self::default()
    }

    /// The trace of the last job that it was given to, and an empty one from then on.
    pub fn take(&self) -> Trace {
        match self.0.lock().unwrap().take() {
            Some(Recorded::Native(trace)) => Trace::merge(vec![trace]),
            Some(Recorded::Tab(trace)) => trace,
            None => Trace::default(),
        }
    }

    /// The same as a part for [`Trace::merge`], if the job has run natively.
    pub fn take_node(&self) -> Option<NodeTrace> {
        let is_native = |recorded: &mut Recorded| matches!(recorded, Recorded::Native(_));
        let Recorded::Native(trace) = self.0.lock().unwrap().take_if(is_native)? else {
            return None;
        };
        Some(trace)
    }

    pub(crate) fn put(&self, trace: Recorded) {
        *self.0.lock().unwrap() = Some(trace);
    }
}
