//! Ordered messages between the processes, by nonblocking MPI calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::library::{Mpi, Transfer};
use crate::cluster::LinkError;
use crate::cluster::buffers::Buffers;
use crate::cluster::link::UNWRITTEN_LIMIT;

/// The MPI tag of a message. One that concerns a channel ends with that channel's number.
#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    /// A packet between two nodes of the launched job.
    Direct,
    /// A channel's frame for the switch.
    ToSwitch,
    /// The switch's frame for a channel.
    FromSwitch,
    /// A channel has closed.
    ChannelClosed,
    /// The sender is alive.
    Heartbeat,
    /// The sender needs the switch no longer.
    Done,
    /// The sender's last message to this process.
    Last,
}

const TAGS: [Tag; 7] = [
    Tag::Direct,
    Tag::ToSwitch,
    Tag::FromSwitch,
    Tag::ChannelClosed,
    Tag::Heartbeat,
    Tag::Done,
    Tag::Last,
];

/// What a message in flight counts for besides its bytes, so that their number is bounded too.
const OVERHEAD: usize = 1 << 10;

pub struct Message {
    pub from: u32,
    pub tag: Tag,
    pub bytes: Vec<u8>,
}

/// For each peer that has any, the oldest first.
type Transfers = BTreeMap<u32, VecDeque<Transfer>>;

pub struct Messenger {
    pub mpi: Mpi,
    pub buffers: Buffers,
    /// When anything but a heartbeat last came or went. `None` means since the clock was last read,
    /// which a short message has no time for.
    active: Option<Instant>,
    sending: Transfers,
    receiving: Transfers,
    unwritten: usize,
    destinations: BTreeSet<u32>,
}

impl Messenger {
    pub fn new(mpi: Mpi) -> Self {
        let (buffers, sending, receiving, destinations) = Default::default();
        Self { mpi, buffers, active: None, sending, receiving, unwritten: 0, destinations }
    }

    pub fn send(&mut self, to: u32, tag: Tag, bytes: Vec<u8>) -> Result<(), LinkError> {
        let cost = bytes.len() + OVERHEAD;
        let mut transfer = self.mpi.send(to, tag as i32, bytes, tag == Tag::Last)?;
        self.destinations.insert(to);
        if let Some(bytes) = self.mpi.finish(&mut transfer)? {
            self.buffers.put(bytes);
        } else {
            self.unwritten += cost;
            self.sending.entry(to).or_default().push_back(transfer);
        }
        if tag != Tag::Heartbeat {
            self.active = None;
        }
        Ok(())
    }

    /// For how long only heartbeats have come and gone.
    pub fn quiet_time(&mut self) -> Duration {
        self.active.get_or_insert_with(Instant::now).elapsed()
    }

    pub fn is_flushed(&self) -> bool {
        self.sending.is_empty()
    }

    /// Sends the last messages. Once they have gone, the peers have seen all earlier ones.
    pub fn send_last(&mut self) -> Result<(), LinkError> {
        self.destinations
            .clone()
            .into_iter()
            .try_for_each(|to| self.send(to, Tag::Last, Vec::new()))
    }

    pub fn has_room(&self) -> bool {
        self.unwritten < UNWRITTEN_LIMIT
    }

    pub fn is_idle(&self) -> bool {
        self.sending.is_empty() && self.receiving.is_empty()
    }

    /// Advances what is being sent.
    pub fn flush(&mut self) -> Result<(), LinkError> {
        while let Some((transfer, bytes)) = next_finished(&mut self.mpi, &mut self.sending)? {
            self.unwritten -= bytes.len() + OVERHEAD;
            self.buffers.put(bytes);
            if transfer.tag != Tag::Heartbeat as i32 {
                self.active = None;
            }
        }
        Ok(())
    }

    pub fn receive(&mut self) -> Result<Option<Message>, LinkError> {
        let (transfer, bytes) = loop {
            if let Some(finished) = next_finished(&mut self.mpi, &mut self.receiving)? {
                break finished;
            }
            let Some(mut transfer) = self.mpi.receive(|length| self.buffers.take(length))? else {
                return Ok(None);
            };
            if !self.receiving.contains_key(&transfer.peer)
                && let Some(bytes) = self.mpi.finish(&mut transfer)?
            {
                break (transfer, bytes);
            }
            self.receiving.entry(transfer.peer).or_default().push_back(transfer);
        };
        let tag = TAGS.into_iter().find(|&tag| transfer.tag == tag as i32);
        let tag = tag.ok_or_else(|| foreign(transfer.peer))?;
        if tag != Tag::Heartbeat {
            self.active = None;
        }
        Ok(Some(Message { from: transfer.peer, tag, bytes }))
    }
}

pub fn foreign(peer: u32) -> LinkError {
    LinkError::new(format!("MPI rank {peer} is not a node of this release of rmpi-wasm"))
}

fn next_finished(
    mpi: &mut Mpi,
    transfers: &mut Transfers,
) -> Result<Option<(Transfer, Vec<u8>)>, LinkError> {
    for (&peer, queue) in transfers.iter_mut() {
        if let Some(bytes) = mpi.finish(&mut queue[0])? {
            let transfer = queue.pop_front();
            if queue.is_empty() {
                transfers.remove(&peer);
            }
            return Ok(transfer.zip(Some(bytes)));
        }
    }
    Ok(None)
}
