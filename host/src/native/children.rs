//! The jobs that one node has spawned, each watched by a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};

use rmpi_engine::SpawnRequest;

use super::embassy::Embassy;
use super::family::Family;
use crate::Canceller;

/// Dropping it ends them.
pub struct Children<'scope, 'a> {
    scope: &'scope Scope<'scope, 'a>,
    family: &'a Family<'a>,
    running: usize,
    statuses: (Sender<u8>, Receiver<u8>),
    stop: Canceller,
    /// The exit status of the first that failed.
    pub failure: Option<u8>,
}

impl<'scope, 'a> Children<'scope, 'a> {
    pub fn new(scope: &'scope Scope<'scope, 'a>, family: &'a Family<'a>) -> Self {
        Self {
            scope,
            family,
            running: 0,
            statuses: mpsc::channel(),
            stop: Canceller::new(),
            failure: None,
        }
    }

    /// This thread is woken when the job ends.
    pub fn spawn(&mut self, order: SpawnRequest, embassy: &Arc<Embassy>) {
        let (embassy, number) = (embassy.clone(), order.number);
        let started = move |result| embassy.consult(|envoy| envoy.agent.spawned(number, result));
        let refused = started.clone();
        let (family, stop, status, monitor) =
            (self.family, self.stop.clone(), self.statuses.0.clone(), thread::current());
        let watch = move || {
            status.send(family.run_child(order, &stop, started)).ok();
            monitor.unpark();
        };
        match thread::Builder::new().name("rmpi-spawned".into()).spawn_scoped(self.scope, watch) {
            Ok(_) => self.running += 1,
            Err(cause) => refused(Err(cause.to_string())),
        }
    }

    /// Takes note of those that have ended. True if all have.
    pub fn reap(&mut self) -> bool {
        for status in self.statuses.1.try_iter() {
            self.running -= 1;
            self.failure = self.failure.or((status != 0).then_some(status));
        }
        self.running == 0
    }
}

impl Drop for Children<'_, '_> {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
