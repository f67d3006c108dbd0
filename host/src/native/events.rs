//! The queue by which other threads report to a node's monitor.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Thread};

use rmpi_node::Event;

#[derive(Clone)]
pub struct EventSender {
    queue: Sender<Event>,
    /// It parks, and does not wait on the queue, since the executor wakes it too.
    monitor: Thread,
}

impl EventSender {
    pub fn to_this_thread() -> (Self, Receiver<Event>) {
        let (queue, events) = mpsc::channel();
        (Self { queue, monitor: thread::current() }, events)
    }

    /// Sends an event that can wait for the monitor's next tick. It is lost if the node has ended.
    pub fn queue(&self, event: Event) {
        self.queue.send(event).ok();
    }

    /// Sends an event, and wakes the monitor.
    pub fn send(&self, event: Event) {
        self.queue(event);
        self.monitor.unpark();
    }
}
