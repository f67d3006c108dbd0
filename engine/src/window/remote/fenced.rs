//! Short puts and accumulates that travel with their fence, and get no reply.
//!
//! This is for windows on exactly two nodes. There a fence's barrier can end on the target's node
//! only by a message that has left this node after the access. The two arrive in order, and the
//! target's agent carries the access out as it arrives. With more nodes the barrier could take
//! another way, so each access needs its reply.

use std::rc::Rc;

use rmpi_wire::encode;

use crate::error::Result;
use crate::query::Query;
use crate::tasks::Work;
use crate::window::{Access, Window};

/// Further accesses of an epoch go in batches, where each costs less.
const MOST_FENCED: u32 = 16;

impl Window {
    /// Whether a short access, which is known to lie within its target, may go with no reply.
    pub(super) fn may_go_with_fence(&self, access: &Access) -> bool {
        let spans_two_nodes = || {
            let own = self.rank.node.id();
            let mut others = self.comm.group.members().map(|it| it.node).filter(|&it| it != own);
            others.next().is_some_and(|first| others.all(|it| it == first))
        };
        // Without a reply, a fence could not tell that the target has failed.
        !self.rank.node.survives
            && access.result.is_empty()
            && self.epochs.borrow().ends_with_fence()
            && self.remote.unfinished.get() == 0
            && self.remote.fenced.get() < MOST_FENCED
            && *self.remote.spans_two_nodes.get_or_init(spans_two_nodes)
    }

    /// Sends such an access, and gives a task if the fence must wait for it after all.
    pub(super) fn send_with_fence(
        self: Rc<Self>,
        member: u32,
        access: &Access,
    ) -> Result<Option<Work>> {
        let (node, request) = self.short_request(member, access)?;
        let mut data = encode(&request, Vec::with_capacity(64 + access.len as usize));
        access.operand.append_to(&*self.rank.host, &mut data);
        self.rank.tell(node, &Query::FencedAccess, &data)?;
        self.remote.fenced.update(|count| count + 1);
        if !self.rank.transport.borrow().has_backlog() {
            return Ok(None);
        }
        // The agent's mailbox may have had no room, and another rank may send the barrier's message.
        let rank = self.rank.clone();
        let empty_batch = async move { rank.query(node, Query::Accesses, &[]).await.map(drop) };
        Ok(Some(self.count_task(empty_batch, false)))
    }
}
