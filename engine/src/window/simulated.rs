//! One-sided operations in a simulated job. An access travels to its target, takes effect when it
//! arrives, and is complete once the answer is back.

use std::rc::Rc;

use super::{Access, Window};
use crate::Slot;
use crate::error::Result;
use crate::tasks::Work;

impl Window {
    async fn travel(&self, ends: [Slot; 2], bytes: u64) -> Result<()> {
        let transfer = self.rank.transport.borrow_mut().carry(&self.rank, ends, bytes)?;
        self.rank.wait(transfer).await.error.map_or(Ok(()), Err)
    }

    /// Checks an access, and gives the task that carries it out.
    pub fn access_in_simulation(
        self: Rc<Self>,
        member: u32,
        access: &Access,
        tracked: bool,
    ) -> Result<Work> {
        let (owner, index) = self.address_of(member);
        let target = self.entry_at(owner, index).locate(access)?;
        // OpenSHMEM lets a program use the source of a put again at once.
        let operand = self.rank.copy_of(&access.operand)?;
        let (window, action, result) = (self.clone(), access.action, access.result.clone());
        let work = async move {
            let origin = window.rank.slot;
            window.travel([origin, owner], operand.len()).await?;
            let outcome = window.entry_at(owner, index).act(&target, action, &operand, &result);
            window.travel([owner, origin], result.len()).await.and(outcome)
        };
        Ok(self.count_task(work, tracked))
    }

    /// Asks for the locks of some members at once, and waits for their answers.
    pub async fn lock_in_simulation(
        &self,
        members: std::ops::Range<u32>,
        exclusive: bool,
    ) -> Result<()> {
        let origin = self.rank.slot;
        let latency =
            |&owner: &Slot| self.rank.node.cluster.map(|it| it.cost_between(origin, owner).latency);
        let owners = members.clone().map(|member| self.address_of(member).0);
        let farthest = owners.max_by_key(latency).unwrap_or(origin);
        self.travel([origin, farthest], 0).await?;
        for member in members {
            let (owner, index) = self.address_of(member);
            let ticket = self.entry_at(owner, index).take_ticket(exclusive);
            self.await_ticket(member, ticket).await;
        }
        self.travel([farthest, origin], 0).await
    }
}
