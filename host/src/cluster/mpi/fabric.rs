//! One process's share of the routing: its channels, its heartbeat, and on rank 0 the [`Root`].

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use bytes::Bytes;
use rmpi_wire::{
    FromRelay, HEARTBEAT_TIMEOUT, JobId, MAX_MISSED_HEARTBEATS, PACKET_HEADER, address, decode,
    source_header,
};

use super::library::{Mpi, Transfer};
use super::messenger::{Message, Messenger, Tag, foreign};
use super::root::{ROOT, Root};
use crate::cluster::LinkError;

/// One link's end. A process has one for its node of the launched job, and one for each spawned job.
#[derive(Default)]
pub struct Channel {
    pub frames: VecDeque<Bytes>,
    /// Whether its link has been told that there is no room, and so must be woken when there is.
    pub wants_room: bool,
}

/// This process's node of the launched job.
enum Launched {
    Absent,
    /// With the packets of nodes that have heard of the start before this one.
    Waiting {
        channel: u32,
        early: Vec<Message>,
    },
    Started {
        channel: u32,
        job: JobId,
    },
}

/// A process ends in these steps, so that `MPI_Finalize` finds no message on its way.
enum Shutdown {
    Open,
    /// Rank 0 stays here until no process needs it.
    Done,
    /// Each peer has been sent a synchronous message, whose match shows that it has had all others.
    LastSent,
    InBarrier(Transfer),
    Quiet,
}

pub struct Fabric {
    pub messenger: Messenger,
    pub channels: BTreeMap<u32, Channel>,
    newest: u32,
    launched: Launched,
    root: Option<Root>,
    /// Heartbeat periods since the root was last heard.
    silent: u32,
    shutdown: Shutdown,
}

impl Fabric {
    pub fn new(mpi: Mpi) -> Self {
        let root = (mpi.rank == ROOT).then(|| Root::new(mpi.size));
        let (messenger, channels) = (Messenger::new(mpi), BTreeMap::new());
        Self {
            messenger,
            channels,
            newest: 0,
            launched: Launched::Absent,
            root,
            silent: 0,
            shutdown: Shutdown::Open,
        }
    }

    /// Opens a channel, for this process's node of the launched job or for a spawned job.
    pub fn connect(&mut self, is_launched: bool) -> Result<u32, LinkError> {
        if !self.is_open() || is_launched && !matches!(self.launched, Launched::Absent) {
            return Err(LinkError::new("the cluster's MPI carries only one launched job"));
        }
        self.newest += 1;
        self.channels.insert(self.newest, Channel::default());
        if is_launched {
            self.launched = Launched::Waiting { channel: self.newest, early: Vec::new() };
        }
        Ok(self.newest)
    }

    pub fn close_channel(&mut self, channel: u32) -> Result<(), LinkError> {
        self.channels.remove(&channel);
        self.messenger.send(ROOT, Tag::ChannelClosed, channel.to_le_bytes().into())
    }

    pub fn send(&mut self, channel: u32, mut frame: Vec<u8>) -> Result<(), LinkError> {
        if let (Launched::Started { channel: launched, job }, Some(to)) =
            (&self.launched, address(&frame))
            && (*launched, *job) == (channel, to.job())
            && to.index() < self.messenger.mpi.size
        {
            return self.messenger.send(to.index(), Tag::Direct, frame);
        }
        frame.extend(channel.to_le_bytes());
        self.messenger.send(ROOT, Tag::ToSwitch, frame)
    }

    /// Advances what is being sent, and takes in one message. Returns whether there was one.
    pub fn advance(&mut self) -> Result<bool, LinkError> {
        self.messenger.flush()?;
        let Some(message) = self.messenger.receive()? else { return Ok(false) };
        if message.from == ROOT {
            self.silent = 0;
        }
        self.accept(message).map(|()| true)
    }

    fn accept(&mut self, mut message: Message) -> Result<(), LinkError> {
        let from = message.from;
        let mut channel = || {
            let channel =
                u32::from_le_bytes(*message.bytes.last_chunk().ok_or_else(|| foreign(from))?);
            message.bytes.truncate(message.bytes.len() - size_of::<u32>());
            Ok(channel)
        };
        let root = self.root.as_mut().and_then(|root| root.heard_from(from).then_some(root));
        match (message.tag, root) {
            (Tag::Direct, _) => self.accept_direct(message)?,
            (Tag::FromSwitch, _) => self.accept_from_switch(channel()?, message.bytes)?,
            (Tag::ToSwitch, Some(root)) => root.receive(from, channel()?, message.bytes),
            (Tag::ChannelClosed, Some(root)) => root.close_channel(from, channel()?),
            (Tag::Done, Some(root)) => root.remove(from, "has ended"),
            _ => {}
        }
        self.root.as_mut().map_or(Ok(()), |root| root.deliver(&mut self.messenger))
    }

    fn accept_direct(&mut self, mut message: Message) -> Result<(), LinkError> {
        match self.launched {
            Launched::Absent => {}
            Launched::Waiting { ref mut early, .. } => early.push(message),
            Launched::Started { channel, job } => {
                let header = message.bytes.first_chunk_mut::<PACKET_HEADER>();
                *header.ok_or_else(|| foreign(message.from))? =
                    source_header(job.node(message.from));
                self.deliver(channel, message.bytes);
            }
        }
        Ok(())
    }

    fn accept_from_switch(&mut self, channel: u32, frame: Vec<u8>) -> Result<(), LinkError> {
        let mut held = Vec::new();
        if let Launched::Waiting { channel: launched, early } = &mut self.launched
            && *launched == channel
            && let Ok((FromRelay::Start(identity), _)) = decode(&frame)
        {
            held = mem::take(early);
            self.launched = Launched::Started { channel, job: identity.node.job() };
        }
        self.deliver(channel, frame);
        held.into_iter().try_for_each(|message| self.accept_direct(message))
    }

    fn deliver(&mut self, channel: u32, frame: Vec<u8>) {
        if let Some(channel) = self.channels.get_mut(&channel) {
            channel.frames.push_back(self.messenger.buffers.lend(frame));
        }
    }

    /// Sends a heartbeat, and counts a period. Heartbeats go between the root and each process,
    /// rank 0 included.
    pub fn tick(&mut self) -> Result<(), LinkError> {
        self.silent += 1;
        if self.silent > MAX_MISSED_HEARTBEATS {
            let seconds = HEARTBEAT_TIMEOUT.as_secs();
            return Err(LinkError::new(format!("node {ROOT} has been silent for {seconds} s")));
        }
        match (&self.shutdown, &mut self.root) {
            (Shutdown::Open | Shutdown::Done, Some(root)) => {
                root.tick();
                root.deliver(&mut self.messenger)?;
                (0..self.messenger.mpi.size)
                    .try_for_each(|to| self.messenger.send(to, Tag::Heartbeat, Vec::new()))
            }
            (Shutdown::Open, None) => self.messenger.send(ROOT, Tag::Heartbeat, Vec::new()),
            _ => Ok(()),
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.shutdown, Shutdown::Open)
    }

    /// Begins to end, if it has not yet.
    pub fn close(&mut self) -> Result<(), LinkError> {
        if self.is_open() {
            self.shutdown = Shutdown::Done;
            self.messenger.send(ROOT, Tag::Done, Vec::new())?;
        }
        Ok(())
    }

    /// Takes the next step of ending if it can, and returns whether MPI may now be finalized.
    pub fn advance_shutdown(&mut self) -> Result<bool, LinkError> {
        match &mut self.shutdown {
            Shutdown::Done if !self.root.as_ref().is_some_and(Root::is_needed) => {
                if self.root.as_ref().is_some_and(|root| root.has_lost_process) {
                    return Err(LinkError::new("a node has been lost"));
                }
                self.messenger.send_last()?;
                self.shutdown = Shutdown::LastSent;
            }
            Shutdown::LastSent if self.messenger.is_idle() => {
                self.shutdown = Shutdown::InBarrier(self.messenger.mpi.barrier()?);
            }
            Shutdown::InBarrier(barrier) => {
                self.shutdown = match self.messenger.mpi.finish(barrier)? {
                    Some(_) => Shutdown::Quiet,
                    None => return Ok(false),
                };
            }
            _ => {}
        }
        Ok(matches!(self.shutdown, Shutdown::Quiet) && self.messenger.is_idle())
    }
}
