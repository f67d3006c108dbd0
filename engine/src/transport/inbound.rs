//! Reading the mailbox, and matching what it brings with receives.

use smallvec::SmallVec;

use super::mailbox::{Mailbox, Payload, Reader};
use super::packet::{INLINE, Packet, Region, Rts};
use super::shared_copy::{self, SharedCopy};
use super::{CancelToken, Envelope, SendInfo, Step, TransferId, Transport};
use crate::Slot;
use crate::buffer::Buffer;
use crate::context::ContextKind;
use crate::datatype::Signature;
use crate::endpoint::Endpoint;
use crate::endpoint::Senders;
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
            Packet::Eager(envelope, token, signature) => {
                match (self.send_info(from, signature), self.posted.find(envelope)) {
                    (send_info, Some(entry)) if token.try_match(local, from) => {
                        let (_, id) = self.posted.remove(entry);
                        self.fill(local, id, envelope, send_info, payload);
                    }
                    (_, Some(_)) => {}
                    (send_info, None) => {
                        let mut bytes = SmallVec::from_elem(0, payload.len() as usize);
                        payload.read(&*local.host, &mut bytes);
                        self.set_unexpected_bytes(
                            local,
                            self.unexpected_bytes + payload.len() + OVERHEAD,
                        );
                        self.queue_unexpected(
                            local,
                            envelope,
                            Unexpected { send_info, token, body: Body::Eager(bytes) },
                        );
                    }
                }
            }
            Packet::DebugHeader(debug_header) => _ = self.debug_headers.insert(from, debug_header),
            Packet::Rts(envelope, token, signature, rts) => {
                match (self.send_info(from, signature), self.posted.find(envelope)) {
                    (send_info, Some(entry)) if token.try_match(local, from) => {
                        let (_, id) = self.posted.remove(entry);
                        self.start_rendezvous(local, id, envelope, send_info, rts);
                    }
                    (_, Some(_)) => {}
                    (send_info, None) => self.queue_unexpected(
                        local,
                        envelope,
                        Unexpected { send_info, token, body: Body::Rts(rts) },
                    ),
                }
            }
            Packet::Fin { send: id } | Packet::PutFin { receive: id } => {
                self.end(local, id as usize, Step::Done)
            }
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

    #[inline]
    fn send_info(&mut self, from: Slot, signature: Signature) -> SendInfo {
        let debug_header =
            if self.debug_headers.is_empty() { None } else { self.debug_headers.remove(&from) };
        SendInfo { from, signature, debug_header }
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
    fn set_unexpected_bytes(&mut self, local: &Endpoint, unexpected_bytes: u64) {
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
    fn queue_unexpected(&mut self, local: &Endpoint, envelope: Envelope, message: Unexpected) {
        self.unexpected.push(envelope, message);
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
    fn fill(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        envelope: Envelope,
        send_info: SendInfo,
        payload: &Payload,
    ) {
        let transfer = &mut self.transfers[id];
        (transfer.envelope, transfer.len, transfer.send_info) =
            (envelope, payload.len(), send_info);
        payload.copy_into(&local.host, &transfer.buffer);
        self.end(local, id, Step::Done);
    }

    fn start_rendezvous(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        envelope: Envelope,
        send_info: SendInfo,
        rts: Rts,
    ) {
        let (transfer, from) = (&mut self.transfers[id], send_info.from);
        transfer.send_info = send_info;
        (transfer.envelope, transfer.len, transfer.peer) = (envelope, rts.len.into(), from);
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
    pub fn take_unexpected(
        &mut self,
        local: &Endpoint,
        pattern: Envelope,
    ) -> Option<(Envelope, Unexpected)> {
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
        let id = self.begin(Step::Posted(0), into, 0, pattern)?;
        match self.take_unexpected(local, pattern) {
            Some((envelope, message)) => self.receive_unexpected(local, id, envelope, message),
            None => match senders.as_ref().and_then(|senders| local.loss_among(senders)) {
                Some(loss) => self.end(local, id, Step::Failed(loss)),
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
        local: &Endpoint,
        envelope: Envelope,
        message: Unexpected,
        into: Buffer,
    ) -> Result<TransferId> {
        let id = self.begin(Step::Posted(0), into, 0, envelope)?;
        self.receive_unexpected(local, id, envelope, message);
        Ok(id)
    }

    fn receive_unexpected(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        envelope: Envelope,
        message: Unexpected,
    ) {
        match &message.body {
            Body::Eager(bytes) => {
                self.fill(local, id, envelope, message.send_info, &Payload::Bytes(bytes))
            }
            Body::Rts(rts) => self.start_rendezvous(local, id, envelope, message.send_info, *rts),
        }
        self.release_credit(local, &message);
    }
}
