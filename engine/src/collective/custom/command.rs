//! What an embedder's algorithm asks of the engine, as plain data that any thread may hold.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::Sender;
use std::task::Poll;

use super::Buffer;

/// Names some memory or a transfer of the engine's. No two calls use the same number.
pub type Id = u64;

pub enum Command {
    Allocate {
        id: Id,
        len: u64,
    },
    Send {
        id: Id,
        peer: Peer,
        data: Buffer,
    },
    Receive {
        id: Id,
        peer: Peer,
        into: Buffer,
    },
    Wait {
        transfer: Id,
        completion: Completion,
    },
    Copy {
        into: Buffer,
        from: Buffer,
    },
    Combine {
        input: Buffer,
        inout: Buffer,
        completion: Completion,
    },
    /// The algorithm has dropped its last reference to the memory or the transfer.
    Release(Id),
}

#[derive(Clone, Copy)]
pub struct Peer {
    pub rank: u32,
    /// Whether the rank is one of an intercommunicator's local group.
    pub is_local: bool,
}

/// The algorithm's end of one call's queue.
#[derive(Clone, Debug)]
pub struct Commands(pub Sender<Command>);

impl Commands {
    pub fn push(&self, command: Command) {
        // This fails only once the call has ended, when there is nothing left to act on.
        self.0.send(command).ok();
    }

    pub fn new_handle(&self) -> Handle {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Handle { id: NEXT.fetch_add(1, Relaxed), commands: self.clone() }
    }

    /// Queues a command that takes time, and waits for its end.
    pub async fn complete(&self, command: impl FnOnce(Completion) -> Command) {
        let completion = Completion::default();
        self.push(command(completion.clone()));
        // No waker is needed: the driver polls the algorithm again after each completion.
        poll_fn(|_| if completion.0.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending }).await
    }
}

/// Keeps what its id names until it is dropped.
#[derive(Debug)]
pub struct Handle {
    pub id: Id,
    pub commands: Commands,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.commands.push(Command::Release(self.id));
    }
}

#[derive(Clone, Default)]
pub struct Completion(Arc<AtomicBool>);

impl Completion {
    pub fn signal(self) {
        self.0.store(true, SeqCst);
    }
}
