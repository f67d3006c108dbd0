//! What flows stand for, and how a rank learns that one has arrived.
//!
//! A *packet* travels with its payload. *Bulk* data, of a rendezvous or a one-sided access, only has
//! its time counted: the rank that asks for that copies the bytes itself when it is told. Each rank
//! has pools of a fixed size for both, and waits for room as it would for a socket's buffer.

use super::flows::{Lane, flow};
use super::{Fields, Simulator, rank, sections};
use crate::arena::sleep;
use crate::{Memory, Place, Slot};

/// A packet as a mailbox cell holds it.
pub type PacketWords = [u64; 7];

/// What follows a flow's own fields.
mod cargo {
    use super::flow;

    /// The rank that is told of its arrival.
    pub const TOLD: u64 = flow::FIELDS;
    /// For bulk data, one more than the number that it was given; for a packet 0.
    pub const NUMBER: u64 = TOLD + 1;
    pub const PAYLOAD_BYTES: u64 = TOLD + 2;
    pub const FIRST_BLOCK: u64 = TOLD + 3;
    pub const PACKET: u64 = TOLD + 4;
    pub const FIELDS: u64 = PACKET + 7;
}

/// A payload is a chain of blocks. Each starts with a pointer to the next.
const BLOCK_FIELDS: u64 = 65;
const BLOCK_BYTES: usize = 8 * (BLOCK_FIELDS as usize - 1);

/// One of a rank's pools of equal items. A free item points to the next with the field `FREE_LINK`.
#[derive(Clone, Copy)]
struct Pool {
    /// Among the rank's: the first of three fields.
    state: u64,
    /// Where its items start in the rank's share, and their number and size.
    start: u64,
    items: u64,
    fields: u64,
}

const FREE_LINK: u64 = 1;
const FIRST_FREE: u64 = 0;
const EVER_USED: u64 = 1;
const IN_USE: u64 = 2;

const PACKETS: Pool = Pool { state: 0, start: 0, items: 1024, fields: cargo::FIELDS };
const BULK: Pool = Pool { state: 3, start: PACKETS.end(), ..PACKETS };
const BLOCKS: Pool = Pool { state: 6, start: BULK.end(), items: 2048, fields: BLOCK_FIELDS };
/// Counts the times that the rank has lacked room for a packet or got it back, and is odd in between.
const SHORTAGES: u64 = 9;
/// The flows that have arrived for the rank.
const FIRST_ARRIVED: u64 = 10;
const LAST_ARRIVED: u64 = 11;

pub const MOST_FLOWS: u64 = PACKETS.items + BULK.items;
pub const POOL_FIELDS: u64 = BLOCKS.end();

impl Pool {
    const fn end(self) -> u64 {
        self.start + self.items * self.fields
    }
}

/// What has arrived for a rank.
pub enum Arrival {
    /// With its payload.
    Packet(PacketWords, Vec<u8>),
    /// The bulk data that was given this number.
    Bulk(usize),
}

impl<'a> Simulator<'a> {
    fn pools(self, slot: Slot) -> Fields<'a> {
        self.rank(slot).part(rank::POOLS)
    }

    fn room(self, slot: Slot, pool: Pool) -> u64 {
        pool.items - self.pools(slot).get(pool.state + IN_USE)
    }

    fn allocate(self, slot: Slot, pool: Pool) -> Fields<'a> {
        let state = self.pools(slot).part(pool.state);
        state.add(IN_USE, 1);
        if let Some(item) = state.follow(FIRST_FREE) {
            state.set(FIRST_FREE, item.get(FREE_LINK));
            return item;
        }
        let share = sections(self.map)[2] + u64::from(slot) * POOL_FIELDS;
        self.whole.part(share + pool.start + (state.add(EVER_USED, 1) - 1) * pool.fields)
    }

    fn free(self, slot: Slot, pool: Pool, item: Fields) {
        let state = self.pools(slot).part(pool.state);
        state.add(IN_USE, -1);
        item.set(FREE_LINK, state.get(FIRST_FREE));
        state.set(FIRST_FREE, item.address);
    }

    /// Sends a packet. False if the sender has no room, and is to be woken when its
    /// [`room_mark`](Self::room_mark) has changed.
    pub fn send(
        self,
        memory: &dyn Memory,
        [from, to]: [Slot; 2],
        packet: PacketWords,
        payload: &[u8],
    ) -> bool {
        let blocks = payload.len().div_ceil(BLOCK_BYTES) as u64;
        if self.room(from, PACKETS) == 0 || self.room(from, BLOCKS) < blocks {
            self.pools(from).set(SHORTAGES, self.pools(from).get(SHORTAGES) | 1);
            return false;
        }
        let (it, len) = (self.allocate(from, PACKETS), payload.len() as u64);
        it.set(cargo::TOLD, to.into());
        it.set(cargo::NUMBER, 0);
        it.set(cargo::PAYLOAD_BYTES, len);
        (cargo::PACKET..).zip(packet).for_each(|(field, word)| it.set(field, word));
        let mut pointer = it.part(cargo::FIRST_BLOCK);
        for bytes in payload.chunks(BLOCK_BYTES) {
            let block = self.allocate(from, BLOCKS);
            memory.write(Place::arena(block.part(1).address), bytes);
            pointer.set(0, block.address);
            pointer = block;
        }
        let due = self.now() + self.cluster.cost_between(from, to).latency;
        self.start_flow(it, [from, to], Lane::Messages, len, due);
        true
    }

    /// A number that changes when a sender that has lacked room has some again.
    pub fn room_mark(self, slot: Slot) -> u64 {
        self.pools(slot).get(SHORTAGES) / 2
    }

    /// Whether a rank may [`carry`](Self::carry) more. If not, it may after its next bulk arrival.
    pub fn may_carry(self, slot: Slot) -> bool {
        self.room(slot, BULK) > 0
    }

    /// Counts the time of bulk data for the rank `told`. Its latency began to pass at the time `since`.
    pub fn carry(self, told: Slot, number: usize, [from, to]: [Slot; 2], bytes: u64, since: u64) {
        let it = self.allocate(told, BULK);
        it.set(cargo::TOLD, told.into());
        it.set(cargo::NUMBER, number as u64 + 1);
        let due = self.now().max(since + self.cluster.cost_between(from, to).latency);
        self.start_flow(it, [from, to], Lane::Bulk, bytes, due);
    }

    /// Adds a flow that has ended to its rank's arrivals.
    pub(super) fn deliver(self, it: Fields) {
        let told = it.get(cargo::TOLD) as Slot;
        let pools = self.pools(told);
        it.set(flow::NEXT, 0);
        match pools.follow(FIRST_ARRIVED).and(pools.follow(LAST_ARRIVED)) {
            Some(last) => last.set(flow::NEXT, it.address),
            None => pools.set(FIRST_ARRIVED, it.address),
        }
        pools.set(LAST_ARRIVED, it.address);
        sleep::wake(self.whole.arena, self.map, told);
    }

    pub fn has_arrival(self, slot: Slot) -> bool {
        self.pools(slot).get(FIRST_ARRIVED) != 0
    }

    pub fn take_arrival(self, memory: &dyn Memory, slot: Slot) -> Option<Arrival> {
        let it = self.pools(slot).follow(FIRST_ARRIVED)?;
        self.pools(slot).set(FIRST_ARRIVED, it.get(flow::NEXT));
        if let Some(number) = it.get(cargo::NUMBER).checked_sub(1) {
            self.free(slot, BULK, it);
            return Some(Arrival::Bulk(number as usize));
        }
        let from = it.get(flow::FROM) as Slot;
        let packet = std::array::from_fn(|word| it.get(cargo::PACKET + word as u64));
        let mut payload = vec![0; it.get(cargo::PAYLOAD_BYTES) as usize];
        let mut pointer = it.part(cargo::FIRST_BLOCK);
        for bytes in payload.chunks_mut(BLOCK_BYTES) {
            pointer = pointer.follow(0).expect("the chain holds the whole payload");
            memory.read(Place::arena(pointer.part(1).address), bytes);
            self.free(from, BLOCKS, pointer);
        }
        self.free(from, PACKETS, it);
        // Waiting until half is free lets the sender go on in long runs.
        let is_half_free = |pool: Pool| self.room(from, pool) >= pool.items / 2;
        if self.pools(from).get(SHORTAGES) % 2 == 1 && is_half_free(PACKETS) && is_half_free(BLOCKS)
        {
            self.pools(from).add(SHORTAGES, 1);
            sleep::wake(self.whole.arena, self.map, from);
        }
        Some(Arrival::Packet(packet, payload))
    }
}
