//! Where a trace is kept: rings in the arena, which outlive a rank however it ends.

use serde::{Deserialize, Serialize};

use super::{CallId, Schedule, Site};
use crate::{Memory, Node, Place, Slot};

/// A job keeps about this many of its latest calls, and as many links.
const KEPT: u32 = 1 << 18;
/// But each rank keeps at least this many.
const KEPT_EACH: u32 = 256;
/// The most pairs of site and kind of call that a rank's profile tells apart.
pub(super) const TOTALS: u32 = 2048;

/// A larger job's traffic is not counted, since that takes time and room for each pair of ranks.
const MOST_RANKS_FOR_TRAFFIC: u32 = 256;

/// One call, or a run of polls.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// Where it was made.
    pub site: Site,
    /// Its kind.
    pub call: CallId,
    /// The rank's thread that made it.
    pub thread: u32,
    /// Seconds since the job began.
    pub start: f64,
    /// The same, when it was last seen.
    pub end: f64,
    /// Whether it was blocked then.
    pub blocked: bool,
    /// How many calls it stands for.
    pub calls: u32,
    /// The destination, source, target or root, in `MPI_COMM_WORLD`.
    pub peer: Option<u32>,
    /// The message's tag.
    pub tag: Option<i32>,
    /// The bytes that it sent and received.
    pub bytes: u64,
}

/// What a [`Link`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LinkKind {
    /// A message, from its send to the call that completed its receive.
    Message,
    /// A put, from origin to target.
    Put,
    /// A get, from origin to target.
    Get,
    /// An atomic update, from origin to target.
    Update,
}

/// Data that has passed between two ranks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Link {
    /// Its kind.
    pub kind: LinkKind,
    /// The number of the call on the rank that keeps the link: the receiver, or the origin.
    pub call: u32,
    /// The sender, or the target.
    pub peer: u32,
    /// The number of the sender's call.
    pub peer_call: u32,
    /// Its size.
    pub bytes: u64,
}

/// The sums over all calls of one kind at one site.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Total {
    /// Where they were made.
    pub site: Site,
    /// Their kind.
    pub call: CallId,
    /// How many there were.
    pub calls: u64,
    /// How long they took.
    pub seconds: f64,
    /// For how much of that they were blocked, or polled in vain.
    pub waited: f64,
    /// What they sent and received.
    pub bytes: u64,
}

/// The sums over all that a rank has sent to one peer, and over all that it has got from its windows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PeerTraffic {
    /// How many transfers there were, and their bytes.
    pub sent: [u64; 2],
    /// The same.
    pub got: [u64; 2],
}

/// All that is kept of one rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RankTrace {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// When the trace was read, on the clock of its records.
    pub end: f64,
    /// The most threads that the rank has had.
    pub threads: u32,
    /// How many records have made way for later ones.
    pub dropped: u64,
    /// The rest, in order. Their numbers go on from `dropped`, and wrap.
    pub records: Vec<Record>,
    /// The latest links.
    pub links: Vec<Link>,
    /// The sums over all calls, dropped or not.
    pub totals: Vec<Total>,
    /// For each rank of the job.
    pub traffic: Vec<PeerTraffic>,
}

/// What a ring holds. Each item takes [`WORDS`] words.
pub(super) trait Item: Sized {
    /// Which of a rank's rings it is in.
    const RING: u64;
    fn encode(&self) -> [u64; WORDS];
    fn decode(words: [u64; WORDS]) -> Self;
}

const WORDS: usize = 6;
const ITEM_BYTES: u64 = 8 * WORDS as u64;

fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

impl Item for Record {
    const RING: u64 = 0;

    fn encode(&self) -> [u64; WORDS] {
        [
            pair(self.site.0, self.thread << 16 | u32::from(self.call.0)),
            self.start.to_bits(),
            self.end.to_bits(),
            pair(self.blocked.into(), self.calls),
            pair(self.peer.unwrap_or(u32::MAX), self.tag.unwrap_or(-1) as u32),
            self.bytes,
        ]
    }

    fn decode([origin, start, end, state, envelope, bytes]: [u64; WORDS]) -> Self {
        let [[site, call], [blocked, calls], [peer, tag]] = [origin, state, envelope].map(halves);
        Self {
            site: Site(site),
            call: CallId(call as u16),
            thread: call >> 16,
            start: f64::from_bits(start),
            end: f64::from_bits(end),
            blocked: blocked != 0,
            calls,
            peer: (peer != u32::MAX).then_some(peer),
            tag: i32::try_from(tag).ok(),
            bytes,
        }
    }
}

impl Item for Link {
    const RING: u64 = 1;

    fn encode(&self) -> [u64; WORDS] {
        [self.kind as u64, self.call.into(), self.peer.into(), self.peer_call.into(), self.bytes, 0]
    }

    fn decode([kind, call, peer, peer_call, bytes, _]: [u64; WORDS]) -> Self {
        use LinkKind::*;
        let [call, peer, peer_call] = [call, peer, peer_call].map(|word| word as u32);
        Self { kind: [Message, Put, Get, Update][kind as usize % 4], call, peer, peer_call, bytes }
    }
}

impl Item for Total {
    const RING: u64 = 2;

    fn encode(&self) -> [u64; WORDS] {
        let [seconds, waited] = [self.seconds, self.waited].map(f64::to_bits);
        [self.site.0.into(), self.call.0.into(), self.calls, seconds, self.bytes, waited]
    }

    fn decode([site, call, calls, seconds, bytes, waited]: [u64; WORDS]) -> Self {
        let [seconds, waited] = [seconds, waited].map(f64::from_bits);
        let (site, call) = (Site(site as u32), CallId(call as u16));
        Self { site, call, calls, seconds, waited, bytes }
    }
}

impl Item for PeerTraffic {
    const RING: u64 = 3;

    fn encode(&self) -> [u64; WORDS] {
        [self.sent[0], self.sent[1], self.got[0], self.got[1], 0, 0]
    }

    fn decode(words: [u64; WORDS]) -> Self {
        Self { sent: [words[0], words[1]], got: [words[2], words[3]] }
    }
}

/// The rings of a node's ranks. Each starts with the count of all that it has ever held, which in
/// the ring of records is followed by the number of threads.
#[derive(Clone, Copy, Debug)]
pub struct TraceBuffer {
    start: u64,
    ranks: u32,
    first_rank: u32,
    kept: u64,
    /// For how many peers each rank counts its traffic.
    pub(super) peers: u32,
    /// The word that holds the modelled time of a simulated job, and for any other the time skipped.
    clock: Place,
    is_simulated: bool,
}

impl TraceBuffer {
    pub(super) fn new(node: &Node, start: u64) -> Self {
        let kept = (KEPT / node.world_size).max(KEPT_EACH).into();
        let peers = if node.world_size <= MOST_RANKS_FOR_TRAFFIC { node.world_size } else { 0 };
        let modelled = node.simulation().map(|simulation| simulation.time_word());
        let (clock, is_simulated) =
            (Place::arena(modelled.unwrap_or(Schedule::skipped(node))), modelled.is_some());
        Self {
            start,
            ranks: node.ranks,
            first_rank: node.first_rank,
            kept,
            peers,
            clock,
            is_simulated,
        }
    }

    /// The time of the trace at this real one. With a seed a sleep takes no real time, but it shows.
    pub(super) fn time(&self, memory: &dyn Memory, now: f64) -> f64 {
        let mut nanoseconds = [0; 8];
        memory.read(self.clock, &mut nanoseconds);
        u64::from_le_bytes(nanoseconds) as f64 / 1e9 + if self.is_simulated { 0.0 } else { now }
    }

    pub(super) fn end(&self) -> u64 {
        self.ring::<Record>(self.ranks).0.offset
    }

    /// Where a ring starts, and how many items it holds.
    fn ring<T: Item>(&self, slot: Slot) -> (Place, u64) {
        let rooms = [self.kept, self.kept, TOTALS.into(), self.peers.into()];
        let bytes = |rooms: &[u64]| rooms.iter().map(|room| (1 + room) * ITEM_BYTES).sum::<u64>();
        let before = u64::from(slot) * bytes(&rooms) + bytes(&rooms[..T::RING as usize]);
        (Place::arena(self.start + before), rooms[T::RING as usize])
    }

    fn place<T: Item>(&self, slot: Slot, number: u64) -> Place {
        let (start, room) = self.ring::<T>(slot);
        start.shifted(((1 + number % room) * ITEM_BYTES) as i64)
    }

    /// Writes item `number` of a ring that has had `count` items in all.
    pub(super) fn write<T: Item>(
        &self,
        memory: &dyn Memory,
        slot: Slot,
        (number, count): (u64, u64),
        item: &T,
    ) {
        let (start, room) = self.ring::<T>(slot);
        // While one thread was blocked, the calls of others may have taken the place of its own.
        if count.saturating_sub(number) <= room {
            let bytes = item.encode().map(u64::to_le_bytes);
            memory.write(self.place::<T>(slot, number), bytes.as_flattened());
        }
        memory.write(start, &count.to_le_bytes());
    }

    fn threads_place(&self, slot: Slot) -> Place {
        self.ring::<Record>(slot).0.shifted(8)
    }

    pub(super) fn write_threads(&self, memory: &dyn Memory, slot: Slot, threads: u32) {
        memory.write(self.threads_place(slot), &threads.to_le_bytes());
    }

    /// How many items have been dropped, and the others.
    fn items<T: Item>(&self, memory: &dyn Memory, slot: Slot) -> (u64, Vec<T>) {
        let words = |place| {
            let mut bytes = [[0; 8]; WORDS];
            memory.read(place, bytes.as_flattened_mut());
            bytes.map(u64::from_le_bytes)
        };
        let (start, room) = self.ring::<T>(slot);
        let count = words(start)[0];
        let dropped = count.saturating_sub(room);
        let item = |number| T::decode(words(self.place::<T>(slot, number)));
        (dropped, (dropped..count).map(item).collect())
    }

    /// What the node's ranks have written by `now`, with times that count from `began`.
    pub fn read(&self, memory: &dyn Memory, began: f64, now: f64) -> Vec<RankTrace> {
        let began = if self.is_simulated { 0.0 } else { began };
        let log = |slot| {
            let (dropped, mut records) = self.items::<Record>(memory, slot);
            records
                .iter_mut()
                .for_each(|it| (it.start, it.end) = (it.start - began, it.end - began));
            let (links, totals) = (self.items(memory, slot).1, self.items(memory, slot).1);
            let mut threads = [0; 4];
            memory.read(self.threads_place(slot), &mut threads);
            RankTrace {
                rank: self.first_rank + slot,
                threads: u32::from_le_bytes(threads).max(1),
                end: self.time(memory, now) - began,
                dropped,
                records,
                links,
                totals,
                traffic: self.items(memory, slot).1,
            }
        };
        (0..self.ranks).map(log).collect()
    }
}
