//! The frames that wait to leave, and credit-based flow control between this node and each other.
//!
//! Credit is needed because a browser cannot slow a WebSocket's sender down.

use std::collections::VecDeque;

use rmpi_wire::{FRAME_LIMIT, JobId, NodeId, PACKET_HEADER, ToRelay, encode};
use rustc_hash::{FxHashMap, FxHashSet};

use super::backlog::Backlog;
use super::message::{Message, Step};
use crate::Slot;
use crate::buffer::Buffer;
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::node::Process;
use crate::transport::Packet;

/// The bytes that one node may have in flight to another.
const WINDOW: u64 = 2 << 20;
/// What a frame costs besides its bytes.
const OVERHEAD: u64 = 64;
/// The data in one frame of a long message. Heartbeats wait behind it, also on a slow network.
const CHUNK: u64 = 128 << 10;
/// The most on a fast one, where fewer frames save system calls. It still fits a core's cache.
const LONG_CHUNK: u64 = 512 << 10;
/// A message has at least this many frames of more than [`CHUNK`], so that its copies overlap.
const PIPELINE: u64 = 4;
/// An upper bound on the size of a frame's headers.
const HEADER_ROOM: usize = 64;
/// With this much waiting to leave, the ranks must wait.
const QUEUE_LIMIT: u64 = 8 << 20;
/// With this much queued for a node, no frame waits for a later one.
const LATER_LIMIT: u64 = 8 << 10;
/// A node that lets this many bytes of replies pile up, by giving no credit, is treated as faulty.
const UNREAD_LIMIT: u64 = 512 << 20;

/// A rendezvous message that has its CTS. It is read from its sender's memory as credit allows.
pub struct Stream {
    pub data: Buffer,
    pub sender: Slot,
    pub send: u32,
    pub receiver: Process,
    pub rts: u32,
}

#[derive(Default)]
struct Peer {
    frames: VecDeque<Vec<u8>>,
    queued: u64,
    /// Each with the data in one of its frames.
    streams: VecDeque<(Stream, u64)>,
    /// The credit that it has returned lately, which shows how fast the way to it is.
    recent_credit: u64,
    /// The bytes sent to it for which it has not returned credit, and the same the other way.
    uncredited: u64,
    owed: u64,
    /// For the deadlock detector: counts of the messages that may wake a rank.
    sent: u64,
    received: u64,
    /// Whether it is in `round_robin`.
    is_enqueued: bool,
}

#[derive(Default)]
pub struct Peers {
    peers: FxHashMap<NodeId, Peer>,
    urgent: VecDeque<Vec<u8>>,
    /// The peers that may have a frame and the credit for it. They take turns.
    round_robin: VecDeque<NodeId>,
    /// The peers that are owed enough credit to be worth a frame of its own.
    creditors: Vec<NodeId>,
    queued: u64,
    closed: bool,
    /// Nothing is queued for these.
    lost: FxHashSet<NodeId>,
}

/// Makes `room` a frame whose last `len` bytes `fill` writes. Bytes that it has are not cleared first.
fn frame(
    mut room: Vec<u8>,
    to: NodeId,
    message: &Message,
    len: usize,
    fill: impl FnOnce(&mut [u8]),
) -> Vec<u8> {
    let header = encode(message, encode(&ToRelay::Packet(to), Vec::with_capacity(HEADER_ROOM)));
    room.resize(header.len() + len, 0);
    room[..header.len()].copy_from_slice(&header);
    fill(&mut room[header.len()..]);
    room
}

fn cost(frame: &[u8]) -> u64 {
    (frame.len() - PACKET_HEADER) as u64 + OVERHEAD
}

impl Peers {
    pub fn tell_relay(&mut self, request: &ToRelay) {
        self.urgent.push_back(encode(request, Vec::new()));
    }

    pub fn send(&mut self, to: NodeId, message: &Message, data: &[u8]) {
        self.send_with(to, message, data.len(), |room| room.copy_from_slice(data));
    }

    pub fn send_with(
        &mut self,
        to: NodeId,
        message: &Message,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) {
        if self.is_lost(to) {
            return;
        }
        let frame = frame(Vec::new(), to, message, len, fill);
        if message.is_urgent() {
            return self.urgent.push_back(frame);
        }
        self.queue(to, message, frame);
        self.enqueue(to);
    }

    /// Queues a frame that waits for the next one to the same node, so that they share a write.
    pub fn send_later(&mut self, to: NodeId, message: &Message, data: &[u8]) {
        let frame = frame(Vec::new(), to, message, data.len(), |room| room.copy_from_slice(data));
        if self.queue(to, message, frame) > LATER_LIMIT {
            self.enqueue(to);
        }
    }

    /// Lets the frames leave that still wait for another, and lets old credit count for less.
    pub fn tick(&mut self) {
        self.peers.values_mut().for_each(|peer| peer.recent_credit /= 2);
        let waiting = self.peers.iter().filter(|(_, peer)| !peer.frames.is_empty());
        let nodes = Vec::from_iter(waiting.map(|(&node, _)| node));
        nodes.into_iter().for_each(|node| _ = self.enqueue(node));
    }

    /// Gives the bytes that are then queued for the node.
    fn queue(&mut self, to: NodeId, message: &Message, frame: Vec<u8>) -> u64 {
        self.queued += cost(&frame);
        let peer = self.peers.entry(to).or_default();
        peer.sent += u64::from(message.is_work());
        peer.queued += cost(&frame);
        peer.frames.push_back(frame);
        peer.queued
    }

    pub fn stream(&mut self, stream: Stream) {
        let peer = self.enqueue(stream.receiver.node);
        let longest = if peer.recent_credit >= WINDOW { LONG_CHUNK } else { CHUNK };
        let chunk = (stream.data.len() / PIPELINE).clamp(CHUNK, longest);
        peer.streams.push_back((stream, chunk));
    }

    fn enqueue(&mut self, node: NodeId) -> &mut Peer {
        let peer = self.peers.entry(node).or_default();
        if !std::mem::replace(&mut peer.is_enqueued, true) {
            self.round_robin.push_back(node);
        }
        peer
    }

    /// Accounts for a packet that has come.
    pub fn count_in(&mut self, from: NodeId, message: &Message, len: usize) -> Result<()> {
        if message.is_urgent() {
            return Ok(());
        }
        let peer = self.peers.entry(from).or_default();
        let was_due = peer.owed >= WINDOW / 4;
        peer.received += u64::from(message.is_work());
        peer.owed += len as u64 + OVERHEAD;
        ensure!(peer.owed <= WINDOW + 2 * FRAME_LIMIT as u64, Intern, "it sends without credit");
        ensure!(peer.queued <= UNREAD_LIMIT, Intern, "it does not take the replies to its queries");
        if !was_due && peer.owed >= WINDOW / 4 {
            self.creditors.push(from);
        }
        Ok(())
    }

    pub fn credit(&mut self, from: NodeId, bytes: u64) {
        let peer = self.enqueue(from);
        peer.uncredited = peer.uncredited.saturating_sub(bytes);
        peer.recent_credit = peer.recent_credit.saturating_add(bytes);
    }

    pub fn next_frame(
        &mut self,
        local: &Endpoint,
        backlog: &mut Backlog,
        buffer: impl FnOnce(usize) -> Vec<u8>,
    ) -> Option<Vec<u8>> {
        if self.closed {
            return None;
        }
        if let Some(frame) = self.urgent.pop_front() {
            return Some(frame);
        }
        if let Some(node) = self.creditors.pop_if(|_| !backlog.is_full()) {
            let owed = std::mem::take(&mut self.peers.entry(node).or_default().owed);
            return Some(frame(Vec::new(), node, &Message::Credit(owed), 0, |_| {}));
        }
        while let Some(node) = self.round_robin.pop_front() {
            let peer = self.peers.entry(node).or_default();
            if peer.uncredited >= WINDOW || peer.frames.is_empty() && peer.streams.is_empty() {
                peer.is_enqueued = false;
                continue;
            }
            let frame = match peer.frames.pop_front() {
                Some(frame) => {
                    peer.queued -= cost(&frame);
                    self.queued -= cost(&frame);
                    frame
                }
                None => peer.next_chunk(local, backlog, buffer),
            };
            peer.uncredited += cost(&frame);
            self.round_robin.push_back(node);
            return Some(frame);
        }
        None
    }

    /// Ends transmission, and gives the urgent frames that have not left.
    pub fn close(&mut self) -> Vec<Vec<u8>> {
        self.closed = true;
        std::mem::take(&mut self.urgent).into()
    }

    pub fn is_full(&self) -> bool {
        self.queued >= QUEUE_LIMIT
    }

    pub fn is_drained(&self) -> bool {
        self.queued == 0 && !self.is_streaming()
    }

    pub fn is_streaming(&self) -> bool {
        self.peers.values().any(|peer| !peer.streams.is_empty())
    }

    /// The messages sent and received that may wake a rank.
    pub fn traffic(&self) -> (u64, u64) {
        let add = |(sent, received), peer: &Peer| (sent + peer.sent, received + peer.received);
        self.peers.values().fold((0, 0), add)
    }

    pub fn is_lost(&self, node: NodeId) -> bool {
        !self.lost.is_empty() && self.lost.contains(&node)
    }

    /// False if it was lost already.
    pub fn lose(&mut self, node: NodeId) -> bool {
        self.forget_nodes(|it| it == node);
        self.lost.insert(node)
    }

    pub fn forget(&mut self, job: JobId) {
        self.forget_nodes(|node| node.job() == job);
    }

    fn forget_nodes(&mut self, is_gone: impl Fn(NodeId) -> bool) {
        for (_, peer) in self.peers.extract_if(|&node, _| is_gone(node)) {
            self.queued -= peer.queued;
        }
        self.round_robin.retain(|&node| !is_gone(node));
        self.creditors.retain(|&node| !is_gone(node));
    }
}

impl Peer {
    /// The next frame of the oldest stream. After the last one, its sender is done.
    fn next_chunk(
        &mut self,
        local: &Endpoint,
        backlog: &mut Backlog,
        buffer: impl FnOnce(usize) -> Vec<u8>,
    ) -> Vec<u8> {
        let (stream, chunk) = &mut self.streams[0];
        let len = stream.data.len().min(*chunk);
        let message = Message::Transfer(Step::Data { rts: stream.rts });
        let read = |room: &mut [u8]| stream.data.read(&*local.host, 0, room);
        let frame = frame(
            buffer(len as usize + HEADER_ROOM),
            stream.receiver.node,
            &message,
            len as usize,
            read,
        );
        stream.data = stream.data.slice(len, stream.data.len() - len);
        if let Some((Stream { sender, send, receiver, .. }, _)) =
            self.streams.pop_front_if(|(stream, _)| stream.data.is_empty())
        {
            backlog.post(local, sender, receiver, Packet::Fin { send }, &[]);
        }
        self.sent += 1;
        frame
    }
}
