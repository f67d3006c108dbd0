//! Chooses between the relay and a direct link for each packet, and keeps packets in order when
//! the route changes.
//!
//! A pair of nodes starts on the relay, may move to a link, and if that fails returns to the relay
//! for good. Each node announces its own moves by a [`RouteStep`] through the relay, where it is in
//! order with the packets that take that way.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use crate::{
    JobId, NODE_LIMIT, NodeId, Offer, PACKET_HEADER, RESEND_WINDOW, RouteStep, Sequencer, ToRelay,
    address, decode, encode, source_header,
};

/// A pair gets a link once one has sent the other this many packets. Fewer pass between any two
/// nodes when a job ends.
const PACKETS_BEFORE_LINK: u32 = 4;

/// A link is given up when its packets have waited for an acknowledgement for this many ticks.
const MAX_STALLED_TICKS: u32 = 5;

/// What a host must do for its [`Routes`], in this order. A number is the other node's index.
#[derive(Debug)]
pub enum RouteOrder {
    /// Send the frame to the relay.
    ToRelay(Bytes),
    /// Send the frame on the link.
    ToLink(u32, Bytes),
    /// Send the node a [`RouteStep::Offer`], and call [`Routes::opened`] if it dials.
    Offer(u32),
    /// Dial the node, and call [`Routes::opened`] or [`Routes::unreachable`].
    Dial(u32, Box<Offer>),
    /// Close the link.
    Close(u32),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Relayed,
    /// The node with the lower index has asked for an offer.
    Asked,
    Offered,
    Dialing,
    Open,
    Closed,
}

#[derive(Default)]
struct Peer {
    state: State,
    relayed_packets: u32,
    /// Whether all that it has sent through the relay has come, so that its link may be read.
    has_moved: bool,
    /// How many of its next packets through the relay have come by the link already.
    repeats: u64,
    sequencer: Sequencer,
    stalled_ticks: u32,
}

/// One node's routes to the other nodes of its job. After any call, carry out all that
/// [`poll`](Self::poll) yields.
pub struct Routes {
    job: JobId,
    index: u32,
    nodes: u32,
    peers: BTreeMap<u32, Peer>,
    orders: VecDeque<RouteOrder>,
    /// The latest link to have filled its window.
    crowded: Option<u32>,
    has_left: bool,
}

fn frame(header: &ToRelay) -> Bytes {
    encode(header, Vec::new()).into()
}

impl Routes {
    /// For a node of a job that has this many.
    pub fn new(own: NodeId, nodes: u32) -> Self {
        let (job, index, nodes) = (own.job(), own.index(), nodes.min(NODE_LIMIT));
        Self {
            job,
            index,
            nodes,
            peers: BTreeMap::new(),
            orders: VecDeque::new(),
            crowded: None,
            has_left: false,
        }
    }

    /// The next thing to do.
    pub fn poll(&mut self) -> Option<RouteOrder> {
        self.orders.pop_front()
    }

    fn peer(&mut self, index: u32) -> Option<&mut Peer> {
        let is_peer = index < self.nodes && index != self.index && !self.has_left;
        is_peer.then(|| self.peers.entry(index).or_default())
    }

    fn tell(&mut self, to: u32, step: RouteStep) {
        self.orders.push_back(RouteOrder::ToRelay(frame(&ToRelay::Route { to, step })));
    }

    /// Takes any frame that the node sends.
    pub fn send(&mut self, frame: Bytes) {
        let to = address(&frame).filter(|to| to.job() == self.job).map(NodeId::index);
        if let Some(to) = to
            && let Some(peer) = self.peer(to)
        {
            if peer.state == State::Open {
                peer.sequencer.keep(frame.clone());
                if peer.sequencer.kept_bytes() >= RESEND_WINDOW {
                    self.crowded = Some(to);
                }
                return self.orders.push_back(RouteOrder::ToLink(to, frame));
            }
            peer.relayed_packets = peer.relayed_packets.saturating_add(1);
            if peer.relayed_packets == PACKETS_BEFORE_LINK {
                self.seek_link(to);
            }
        } else if let Ok((ToRelay::Leave(_), _)) = decode(&frame) {
            // The relay outlives this node, so it gets what the links may not have delivered.
            let open = self.peers.iter().filter(|(_, peer)| peer.state == State::Open);
            open.map(|(&index, _)| index)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|it| self.close(it));
            self.has_left = true;
        }
        self.orders.push_back(RouteOrder::ToRelay(frame));
    }

    /// The node with the higher index offers first, so that two never dial each other at once.
    fn seek_link(&mut self, index: u32) {
        let offers = self.index > index;
        let Some(peer) = self.peer(index).filter(|peer| peer.state == State::Relayed) else {
            return;
        };
        if offers {
            peer.state = State::Offered;
            self.orders.push_back(RouteOrder::Offer(index));
        } else {
            peer.state = State::Asked;
            self.tell(index, RouteStep::Ask);
        }
    }

    /// Takes a step that the relay has passed on.
    pub fn take_step(&mut self, from: u32, step: RouteStep) {
        let offers_first = self.index > from;
        let Some(peer) = self.peer(from) else { return };
        match (step, peer.state, offers_first) {
            (RouteStep::Ask, _, true) => self.seek_link(from),
            (RouteStep::Offer(offer), State::Relayed | State::Asked, false)
            | (RouteStep::Offer(offer), State::Offered, true) => {
                peer.state = State::Dialing;
                self.orders.push_back(RouteOrder::Dial(from, offer));
            }
            (RouteStep::ToLink, ..) => peer.has_moved = true,
            (RouteStep::ToRelay { first }, ..) => {
                peer.repeats = peer.sequencer.ack().saturating_sub(first);
                self.close(from);
            }
            _ => {}
        }
    }

    /// A node could not be dialled. A firewall may still let it dial this one.
    pub fn unreachable(&mut self, index: u32) {
        let offers_second = self.index < index;
        match self.peer(index).filter(|peer| peer.state == State::Dialing) {
            Some(peer) if offers_second => {
                peer.state = State::Offered;
                self.orders.push_back(RouteOrder::Offer(index));
            }
            Some(_) => self.close(index),
            None => {}
        }
    }

    /// A link has been made, by this node's dialling or by the other's. Returns whether to keep it.
    pub fn opened(&mut self, index: u32, has_dialled: bool) -> bool {
        let expected = if has_dialled { State::Dialing } else { State::Offered };
        let Some(peer) = self.peer(index).filter(|peer| peer.state == expected) else {
            return false;
        };
        peer.state = State::Open;
        self.tell(index, RouteStep::ToLink);
        true
    }

    /// Returns to the relay, as when the link has failed.
    pub fn close(&mut self, index: u32) {
        let Some(peer) = self.peer(index).filter(|peer| peer.state != State::Closed) else {
            return;
        };
        peer.state = State::Closed;
        let (first, kept) =
            (peer.sequencer.acknowledged(), Vec::from_iter(peer.sequencer.kept().cloned()));
        peer.sequencer.acknowledge(first + kept.len() as u64).expect("that many were sent");
        self.orders.push_back(RouteOrder::Close(index));
        self.tell(index, RouteStep::ToRelay { first });
        self.orders.extend(kept.into_iter().map(RouteOrder::ToRelay));
    }

    /// Takes a frame of traffic from the relay, and returns whether it is new to the node.
    pub fn receive_relayed(&mut self, frame: &[u8]) -> bool {
        let from = address(frame).filter(|from| from.job() == self.job);
        let peer = from.and_then(|from| self.peers.get_mut(&from.index()));
        peer.filter(|peer| peer.repeats > 0).map(|peer| peer.repeats -= 1).is_none()
    }

    /// Whether a link's frames are next in order. Until then the host must leave them unread.
    pub fn may_read(&self, index: u32) -> bool {
        self.peers.get(&index).is_some_and(|peer| peer.state == State::Open && peer.has_moved)
    }

    /// Takes a frame from a link, and returns whether it is a packet for the node. Such a one now
    /// names its source, as if it had come through the relay.
    pub fn receive_direct(&mut self, from: u32, bytes: &mut [u8]) -> bool {
        let is_open = |peer: &&mut Peer| peer.state == State::Open && peer.has_moved;
        let Some(peer) = self.peers.get_mut(&from).filter(is_open) else { return false };
        if address(bytes) == Some(self.job.node(self.index)) {
            bytes[..PACKET_HEADER].copy_from_slice(&source_header(self.job.node(from)));
            if peer.sequencer.count(bytes) {
                let ack = frame(&ToRelay::Ack(peer.sequencer.ack()));
                self.orders.push_back(RouteOrder::ToLink(from, ack));
            }
            return true;
        }
        let progress = match decode(bytes) {
            Ok((ToRelay::Ack(count), _)) => peer.sequencer.acknowledge(count).ok(),
            _ => None,
        };
        match progress {
            Some(true) => peer.stalled_ticks = 0,
            Some(false) => {}
            None => self.close(from),
        }
        false
    }

    /// False while a link has too much unacknowledged, which is the sender's signal to wait.
    pub fn has_room(&self) -> bool {
        self.crowded.is_none_or(|index| self.peers[&index].sequencer.kept_bytes() < RESEND_WINDOW)
    }

    /// Acknowledges packets, and gives up links that stand still. Call it once in each
    /// [`HEARTBEAT_PERIOD`](crate::HEARTBEAT_PERIOD).
    pub fn tick(&mut self) {
        let mut stalled = Vec::new();
        for (&index, peer) in self.peers.iter_mut().filter(|(_, it)| it.state == State::Open) {
            if peer.sequencer.owes_ack() {
                let ack = frame(&ToRelay::Ack(peer.sequencer.ack()));
                self.orders.push_back(RouteOrder::ToLink(index, ack));
            }
            peer.stalled_ticks += u32::from(peer.sequencer.kept_bytes() > 0);
            stalled.extend((peer.stalled_ticks > MAX_STALLED_TICKS).then_some(index));
        }
        stalled.into_iter().for_each(|index| self.close(index));
    }
}
