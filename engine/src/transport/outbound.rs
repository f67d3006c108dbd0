//! Starting sends, and posting each transfer's packets in order as its peer has room.

use std::collections::VecDeque;

use super::mailbox::PAYLOAD_LIMIT;
use super::packet::{Offer, Packet, Preface, Region};
use super::{Label, Step, Ticket, TransferId, Transport};
use crate::Slot;
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::error::Result;
use crate::guest::BUFFER_LIMIT;
use crate::rank::Rank;

#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// Done only once a receive has matched.
    pub synchronous: bool,
    pub ticket: Ticket,
    pub signature: Signature,
    pub preface: Option<Preface>,
}

impl Delivery {
    pub const STANDARD: Self =
        Self { synchronous: false, ticket: Ticket::NONE, signature: Signature::ANY, preface: None };
}

/// What it takes to cancel a send, even one that has completed.
#[derive(Clone, Copy, Default)]
pub struct Receipt {
    pub ticket: Ticket,
    pub transfer: Option<TransferId>,
    pub to: Slot,
}

impl Receipt {
    /// Whether only another node can cancel the send.
    pub fn has_left_node(&self, rank: &Rank) -> bool {
        self.ticket != Ticket::NONE && self.to > rank.agent()
    }
}

/// The transfers that wait for room in one mailbox.
#[derive(Default)]
pub struct Backlog {
    queue: VecDeque<TransferId>,
    /// The peer's head before the last attempt.
    tried_at: Option<u64>,
}

impl Transport {
    #[inline(always)]
    fn goes_eagerly(&self, rank: &Rank, to: Slot, len: u64, delivery: Delivery) -> bool {
        !delivery.synchronous && Some(len) <= self.eager_limit && !rank.is_congested(to)
    }

    #[inline(always)]
    fn is_backlogged(&self, peer: Slot) -> bool {
        !self.backlogs.is_empty() && self.backlogs.contains_key(&peer)
    }

    /// Starts a send. `None` if it is done already.
    pub fn send(
        &mut self,
        rank: &Rank,
        to: Slot,
        label: Label,
        data: &Buffer,
        delivery: Delivery,
    ) -> Result<Option<TransferId>> {
        rank.ensure_alive(to)?;
        if delivery.preface.is_none()
            && self.goes_eagerly(rank, to, data.len(), delivery)
            && !self.is_backlogged(rank.route(to))
            && rank.post(to, &Packet::Eager(label, delivery.ticket, delivery.signature), data)
        {
            return Ok(None);
        }
        ensure!(
            data.len() <= BUFFER_LIMIT,
            Count,
            "a message of {} bytes is longer than 4 GiB",
            data.len()
        );
        let id = self.begin(Step::Announce(delivery), data.clone(), to, label)?;
        self.post_or_queue(rank, id);
        Ok(Some(id))
    }

    pub(super) fn post_or_queue(&mut self, rank: &Rank, id: TransferId) {
        let peer = rank.route(self.transfers[id].peer);
        if self.is_backlogged(peer) || !self.post(rank, id) {
            self.backlogs.entry(peer).or_default().queue.push_back(id);
        }
    }

    /// Posts what the transfer has to say. False if some of it must wait for room.
    fn post(&mut self, rank: &Rank, id: TransferId) -> bool {
        let transfer = &self.transfers[id];
        let peer = transfer.peer;
        let post = |packet: &Packet, payload: &Buffer| rank.post(peer, packet, payload);
        let tell = |packet: &Packet| post(packet, &Buffer::EMPTY);
        let next = match transfer.step {
            Step::Announce(delivery @ Delivery { preface: Some(preface), .. }) => {
                if !tell(&Packet::Preface(preface)) {
                    return false;
                }
                self.transfers[id].step = Step::Announce(Delivery { preface: None, ..delivery });
                return self.post(rank, id);
            }
            Step::Announce(delivery)
                if self.goes_eagerly(rank, transfer.peer, transfer.len, delivery) =>
            {
                post(
                    &Packet::Eager(transfer.label, delivery.ticket, delivery.signature),
                    &transfer.buffer,
                )
                .then_some(Step::Done)
            }
            Step::Announce(delivery) => {
                let offer = Offer {
                    len: transfer.len as u32,
                    send: id as u32,
                    region: Region::of(&transfer.buffer),
                };
                tell(&Packet::Offer(transfer.label, delivery.ticket, delivery.signature, offer))
                    .then_some(Step::Offered(delivery.ticket))
            }
            Step::Stream { receive, mut at, end } => {
                while at < end {
                    let piece = transfer.buffer.slice(at, (end - at).min(PAYLOAD_LIMIT));
                    if !post(&Packet::Data { receive }, &piece) {
                        self.transfers[id].step = Step::Stream { receive, at, end };
                        return false;
                    }
                    at += piece.len();
                }
                Some(Step::Done)
            }
            Step::Note { mut at } => {
                while at < transfer.len {
                    let piece = transfer.buffer.slice(at, (transfer.len - at).min(PAYLOAD_LIMIT));
                    if !post(&Packet::Note { last: at + piece.len() == transfer.len }, &piece) {
                        self.transfers[id].step = Step::Note { at };
                        return false;
                    }
                    at += piece.len();
                }
                Some(Step::Done)
            }
            Step::Tell(packet @ Packet::Accept { .. }) => {
                tell(&packet).then_some(Step::Filling { at: 0 })
            }
            Step::Tell(packet) => tell(&packet).then_some(Step::Done),
            ref step => unreachable!("a transfer at {step:?} has nothing to post"),
        };
        match next {
            None => return false,
            Some(Step::Done) => self.end(rank, id, Step::Done),
            Some(next) => self.transfers[id].step = next,
        }
        true
    }

    /// The receiver asks for the first `len` bytes of an offer.
    pub(super) fn deliver(
        &mut self,
        rank: &Rank,
        id: TransferId,
        receive: u32,
        len: u32,
        into: Option<Region>,
    ) {
        let transfer = &mut self.transfers[id];
        transfer.step = match into {
            Some(region) => {
                region.buffer(transfer.peer, len).copy_from(&*rank.seams, &transfer.buffer);
                Step::Tell(Packet::Delivered { receive })
            }
            None => Step::Stream { receive, at: 0, end: len.into() },
        };
        self.post_or_queue(rank, id);
    }

    /// A ticket for a send that the program may cancel.
    #[inline]
    pub fn draw_ticket(&mut self, rank: &Rank) -> Ticket {
        if rank.settings.never_cancels { Ticket::NONE } else { self.last_ticket.draw(rank) }
    }

    /// Cancels a send unless it has been matched, without waiting for its receiver.
    pub fn cancel_send(&mut self, rank: &Rank, receipt: Receipt) -> bool {
        let Receipt { ticket, transfer, to } = receipt;
        if !ticket.void(rank) {
            return false;
        }
        // The transfer may be done and its number used again, but not with the same ticket.
        match transfer.and_then(|id| Some((id, &self.transfers.get(id)?.step))) {
            Some((id, Step::Announce(delivery))) if delivery.ticket == ticket => {
                self.withdraw(rank.route(to), |queued| queued == id);
                ticket.discard_if_void(rank, rank.slot);
                self.end(rank, id, Step::Cancelled);
            }
            Some((id, Step::Offered(offered))) if *offered == ticket => {
                self.end(rank, id, Step::Cancelled)
            }
            _ => {}
        }
        true
    }

    /// Takes transfers out of the line for a mailbox.
    pub(super) fn withdraw(&mut self, owner: Slot, chosen: impl Fn(TransferId) -> bool) {
        let Some(backlog) = self.backlogs.get_mut(&owner) else { return };
        backlog.queue.retain(|&id| !chosen(id));
        if backlog.queue.is_empty() {
            self.backlogs.remove(&owner);
        }
    }

    #[inline(never)]
    pub(super) fn has_room(&self, rank: &Rank) -> bool {
        self.backlogs
            .iter()
            .any(|(&peer, backlog)| backlog.tried_at != Some(rank.mailbox(peer).head()))
    }

    pub(super) fn post_backlogs(&mut self, rank: &Rank) -> bool {
        let mut posted = false;
        let mut backlogs = std::mem::take(&mut self.backlogs);
        backlogs.retain(|&peer, backlog| {
            let head = Some(rank.mailbox(peer).head());
            if std::mem::replace(&mut backlog.tried_at, head) != head {
                while backlog.queue.pop_front_if(|&mut id| self.post(rank, id)).is_some() {
                    posted = true;
                }
            }
            !backlog.queue.is_empty()
        });
        // An emptied map would keep its capacity, and make every later pass over it slow.
        backlogs.shrink_to(4 * backlogs.len() + 4);
        self.backlogs = backlogs;
        posted
    }

    /// The peers whose mailboxes are too full for what this rank has to post.
    pub fn full_peers(&self) -> impl Iterator<Item = Slot> {
        self.backlogs.keys().copied()
    }
}
