//! Short accesses that travel together. Each would otherwise cost a task, a frame and a reply.
//!
//! As with Nagle's algorithm in TCP, an access leaves at once if the window has none under way.
//! Otherwise it waits in a batch until those are complete, the batch is full, or the program
//! synchronises.

use std::cell::RefCell;
use std::rc::Rc;

use rmpi_wire::{NodeId, encode};
use rustc_hash::FxHashMap;

use super::{CHUNK, RmaOperation, RmaRequest};
use crate::budget::Charge;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::query::Query;
use crate::rank::Replies;
use crate::window::{Access, Window};

/// A longer access travels alone.
pub const LONGEST_BATCHED: u64 = 512;
/// A batch is full once it has this many bytes to send and to fetch.
const FULL: u64 = 16 << 10;
const _: () = assert!(FULL + LONGEST_BATCHED <= CHUNK, "a target takes no more in one query");

pub struct Batch {
    parts: FxHashMap<NodeId, Part>,
    bytes: u64,
    _charge: Charge,
}

/// The accesses for one node.
#[derive(Default)]
struct Part {
    /// Each one's [`RmaRequest`], followed by its operand.
    encoded: Vec<u8>,
    /// Where the data that they fetch goes, in their order.
    results: Vec<Buffer>,
}

impl Window {
    /// Adds an access to the open batch. If it is the first there, this gives the batch, which the
    /// caller must [send](Self::send_batch).
    pub(super) fn add_to_batch(
        &self,
        member: u32,
        access: Access,
    ) -> Result<Option<Rc<RefCell<Batch>>>> {
        let open = self.remote.open_batch.borrow().clone();
        let is_new = open.is_none();
        let shared = open.map_or_else(|| self.open_new_batch(), Ok)?;

        let (node, rma_request) = self.short_request(member, &access)?;
        let Access { operand, result, len, .. } = access;
        let fetch = !result.is_empty();

        let batch = &mut *shared.borrow_mut();
        let part = batch.parts.entry(node).or_default();
        let before = part.encoded.len();
        part.encoded = encode(&rma_request, std::mem::take(&mut part.encoded));
        batch.bytes += (part.encoded.len() - before) as u64 + len;
        operand.append_to(&*self.rank.host, &mut part.encoded);
        part.results.extend(fetch.then_some(result));

        self.remote.open_batch.replace(Some(shared.clone()));
        if batch.bytes >= FULL {
            self.close_batch();
        }
        Ok(is_new.then(|| shared.clone()))
    }

    /// The target's node, and the one request that is enough for a short access.
    pub(super) fn short_request(
        &self,
        member: u32,
        access: &Access,
    ) -> Result<(NodeId, RmaRequest)> {
        let &Access { action, ref result, len, displacement, map, count, .. } = access;
        let mut runs = Vec::new();
        map.contiguous(count)?.layout().walk(0, len, |found| runs.push(found));
        let (action, fetch) = (Some(action), !result.is_empty());
        Ok(self.rma_request(member, RmaOperation::Access { displacement, runs, action, fetch }))
    }

    fn open_new_batch(&self) -> Result<Rc<RefCell<Batch>>> {
        // More than `FULL`, since vectors have room to spare and each result takes a `Buffer`.
        let charge = self.rank.budget.charge(4 * FULL)?;
        Ok(Rc::new(Batch { parts: FxHashMap::default(), bytes: 0, _charge: charge }.into()))
    }

    /// Lets the open batch leave as it is.
    pub(in crate::window) fn close_batch(&self) {
        self.remote.fenced.set(0);
        if self.remote.open_batch.take().is_some() {
            self.remote.finished.raise(&self.rank.ready);
        }
    }

    pub(super) async fn send_batch(&self, batch: Rc<RefCell<Batch>>) -> Result<()> {
        let rank = &*self.rank;
        let turn = self.remote.send_order.lock(&rank.ready).await;
        let is_open =
            || self.remote.open_batch.borrow().as_ref().is_some_and(|it| Rc::ptr_eq(it, &batch));
        let may_leave = || (!is_open() || self.remote.unfinished.get() == 1).then_some(());
        self.remote.finished.until(&rank.ready, may_leave).await;
        if is_open() {
            self.remote.open_batch.take();
        }

        let (parts, mut sent) = (std::mem::take(&mut batch.borrow_mut().parts), Vec::new());
        for (node, Part { encoded, results }) in parts {
            let fetched = rank.scratch(results.iter().map(Buffer::len).sum())?;
            let replies = Rc::<Replies>::default();
            rank.query_in_bulk(node, &Query::Accesses, &encoded, fetched.clone(), &replies).await;
            sent.push((replies, fetched, results));
        }
        drop(turn);

        // If one node is lost, the data that was fetched from the others still goes to its buffers.
        let mut outcome = Ok(());
        for (replies, fetched, results) in sent {
            let answered = rank.await_replies(&replies).await;
            let mut at = 0;
            for result in results.iter().filter(|_| answered.is_ok()) {
                result.copy_from(&*rank.host, &fetched.slice(at, result.len()));
                at += result.len();
            }
            outcome = outcome.and(answered);
        }
        outcome
    }
}
