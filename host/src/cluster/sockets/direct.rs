//! A node's direct links, which carry out the orders of its [`Routes`].

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use bytes::Bytes;
use rmpi_relay::{Connected, Connector, Socket, Stream};
use rmpi_wire::{HEARTBEAT_PERIOD, NodeId, RouteOrder, RouteStep, Routes, ToRelay, encode};
use rustix::process::{Resource, getrlimit};

use super::doorbell::{SocketDoorbell, Source};
use super::framed::Framed;
use super::relayed::RelaySession;
use crate::cluster::buffers::Buffers;
use crate::cluster::{Doorbell, LinkError};

/// The most links of one node, since each look at the network asks about all of them.
const LINK_LIMIT: usize = 128;
/// More frames than a window holds. Only a node that reads none of its acknowledgements gets there.
const BACKLOG_LIMIT: usize = 1 << 17;

/// The links of all nodes in this process.
static OPEN_LINKS: AtomicU64 = AtomicU64::new(0);

/// What a node has of direct links until its job starts.
pub struct Listener {
    connector: Connector,
    connected: Receiver<Connected>,
    /// The address from which the node reaches its relay.
    own: IpAddr,
    doorbell: Arc<SocketDoorbell>,
}

impl Listener {
    pub fn start(
        address: SocketAddr,
        encrypts: bool,
        relay: &Socket,
        doorbell: &Arc<SocketDoorbell>,
    ) -> Result<Self, LinkError> {
        let ((sender, connected), bell) = (mpsc::channel(), doorbell.clone());
        let report = move |outcome| {
            sender.send(outcome).ok();
            bell.ring();
        };
        let connector = Connector::start(address, encrypts, report).map_err(LinkError::new)?;
        let own = relay.tcp().local_addr().map_err(LinkError::new)?.ip();
        Ok(Self { connector, connected, own, doorbell: doorbell.clone() })
    }

    pub fn serve(self, node: NodeId, nodes: u32, buffers: Buffers) -> DirectLinks {
        let (routes, links) = (Routes::new(node, nodes), BTreeMap::new());
        DirectLinks {
            listener: self,
            index: node.index(),
            routes,
            links,
            buffers,
            ticked: Instant::now(),
        }
    }
}

struct DirectLink {
    framed: Framed<Stream>,
    /// Whether it has more to write than it has taken.
    is_blocked: bool,
    source: Source,
    doorbell: Arc<SocketDoorbell>,
}

impl DirectLink {
    fn watch(&self, reads: bool) {
        self.doorbell.watch(self.source, self.framed.stream.tcp(), reads, self.is_blocked);
    }
}

/// A thread that waits may still hold the socket, and must not keep it open.
impl Drop for DirectLink {
    fn drop(&mut self) {
        self.framed.stream.tcp().shutdown(Shutdown::Both).ok();
        self.doorbell.forget(self.source);
        OPEN_LINKS.fetch_sub(1, Relaxed);
    }
}

pub struct DirectLinks {
    listener: Listener,
    index: u32,
    routes: Routes,
    links: BTreeMap<u32, DirectLink>,
    buffers: Buffers,
    ticked: Instant,
}

impl DirectLinks {
    pub fn send(&mut self, frame: Bytes, relay: &mut RelaySession) {
        self.routes.send(frame);
        self.carry_out(relay);
    }

    pub fn has_room(&self) -> bool {
        self.routes.has_room()
    }

    pub fn flush(&mut self, relay: &mut RelaySession) {
        for (&index, link) in &mut self.links {
            match link.framed.flush() {
                Ok(is_flushed) if is_flushed != link.is_blocked => {}
                Ok(is_flushed) => {
                    link.is_blocked = !is_flushed;
                    link.watch(self.routes.may_read(index));
                }
                Err(_) => self.routes.close(index),
            }
            if link.framed.backlog() > BACKLOG_LIMIT {
                self.routes.close(index);
            }
        }
        self.carry_out(relay);
    }

    /// The next packet on the link to a node.
    pub fn receive(&mut self, from: u32, relay: &mut RelaySession) -> Option<Bytes> {
        let (link, mut packet) = (self.links.get_mut(&from)?, None);
        while packet.is_none() && self.routes.may_read(from) {
            match link.framed.receive(&self.buffers) {
                Ok(Some(mut frame)) => {
                    packet = self.routes.receive_direct(from, &mut frame).then_some(frame)
                }
                Ok(None) => break,
                Err(_) => self.routes.close(from),
            }
        }
        self.carry_out(relay);
        packet.map(|frame| self.buffers.lend(frame))
    }

    /// Whether a frame from the relay has not come by a link already.
    pub fn is_new(&mut self, frame: &[u8]) -> bool {
        self.routes.receive_relayed(frame)
    }

    pub fn take_step(&mut self, from: u32, step: RouteStep, relay: &mut RelaySession) {
        self.routes.take_step(from, step);
        self.carry_out(relay);
        self.links.get(&from).inspect(|link| link.watch(self.routes.may_read(from)));
    }

    /// Takes up new links, which may have frames already, and does what depends on time.
    pub fn advance(&mut self, relay: &mut RelaySession, readable: &mut VecDeque<Source>) {
        while let Ok(outcome) = self.listener.connected.try_recv() {
            match outcome {
                Connected::Dialled(index, stream) => readable.extend(self.add(index, stream, true)),
                Connected::Accepted(index, stream) => {
                    readable.extend(self.add(index, stream, false))
                }
                Connected::Unreachable(index) => self.routes.unreachable(index),
            }
        }
        if self.ticked.elapsed() >= HEARTBEAT_PERIOD {
            self.ticked = Instant::now();
            self.routes.tick();
        }
        self.carry_out(relay);
    }

    /// Links leave most of the process's descriptors to the ranks' files.
    fn may_add(&self) -> bool {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        self.links.len() < LINK_LIMIT && OPEN_LINKS.load(Relaxed) < files / 4
    }

    fn add(&mut self, index: u32, stream: Stream, has_dialled: bool) -> Option<Source> {
        if !(self.may_add() && self.routes.opened(index, has_dialled)) {
            return None;
        }
        OPEN_LINKS.fetch_add(1, Relaxed);
        let (source, doorbell) = (Source::Node(index), self.listener.doorbell.clone());
        let link = DirectLink { framed: Framed::new(stream), is_blocked: false, source, doorbell };
        link.watch(self.routes.may_read(index));
        self.links.insert(index, link);
        Some(source)
    }

    fn carry_out(&mut self, relay: &mut RelaySession) {
        while let Some(order) = self.routes.poll() {
            let Listener { connector, own, .. } = &self.listener;
            match order {
                RouteOrder::ToRelay(frame) => relay.send(frame),
                RouteOrder::ToLink(index, frame) => {
                    self.links
                        .get_mut(&index)
                        .expect("an open route has a link")
                        .framed
                        .send(frame);
                }
                RouteOrder::Offer(index) | RouteOrder::Dial(index, _) if !self.may_add() => {
                    self.routes.close(index);
                }
                RouteOrder::Offer(to) => {
                    let step = RouteStep::Offer(connector.offer(to, *own).into());
                    relay.send(encode(&ToRelay::Route { to, step }, Vec::new()).into());
                }
                RouteOrder::Dial(index, offer) => connector.dial(self.index, index, *offer),
                RouteOrder::Close(index) => drop(self.links.remove(&index)),
            }
        }
    }
}
