//! Ordered messages between the processes, by nonblocking MPI calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::library::{Mpi, SHORT_LIMIT, Transfer};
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
    /// The length of the sender's next message, which is past [`SHORT_LIMIT`].
    LongFollows,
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
        if bytes.len() > SHORT_LIMIT {
            self.send(to, Tag::LongFollows, (bytes.len() as u32).to_le_bytes().into())?;
        }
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
        let (from, tag, bytes) = loop {
            if let Some((transfer, bytes)) = next_finished(&mut self.mpi, &mut self.receiving)? {
                break (transfer.peer, transfer.tag, bytes);
            }
            let Some((from, tag, short)) = self.mpi.receive_short()? else { return Ok(None) };
            let transfer = if tag == Tag::LongFollows as i32 {
                let length =
                    u32::from_le_bytes(short.try_into().map_err(|_| foreign(from))?) as usize;
                self.mpi.receive(from, self.buffers.take(length), length)?
            } else {
                let mut bytes = self.buffers.take(short.len());
                short.clone_into(&mut bytes);
                if !self.receiving.contains_key(&from) {
                    break (from, tag, bytes);
                }
                Transfer::ended(from, tag, bytes)
            };
            self.receiving.entry(from).or_default().push_back(transfer);
        };
        let tag = TAGS.into_iter().find(|&it| tag == it as i32).ok_or_else(|| foreign(from))?;
        if tag != Tag::Heartbeat {
            self.active = None;
        }
        Ok(Some(Message { from, tag, bytes }))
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
