//! How an embedder's algorithm sends, receives, copies and reduces.

use std::marker::PhantomData;

use super::command::{Command, Commands, Handle, Id, Peer};
use super::{Buffer, Reduction, Result};

/// How an algorithm reaches the other members. Between two ranks, receives match sends in the
/// order in which both were started. Any send may wait for its receive.
///
/// A message of the wrong length does not stop the algorithm, which would leave its peers
/// waiting; it fails the call at its end. From then on the rank sends empty messages, so that
/// those who depend on it fail too.
#[derive(Clone)]
pub struct Channel {
    pub(super) commands: Commands,
    pub(super) rank: u32,
    pub(super) size: u32,
    /// The size of the remote group, if `send` and `receive` name its ranks.
    pub(super) remote_size: Option<u32>,
}

/// A send or a receive under way.
#[must_use]
pub struct Transfer<'a>(Handle, PhantomData<&'a Channel>);

impl Transfer<'_> {
    /// Waits for it to complete.
    pub async fn done(self) {
        let Handle { id, commands } = &self.0;
        commands.complete(|completion| Command::Wait { transfer: *id, completion }).await
    }
}

impl Channel {
    /// The same call within the local group of an intercommunicator.
    #[must_use]
    pub fn local(&self) -> Self {
        Self { remote_size: None, ..self.clone() }
    }

    /// This rank's place in the local group.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The size of the local group.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// How many ranks `send` and `receive` can name: the remote group's, if there is one.
    pub fn peers(&self) -> u32 {
        self.remote_size.unwrap_or(self.size)
    }

    /// Every peer but this rank, starting after it so that not all ranks address the same one.
    pub fn others(&self) -> impl Iterator<Item = u32> + use<> {
        let (rank, peers) = (self.rank(), self.peers());
        (u32::from(!self.is_inter())..peers).map(move |step| (rank + step) % peers)
    }

    /// Whether the communicator is an intercommunicator.
    pub fn is_inter(&self) -> bool {
        self.remote_size.is_some()
    }

    fn start(&self, rank: u32, command: impl FnOnce(Id, Peer) -> Command) -> Transfer<'_> {
        assert!(rank < self.peers(), "an algorithm names rank {rank} of {}", self.peers());
        let handle = self.commands.new_handle();
        self.commands.push(command(handle.id, Peer { rank, is_local: !self.is_inter() }));
        Transfer(handle, PhantomData)
    }

    /// Starts a send. The data must not change until it is done.
    ///
    /// # Panics
    ///
    /// If `to` is not below [`peers`](Self::peers).
    pub fn send(&self, to: u32, data: &Buffer) -> Transfer<'_> {
        self.start(to, |id, peer| Command::Send { id, peer, data: data.clone() })
    }

    /// Starts a receive of exactly as many bytes as `into` has.
    ///
    /// # Panics
    ///
    /// If `from` is not below [`peers`](Self::peers).
    pub fn receive(&self, from: u32, into: &Buffer) -> Transfer<'_> {
        self.start(from, |id, peer| Command::Receive { id, peer, into: into.clone() })
    }

    /// Receives, and waits for that.
    pub async fn fetch(&self, from: u32, into: &Buffer) {
        self.receive(from, into).done().await;
    }

    /// Sends and receives at once.
    pub async fn exchange(&self, to: u32, data: &Buffer, from: u32, into: &Buffer) {
        let sending = self.send(to, data);
        self.fetch(from, into).await;
        sending.done().await;
    }

    /// Starts all of the transfers, then waits for them.
    pub fn all<'a>(
        &self,
        transfers: impl Iterator<Item = Transfer<'a>>,
    ) -> impl Future<Output = ()> + Send {
        let started: Vec<_> = transfers.collect();
        async move {
            for transfer in started {
                transfer.done().await;
            }
        }
    }

    /// Memory of the engine's own, which counts against the rank's limit.
    ///
    /// # Errors
    ///
    /// Past that limit, the algorithm is ended at its next wait, and its call fails.
    pub fn scratch(&self, len: u64) -> Result<Buffer> {
        let memory = self.commands.new_handle();
        self.commands.push(Command::Allocate { id: memory.id, len });
        Ok(Buffer::new(memory, len))
    }

    /// Scratch memory that holds a copy of `data`.
    pub fn copy_of(&self, data: &Buffer) -> Result<Buffer> {
        self.scratch(data.len()).inspect(|copy| self.copy(copy, data))
    }

    /// Copies within this rank, between buffers that are equally long in a correct program.
    pub fn copy(&self, into: &Buffer, from: &Buffer) {
        self.commands.push(Command::Copy { into: into.clone(), from: from.clone() });
    }

    /// `inout = input op inout` with the call's op, for equally long buffers of whole items.
    pub async fn combine(&self, _: &Reduction, input: &Buffer, inout: &Buffer) {
        let (input, inout) = (input.clone(), inout.clone());
        self.commands.complete(|completion| Command::Combine { input, inout, completion }).await
    }
}
