//! The origin's side: cuts an access into questions.

use std::rc::Rc;

use rmpi_wire::NodeId;

use super::{CHUNK, Deed, Target, Wish};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::far::Tally;
use crate::far::talk::Question;
use crate::window::entry::check_within;
use crate::window::{Access, Window};

/// What an access costs the engine until it is complete.
const ACCESS_BYTES: u64 = 1 << 10;

impl Window {
    fn question(&self, member: u32, deed: Deed) -> (NodeId, Question) {
        let (process, (_, index)) = (self.comm.group.member(member), self.address_of(member));
        let target = Target { owner: process.slot, index, key: self.key() };
        (process.node, Question::Window(Wish { target, deed }))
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

    /// The task that carries an access out. Unless it is `tracked` by a request, its failure is
    /// reported by the next synchronisation.
    pub fn access_remotely(
        self: Rc<Self>,
        member: u32,
        access: Access,
        tracked: bool,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let charge = self.rank.budget.charge(ACCESS_BYTES)?;
        let Access { action, operand, result, len, displacement, map, count } = access;
        // Only the target's node knows what a dynamic window holds.
        if let Some(&extent) = self.extents.get().map(|extents| &extents[member as usize]) {
            let (origin, (low, high)) =
                (i128::from(displacement) * i128::from(extent as u32), map.span(count));
            check_within(origin + low, origin + high, (extent >> 32) as u32)?;
        }
        let items = map.contiguous(count)?;
        self.unfinished.set(self.unfinished.get() + 1);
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
            let outcome = outcome.and(self.rank.answers(&tally).await);
            if !tracked {
                self.failure.set(self.failure.take().or(outcome.clone().err()));
            }
            self.unfinished.set(self.unfinished.get() - 1);
            self.finished.raise(&self.rank.ready);
            outcome
        })
    }
}
