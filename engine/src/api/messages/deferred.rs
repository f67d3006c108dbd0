//! Short nonblocking receives that are not posted yet. If each next packet is the usual message for
//! one of the oldest, they never are, which saves a third of their cost. Anything else posts them all.
//!
//! They are younger than all posted receives, and match no unexpected message. So whatever posts
//! another receive, or reads the mailbox in the general way, must call `post_deferred` first.

use std::cell::Cell;

use super::plain::Wanted;
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::handles::overwrite;
use crate::rank::Rank;
use crate::request::{Moved, Outcome, Request, State};
use crate::transport::{EAGER_LIMIT, Label};
use crate::{Engine, Place};

/// A message is compared with so many of them.
const SCANNED: usize = 8;
/// A pause has a spin for each missing message, which is less time than it takes to receive one.
const SHORTEST_LEAD: usize = 4;
const LONGEST_LEAD: usize = 48;

#[derive(Clone, Copy)]
pub struct Deferred {
    request: u32,
    pattern: Label,
    address: u32,
    len: u32,
    expects: Signature,
}

impl Deferred {
    #[inline(always)]
    fn buffer(&self, rank: &Rank) -> Buffer {
        Buffer::plain(Place::guest(rank.slot, self.address.into()), self.len.into())
    }
}

impl Engine {
    /// Gives the request of the receive, unless it should be posted at once.
    #[inline(always)]
    pub(super) fn defer(&mut self, comm: u32, wanted: &Wanted) -> Option<u32> {
        let &Wanted { pattern, ref into, expects } = wanted;
        let (address, len) = (into.start()?.offset as u32, into.len());
        if len > EAGER_LIMIT || self.rank.transport.borrow_mut().holds_match(pattern) {
            return None;
        }
        let site = self.rank.site();
        let request = self.requests.insert_with(|| Request {
            site,
            expects,
            ..Request::new(comm, State::Deferred)
        });
        self.deferred.push_back(Deferred { request, pattern, address, len: len as u32, expects });
        Some(request)
    }

    /// The pattern of a request, if it is one of them.
    pub(crate) fn deferred_pattern(&self, request: &Request) -> Option<Label> {
        let is_it = |it: &&Deferred| {
            self.requests.find(it.request).is_some_and(|it| std::ptr::eq(it, request))
        };
        self.deferred.iter().find(is_it).map(|it| it.pattern)
    }

    /// Gives them the packets that have come. True if some are left, and nothing else is to be done.
    #[inline(never)]
    pub(crate) fn serve_deferred(&mut self) -> bool {
        let rank = &*self.rank;
        let mut transport = rank.transport.borrow_mut();
        while !(self.deferred.is_empty() || transport.has_backlog()) {
            if !transport.has_packet(rank) {
                return true;
            }
            let Some(message) = transport.peek_unclaimed(rank) else { break };
            let mut oldest = 0..self.deferred.len().min(SCANNED);
            let Some(at) = oldest.find(|&at| self.deferred[at].pattern.accepts(message.label))
            else {
                break;
            };
            let receive = self.deferred[at];
            if message.len > receive.len.into() || !message.signature.suits(receive.expects) {
                break;
            }
            transport.take_peeked(rank, message.len, &receive.buffer(rank));
            _ = if at == 0 { self.deferred.pop_front() } else { self.deferred.remove(at) };
            let request = self.requests.get_mut(receive.request).expect("freeing posts it first");
            overwrite(&mut request.state, State::Moved(Moved::of(message.label, message.len)));
        }
        drop(transport);
        self.post_deferred();
        false
    }

    /// Pauses a wait that needs many more messages. A reader that watches the very cell which is being
    /// written takes it from the writer's cache, and so halves its pace.
    #[inline]
    pub(in crate::api) fn let_senders_lead(&self, awaited: usize) {
        let left = Cell::new(awaited.min(self.deferred.len()).min(LONGEST_LEAD));
        if left.get() > SHORTEST_LEAD {
            self.rank.seams.spin_until(&|| left.replace(left.get().saturating_sub(1)) == 0);
        }
    }

    #[inline(always)]
    pub(in crate::api) fn post_deferred(&mut self) {
        while let Some(receive) = self.deferred.pop_front() {
            self.post(receive);
        }
    }

    #[inline(never)]
    fn post(&mut self, receive: Deferred) {
        let mut transport = self.rank.transport.borrow_mut();
        let posted =
            transport.receive(&self.rank, receive.pattern, None, receive.buffer(&self.rank));
        self.requests.get_mut(receive.request).expect("freeing posts it first").state =
            posted.map_or_else(|error| State::Done(Outcome::failed(error)), State::Transfer);
    }
}
