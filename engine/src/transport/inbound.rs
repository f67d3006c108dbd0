//! Reading the mailbox, and matching what it brings with receives.

use smallvec::SmallVec;

use super::mailbox::{Payload, Reader};
use super::packet::{INLINE, Offer, Packet, Region};
use super::sharing::{self, SharedCopy};
use super::{Label, Stamp, Step, Ticket, TransferId, Transport};
use crate::Slot;
use crate::buffer::Buffer;
use crate::comm::Lane;
use crate::datatype::Signature;
use crate::error::Result;
use crate::far::Senders;
use crate::rank::Rank;

/// What an unexpected message costs besides its payload.
const BOOKKEEPING: u64 = 160;

/// A message that no receive has matched yet.
#[derive(Debug)]
pub struct Arrival {
    pub(super) stamp: Stamp,
    pub(super) ticket: Ticket,
    pub(super) body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    Eager(SmallVec<[u8; INLINE]>),
    Offer(Offer),
}

impl Arrival {
    pub fn len(&self) -> u64 {
        match &self.body {
            Body::Eager(bytes) => bytes.len() as u64,
            Body::Offer(offer) => offer.len.into(),
        }
    }
}

impl Transport {
    /// Reads at most one mailboxful, so that a busy sender cannot hold the rank here.
    #[inline]
    pub(super) fn read_mailbox(&mut self, rank: &Rank) {
        let mailbox = rank.mailbox(rank.slot);
        let mut count = 0;
        while count < Reader::BACKLOG && self.reader.has_packet(mailbox) {
            let mut bytes = [0; INLINE];
            let (packet, from, payload) = self.reader.read(mailbox, &mut bytes);
            if from == rank.agent() {
                self.handle_far(rank, packet, &payload)
            } else {
                self.handle(rank, packet, from, &payload)
            }
            self.reader.advance(mailbox, payload.len());
            count += 1;
        }
    }

    #[inline(always)]
    pub(super) fn handle(&mut self, rank: &Rank, packet: Packet, from: Slot, payload: &Payload) {
        match packet {
            Packet::Eager(label, ticket, signature) => {
                match (self.stamp(from, signature), self.posted.find(label)) {
                    (stamp, Some(entry)) if ticket.redeem(rank, from) => {
                        let (_, id) = self.posted.remove(entry);
                        self.fill(rank, id, label, stamp, payload);
                    }
                    (_, Some(_)) => {}
                    (stamp, None) => {
                        let mut bytes = SmallVec::from_elem(0, payload.len() as usize);
                        payload.read(&*rank.seams, &mut bytes);
                        self.hold(rank, self.held + payload.len() + BOOKKEEPING);
                        self.keep(rank, label, Arrival { stamp, ticket, body: Body::Eager(bytes) });
                    }
                }
            }
            Packet::Preface(preface) => _ = self.prefaces.insert(from, preface),
            Packet::Offer(label, ticket, signature, offer) => {
                match (self.stamp(from, signature), self.posted.find(label)) {
                    (stamp, Some(entry)) if ticket.redeem(rank, from) => {
                        let (_, id) = self.posted.remove(entry);
                        self.accept(rank, id, label, stamp, offer);
                    }
                    (_, Some(_)) => {}
                    (stamp, None) => {
                        self.keep(rank, label, Arrival { stamp, ticket, body: Body::Offer(offer) })
                    }
                }
            }
            Packet::Taken { send: id } | Packet::Delivered { receive: id } => {
                self.end(rank, id as usize, Step::Done)
            }
            Packet::Accept { send, receive, len, region } => {
                self.deliver(rank, send as usize, receive, len, region)
            }
            Packet::Invitation { send, piece, len, region } => {
                let into = &region.expect("an invitation has one").buffer(from, len);
                let (data, piece) = (&self.transfers[send as usize].buffer, piece.into());
                SharedCopy { rank, sender: rank.slot, send, receiver: from, into, data, piece }
                    .help();
            }
            Packet::Data { receive } => self.append(rank, receive as usize, payload),
            Packet::Note { .. } => unreachable!("only the agent writes notes"),
        }
    }

    #[inline]
    fn stamp(&mut self, from: Slot, signature: Signature) -> Stamp {
        let preface = if self.prefaces.is_empty() { None } else { self.prefaces.remove(&from) };
        Stamp { from, signature, preface }
    }

    /// The first few messages of one kind that no receive has matched.
    pub fn unreceived(&mut self, rank: &Rank, lane: Lane, most: usize) -> Vec<(Label, Stamp)> {
        let mut entries: Vec<_> = self.unexpected.ids().collect();
        entries.retain(|&entry| !self.drop_if_cancelled(rank, entry));
        let arrivals = entries.into_iter().map(|entry| self.unexpected.get(entry));
        let arrivals = arrivals.filter(|(label, _)| lane.carries(*label)).take(most);
        arrivals.map(|(label, arrival)| (label, arrival.stamp)).collect()
    }

    /// Records how much unexpected data is held, and tells senders when that crosses the credit.
    fn hold(&mut self, rank: &Rank, held: u64) {
        self.held = held;
        if self.congested != (held > self.credit) {
            self.congested = !self.congested;
            rank.mailbox(rank.slot).set_congested(self.congested);
        }
    }

    /// Gives back the credit of a message that has left the queue.
    pub(super) fn forget(&mut self, rank: &Rank, arrival: &Arrival) {
        if let Body::Eager(bytes) = &arrival.body {
            self.hold(rank, self.held - bytes.len() as u64 - BOOKKEEPING);
        }
    }

    /// Queues an unexpected message, and now and then drops those that were cancelled.
    fn keep(&mut self, rank: &Rank, label: Label, arrival: Arrival) {
        self.unexpected.push(label, arrival);
        if self.unexpected.len() >= self.sweep_at {
            for entry in self.unexpected.ids().collect::<Vec<_>>() {
                self.drop_if_cancelled(rank, entry);
            }
            self.sweep_at = 2 * self.unexpected.len() + 1024;
        }
    }

    fn drop_if_cancelled(&mut self, rank: &Rank, entry: usize) -> bool {
        let (_, arrival) = self.unexpected.get(entry);
        let cancelled = arrival.ticket.discard_if_void(rank, arrival.stamp.from);
        if cancelled {
            let (_, arrival) = self.unexpected.remove(entry);
            self.forget(rank, &arrival);
        }
        cancelled
    }

    #[inline]
    fn fill(&mut self, rank: &Rank, id: TransferId, label: Label, stamp: Stamp, payload: &Payload) {
        let transfer = &mut self.transfers[id];
        (transfer.label, transfer.len, transfer.stamp) = (label, payload.len(), stamp);
        payload.copy_into(&rank.seams, &transfer.buffer);
        self.end(rank, id, Step::Done);
    }

    fn accept(&mut self, rank: &Rank, id: TransferId, label: Label, stamp: Stamp, offer: Offer) {
        let (transfer, from) = (&mut self.transfers[id], stamp.from);
        transfer.stamp = stamp;
        (transfer.label, transfer.len, transfer.peer) = (label, offer.len.into(), from);
        if let Err(loss) = rank.ensure_alive(from) {
            return self.end(rank, id, Step::Failed(loss));
        }
        let wanted = transfer.buffer.slice(0, transfer.len.min(transfer.buffer.len()));
        if let Some(region) = offer.region {
            sharing::fetch(rank, &wanted, &region.buffer(from, offer.len), from, offer.send);
        }
        transfer.step = Step::Tell(if offer.region.is_some() || wanted.is_empty() {
            Packet::Taken { send: offer.send }
        } else {
            let (len, region) = (wanted.len() as u32, Region::of(&wanted));
            Packet::Accept { send: offer.send, receive: id as u32, len, region }
        });
        self.post_or_queue(rank, id);
    }

    fn append(&mut self, rank: &Rank, id: TransferId, payload: &Payload) {
        let transfer = &mut self.transfers[id];
        let Step::Filling { at } = &mut transfer.step else {
            unreachable!("data follows an accept")
        };
        payload.copy_into(&rank.seams, &transfer.buffer.slice(*at, payload.len()));
        *at += payload.len();
        if *at == transfer.len.min(transfer.buffer.len()) {
            self.end(rank, id, Step::Done);
        }
    }

    /// The label and length of the message that a receive would match now.
    pub fn peek(&mut self, rank: &Rank, pattern: Label) -> Option<(Label, u64)> {
        loop {
            let entry = self.unexpected.find(pattern)?;
            if !self.drop_if_cancelled(rank, entry) {
                let (label, arrival) = self.unexpected.get(entry);
                return Some((label, arrival.len()));
            }
        }
    }

    /// Takes that message out of the queue, beyond its sender's power to cancel.
    #[inline]
    pub fn claim_arrival(&mut self, rank: &Rank, pattern: Label) -> Option<(Label, Arrival)> {
        loop {
            let entry = self.unexpected.find(pattern)?;
            let (label, arrival) = self.unexpected.remove(entry);
            if arrival.ticket.redeem(rank, arrival.stamp.from) {
                return Some((label, arrival));
            }
            self.forget(rank, &arrival);
        }
    }

    #[inline(never)]
    pub fn receive(
        &mut self,
        rank: &Rank,
        pattern: Label,
        senders: Senders,
        into: Buffer,
    ) -> Result<TransferId> {
        let id = self.begin(Step::Posted(0), into, 0, pattern)?;
        match self.claim_arrival(rank, pattern) {
            Some((label, arrival)) => self.take_in(rank, id, label, arrival),
            None => match senders.as_ref().and_then(|senders| rank.loss_among(senders)) {
                Some(loss) => self.end(rank, id, Step::Failed(loss)),
                None => {
                    let transfer = &mut self.transfers[id];
                    (transfer.step, transfer.senders) =
                        (Step::Posted(self.posted.push(pattern, id)), senders);
                }
            },
        }
        Ok(id)
    }

    pub fn receive_claimed(
        &mut self,
        rank: &Rank,
        label: Label,
        arrival: Arrival,
        into: Buffer,
    ) -> Result<TransferId> {
        let id = self.begin(Step::Posted(0), into, 0, label)?;
        self.take_in(rank, id, label, arrival);
        Ok(id)
    }

    fn take_in(&mut self, rank: &Rank, id: TransferId, label: Label, arrival: Arrival) {
        match &arrival.body {
            Body::Eager(bytes) => self.fill(rank, id, label, arrival.stamp, &Payload::Bytes(bytes)),
            Body::Offer(offer) => self.accept(rank, id, label, arrival.stamp, *offer),
        }
        self.forget(rank, &arrival);
    }
}
