//! Reading the mailbox, and matching what it brings with receives.

use smallvec::SmallVec;

use super::mailbox::{Mailbox, Payload, Reader};
use super::packet::{Header, INLINE, Packet, Region, Rts};
use super::shared_copy::{self, SharedCopy};
use super::{CancelToken, Envelope, SendInfo, Step, TransferId, Transport};
use crate::Slot;
use crate::buffer::Buffer;
use crate::context::{ContextKind, NOTICES};
use crate::endpoint::{Endpoint, Senders};
use crate::error::Result;

/// What an unexpected message costs besides its payload.
const OVERHEAD: u64 = 160;

/// A message that no receive has matched yet.
#[derive(Debug)]
pub struct Unexpected {
    pub(super) send_info: SendInfo,
    pub(super) token: CancelToken,
    pub(super) body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    Eager(SmallVec<[u8; INLINE]>),
    Rts(Rts),
}

/// An unexpected message that has left the queue, with its envelope.
pub type Dequeued = (Envelope, Unexpected);

/// What becomes of a message as it arrives.
enum Match {
    Posted(TransferId),
    Cancelled,
    Unexpected(SendInfo),
}

impl Unexpected {
    pub fn len(&self) -> u64 {
        match &self.body {
            Body::Eager(bytes) => bytes.len() as u64,
            Body::Rts(rts) => rts.len.into(),
        }
    }
}

impl Transport {
    /// Reads at most as many packets as the mailbox holds, so that a busy sender cannot keep the rank
    /// here.
    #[inline]
    pub(super) fn read_mailbox(&mut self, local: &Endpoint) {
        let mailbox = Mailbox::own(local);
        let mut count = 0;
        while count < Reader::BACKLOG && self.reader.has_packet(mailbox) {
            let mut bytes = [0; INLINE];
            let (packet, from, payload) = self.reader.read(mailbox, &mut bytes);
            if from == local.agent() {
                self.handle_remote(local, packet, &payload)
            } else {
                self.handle(local, packet, from, &payload)
            }
            self.reader.advance(mailbox, payload.len());
            count += 1;
        }
    }

    #[inline(always)]
    pub(super) fn handle(
        &mut self,
        local: &Endpoint,
        packet: Packet,
        from: Slot,
        payload: &Payload,
    ) {
        match packet {
            Packet::Eager(header) => match self.match_posted(local, from, header) {
                Match::Posted(id) => self.fill(local, id, payload),
                Match::Cancelled => {}
                Match::Unexpected(send_info) => {
                    let mut bytes = SmallVec::from_elem(0, payload.len() as usize);
                    payload.read(&*local.host, &mut bytes);
                    if header.envelope.context == NOTICES && local.failures.is_some() {
                        return self.notices.push_back((from, bytes.into_vec()));
                    }
                    let held = self.unexpected_bytes + payload.len() + OVERHEAD;
                    self.set_unexpected_bytes(local, held);
                    self.queue_unexpected(local, header, send_info, Body::Eager(bytes));
                }
            },
            Packet::Rts(header, rts) => match self.match_posted(local, from, header) {
                Match::Posted(id) => self.match_rendezvous(local, id, rts),
                Match::Cancelled => {}
                Match::Unexpected(send_info) => {
                    self.queue_unexpected(local, header, send_info, Body::Rts(rts))
                }
            },
            Packet::DebugHeader(debug_header) => _ = self.debug_headers.insert(from, debug_header),
            Packet::Fin { send: id } | Packet::PutFin { receive: id } => {
                self.end(local, id as usize, Step::Done)
            }
            Packet::Abandon { receive, is_revoked } => self.end(
                local,
                receive as usize,
                Step::Failed(super::failures::abandoned(is_revoked)),
            ),
            Packet::Cts { send, receive, len, region } => {
                self.handle_cts(local, send as usize, receive, len, region)
            }
            Packet::ShareCopy { send, piece, len, region } => {
                let into = &region.expect("a shared copy has one").buffer(from, len);
                let (data, piece) = (&self.transfers[send as usize].buffer, piece.into());
                SharedCopy { local, sender: local.slot, send, receiver: from, into, data, piece }
                    .help();
            }
            Packet::Data { receive } => self.append(local, receive as usize, payload),
            Packet::Control { .. } => unreachable!("only the agent writes control messages"),
        }
    }

    #[inline(always)]
    fn match_posted(&mut self, local: &Endpoint, from: Slot, header: Header) -> Match {
        let debug_header =
            if self.debug_headers.is_empty() { None } else { self.debug_headers.remove(&from) };
        let info = SendInfo { from, signature: header.signature, debug_header };
        let Some(entry) = self.posted.find(header.envelope) else { return Match::Unexpected(info) };
        if !header.token.try_match(local, from) {
            return Match::Cancelled;
        }
        let (_, id) = self.posted.remove(entry);
        (self.transfers[id].envelope, self.transfers[id].send_info) = (header.envelope, info);
        Match::Posted(id)
    }

    /// The first few messages of one kind that no receive has matched.
    pub fn unreceived(
        &mut self,
        local: &Endpoint,
        kind: ContextKind,
        most: usize,
    ) -> Vec<(Envelope, SendInfo)> {
        let mut entries: Vec<_> = self.unexpected.ids().collect();
        entries.retain(|&entry| !self.drop_if_cancelled(local, entry));
        let arrivals = entries.into_iter().map(|entry| self.unexpected.get(entry));
        let arrivals = arrivals.filter(|(envelope, _)| kind.includes(envelope.context)).take(most);
        arrivals.map(|(envelope, message)| (envelope, message.send_info)).collect()
    }

    /// Records how much unexpected data is held. Above the credit, the mailbox's flag makes senders use
    /// rendezvous.
    pub(super) fn set_unexpected_bytes(&mut self, local: &Endpoint, unexpected_bytes: u64) {
        self.unexpected_bytes = unexpected_bytes;
        if self.congested != (unexpected_bytes > self.credit) {
            self.congested = !self.congested;
            Mailbox::own(local).set_congested(self.congested);
        }
    }

    /// Gives back the credit of a message that has left the queue.
    pub(super) fn release_credit(&mut self, local: &Endpoint, message: &Unexpected) {
        if let Body::Eager(bytes) = &message.body {
            self.set_unexpected_bytes(local, self.unexpected_bytes - bytes.len() as u64 - OVERHEAD);
        }
    }

    /// Queues an unexpected message, and now and then drops those that were cancelled.
    fn queue_unexpected(&mut self, local: &Endpoint, header: Header, info: SendInfo, body: Body) {
        self.unexpected
            .push(header.envelope, Unexpected { send_info: info, token: header.token, body });
        if self.unexpected.len() >= self.sweep_at {
            for entry in self.unexpected.ids().collect::<Vec<_>>() {
                self.drop_if_cancelled(local, entry);
            }
            self.sweep_at = 2 * self.unexpected.len() + 1024;
        }
    }

    fn drop_if_cancelled(&mut self, local: &Endpoint, entry: usize) -> bool {
        let (_, message) = self.unexpected.get(entry);
        let cancelled = message.token.discard_if_cancelled(local, message.send_info.from);
        if cancelled {
            let (_, message) = self.unexpected.remove(entry);
            self.release_credit(local, &message);
        }
        cancelled
    }

    #[inline]
    fn fill(&mut self, local: &Endpoint, id: TransferId, payload: &Payload) {
        let transfer = &mut self.transfers[id];
        transfer.len = payload.len();
        payload.copy_into(&local.host, &transfer.buffer);
        self.end(local, id, Step::Done);
    }

    fn match_rendezvous(&mut self, local: &Endpoint, id: TransferId, rts: Rts) {
        match local.simulation {
            Some(_) => self.delay_rendezvous(local, id, rts),
            None => self.start_rendezvous(local, id, rts),
        }
    }

    pub(super) fn start_rendezvous(&mut self, local: &Endpoint, id: TransferId, rts: Rts) {
        let transfer = &mut self.transfers[id];
        let from = transfer.send_info.from;
        (transfer.len, transfer.peer) = (rts.len.into(), from);
        if let Err(loss) = local.ensure_alive(from) {
            return self.end(local, id, Step::Failed(loss));
        }
        let wanted = transfer.buffer.slice(0, transfer.len.min(transfer.buffer.len()));
        if let Some(region) = rts.region {
            shared_copy::fetch(local, &wanted, &region.buffer(from, rts.len), from, rts.send);
        }
        transfer.step = Step::Post(if rts.region.is_some() || wanted.is_empty() {
            Packet::Fin { send: rts.send }
        } else {
            let (len, region) = (wanted.len() as u32, Region::of(&wanted));
            Packet::Cts { send: rts.send, receive: id as u32, len, region }
        });
        self.post_or_queue(local, id);
    }

    fn append(&mut self, local: &Endpoint, id: TransferId, payload: &Payload) {
        let transfer = &mut self.transfers[id];
        let Step::Receiving { at } = &mut transfer.step else { unreachable!("data follows a CTS") };
        payload.copy_into(&local.host, &transfer.buffer.slice(*at, payload.len()));
        *at += payload.len();
        if *at == transfer.len.min(transfer.buffer.len()) {
            self.end(local, id, Step::Done);
        }
    }

    /// The envelope and length of the message that a receive would match now.
    pub fn peek(&mut self, local: &Endpoint, pattern: Envelope) -> Option<(Envelope, u64)> {
        loop {
            let entry = self.unexpected.find(pattern)?;
            if !self.drop_if_cancelled(local, entry) {
                let (envelope, message) = self.unexpected.get(entry);
                return Some((envelope, message.len()));
            }
        }
    }

    /// Takes that message out of the queue, after which its sender cannot cancel it.
    #[inline]
    pub fn take_unexpected(&mut self, local: &Endpoint, pattern: Envelope) -> Option<Dequeued> {
        loop {
            let entry = self.unexpected.find(pattern)?;
            let (envelope, message) = self.unexpected.remove(entry);
            if message.token.try_match(local, message.send_info.from) {
                return Some((envelope, message));
            }
            self.release_credit(local, &message);
        }
    }

    #[inline(never)]
    pub fn receive(
        &mut self,
        local: &Endpoint,
        pattern: Envelope,
        senders: Senders,
        into: Buffer,
    ) -> Result<TransferId> {
        let id = self.begin(Step::Held, into, 0, pattern)?;
        local.simulator().inspect(|&simulator| self.note_receive(simulator, id));
        if self.held.is_none() || !self.hold(local, id) {
            self.post_receive(local, id, pattern, senders);
        }
        Ok(id)
    }

    #[inline(always)]
    pub(super) fn post_receive(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        pattern: Envelope,
        senders: Senders,
    ) {
        if let Some(revocation) = senders.as_ref().and_then(|it| local.revocation(it.context)) {
            self.end(local, id, Step::Failed(revocation));
        } else if let Some(message) = self.take_unexpected(local, pattern) {
            self.receive_unexpected(local, id, message);
        } else {
            let entry = self.posted.push(pattern, id);
            let fate =
                senders.as_ref().and_then(|scope| Self::fate_of_receive(local, scope, entry));
            (self.transfers[id].step, self.transfers[id].senders) = (Step::Posted(entry), senders);
            fate.into_iter().for_each(|fate| self.meet_fate(local, id, fate));
        }
    }

    /// Receives a message that a matched probe has taken.
    pub fn receive_matched(
        &mut self,
        local: &Endpoint,
        it: Dequeued,
        into: Buffer,
    ) -> Result<TransferId> {
        let id = self.begin(Step::Posted(0), into, 0, it.0)?;
        local.simulator().inspect(|&simulator| self.note_receive(simulator, id));
        self.receive_unexpected(local, id, it);
        Ok(id)
    }

    fn receive_unexpected(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        (envelope, message): Dequeued,
    ) {
        (self.transfers[id].envelope, self.transfers[id].send_info) = (envelope, message.send_info);
        match &message.body {
            Body::Eager(bytes) => self.fill(local, id, &Payload::Bytes(bytes)),
            Body::Rts(rts) => self.match_rendezvous(local, id, *rts),
        }
        self.release_credit(local, &message);
    }
}
