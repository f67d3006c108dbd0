//! The agent's packets for its ranks, which wait here while a rank's mailbox is full.

use std::collections::VecDeque;

use rmpi_wire::encode;
use rustc_hash::FxHashMap;

use crate::buffer::Buffer;
use crate::endpoint::Endpoint;
use crate::node::Process;
use crate::query::AgentEvent;
use crate::transport::{Mailbox, PAYLOAD_LIMIT, Packet};
use crate::{Slot, sleep};

/// With this many bytes waiting for one rank, its senders are told to use rendezvous.
const CONGESTED: u64 = 8 << 20;
/// With this much waiting for all, other nodes get no more credit.
const LIMIT: u64 = 64 << 20;

struct QueuedPacket {
    from: Process,
    packet: Packet,
    payload: Vec<u8>,
}

impl QueuedPacket {
    fn cost(&self) -> u64 {
        (size_of::<Self>() + self.payload.len()) as u64
    }
}

#[derive(Default)]
struct Queue {
    packets: VecDeque<QueuedPacket>,
    bytes: u64,
    /// The mailbox's head at the last attempt. There is no use in trying again until it has moved.
    tried_at: Option<u64>,
}

#[derive(Default)]
pub struct Backlog {
    queues: FxHashMap<Slot, Queue>,
    bytes: u64,
}

fn try_post(local: &Endpoint, to: Slot, from: Process, packet: &Packet, payload: &[u8]) -> bool {
    let fill = |part: &Buffer, at: u64| {
        part.write(&*local.host, 0, &payload[at as usize..][..part.len() as usize]);
    };
    Mailbox::of(local, to).post_for_remote(from, local.slot, packet, payload.len() as u64, fill)
}

impl Backlog {
    /// The payload is at most [`PAYLOAD_LIMIT`] bytes long.
    pub fn post(
        &mut self,
        local: &Endpoint,
        to: Slot,
        from: Process,
        packet: Packet,
        payload: &[u8],
    ) {
        if self.queues.contains_key(&to) || !try_post(local, to, from, &packet, payload) {
            let queued = QueuedPacket { from, packet, payload: payload.into() };
            let queue = self.queues.entry(to).or_default();
            queue.bytes += queued.cost();
            self.bytes += queued.cost();
            queue.packets.push_back(queued);
        }
    }

    pub fn send_event(&mut self, local: &Endpoint, to: Slot, event: &AgentEvent, data: &[u8]) {
        let mut control = encode(event, Vec::with_capacity(data.len() + 16));
        control.extend_from_slice(data);
        let mut pieces = control.chunks(PAYLOAD_LIMIT as usize).peekable();
        while let Some(piece) = pieces.next() {
            let packet = Packet::Control { last: pieces.peek().is_none() };
            self.post(local, to, local.process(), packet, piece);
        }
    }

    pub fn flush(&mut self, local: &Endpoint) {
        self.queues.retain(|&to, queue| {
            queue.tried_at = Some(Mailbox::of(local, to).head());
            let has_left = sleep::has_left(&*local.host, &local.map, to);
            while let Some(queued) = queue.packets.pop_front_if(|queued| {
                has_left || try_post(local, to, queued.from, &queued.packet, &queued.payload)
            }) {
                queue.bytes -= queued.cost();
                self.bytes -= queued.cost();
            }
            !queue.packets.is_empty()
        });
    }

    pub fn has_room(&self, local: &Endpoint) -> bool {
        self.queues.iter().any(|(&to, queue)| queue.tried_at != Some(Mailbox::of(local, to).head()))
    }

    pub fn full_ranks(&self) -> impl Iterator<Item = Slot> {
        self.queues.keys().copied()
    }

    pub fn is_congested(&self, slot: Slot) -> bool {
        self.queues.get(&slot).is_some_and(|queue| queue.bytes >= CONGESTED)
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= LIMIT
    }

    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }
}
