//! Transfers in a simulated job.
//!
//! A message's first packet goes through the modelled network, and so is matched in the order of its
//! arrival. A rendezvous is then held up for as long as its data would travel, and after that runs
//! as usual, through the mailboxes and in no modelled time.

use std::collections::VecDeque;

use super::mailbox::{Mailbox, Payload};
use super::packet::{DebugHeader, Packet, Rts};
use super::{Envelope, Step, TransferId, Transport};
use crate::buffer::Buffer;
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::finding::Site;
use crate::simulation::{self, Arrival, Message, Simulator};
use crate::{Place, Slot, WorkingSet};

const _: () = assert!(super::EAGER_LIMIT <= simulation::PAYLOAD_LIMIT);

#[derive(Default)]
pub struct SimulatedTransfers {
    /// When each receive was started, by its transfer.
    posted_at: Vec<u64>,
    /// Bulk data for which the network has no room yet: its transfer, ends and size, and since when it waits.
    waiting: VecDeque<(TransferId, [Slot; 2], u64, u64)>,
}

impl SimulatedTransfers {
    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add(self);
        set.add_first(&self.posted_at);
    }
}

pub(super) fn post(local: &Endpoint, peer: Slot, packet: &Packet, payload: &Buffer) -> bool {
    match packet {
        Packet::Eager(_) | Packet::Rts(..) => send(local, peer, None, packet, payload),
        _ => Mailbox::of(local, peer).post(local.slot, packet, payload),
    }
}

/// Sends a message's first packet through the modelled network.
#[cold]
pub(super) fn send(
    local: &Endpoint,
    peer: Slot,
    debug_header: Option<DebugHeader>,
    packet: &Packet,
    payload: &Buffer,
) -> bool {
    let simulator = local.simulator().expect("the job is simulated");
    let message = Message {
        packet: packet.encode(local.slot, payload.len() as u32, [0; 3]),
        debug_header: debug_header.map(|it| [it.site.0, it.call, it.hash]),
        payload_bytes: payload.len(),
    };
    let fill =
        |place: &Place| Buffer::plain(*place, payload.len()).copy_from(&*local.host, payload);
    simulator.send([local.slot, peer], message).inspect(fill).is_some()
}

impl Transport {
    #[cold]
    pub(super) fn note_receive(&mut self, simulator: Simulator, id: TransferId) {
        let posted_at = &mut self.simulated.get_or_insert_default().posted_at;
        posted_at.resize(posted_at.len().max(id + 1), 0);
        posted_at[id] = simulator.now();
    }

    /// Holds up a rendezvous that has matched. Its data starts once both sides are ready, so the
    /// latency has passed already if the receive came before the send.
    #[cold]
    pub(super) fn delay_rendezvous(&mut self, local: &Endpoint, id: TransferId, rts: Rts) {
        let transfer = &mut self.transfers[id];
        let bytes = transfer.buffer.len().min(rts.len.into());
        let ends = [transfer.send_info.from, local.slot];
        transfer.step = Step::InNetwork(Some(rts));
        let simulated = self.simulated.get_or_insert_default();
        simulated.waiting.push_back((id, ends, bytes, simulated.posted_at[id]));
        self.start_waiting(local);
    }

    /// Starts a transfer that moves nothing, and is done when so many bytes would have arrived.
    pub fn carry(&mut self, local: &Endpoint, ends: [Slot; 2], bytes: u64) -> Result<TransferId> {
        let now = local.simulator().expect("the job is simulated").now();
        let id = self.begin(Step::InNetwork(None), Buffer::EMPTY, local.slot, Envelope::NONE)?;
        self.transfers[id].sending = true;
        self.simulated.get_or_insert_default().waiting.push_back((id, ends, bytes, now));
        self.start_waiting(local);
        Ok(id)
    }

    fn start_waiting(&mut self, local: &Endpoint) {
        let simulator = local.simulator().expect("the job is simulated");
        let waiting = &mut self.simulated.get_or_insert_default().waiting;
        while let Some((id, ends, bytes, since)) =
            waiting.pop_front_if(|_| simulator.may_carry(local.slot))
        {
            simulator.carry(local.slot, id, ends, bytes, since);
        }
    }

    /// Handles what the modelled network has brought. True if there was anything.
    #[cold]
    pub(super) fn take_arrivals(&mut self, local: &Endpoint) -> bool {
        let Some(simulator) = local.simulator() else { return false };
        let has_arrival = simulator.has_arrival(local.slot);
        while simulator.has_arrival(local.slot) {
            simulator.take_arrival(local.slot, |arrival| match arrival {
                Arrival::Packet(Message { packet, debug_header, payload_bytes }, place) => {
                    let (packet, from, _) = Packet::decode(packet, &mut Default::default());
                    if let Some([site, call, hash]) = debug_header {
                        self.debug_headers
                            .insert(from, DebugHeader { site: Site(site), call, hash });
                    }
                    let payload = Buffer::plain(place, payload_bytes);
                    self.handle(local, packet, from, &Payload::Ring([payload, Buffer::EMPTY]));
                }
                Arrival::Bulk(id) => {
                    match self.transfers[id].step {
                        Step::InNetwork(Some(rts)) => self.start_rendezvous(local, id, rts),
                        _ => self.end(local, id, Step::Done),
                    }
                    self.start_waiting(local);
                }
            });
        }
        has_arrival
    }
}
