//! What flows stand for, and how a rank learns that one has arrived.
//!
//! A *packet* travels with its payload. *Bulk* data, of a rendezvous or a one-sided access, only has
//! its time counted: the rank that asks for that copies the bytes itself when it is told. Each rank
//! has a fixed room for both, and waits for it as it would for a socket's buffer.

use super::flows::{Lane, flow};
use super::pools::{self, BULK, PACKETS, Pool};
use super::{Fields, Simulator, rank};
use crate::arena::sleep;
use crate::{Place, Slot};

/// What travels of a message, besides its payload.
pub struct Message {
    /// As a mailbox cell holds it.
    pub packet: [u64; 7],
    pub debug_header: Option<[u32; 3]>,
    pub payload_bytes: u64,
}

/// What follows a flow's own fields.
pub(super) mod cargo {
    use super::flow;

    /// The rank that is told of its arrival.
    pub const TOLD: u64 = flow::FIELDS;
    /// For bulk data, one more than the number that it was given; for a packet 0.
    pub const NUMBER: u64 = TOLD + 1;
    pub const PAYLOAD_BYTES: u64 = TOLD + 2;
    pub const PAYLOAD: u64 = TOLD + 3;
    pub const HAS_DEBUG_HEADER: u64 = TOLD + 4;
    pub const DEBUG_HEADER: u64 = TOLD + 5;
    pub const PACKET: u64 = DEBUG_HEADER + 3;
    pub const FIELDS: u64 = PACKET + 7;
}

/// Among a rank's `MESSAGES`, after its counts of the pools' items. The first counts the times that the
/// rank has lacked room for a packet or got it back, and is odd in between.
const SHORTAGES: u64 = pools::COUNT;
/// The flows that have arrived for the rank.
const FIRST_ARRIVED: u64 = SHORTAGES + 1;
const LAST_ARRIVED: u64 = SHORTAGES + 2;

/// What has arrived for a rank.
pub enum Arrival {
    /// With the place of its payload, which is valid only while the arrival is handled.
    Packet(Message, Place),
    /// The bulk data that was given this number.
    Bulk(usize),
}

impl<'a> Simulator<'a> {
    fn messages(self, slot: Slot) -> Fields<'a> {
        self.rank(slot).part(rank::MESSAGES)
    }

    /// Sends a packet, and gives the place for its payload. `None` if the sender has no room, and is to
    /// be woken when its [`room_mark`](Self::room_mark) has changed.
    pub fn send(self, [from, to]: [Slot; 2], message: Message) -> Option<Place> {
        let Message { packet, debug_header, payload_bytes } = message;
        let pool = Pool::for_payload(payload_bytes);
        if !self.has_room(from, PACKETS) || !self.has_room(from, pool) {
            self.messages(from).set(SHORTAGES, self.messages(from).get(SHORTAGES) | 1);
            return None;
        }
        let (it, item) = (self.allocate(from, PACKETS), self.allocate(from, pool));
        it.set(cargo::TOLD, to.into());
        it.set(cargo::NUMBER, 0);
        it.set(cargo::PAYLOAD_BYTES, payload_bytes);
        it.set(cargo::PAYLOAD, item.address);
        it.set(cargo::HAS_DEBUG_HEADER, debug_header.is_some().into());
        let header = debug_header.unwrap_or_default().map(u64::from);
        (cargo::DEBUG_HEADER..).zip(header).for_each(|(field, word)| it.set(field, word));
        (cargo::PACKET..).zip(packet).for_each(|(field, word)| it.set(field, word));
        let due = self.now() + self.cluster.cost_between(from, to).latency;
        self.start_flow(it, [from, to], Lane::Messages, payload_bytes, due);
        Some(Place::arena(item.address))
    }

    /// A number that changes when a sender that has lacked room has some again.
    pub fn room_mark(self, slot: Slot) -> u64 {
        self.messages(slot).get(SHORTAGES) / 2
    }

    /// Whether a rank may [`carry`](Self::carry) more. If not, it may after its next bulk arrival.
    pub fn may_carry(self, slot: Slot) -> bool {
        self.has_room(slot, BULK)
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
        let messages = self.messages(told);
        it.set(flow::NEXT, 0);
        match messages.follow(FIRST_ARRIVED).and(messages.follow(LAST_ARRIVED)) {
            Some(last) => last.set(flow::NEXT, it.address),
            None => messages.set(FIRST_ARRIVED, it.address),
        }
        messages.set(LAST_ARRIVED, it.address);
        sleep::wake(self.whole.arena, self.map, told);
    }

    pub fn has_arrival(self, slot: Slot) -> bool {
        self.messages(slot).get(FIRST_ARRIVED) != 0
    }

    /// Has the rank's first arrival handled, if it has one.
    pub fn take_arrival(self, slot: Slot, handle: impl FnOnce(Arrival)) {
        let Some(it) = self.messages(slot).follow(FIRST_ARRIVED) else { return };
        self.messages(slot).set(FIRST_ARRIVED, it.get(flow::NEXT));
        if let Some(number) = it.get(cargo::NUMBER).checked_sub(1) {
            self.free(slot, BULK, it);
            return handle(Arrival::Bulk(number as usize));
        }
        let (from, bytes) = (it.get(flow::FROM) as Slot, it.get(cargo::PAYLOAD_BYTES));
        let packet = std::array::from_fn(|word| it.get(cargo::PACKET + word as u64));
        let item = it.follow(cargo::PAYLOAD).expect("every packet has room for a payload");
        let header = std::array::from_fn(|word| it.get(cargo::DEBUG_HEADER + word as u64) as u32);
        let debug_header = (it.get(cargo::HAS_DEBUG_HEADER) == 1).then_some(header);
        let message = Message { packet, debug_header, payload_bytes: bytes };
        handle(Arrival::Packet(message, Place::arena(item.address)));
        self.free(from, Pool::for_payload(bytes), item);
        self.free(from, PACKETS, it);
        // Waiting until half is free lets the sender go on in long runs.
        if self.messages(from).get(SHORTAGES) % 2 == 1
            && self.has_half_of_its_room_for_packets(from)
        {
            self.messages(from).add(SHORTAGES, 1);
            sleep::wake(self.whole.arena, self.map, from);
        }
    }
}
