//! Sends and receives that need no transfer, since they can be done on the spot.

use super::inbound::{Arrival, Body};
use super::packet::{Packet, Usual};
use super::{Label, Payload, Stamp, Step, Ticket, Transport};
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::rank::Rank;
use crate::{Arena, Slot};

impl Transport {
    /// Sends a standard message eagerly to a rank of the node. False if that cannot be done now.
    #[inline(always)]
    pub fn send_at_once(
        &self,
        rank: &Rank,
        to: Slot,
        label: Label,
        data: &Buffer,
        (ticket, signature): (Ticket, Signature),
    ) -> bool {
        let mailbox = rank.mailbox(to);
        to < rank.agent()
            && Some(data.len()) <= self.eager_limit
            && !mailbox.is_congested()
            && self.backlogs.is_empty()
            && mailbox.post(rank.slot, &Packet::Eager(label, ticket, signature), data)
    }

    /// Receives straight into `into`, if the message that a receive would match is eager and `fits`
    /// by its length and signature. It may have come already, or be the next packet, for which the
    /// rank `spins` if it has nothing else to do. Otherwise nothing changes.
    #[inline(always)]
    pub fn receive_at_once(
        &mut self,
        rank: &Rank,
        pattern: Label,
        into: &Buffer,
        fits: impl Fn(u64, Signature) -> bool,
        spins: bool,
    ) -> Option<(Label, u64)> {
        if self.unexpected.len() > 0
            && let Some(entry) = self.unexpected.find(pattern)
        {
            let (_, Arrival { stamp, ticket, body }) = self.unexpected.get(entry);
            let is_plain = matches!(body, Body::Eager(bytes) if fits(bytes.len() as u64, stamp.signature))
                && *ticket == Ticket::NONE;
            return is_plain.then(|| self.take_held(rank, entry, into.clone()));
        }
        let mailbox = rank.mailbox(rank.slot);
        let (word, stamp) = self.reader.next_stamp(mailbox);
        let has_come = move || rank.seams.load(word) == stamp;
        if !(has_come() || spins && self.backlogs.is_empty() && rank.seams.spin_until(&has_come)) {
            return None;
        }
        let Usual { label, signature, len, .. } = self.peek_unclaimed(rank)?;
        if !(pattern.accepts(label) && fits(len, signature)) {
            return None;
        }
        self.take_peeked(rank, len, into);
        Some((label, len))
    }

    #[inline(always)]
    pub fn has_packet(&self, rank: &Rank) -> bool {
        self.reader.has_packet(rank.mailbox(rank.slot))
    }

    /// Whether any packet waits for room in a peer's mailbox.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlogs.is_empty()
    }

    /// Whether a receive would match an unexpected message.
    #[inline(always)]
    pub fn holds_match(&mut self, pattern: Label) -> bool {
        self.unexpected.len() > 0 && self.unexpected.find(pattern).is_some()
    }

    /// The packet that has come, if it is a usual message that no posted receive matches.
    #[inline(always)]
    pub fn peek_unclaimed(&mut self, rank: &Rank) -> Option<Usual> {
        let message = self.reader.peek_usual(rank.mailbox(rank.slot))?;
        (self.posted.len() == 0 || self.posted.find(message.label).is_none()).then_some(message)
    }

    /// Receives the `len` bytes of that message.
    #[inline(always)]
    pub fn take_peeked(&mut self, rank: &Rank, len: u64, into: &Buffer) {
        self.reader.take_usual(rank.mailbox(rank.slot), len, into);
    }

    #[inline(never)]
    fn take_held(&mut self, rank: &Rank, entry: usize, into: Buffer) -> (Label, u64) {
        let (label, arrival) = self.unexpected.remove(entry);
        if let Body::Eager(bytes) = &arrival.body {
            Payload::Bytes(bytes).copy_into(&rank.seams, &into);
        }
        self.forget(rank, &arrival);
        (label, arrival.len())
    }

    /// Gives the next packets to the posted receives that they match, so that later receives need not
    /// be posted behind those. True if there were any.
    #[inline(always)]
    pub fn serve_posted(&mut self, rank: &Rank) -> bool {
        self.posted.len() > 0
            && self.reader.has_packet(rank.mailbox(rank.slot))
            && self.fill_posted(rank)
    }

    #[inline(never)]
    pub(super) fn fill_posted(&mut self, rank: &Rank) -> bool {
        let (mailbox, before) = (rank.mailbox(rank.slot), self.posted.len());
        while self.posted.len() > 0
            && self.prefaces.is_empty()
            && self.reader.has_packet(mailbox)
            && let Some(Usual { label, signature, from, len }) = self.reader.peek_usual(mailbox)
            && let Some(entry) = self.posted.find(label)
        {
            let (_, id) = self.posted.remove(entry);
            let (transfer, stamp) =
                (&mut self.transfers[id], Stamp { from, signature, preface: None });
            (transfer.label, transfer.len, transfer.stamp) = (label, len, stamp);
            self.reader.take_usual(mailbox, len, &transfer.buffer);
            self.end(rank, id, Step::Done);
        }
        self.posted.len() < before
    }
}
