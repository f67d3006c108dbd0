//! Transfers with processes on other nodes. To a rank, its node's agent stands in for all of them:
//! each packet to or from the agent starts with the name of the process.

use rmpi_wire::NodeId;

use super::mailbox::Payload;
use super::packet::Packet;
use super::{Label, Step, TransferId, Transport};
use crate::Slot;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::node::Process;
use crate::rank::Rank;

impl Rank {
    /// Whose mailbox takes the packets for a peer.
    #[inline]
    pub(super) fn route(&self, peer: Slot) -> Slot {
        peer.min(self.agent())
    }

    /// Whether a peer wants offers in place of eager messages.
    #[inline(always)]
    pub(super) fn is_congested(&self, peer: Slot) -> bool {
        if peer < self.agent() {
            return self.mailbox(peer).is_congested();
        }
        self.seams.load(self.map.hush_word(self.process_in(peer))) != 0
    }

    /// Posts a packet for a peer. False if there is no room.
    #[inline(always)]
    pub(super) fn post(&self, peer: Slot, packet: &Packet, payload: &Buffer) -> bool {
        if peer < self.agent() {
            return self.mailbox(peer).post(self.slot, packet, payload);
        }
        self.post_far(peer, packet, payload)
    }

    #[inline(never)]
    fn post_far(&self, peer: Slot, packet: &Packet, payload: &Buffer) -> bool {
        let fill = |part: &Buffer, at| part.copy_from(&*self.seams, &payload.slice(at, part.len()));
        let to = self.process_in(peer);
        self.mailbox(self.agent()).post_about(to, self.slot, packet, payload.len(), fill)
    }

    /// Fails if the peer's job has ended.
    #[inline]
    pub(super) fn ensure_alive(&self, peer: Slot) -> Result<()> {
        if peer < self.agent() {
            return Ok(());
        }
        self.loss_of(self.process_in(peer).node.job()).map_or(Ok(()), Err)
    }
}

impl Transport {
    /// Sends a note to a node's agent, in order with all else that leaves this node.
    pub fn note(&mut self, rank: &Rank, to: NodeId, note: Buffer) -> Result<()> {
        let agent = rank.far_slot(Process { node: to, slot: Slot::MAX });
        let id = self.begin(Step::Note { at: 0 }, note, agent, Label::NONE)?;
        self.post_or_queue(rank, id);
        self.detach(id);
        Ok(())
    }

    /// The next whole note from the agent.
    #[inline]
    pub fn take_note(&mut self) -> Option<Vec<u8>> {
        self.notes.pop_front()
    }

    #[inline(never)]
    pub(super) fn handle_far(&mut self, rank: &Rank, packet: Packet, payload: &Payload) {
        let (from, payload) = payload.split(&*rank.seams);
        let Packet::Note { last } = packet else {
            return self.handle(rank, packet, rank.far_slot(from), &payload);
        };
        payload.append_to(&*rank.seams, &mut self.partial_note);
        if last {
            self.notes.push_back(std::mem::take(&mut self.partial_note));
        }
    }

    /// Fails the transfers that wait for jobs which have ended. The agent has forgotten them.
    pub fn fail_lost(&mut self, rank: &Rank) {
        let failures: Vec<_> = (self.transfers.iter())
            .filter_map(|(id, transfer)| {
                let loss = match transfer.step {
                    // These have only packets to post, which the agent drops.
                    Step::Note { .. } | Step::Tell(Packet::Taken { .. }) => None,
                    Step::Done | Step::Cancelled | Step::Failed(_) => None,
                    Step::Posted(_) => rank.loss_among(transfer.senders.as_ref()?),
                    _ => rank.ensure_alive(transfer.peer).err(),
                };
                Some((id, loss?))
            })
            .collect();
        let failed: rustc_hash::FxHashSet<TransferId> =
            failures.iter().map(|&(id, _)| id).collect();
        self.withdraw(rank.agent(), |id| failed.contains(&id));
        for (id, loss) in failures {
            if let Step::Posted(entry) = self.transfers[id].step {
                self.posted.remove(entry);
            }
            self.end(rank, id, Step::Failed(loss));
        }
    }
}
