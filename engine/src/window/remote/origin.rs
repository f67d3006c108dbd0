//! The origin's side: cuts an access into questions.

use std::rc::Rc;

use rmpi_wire::NodeId;

use super::batch::LONGEST_BATCHED;
use super::{CHUNK, Deed, Target, Wish};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::far::Tally;
use crate::far::talk::Question;
use crate::request::Outcome;
use crate::tasks::Work;
use crate::window::entry::check_within;
use crate::window::{Access, Window};

/// What an access costs the engine until it is complete.
const ACCESS_BYTES: u64 = 1 << 10;

/// With so many accesses and batches under way, the program waits until half of them are complete.
const MOST_UNFINISHED: usize = 256;

impl Window {
    pub(super) fn wish(&self, member: u32, deed: Deed) -> (NodeId, Wish) {
        let (process, (_, index)) = (self.comm.group.member(member), self.address_of(member));
        let target = Target { owner: process.slot, index, key: self.key() };
        (process.node, Wish { target, deed })
    }

    fn question(&self, member: u32, deed: Deed) -> (NodeId, Question) {
        let (node, wish) = self.wish(member, deed);
        (node, Question::Window(wish))
    }

    async fn ask_once(&self, member: u32, deed: Deed) -> Result<()> {
        let (node, question) = self.question(member, deed);
        self.rank.ask(node, question).await.map(drop)
    }

    pub(in crate::window) async fn ask_lock(&self, member: u32, exclusive: bool) -> Result<()> {
        self.ask_once(member, Deed::Lock { exclusive }).await
    }

    pub(in crate::window) async fn ask_unlock(&self, member: u32) -> Result<()> {
        self.ask_once(member, Deed::Unlock).await
    }

    /// The task that carries an access out, unless it has joined a batch that has one. If no request
    /// `tracked` it, its failure is reported by the next synchronisation.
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
            if !tracked && access.len <= LONGEST_BATCHED && self.unfinished.get() > 0 {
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
    fn count_task(
        self: Rc<Self>,
        work: impl Future<Output = Result<()>> + 'static,
        tracked: bool,
    ) -> Work {
        self.unfinished.update(|count| count + 1);
        Box::pin(async move {
            let outcome = work.await;
            if !tracked {
                self.failure.set(self.failure.take().or(outcome.clone().err()));
            }
            self.unfinished.update(|count| count - 1);
            self.finished.raise(&self.rank.ready);
            outcome.map(|()| Outcome::EMPTY)
        })
    }

    /// Whether the program starts accesses faster than they complete.
    pub fn has_backlog(&self) -> bool {
        self.unfinished.get() >= MOST_UNFINISHED
    }

    pub async fn await_less_backlog(&self) {
        let has_room = || (self.unfinished.get() <= MOST_UNFINISHED / 2).then_some(());
        self.finished.until(&self.rank.ready, has_room).await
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
            let turn = self.order.enter(&self.rank.ready).await;
            let tally = Rc::<Tally>::default();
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
                    let (operand, into) = (part(&operand).to_vec(&*self.rank.seams), part(&result));
                    let deed = Deed::Access { displacement, runs, action, fetch: !into.is_empty() };
                    let (node, question) = self.question(member, deed);
                    self.rank.ask_in_bulk(node, &question, &operand, into, &tally).await;
                }
            };
            // An access that leaves the window must touch nothing, even if its first packets fit.
            let mut outcome = Ok(());
            if len > CHUNK {
                send_all(None).await;
                outcome = self.rank.answers(&tally).await;
            }
            if outcome.is_ok() {
                send_all(Some(action)).await;
            }
            drop(turn);
            outcome.and(self.rank.answers(&tally).await)
        })
    }
}
