//! Starting sends, and posting each transfer's packets in order as its peer has room.

use std::collections::VecDeque;

use super::mailbox::{Mailbox, PAYLOAD_LIMIT};
use super::packet::{DebugHeader, Header, Packet, Region, Rts};
use super::remote::{is_congested, post_to};
use super::variables::Sent;
use super::{CancelToken, Envelope, Step, Transfer, TransferId, Transport, simulated};
use crate::Slot;
use crate::buffer::{AnyBuffer, Buffer};
use crate::context::NOTICES;
use crate::datatype::Signature;
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::guest::BUFFER_LIMIT;

#[derive(Clone, Copy, Debug)]
pub struct SendOptions {
    /// Done only once a receive has matched.
    pub synchronous: bool,
    pub token: CancelToken,
    pub signature: Signature,
    pub debug_header: Option<DebugHeader>,
}

impl SendOptions {
    pub const STANDARD: Self = Self {
        synchronous: false,
        token: CancelToken::NONE,
        signature: Signature::ANY,
        debug_header: None,
    };

    #[inline(always)]
    fn header(self, envelope: Envelope) -> Header {
        Header { envelope, token: self.token, signature: self.signature }
    }
}

/// What it takes to cancel a send, even one that has completed.
#[derive(Clone, Copy, Default)]
pub struct CancelHandle {
    pub token: CancelToken,
    pub transfer: Option<TransferId>,
    pub to: Slot,
}

impl CancelHandle {
    /// Whether the message has gone to another node, whose agent must be asked to cancel it.
    pub fn has_left_node(&self, local: &Endpoint) -> bool {
        self.token != CancelToken::NONE && self.to > local.agent()
    }
}

/// The transfers that wait for room in one mailbox.
#[derive(Default)]
pub struct Backlog {
    queue: VecDeque<TransferId>,
    /// The [`room_mark`] at the last attempt. There is no use in trying again until it has changed.
    tried_at: Option<u64>,
}

/// A number that changes when there is more room on the way to a peer.
fn room_mark(local: &Endpoint, peer: Slot) -> u64 {
    let in_network = local.simulator().map_or(0, |simulator| simulator.room_mark(local.slot));
    Mailbox::of(local, peer).head().wrapping_add(in_network)
}

impl Transport {
    #[inline(always)]
    fn goes_eagerly(&self, local: &Endpoint, to: Slot, len: u64, options: SendOptions) -> bool {
        !options.synchronous && Some(len) <= self.eager_limit && !is_congested(local, to)
    }

    #[inline(always)]
    fn is_backlogged(&self, peer: Slot) -> bool {
        !self.backlogs.is_empty() && self.has_backlog_for(peer)
    }

    #[cold]
    #[inline(never)]
    fn has_backlog_for(&self, peer: Slot) -> bool {
        self.backlogs.contains_key(&peer)
    }

    /// Sends a message eagerly if it can leave right now, like Open MPI's `sendi`. That needs no
    /// transfer. False, with nothing done, if it cannot.
    #[inline(always)]
    pub fn send_immediate(
        &self,
        local: &Endpoint,
        to: Slot,
        envelope: Envelope,
        data: impl AnyBuffer,
        options: SendOptions,
    ) -> bool {
        let has_left = options.debug_header.is_none()
            && self.goes_eagerly(local, to, data.size(), options)
            && !self.is_backlogged(local.route(to))
            && post_to(local, to, &Packet::Eager(options.header(envelope)), data);
        Sent::count(&self.sent_eagerly, data.size(), has_left)
    }

    /// Starts a send. `None` if it is done already.
    pub fn send(
        &mut self,
        local: &Endpoint,
        to: Slot,
        envelope: Envelope,
        data: &Buffer,
        options: SendOptions,
    ) -> Result<Option<TransferId>> {
        if local.failures.is_some()
            && let Some(refused) = self.refused_send(local, to, envelope)
        {
            return refused.map(Some);
        }
        local.ensure_alive(to)?;
        if self.send_immediate(local, to, envelope, data, options) {
            return Ok(None);
        }
        ensure!(
            data.len() <= BUFFER_LIMIT,
            Count,
            "a message of {} bytes is longer than 4 GiB",
            data.len()
        );
        let id = self.begin(Step::Unsent(options), data.clone(), to, envelope)?;
        self.post_or_queue(local, id);
        // An eager message with a debug header may have left by now.
        if matches!(self.transfers[id].step, Step::Done) {
            self.take(id);
            return Ok(None);
        }
        Ok(Some(id))
    }

    pub(super) fn post_or_queue(&mut self, local: &Endpoint, id: TransferId) {
        let peer = local.route(self.transfers[id].peer);
        if self.is_backlogged(peer) || !self.post(local, id) {
            self.backlogs.entry(peer).or_default().queue.push_back(id);
        }
    }

    /// Posts the packets of the transfer's present step. False if some of them must wait for room.
    fn post(&mut self, local: &Endpoint, id: TransferId) -> bool {
        let Transfer { ref step, ref buffer, peer, envelope, len, .. } = self.transfers[id];
        let post = |packet: &Packet, payload: &Buffer| post_to(local, peer, packet, payload);
        let post_empty = |packet: &Packet| post(packet, &Buffer::EMPTY);
        let post_first =
            |packet: &Packet, payload: &Buffer, options: SendOptions| match options.debug_header {
                None => post(packet, payload),
                header => simulated::send(local, peer, header, packet, payload),
            };
        let next = match *step {
            // In a simulated job the header travels with its message, and so takes no room of its own.
            Step::Unsent(options @ SendOptions { debug_header: Some(debug_header), .. })
                if local.simulation.is_none() =>
            {
                if !post_empty(&Packet::DebugHeader(debug_header)) {
                    return false;
                }
                self.transfers[id].step =
                    Step::Unsent(SendOptions { debug_header: None, ..options });
                return self.post(local, id);
            }
            Step::Unsent(options)
                if self.goes_eagerly(local, peer, len, options) || envelope.context == NOTICES =>
            {
                let has_left =
                    post_first(&Packet::Eager(options.header(envelope)), buffer, options);
                Sent::count(&self.sent_eagerly, len, has_left).then_some(Step::Done)
            }
            Step::Unsent(options) => {
                let region = Region::of(buffer).filter(|_| local.failures.is_none());
                let rts = Rts { len: len as u32, send: id as u32, region };
                let next = Step::AwaitingMatch(options.token);
                let has_left = post_first(
                    &Packet::Rts(options.header(envelope), rts),
                    &Buffer::EMPTY,
                    options,
                );
                Sent::count(&self.sent_by_rendezvous, len, has_left).then_some(next)
            }
            Step::Stream { receive, mut at, end } => {
                while at < end {
                    let piece = buffer.slice(at, (end - at).min(PAYLOAD_LIMIT));
                    let last = at + piece.len() == end;
                    let packet = receive
                        .map_or(Packet::Control { last }, |receive| Packet::Data { receive });
                    if !post(&packet, &piece) {
                        self.transfers[id].step = Step::Stream { receive, at, end };
                        return false;
                    }
                    at += piece.len();
                }
                Some(Step::Done)
            }
            Step::Post(packet @ Packet::Cts { .. }) => {
                post_empty(&packet).then_some(Step::Receiving { at: 0 })
            }
            Step::Post(packet) => post_empty(&packet).then_some(Step::Done),
            ref step => unreachable!("a transfer at {step:?} has nothing to post"),
        };
        match next {
            None => return false,
            Some(Step::Done) => self.end(local, id, Step::Done),
            Some(next) => self.transfers[id].step = next,
        }
        true
    }

    /// Handles a CTS, by which the receiver asks for the first `len` bytes of a message.
    pub(super) fn handle_cts(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        receive: u32,
        len: u32,
        into: Option<Region>,
    ) {
        let transfer = &mut self.transfers[id];
        if let Step::Abandoned(loss) = &transfer.step {
            let loss = loss.clone();
            return self.refuse_cts(local, id, receive, loss);
        }
        transfer.step = match into {
            Some(region) => {
                region.buffer(transfer.peer, len).copy_from(&*local.host, &transfer.buffer);
                Step::Post(Packet::PutFin { receive })
            }
            None => Step::Stream { receive: Some(receive), at: 0, end: len.into() },
        };
        self.post_or_queue(local, id);
    }

    /// A token for a send that the program may cancel. Matching one costs a cache miss, so a program
    /// that cannot cancel gets none.
    #[inline]
    pub fn new_cancel_token(&mut self, local: &Endpoint) -> CancelToken {
        if self.never_cancels { CancelToken::NONE } else { self.last_token.issue(local) }
    }

    /// Cancels a send unless it has been matched, without waiting for its receiver.
    pub fn cancel_send(&mut self, local: &Endpoint, cancel_handle: CancelHandle) -> bool {
        let CancelHandle { token, transfer, to } = cancel_handle;
        if !token.try_cancel(local) {
            return false;
        }
        // The transfer may be done and its number used again, but not with the same token.
        match transfer.and_then(|id| Some((id, &self.transfers.get(id)?.step))) {
            Some((id, Step::Unsent(options))) if options.token == token => {
                self.withdraw_one(local.route(to), id);
                token.discard_if_cancelled(local, local.slot);
                self.end(local, id, Step::Cancelled);
            }
            Some((id, Step::AwaitingMatch(sent))) if *sent == token => {
                self.end(local, id, Step::Cancelled)
            }
            _ => {}
        }
        true
    }

    /// Searches from both ends, since a program cancels many sends in their order or in its reverse.
    fn withdraw_one(&mut self, owner: Slot, id: TransferId) {
        let Some(Backlog { queue, .. }) = self.backlogs.get_mut(&owner) else { return };
        let mut places = (0..queue.len()).flat_map(|at| [at, queue.len() - 1 - at]);
        places.find(|&at| queue[at] == id).map(|at| queue.remove(at));
        if queue.is_empty() {
            self.backlogs.remove(&owner);
        }
    }

    /// Takes transfers out of the backlog for a mailbox.
    pub(super) fn withdraw(&mut self, owner: Slot, chosen: impl Fn(TransferId) -> bool) {
        let Some(backlog) = self.backlogs.get_mut(&owner) else { return };
        backlog.queue.retain(|&id| !chosen(id));
        if backlog.queue.is_empty() {
            self.backlogs.remove(&owner);
        }
    }

    #[inline(never)]
    pub(super) fn has_room(&self, local: &Endpoint) -> bool {
        self.backlogs
            .iter()
            .any(|(&peer, backlog)| backlog.tried_at != Some(room_mark(local, peer)))
    }

    pub(super) fn post_backlogs(&mut self, local: &Endpoint) -> bool {
        let mut posted = false;
        let mut backlogs = std::mem::take(&mut self.backlogs);
        backlogs.retain(|&peer, backlog| {
            let mark = Some(room_mark(local, peer));
            if std::mem::replace(&mut backlog.tried_at, mark) != mark {
                while backlog.queue.pop_front_if(|&mut id| self.post(local, id)).is_some() {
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
