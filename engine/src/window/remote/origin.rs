//! The origin's side: cuts an access into queries.

use std::rc::Rc;

use rmpi_wire::{NodeId, encode};

use super::batch::LONGEST_BATCHED;
use super::{CHUNK, RmaOperation, RmaRequest, Target};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::query::Query;
use crate::rank::Replies;
use crate::tasks::Work;
use crate::window::entry::check_within;
use crate::window::{Access, Window};

/// What an access costs the engine until it is complete.
const ACCESS_BYTES: u64 = 1 << 10;

/// With this many accesses and batches under way, the program waits until half of them are complete.
const MOST_UNFINISHED: usize = 256;

impl Window {
    pub(super) fn rma_request(&self, member: u32, operation: RmaOperation) -> (NodeId, RmaRequest) {
        let (process, (_, index)) = (self.comm.group.member(member), self.address_of(member));
        let target = Target { owner: process.slot, index, key: self.key() };
        (process.node, RmaRequest { target, operation })
    }

    /// The target's node, and the data of a [`Query::Window`] as far as its operand.
    fn encode_request(&self, member: u32, operation: RmaOperation) -> (NodeId, Vec<u8>) {
        let (node, request) = self.rma_request(member, operation);
        (node, encode(&request, Vec::new()))
    }

    async fn query_target(&self, member: u32, operation: RmaOperation) -> Result<()> {
        let (node, request) = self.encode_request(member, operation);
        self.rank.query(node, Query::Window, &request).await.map(drop)
    }

    pub(in crate::window) async fn lock_remote(&self, member: u32, exclusive: bool) -> Result<()> {
        self.query_target(member, RmaOperation::Lock { exclusive }).await
    }

    pub(in crate::window) async fn unlock_remote(&self, member: u32) -> Result<()> {
        self.query_target(member, RmaOperation::Unlock).await
    }

    /// The task that carries an access out, unless it has joined a batch that has one. If it is not
    /// `tracked` by a request, the next synchronisation call reports its failure.
    pub fn access_remotely(
        self: Rc<Self>,
        member: u32,
        access: Access,
        tracked: bool,
    ) -> Result<Option<Work>> {
        // Only the target's node knows what a dynamic window holds. Its accesses travel alone, so
        // that one which is refused there does not take others with it.
        if let Some(&extent) = self.extents.get().map(|extents| &extents[member as usize]) {
            let origin = i128::from(access.displacement) * i128::from(extent as u32);
            let (low, high) = access.map.span(access.count);
            check_within(origin + low, origin + high, (extent >> 32) as u32)?;
            let is_short = !tracked && access.len <= LONGEST_BATCHED;
            if is_short && self.may_go_with_fence(&access) {
                return self.send_with_fence(member, &access);
            }
            if is_short && self.remote.unfinished.get() > 0 {
                let Some(batch) = self.add_to_batch(member, access)? else { return Ok(None) };
                let window = self.clone();
                return Ok(Some(
                    self.count_task(async move { window.send_batch(batch).await }, false),
                ));
            }
        }
        // What came before this access must leave before it.
        self.close_batch();
        let work = self.clone().send_alone(member, access)?;
        Ok(Some(self.count_task(work, tracked)))
    }

    /// Counts `work` as unfinished until it ends.
    pub(in crate::window) fn count_task(
        self: Rc<Self>,
        work: impl Future<Output = Result<()>> + 'static,
        tracked: bool,
    ) -> Work {
        self.remote.unfinished.update(|count| count + 1);
        Box::pin(async move {
            let outcome = work.await;
            if !tracked {
                self.remote.failure.set(self.remote.failure.take().or(outcome.clone().err()));
            }
            self.remote.unfinished.update(|count| count - 1);
            self.remote.finished.raise(&self.rank.ready);
            outcome
        })
    }

    /// Whether the program starts accesses faster than they complete.
    pub fn has_backlog(&self) -> bool {
        self.remote.unfinished.get() >= MOST_UNFINISHED
    }

    pub async fn await_less_backlog(&self) {
        let has_room = || (self.remote.unfinished.get() <= MOST_UNFINISHED / 2).then_some(());
        self.remote.finished.until(&self.rank.ready, has_room).await
    }

    fn send_alone(
        self: Rc<Self>,
        member: u32,
        access: Access,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let charge = self.rank.budget.charge(ACCESS_BYTES)?;
        let Access { action, operand, result, len, displacement, map, count } = access;
        let items = map.contiguous(count)?;
        Ok(async move {
            let _charge = charge;
            let turn = self.remote.send_order.lock(&self.rank.ready).await;
            let replies = Rc::<Replies>::default();
            let send_all = async |action: Option<_>| {
                for at in (0..len).step_by(CHUNK as usize) {
                    let piece = (len - at).min(CHUNK);
                    let part = |data: &Buffer| {
                        if data.is_empty() || action.is_none() {
                            Buffer::EMPTY
                        } else {
                            data.slice(at, piece)
                        }
                    };
                    let mut runs = Vec::new();
                    items.layout().walk(at, piece, |found| runs.push(found));
                    let (operand, into) = (part(&operand), part(&result));
                    let operation = RmaOperation::Access {
                        displacement,
                        runs,
                        action,
                        fetch: !into.is_empty(),
                    };
                    let (node, mut data) = self.encode_request(member, operation);
                    operand.append_to(&*self.rank.host, &mut data);
                    self.rank.query_in_bulk(node, &Query::Window, &data, into, &replies).await;
                }
            };
            // An access that reaches outside the window must change nothing, even if its first queries
            // fit. So a long one is first sent with no action, which only checks it.
            let mut outcome = Ok(());
            if len > CHUNK {
                send_all(None).await;
                outcome = self.rank.await_replies(&replies).await;
            }
            if outcome.is_ok() {
                send_all(Some(action)).await;
            }
            drop(turn);
            outcome.and(self.rank.await_replies(&replies).await)
        })
    }
}
