//! Messages between nodes. The agent acts as the remote process's proxy in each transfer, so no address
//! and no transfer number of a rank's engine is ever taken from the network.

use std::collections::VecDeque;

use rmpi_wire::NodeId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Agent;
use super::message::{Message, Step};
use super::peers::Stream;
use crate::buffer::Buffer;
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::node::{Process, SLOT_LIMIT};
use crate::transport::{
    CancelToken, EAGER_LIMIT, Header, Mailbox, PAYLOAD_LIMIT, Packet, Payload, Rts, throttle_word,
};
use crate::{Slot, abi};

/// The most rendezvous messages from other nodes that may wait for their receives.
const RTS_LIMIT: usize = 1 << 21;
/// Only this many of the latest messages from other nodes can be cancelled.
const CANCELLABLE: usize = 1 << 16;
/// More eager bytes than a node can have had in flight when it was told to stop sending eagerly.
const OVERRUN_LIMIT: u64 = 64 << 20;

/// A rendezvous message from another node.
struct Incoming {
    from: Process,
    to: Slot,
    send: u32,
    receiving: Option<Receiving>,
}

struct Receiving {
    receive: u32,
    /// The receive buffer, unless its layout is too irregular for the agent to write to it directly.
    into: Option<Buffer>,
    at: u64,
    len: u64,
}

#[derive(Default)]
pub struct Proxy {
    /// The local ranks' rendezvous messages that have no CTS yet, by sender and transfer.
    outgoing: FxHashMap<(Slot, u32), (Process, Rts)>,
    incoming: FxHashMap<u32, Incoming>,
    next_rts: u32,
    /// For each remote sender's cancel token: the agent's own token for the message, and its number in
    /// `incoming` if it goes by rendezvous.
    tokens: FxHashMap<(Process, u64), (CancelToken, Option<u32>)>,
    token_order: VecDeque<(Process, u64)>,
    last_token: CancelToken,
    /// For each local rank, the nodes that have been told to send it no eager messages, with the bytes
    /// that they have sent it since.
    throttling: FxHashMap<(NodeId, Slot), u64>,
    /// The remote processes that take no eager messages from this node.
    throttled_by: FxHashSet<Process>,
}

impl Proxy {
    pub fn forget(&mut self, local: &Endpoint, is_gone: impl Fn(Process) -> bool) {
        self.outgoing.retain(|_, (to, _)| !is_gone(*to));
        self.incoming.retain(|_, rts| !is_gone(rts.from));
        // No rank has this slot, so it is gone only with its whole node.
        self.throttling.retain(|&(node, _), _| !is_gone(Process { node, slot: Slot::MAX }));
        for process in self.throttled_by.extract_if(|process| is_gone(*process)) {
            local.host.fetch_add(throttle_word(local, process), u64::MAX);
        }
    }
}

impl Agent {
    /// Passes on a rank's packet for a process on another node.
    pub(super) fn forward(&mut self, from: Slot, to: Process, packet: Packet, payload: &Payload) {
        let is_cancelled = matches!(packet, Packet::Eager(header) | Packet::Rts(header, _)
            if !header.token.try_match(&self.local, from));
        if is_cancelled || !self.watch_job(to.node.job(), None) {
            return;
        }
        let step = match packet {
            Packet::DebugHeader(header) => Step::DebugHeader { from, to: to.slot, header },
            Packet::Eager(header) => Step::Eager { from, to: to.slot, header },
            Packet::Rts(header, rts @ Rts { len, send, .. }) => {
                self.proxy.outgoing.insert((from, send), (to, rts));
                Step::Rts { from, to: to.slot, header, len, send }
            }
            Packet::Fin { send: rts } => {
                let Some(Incoming { send, .. }) = self.proxy.incoming.remove(&rts) else {
                    return;
                };
                Step::Fin { sender: to.slot, send }
            }
            Packet::Cts { send: rts, receive, len, region } => {
                let Some(incoming) = self.proxy.incoming.get_mut(&rts) else { return };
                let into = region.map(|region| region.buffer(from, len));
                incoming.receiving = Some(Receiving { receive, into, at: 0, len: len.into() });
                Step::Cts { sender: to.slot, send: incoming.send, rts, len }
            }
            Packet::Data { receive: rts } => Step::Data { rts },
            Packet::Abandon { receive: rts, is_revoked } => Step::Abandon { rts, is_revoked },
            Packet::PutFin { .. } | Packet::ShareCopy { .. } | Packet::Control { .. } => {
                unreachable!("the agent names no region, and reads control messages itself")
            }
        };
        let read = |room: &mut [u8]| payload.read(&*self.local.host, room);
        self.peers.send_with(to.node, &Message::Transfer(step), payload.len() as usize, read);
    }

    /// Takes a step of a transfer from another node.
    pub(super) fn take_step(&mut self, node: NodeId, step: Step, data: &[u8]) -> Result<()> {
        match step {
            Step::DebugHeader { from, to, header } => {
                let from = self.check_ends(node, from, to)?;
                self.backlog.post(&self.local, to, from, Packet::DebugHeader(header), &[]);
            }
            Step::Eager { from, to, header } => {
                ensure!(data.len() as u64 <= EAGER_LIMIT, Intern, "an eager message is too long");
                let from = self.check_ends(node, from, to)?;
                self.throttle_if_congested(node, to, data.len())?;
                let header = self.admit(from, header, None)?;
                self.backlog.post(&self.local, to, from, Packet::Eager(header), data);
            }
            Step::Rts { from, to, header, len, send } => {
                let from = self.check_ends(node, from, to)?;
                let proxy = &mut self.proxy;
                ensure!(
                    proxy.incoming.len() < RTS_LIMIT,
                    Intern,
                    "{RTS_LIMIT} of its messages wait"
                );
                while proxy.incoming.contains_key(&proxy.next_rts) {
                    proxy.next_rts = proxy.next_rts.wrapping_add(1);
                }
                let rts = proxy.next_rts;
                proxy.next_rts = rts.wrapping_add(1);
                proxy.incoming.insert(rts, Incoming { from, to, send, receiving: None });
                let header = self.admit(from, header, Some(rts))?;
                let packet = Packet::Rts(header, Rts { len, send: rts, region: None });
                self.backlog.post(&self.local, to, from, packet, &[]);
            }
            Step::Fin { sender, send } => {
                let (receiver, _) = self.take_rts(node, sender, send, 0)?;
                self.backlog.post(&self.local, sender, receiver, Packet::Fin { send }, &[]);
            }
            Step::Cts { sender, send, rts, len } => {
                ensure!(len > 0, Intern, "it accepts no bytes");
                let (receiver, sent) = self.take_rts(node, sender, send, len)?;
                let Some(region) = sent.region else {
                    let packet = Packet::Cts { send, receive: rts, len, region: None };
                    self.backlog.post(&self.local, sender, receiver, packet, &[]);
                    return Ok(());
                };
                let data = region.buffer(sender, sent.len).slice(0, len.into());
                self.peers.stream(Stream { data, sender, send, receiver, rts });
            }
            Step::Data { rts } => self.fill(node, rts, data)?,
            Step::Abandon { rts, is_revoked } => {
                let incoming = self.proxy.incoming.get(&rts).filter(|rts| rts.from.node == node);
                let Some(&Incoming {
                    from, to, receiving: Some(Receiving { receive, .. }), ..
                }) = incoming
                else {
                    return Err(error!(Intern, "it gives up what was not asked for"));
                };
                self.proxy.incoming.remove(&rts);
                self.backlog.post(
                    &self.local,
                    to,
                    from,
                    Packet::Abandon { receive, is_revoked },
                    &[],
                );
            }
            Step::Throttle { slot, throttled } => {
                ensure!(slot < SLOT_LIMIT, Intern, "it names a rank that no node has");
                let (process, set) = (Process { node, slot }, &mut self.proxy.throttled_by);
                if if throttled { set.insert(process) } else { set.remove(&process) } {
                    let change = if throttled { 1 } else { u64::MAX };
                    self.local.host.fetch_add(throttle_word(&self.local, process), change);
                }
            }
        }
        Ok(())
    }

    /// Checks a message's sender, which is on `node`, and its receiver here. Gives the sender.
    fn check_ends(&self, node: NodeId, from: Slot, to: Slot) -> Result<Process> {
        self.check_slot(to)?;
        ensure!(from < SLOT_LIMIT && node != self.id(), Intern, "an envelope is not valid");
        Ok(Process { node, slot: from })
    }

    /// Checks the header of a message from another node. The receiving rank cannot reach the sender's
    /// cancel token, so the message gets one of the agent's.
    fn admit(&mut self, sender: Process, header: Header, rts: Option<u32>) -> Result<Header> {
        let (proxy, Header { envelope, token: theirs, .. }) = (&mut self.proxy, header);
        let is_exact = envelope.source >= 0 && envelope.tag != abi::ANY_TAG;
        ensure!(is_exact, Intern, "an envelope is not valid");
        if theirs == CancelToken::NONE {
            return Ok(header);
        }
        if proxy.token_order.len() == CANCELLABLE {
            proxy.token_order.pop_front().map(|oldest| proxy.tokens.remove(&oldest));
        }
        let token = proxy.last_token.issue(&self.local);
        proxy.tokens.insert((sender, theirs.0), (token, rts));
        proxy.token_order.push_back((sender, theirs.0));
        Ok(Header { token, ..header })
    }

    /// Removes a local rank's RTS to `node`, whose receiver has asked for `wanted` bytes of it.
    fn take_rts(
        &mut self,
        node: NodeId,
        sender: Slot,
        send: u32,
        wanted: u32,
    ) -> Result<(Process, Rts)> {
        let fits = |(to, rts): &&(Process, Rts)| to.node == node && wanted <= rts.len;
        let found = self.proxy.outgoing.get(&(sender, send)).filter(fits).copied();
        let found = found.ok_or_else(|| error!(Intern, "it asks for what was not offered"))?;
        self.proxy.outgoing.remove(&(sender, send));
        Ok(found)
    }

    fn fill(&mut self, node: NodeId, rts: u32, data: &[u8]) -> Result<()> {
        let incoming = self.proxy.incoming.get_mut(&rts).filter(|rts| rts.from.node == node);
        let Some(Incoming { from, to, receiving: Some(receiving), .. }) = incoming else {
            return Err(error!(Intern, "it sends data that was not asked for"));
        };
        let Receiving { receive, ref into, at, len } = *receiving;
        let end = at + data.len() as u64;
        ensure!(end <= len, Intern, "it sends more data than was asked for");
        let mut post = |packet, piece| self.backlog.post(&self.local, *to, *from, packet, piece);
        match into {
            Some(into) => {
                into.write(&*self.local.host, at, data);
                if end == len {
                    post(Packet::PutFin { receive }, &[]);
                }
            }
            None => data
                .chunks(PAYLOAD_LIMIT as usize)
                .for_each(|piece| post(Packet::Data { receive }, piece)),
        }
        receiving.at = end;
        if end == len {
            self.proxy.incoming.remove(&rts);
        }
        Ok(())
    }

    /// Cancels a remote sender's message, unless it has been matched.
    pub(super) fn cancel(&mut self, sender: Process, token: u64) -> bool {
        let Some((token, rts)) = self.proxy.tokens.remove(&(sender, token)) else {
            return false;
        };
        let cancelled = token.try_cancel(&self.local);
        if let Some(Incoming { send, .. }) =
            rts.filter(|_| cancelled).and_then(|rts| self.proxy.incoming.remove(&rts))
        {
            self.send_step(sender.node, Step::Fin { sender: sender.slot, send });
        }
        cancelled
    }

    fn send_step(&mut self, to: NodeId, step: Step) {
        self.peers.send(to, &Message::Transfer(step), &[]);
    }

    fn throttle_if_congested(&mut self, node: NodeId, to: Slot, len: usize) -> Result<()> {
        if let Some(overrun) = self.proxy.throttling.get_mut(&(node, to)) {
            *overrun += len as u64 + 64;
            ensure!(*overrun <= OVERRUN_LIMIT, Intern, "it floods a rank with messages");
        } else if is_congested(&self.local, &self.backlog, to) {
            self.proxy.throttling.insert((node, to), 0);
            self.send_step(node, Step::Throttle { slot: to, throttled: true });
        }
        Ok(())
    }

    pub(super) fn lift_throttles(&mut self) {
        let relieved =
            |&(_, slot): &(_, Slot), _: &mut _| !is_congested(&self.local, &self.backlog, slot);
        for ((node, slot), _) in self.proxy.throttling.extract_if(relieved).collect::<Vec<_>>() {
            self.send_step(node, Step::Throttle { slot, throttled: false });
        }
    }
}

fn is_congested(local: &Endpoint, backlog: &super::Backlog, slot: Slot) -> bool {
    Mailbox::of(local, slot).is_congested() || backlog.is_congested(slot)
}
