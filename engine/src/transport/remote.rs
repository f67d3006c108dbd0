//! Transfers with processes on other nodes. A rank sends their packets to its node's agent, and each
//! packet to or from the agent starts with the name of the remote process.

use rmpi_wire::NodeId;

use super::mailbox::{Mailbox, Payload};
use super::packet::Packet;
use super::{Envelope, Step, Transport};
use crate::arena::Section;
use crate::buffer::{AnyBuffer, Buffer};
use crate::context::derive_context;
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::node::Process;
use crate::{Arena, Slot};

/// A word in the agent's heap that is not 0 while a process on another node takes no eager messages.
/// It is found by a hash, so processes may share one, which costs only speed.
pub fn throttle_word(local: &Endpoint, process: Process) -> u64 {
    let hash = derive_context(process.node.0, &[process.slot.into()]) >> 52;
    local.map.find(Section::Heap, local.agent()) + 8 * hash
}

/// Whether a peer holds too much unexpected data, and wants every message by rendezvous.
#[inline(always)]
pub(super) fn is_congested(local: &Endpoint, peer: Slot) -> bool {
    if peer < local.agent() {
        return Mailbox::of(local, peer).is_congested();
    }
    local.host.load(throttle_word(local, local.process_in(peer))) != 0
}

/// Posts a packet for a peer on any node. False if there is no room.
#[inline(always)]
pub(super) fn post_to(
    local: &Endpoint,
    peer: Slot,
    packet: &Packet,
    payload: impl AnyBuffer,
) -> bool {
    if peer < local.direct_peers {
        return Mailbox::of(local, peer).post(local.slot, packet, payload);
    }
    // A copy of the packet lets the original stay in registers.
    post_indirectly(local, peer, &{ *packet }, &payload.to_buffer(&local.host))
}

#[inline(never)]
fn post_indirectly(local: &Endpoint, peer: Slot, packet: &Packet, payload: &Buffer) -> bool {
    if local.simulation.is_some() {
        return super::simulated::post(local, peer, packet, payload);
    }
    let fill = |part: &Buffer, at| part.copy_from(&*local.host, &payload.slice(at, part.len()));
    let to = local.process_in(peer);
    Mailbox::of(local, local.agent()).post_for_remote(to, local.slot, packet, payload.len(), fill)
}

impl Transport {
    /// Sends a control message to a node's agent, in order with all else that leaves this node.
    pub fn send_control(&mut self, local: &Endpoint, to: NodeId, control: Buffer) -> Result<()> {
        let agent = local.remote_slot(Process { node: to, slot: Slot::MAX });
        let step = Step::Stream { receive: None, at: 0, end: control.len() };
        let id = self.begin(step, control, agent, Envelope::NONE)?;
        self.post_or_queue(local, id);
        self.detach(id);
        Ok(())
    }

    /// The next whole control message from the agent.
    #[inline]
    pub fn take_control(&mut self) -> Option<Vec<u8>> {
        self.controls.pop_front()
    }

    #[inline(never)]
    pub(super) fn handle_remote(&mut self, local: &Endpoint, packet: Packet, payload: &Payload) {
        let (from, payload) = payload.split(&*local.host);
        let Packet::Control { last } = packet else {
            return self.handle(local, packet, local.remote_slot(from), &payload);
        };
        payload.append_to(&*local.host, &mut self.partial_control);
        if last {
            self.controls.push_back(std::mem::take(&mut self.partial_control));
        }
    }
}
