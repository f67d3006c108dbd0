//! Runs an embedder's algorithm, and carries out its commands with the engine's own channel.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::mpsc::{self, Receiver};
use std::task::{Context, Poll};

use rustc_hash::FxHashMap;

use super::command::{Command, Commands, Completion, Id, Peer};
use super::{Buffer, Call, Channel, Reduction, Result, Running, Side};
use crate::collective as engine;

/// The engine's end of a [`Call`]: its commands, and the memory that its buffers stand for.
pub struct Inbox {
    commands: Receiver<Command>,
    memory: FxHashMap<Id, engine::Buffer>,
}

/// The call as an embedder sees it.
pub fn describe(call: &engine::Call) -> (Call, Inbox) {
    let (sender, receiver) = mpsc::channel();
    let (commands, mut memory) = (Commands(sender), FxHashMap::default());
    let mut buffer = |buffer: &engine::Buffer| {
        let handle = commands.new_handle();
        memory.insert(handle.id, buffer.clone());
        Buffer::new(handle, buffer.len())
    };
    let [send, receive] = [&call.send, &call.receive].map(|side| Side {
        whole: buffer(&side.whole),
        each: side.each,
        uneven: side.uneven.as_ref().map(|blocks| blocks.iter().map(&mut buffer).collect()),
    });
    let channel = Channel {
        commands,
        rank: call.channel.rank(),
        size: call.channel.size(),
        remote_size: call.channel.is_inter().then(|| call.channel.peers()),
    };
    let reduction = (call.reduction.as_ref())
        .map(|it| Reduction { commutes: it.commutes(), item_size: it.item_size() });
    let (operation, root) = (call.operation, call.root);
    let call = Call { channel, operation, send, receive, root, reduction };
    (call, Inbox { commands: receiver, memory })
}

pub async fn run(call: &engine::Call, algorithm: fn(&Call) -> Running<'_>) -> Result<()> {
    let ((described, inbox), local) = (describe(call), call.channel.local());
    let (transfers, awaited) = Default::default();
    let mut driver = Driver { call, local: &local, inbox, transfers, awaited };
    let mut running = algorithm(&described);
    poll_fn(|context| {
        loop {
            let state = running.as_mut().poll(context);
            while let Ok(command) = driver.inbox.commands.try_recv() {
                driver.carry_out(command)?;
            }
            if state.is_ready() || !driver.complete_some(context) {
                return state;
            }
        }
    })
    .await
}

type Awaited<'a> = (Pin<Box<dyn Future<Output = ()> + 'a>>, Completion);

struct Driver<'a> {
    call: &'a engine::Call,
    local: &'a engine::Channel,
    inbox: Inbox,
    transfers: FxHashMap<Id, engine::Transfer<'a>>,
    /// What the algorithm waits for.
    awaited: Vec<Awaited<'a>>,
}

impl<'a> Driver<'a> {
    fn carry_out(&mut self, command: Command) -> Result<()> {
        let call = self.call;
        match command {
            Command::Allocate { id, len } => {
                self.inbox.memory.insert(id, call.channel.scratch(len)?);
            }
            Command::Send { id, peer, data } => {
                self.transfers.insert(id, self.channel(peer).send(peer.rank, &self.find(&data)?));
            }
            Command::Receive { id, peer, into } => {
                let transfer = self.channel(peer).receive(peer.rank, &self.find(&into)?);
                self.transfers.insert(id, transfer);
            }
            Command::Wait { transfer, completion } => {
                let transfer = self.transfers.remove(&transfer).expect("only `done` waits, once");
                self.awaited.push((Box::pin(transfer.done()), completion));
            }
            Command::Copy { into, from } => {
                call.channel.copy(&self.find(&into)?, &self.find(&from)?)
            }
            Command::Combine { input, inout, completion } => {
                let (input, inout) = (self.find(&input)?, self.find(&inout)?);
                let work =
                    async move { call.channel.combine(call.reduction(), &input, &inout).await };
                self.awaited.push((Box::pin(work), completion));
            }
            Command::Release(id) => {
                self.inbox.memory.remove(&id);
                self.transfers.remove(&id);
            }
        }
        Ok(())
    }

    fn channel(&self, peer: Peer) -> &'a engine::Channel {
        if peer.is_local { self.local } else { &self.call.channel }
    }

    fn find(&self, buffer: &Buffer) -> Result<engine::Buffer> {
        let Some(handle) = &buffer.memory else { return Ok(engine::Buffer::EMPTY) };
        let memory = (self.inbox.memory.get(&handle.id))
            .ok_or_else(|| error!(Intern, "a collective module used a buffer of another call"))?;
        Ok(memory.slice(buffer.start, buffer.len()))
    }

    /// True if something that the algorithm waits for has completed.
    fn complete_some(&mut self, context: &mut Context) -> bool {
        let is_ready = |(work, _): &mut Awaited| work.as_mut().poll(context) == Poll::Ready(());
        self.awaited.extract_if(.., is_ready).map(|(_, completion)| completion.signal()).count() > 0
    }
}
