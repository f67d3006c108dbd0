//! Receives that need no transfer, because their message is eager and has come already.

use super::inbound::{Body, Unexpected};
use super::packet::EagerHeader;
use super::{CancelToken, Envelope, Mailbox, Payload, SendInfo, Step, Transport};
use crate::Arena;
use crate::buffer::{AnyBuffer, Buffer};
use crate::datatype::Signature;
use crate::endpoint::Endpoint;

/// Whether a message leaves its receive nothing to report: it is not truncated, and is of the type
/// that is expected. Each pair is a length in bytes and a signature.
#[inline(always)]
pub fn fits((len, sent): (u64, Signature), (room, expected): (u64, Signature)) -> bool {
    len <= room && sent.surely_suits(expected)
}

impl Transport {
    /// Receives straight into `into`, if the message that a receive would match is eager and `fits` by
    /// its length and signature. It may be unexpected already, or be the next packet, for which the
    /// rank `spins` if it has nothing else to do. Otherwise this gives `None` and changes nothing.
    #[inline(always)]
    pub fn receive_immediate(
        &mut self,
        local: &Endpoint,
        pattern: Envelope,
        into: impl AnyBuffer,
        fits: impl Fn(u64, Signature) -> bool,
        spins: bool,
    ) -> Option<(Envelope, u64)> {
        if self.unexpected.len() > 0
            && let Some(entry) = self.unexpected.find(pattern)
        {
            let (_, Unexpected { send_info, token, body }) = self.unexpected.get(entry);
            let is_plain = matches!(body, Body::Eager(bytes) if fits(bytes.len() as u64, send_info.signature))
                && *token == CancelToken::NONE;
            return is_plain
                .then(|| self.receive_queued(local, entry, into.to_buffer(&local.host)));
        }
        let mailbox = Mailbox::own(local);
        let (word, sequence) = self.reader.next_sequence(mailbox);
        let has_come = move || local.host.load(word) == sequence;
        if !(has_come() || spins && self.backlogs.is_empty() && local.host.spin_until(&has_come)) {
            return None;
        }
        let EagerHeader { envelope, signature, len, .. } = self.peek_unmatched(local)?;
        if !(pattern.accepts(envelope) && fits(len, signature)) {
            return None;
        }
        self.take_peeked(local, len, into);
        Some((envelope, len))
    }

    #[inline(always)]
    pub fn has_packet(&self, local: &Endpoint) -> bool {
        self.reader.has_packet(Mailbox::own(local))
    }

    /// Whether any packet waits for room in a peer's mailbox.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlogs.is_empty()
    }

    /// Whether a receive would match an unexpected message.
    #[inline(always)]
    pub fn has_unexpected(&mut self, pattern: Envelope) -> bool {
        self.unexpected.len() > 0 && self.unexpected.find(pattern).is_some()
    }

    /// The packet that has come, if it is a plain eager message that no posted receive matches.
    #[inline(always)]
    pub fn peek_unmatched(&mut self, local: &Endpoint) -> Option<EagerHeader> {
        let message = self.reader.peek_eager(Mailbox::own(local))?;
        (self.posted.len() == 0 || self.posted.find(message.envelope).is_none()).then_some(message)
    }

    /// Receives the `len` bytes of that message.
    #[inline(always)]
    pub fn take_peeked(&mut self, local: &Endpoint, len: u64, into: impl AnyBuffer) {
        self.reader.take_eager(Mailbox::own(local), len, into);
    }

    #[inline(never)]
    fn receive_queued(&mut self, local: &Endpoint, entry: usize, into: Buffer) -> (Envelope, u64) {
        let (envelope, message) = self.unexpected.remove(entry);
        if let Body::Eager(bytes) = &message.body {
            Payload::Bytes(bytes).copy_into(&local.host, &into);
        }
        self.release_credit(local, &message);
        (envelope, message.len())
    }

    /// Gives the next packets to the posted receives that they match, so that later receives need not
    /// be posted behind those. True if there were any.
    #[inline(always)]
    pub fn serve_posted(&mut self, local: &Endpoint) -> bool {
        self.posted.len() > 0
            && self.reader.has_packet(Mailbox::own(local))
            && self.fill_posted(local)
    }

    #[inline(never)]
    pub(super) fn fill_posted(&mut self, local: &Endpoint) -> bool {
        let (mailbox, before) = (Mailbox::own(local), self.posted.len());
        while self.posted.len() > 0
            && self.debug_headers.is_empty()
            && self.reader.has_packet(mailbox)
            && let Some(EagerHeader { envelope, signature, from, len }) =
                self.reader.peek_eager(mailbox)
            && let Some(entry) = self.posted.find(envelope)
        {
            let (_, id) = self.posted.remove(entry);
            let (transfer, send_info) =
                (&mut self.transfers[id], SendInfo { from, signature, debug_header: None });
            (transfer.envelope, transfer.len, transfer.send_info) = (envelope, len, send_info);
            self.reader.take_eager(mailbox, len, &transfer.buffer);
            self.end(local, id, Step::Done);
        }
        self.posted.len() < before
    }
}
