//! Messages between nodes. The agent takes the far end's part in each transfer, so no address and
//! no number of a rank's engine is ever taken from the network.

use std::collections::VecDeque;

use rmpi_wire::{JobId, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Agent;
use super::message::{Envelope, Message, Step};
use super::peers::Stream;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::node::{Process, SLOT_LIMIT};
use crate::rank::Rank;
use crate::transport::{EAGER_LIMIT, Label, Offer, PAYLOAD_LIMIT, Packet, Payload, Ticket};
use crate::{Slot, abi};

/// The most offers from other nodes that may wait for their receives.
const OFFER_LIMIT: usize = 1 << 21;
/// So many of the latest messages from other nodes can be cancelled.
const CANCELLABLE: usize = 1 << 16;
/// More eager bytes than a node can have had on their way when it was hushed.
const OVERRUN_LIMIT: u64 = 64 << 20;

/// An offer from another node.
struct Incoming {
    from: Process,
    to: Slot,
    send: u32,
    filling: Option<Filling>,
}

struct Filling {
    receive: u32,
    /// The receiver's memory, unless it is too irregular to lend.
    into: Option<Buffer>,
    at: u64,
    len: u64,
}

#[derive(Default)]
pub struct Proxy {
    /// The ranks' offers, by sender and transfer.
    outgoing: FxHashMap<(Slot, u32), (Process, Offer)>,
    incoming: FxHashMap<u32, Incoming>,
    offers: u32,
    /// For each sender's ticket, the agent's own and the offer that it stands for; and their order.
    tickets: FxHashMap<(Process, u64), (Ticket, Option<u32>)>,
    ticket_order: VecDeque<(Process, u64)>,
    last_ticket: Ticket,
    /// The nodes that have been hushed for each rank, with what they have sent it since.
    hushing: FxHashMap<(NodeId, Slot), u64>,
    /// The processes that have hushed this node.
    hushed_by: FxHashSet<Process>,
}

impl Proxy {
    pub fn forget(&mut self, rank: &Rank, job: JobId) {
        self.outgoing.retain(|_, (to, _)| to.node.job() != job);
        self.incoming.retain(|_, offer| offer.from.node.job() != job);
        self.hushing.retain(|(node, _), _| node.job() != job);
        for process in self.hushed_by.extract_if(|process| process.node.job() == job) {
            rank.seams.fetch_add(rank.map.hush_word(process), u64::MAX);
        }
    }

    /// The ticket by which the receiving rank can claim a message.
    fn stand_in(
        &mut self,
        rank: &Rank,
        sender: Process,
        theirs: u64,
        offer: Option<u32>,
    ) -> Ticket {
        if theirs == 0 {
            return Ticket::NONE;
        }
        if self.ticket_order.len() == CANCELLABLE {
            self.ticket_order.pop_front().map(|oldest| self.tickets.remove(&oldest));
        }
        let ticket = self.last_ticket.draw(rank);
        self.tickets.insert((sender, theirs), (ticket, offer));
        self.ticket_order.push_back((sender, theirs));
        ticket
    }
}

impl Agent {
    /// Passes on a rank's packet for a process on another node.
    pub(super) fn forward(&mut self, from: Slot, to: Process, packet: Packet, payload: &Payload) {
        if let Packet::Eager(_, ticket, _) | Packet::Offer(_, ticket, ..) = packet
            && !ticket.redeem(&self.rank, from)
        {
            return;
        }
        if !self.meet(to.node.job(), None) {
            return;
        }
        let envelope = |label, ticket: Ticket, signature| Envelope {
            from,
            to: to.slot,
            label,
            ticket: ticket.0,
            signature,
        };
        let step = match packet {
            Packet::Preface(preface) => Step::Preface { from, to: to.slot, preface },
            Packet::Eager(label, ticket, signature) => {
                Step::Eager(envelope(label, ticket, signature))
            }
            Packet::Offer(label, ticket, signature, offer) => {
                self.proxy.outgoing.insert((from, offer.send), (to, offer));
                Step::Offer {
                    envelope: envelope(label, ticket, signature),
                    len: offer.len,
                    send: offer.send,
                }
            }
            Packet::Taken { send: offer } => {
                let Some(Incoming { send, .. }) = self.proxy.incoming.remove(&offer) else {
                    return;
                };
                Step::Taken { sender: to.slot, send }
            }
            Packet::Accept { send: offer, receive, len, region } => {
                let Some(incoming) = self.proxy.incoming.get_mut(&offer) else { return };
                let into = region.map(|region| region.buffer(from, len));
                incoming.filling = Some(Filling { receive, into, at: 0, len: len.into() });
                Step::Accept { sender: to.slot, send: incoming.send, offer, len }
            }
            Packet::Data { receive: offer } => Step::Data { offer },
            Packet::Delivered { .. } | Packet::Invitation { .. } | Packet::Note { .. } => {
                unreachable!("the agent lends no memory, and takes notes itself")
            }
        };
        let read = |room: &mut [u8]| payload.read(&*self.rank.seams, room);
        self.peers.send_with(to.node, &Message::Transfer(step), payload.len() as usize, read);
    }

    /// Takes a step of a transfer from another node.
    pub(super) fn take_step(&mut self, node: NodeId, step: Step, data: &[u8]) -> Result<()> {
        match step {
            Step::Preface { from, to, preface } => {
                self.check_slot(to)?;
                let from = self.sender(node, from)?;
                self.mail.post(&self.rank, to, from, Packet::Preface(preface), &[]);
            }
            Step::Eager(envelope) => {
                ensure!(data.len() as u64 <= EAGER_LIMIT, Intern, "an eager message is too long");
                let (from, to, label) = self.open(node, &envelope)?;
                self.hush_if_congested(node, to, data.len())?;
                let ticket = self.proxy.stand_in(&self.rank, from, envelope.ticket, None);
                self.mail.post(
                    &self.rank,
                    to,
                    from,
                    Packet::Eager(label, ticket, envelope.signature),
                    data,
                );
            }
            Step::Offer { envelope, len, send } => {
                let (from, to, label) = self.open(node, &envelope)?;
                let proxy = &mut self.proxy;
                ensure!(
                    proxy.incoming.len() < OFFER_LIMIT,
                    Intern,
                    "{OFFER_LIMIT} of its messages wait"
                );
                while proxy.incoming.contains_key(&proxy.offers) {
                    proxy.offers = proxy.offers.wrapping_add(1);
                }
                let offer = proxy.offers;
                proxy.offers = offer.wrapping_add(1);
                proxy.incoming.insert(offer, Incoming { from, to, send, filling: None });
                let ticket = proxy.stand_in(&self.rank, from, envelope.ticket, Some(offer));
                let packet = Packet::Offer(
                    label,
                    ticket,
                    envelope.signature,
                    Offer { len, send: offer, region: None },
                );
                self.mail.post(&self.rank, to, from, packet, &[]);
            }
            Step::Taken { sender, send } => {
                let (receiver, _) = self.take_offer(node, sender, send, 0)?;
                self.mail.post(&self.rank, sender, receiver, Packet::Taken { send }, &[]);
            }
            Step::Accept { sender, send, offer, len } => {
                ensure!(len > 0, Intern, "it accepts no bytes");
                let (receiver, offered) = self.take_offer(node, sender, send, len)?;
                let Some(region) = offered.region else {
                    let packet = Packet::Accept { send, receive: offer, len, region: None };
                    self.mail.post(&self.rank, sender, receiver, packet, &[]);
                    return Ok(());
                };
                let data = region.buffer(sender, offered.len).slice(0, len.into());
                self.peers.stream(Stream { data, sender, send, receiver, offer });
            }
            Step::Data { offer } => self.fill(node, offer, data)?,
            Step::Hush { rank: slot, hushed } => {
                ensure!(slot < SLOT_LIMIT, Intern, "it names a rank that no node has");
                let (process, set) = (Process { node, slot }, &mut self.proxy.hushed_by);
                if if hushed { set.insert(process) } else { set.remove(&process) } {
                    let change = if hushed { 1 } else { u64::MAX };
                    self.rank.seams.fetch_add(self.rank.map.hush_word(process), change);
                }
            }
        }
        Ok(())
    }

    fn open(&self, node: NodeId, envelope: &Envelope) -> Result<(Process, Slot, Label)> {
        let &Envelope { from, to, label, .. } = envelope;
        self.check_slot(to)?;
        let exact = label.source >= 0 && label.tag != abi::ANY_TAG;
        ensure!(exact, Intern, "an envelope is not valid");
        Ok((self.sender(node, from)?, to, label))
    }

    fn sender(&self, node: NodeId, slot: Slot) -> Result<Process> {
        ensure!(slot < SLOT_LIMIT && node != self.id(), Intern, "an envelope is not valid");
        Ok(Process { node, slot })
    }

    /// Ends a rank's offer to `node`, of which `wanted` bytes are asked for.
    fn take_offer(
        &mut self,
        node: NodeId,
        sender: Slot,
        send: u32,
        wanted: u32,
    ) -> Result<(Process, Offer)> {
        let fits = |(to, offer): &&(Process, Offer)| to.node == node && wanted <= offer.len;
        let found = self.proxy.outgoing.get(&(sender, send)).filter(fits).copied();
        let found = found.ok_or_else(|| error!(Intern, "it asks for what was not offered"))?;
        self.proxy.outgoing.remove(&(sender, send));
        Ok(found)
    }

    fn fill(&mut self, node: NodeId, offer: u32, data: &[u8]) -> Result<()> {
        let incoming = self.proxy.incoming.get_mut(&offer).filter(|offer| offer.from.node == node);
        let Some(Incoming { from, to, filling: Some(filling), .. }) = incoming else {
            return Err(error!(Intern, "it sends data that was not asked for"));
        };
        let Filling { receive, ref into, at, len } = *filling;
        let end = at + data.len() as u64;
        ensure!(end <= len, Intern, "it sends more data than was asked for");
        let mut post = |packet, piece| self.mail.post(&self.rank, *to, *from, packet, piece);
        match into {
            Some(into) => {
                into.write(&*self.rank.seams, at, data);
                if end == len {
                    post(Packet::Delivered { receive }, &[]);
                }
            }
            None => data
                .chunks(PAYLOAD_LIMIT as usize)
                .for_each(|piece| post(Packet::Data { receive }, piece)),
        }
        filling.at = end;
        if end == len {
            self.proxy.incoming.remove(&offer);
        }
        Ok(())
    }

    /// Takes back a message unless it has been matched.
    pub(super) fn cancel(&mut self, sender: Process, ticket: u64) -> bool {
        let Some((ticket, offer)) = self.proxy.tickets.remove(&(sender, ticket)) else {
            return false;
        };
        let cancelled = ticket.void(&self.rank);
        if let Some(Incoming { send, .. }) =
            offer.filter(|_| cancelled).and_then(|offer| self.proxy.incoming.remove(&offer))
        {
            let step = Step::Taken { sender: sender.slot, send };
            self.peers.send(sender.node, &Message::Transfer(step), &[]);
        }
        cancelled
    }

    fn hush_if_congested(&mut self, node: NodeId, to: Slot, len: usize) -> Result<()> {
        if let Some(overrun) = self.proxy.hushing.get_mut(&(node, to)) {
            *overrun += len as u64 + 64;
            ensure!(*overrun <= OVERRUN_LIMIT, Intern, "it floods a rank with messages");
        } else if is_congested(&self.rank, &self.mail, to) {
            self.proxy.hushing.insert((node, to), 0);
            self.peers.send(node, &Message::Transfer(Step::Hush { rank: to, hushed: true }), &[]);
        }
        Ok(())
    }

    pub(super) fn lift_hushes(&mut self) {
        let relieved =
            |&(_, rank): &(_, Slot), _: &mut _| !is_congested(&self.rank, &self.mail, rank);
        for ((node, rank), _) in self.proxy.hushing.extract_if(relieved) {
            self.peers.send(node, &Message::Transfer(Step::Hush { rank, hushed: false }), &[]);
        }
    }
}

fn is_congested(rank: &Rank, mail: &super::Mail, slot: Slot) -> bool {
    rank.mailbox(slot).is_congested() || mail.is_crowded(slot)
}
