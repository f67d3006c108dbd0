//! Short nonblocking receives that wait in a simple list and are not posted yet. If each next packet is
//! a plain eager message for one of the oldest, they complete without ever being posted, which saves a
//! third of their cost. Anything else posts them all.
//!
//! They are younger than all posted receives, and match no unexpected message. So whatever posts
//! another receive, or reads the mailbox by the general path, must call `post_unposted` first.

use std::cell::Cell;

use super::messages::PlainReceive;
use crate::Engine;
use crate::buffer::{AnyBuffer, OwnBytes};
use crate::datatype::Signature;
use crate::handles::overwrite;
use crate::request::{Request, State};
use crate::transport::{EAGER_LIMIT, Envelope, Outcome, SimpleStatus, fits};

/// An arriving message is compared with this many of the oldest receives.
const SCANNED: usize = 8;
/// The bounds on how many spins `let_senders_lead` pauses for. It spins once for each missing message,
/// which takes less time than receiving one.
const SHORTEST_LEAD: usize = 4;
const LONGEST_LEAD: usize = 48;

#[derive(Clone, Copy)]
pub struct UnpostedReceive {
    request: u32,
    pattern: Envelope,
    into: OwnBytes,
    expects: Signature,
}

impl UnpostedReceive {
    const NONE: Self = Self {
        request: 0,
        pattern: Envelope::NONE,
        into: OwnBytes::EMPTY,
        expects: Signature::ANY,
    };
}

impl Engine {
    /// Adds a receive to the list and gives its request, unless it should be posted at once.
    #[inline(always)]
    pub(super) fn keep_unposted(&mut self, comm: u32, receive: PlainReceive) -> Option<u32> {
        let PlainReceive { pattern, into, expects } = receive;
        if into.size() > EAGER_LIMIT || self.rank.transport.borrow_mut().has_unexpected(pattern) {
            return None;
        }
        let site = self.observer.site();
        let request = self.requests.insert_with(|| Request {
            site,
            expects,
            ..Request::new(comm, State::Unposted)
        });
        // Filling the entry in its place saves a copy, which would stall.
        *self.unposted_receives.push_back_mut(UnpostedReceive::NONE) =
            UnpostedReceive { request, pattern, into, expects };
        Some(request)
    }

    /// The pattern of a request's receive, if that is in the list.
    pub(crate) fn unposted_pattern(&self, request: &Request) -> Option<Envelope> {
        let is_it = |it: &&UnpostedReceive| {
            self.requests.find(it.request).is_some_and(|it| std::ptr::eq(it, request))
        };
        self.unposted_receives.iter().find(is_it).map(|it| it.pattern)
    }

    /// Completes receives of the list with the packets that have come. True if some are left and the
    /// mailbox is empty, so that the general path has nothing to do.
    #[inline(never)]
    pub(crate) fn serve_unposted(&mut self) -> bool {
        let rank = &*self.rank;
        let mut transport = rank.transport.borrow_mut();
        while !(self.unposted_receives.is_empty() || transport.has_backlog()) {
            if !transport.has_packet(rank) {
                return true;
            }
            let Some(message) = transport.peek_unmatched(rank) else { break };
            let mut oldest = 0..self.unposted_receives.len().min(SCANNED);
            let Some(at) =
                oldest.find(|&at| self.unposted_receives[at].pattern.accepts(message.envelope))
            else {
                break;
            };
            let receive = self.unposted_receives[at];
            if !fits((message.len, message.signature), (receive.into.size(), receive.expects)) {
                break;
            }
            transport.take_peeked(rank, message.len, receive.into);
            _ = if at == 0 {
                self.unposted_receives.pop_front()
            } else {
                self.unposted_receives.remove(at)
            };
            let request = self.requests.get_mut(receive.request).expect("freeing posts it first");
            overwrite(
                &mut request.state,
                State::Succeeded(SimpleStatus::of(message.envelope, message.len)),
            );
        }
        drop(transport);
        self.post_unposted();
        false
    }

    /// Pauses a wait that needs many more messages, so that their senders get ahead. A reader that
    /// polls the very cell which is being written takes it from the writer's cache, and so halves the
    /// writer's pace.
    #[inline]
    pub(in crate::api) fn let_senders_lead(&self, awaited: usize) {
        let left = Cell::new(awaited.min(self.unposted_receives.len()).min(LONGEST_LEAD));
        if left.get() > SHORTEST_LEAD {
            self.rank.host.spin_until(&|| left.replace(left.get().saturating_sub(1)) == 0);
        }
    }

    #[inline(always)]
    pub(in crate::api) fn post_unposted(&mut self) {
        while let Some(receive) = self.unposted_receives.pop_front() {
            self.post(receive);
        }
    }

    #[inline(never)]
    fn post(&mut self, receive: UnpostedReceive) {
        let posted =
            self.rank.receive(receive.pattern, None, receive.into.to_buffer(&self.rank.host));
        self.requests.get_mut(receive.request).expect("freeing posts it first").state =
            posted.map_or_else(|error| State::done(Outcome::failed(error)), State::Transfer);
    }
}
