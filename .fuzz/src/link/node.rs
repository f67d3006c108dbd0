//! Two nodes of one rank each, put together as a native host does, with queues for their sockets.

use std::collections::VecDeque;
use std::time::Duration;

use rmpi_engine::{Agent, Node, Reach};
use rmpi_wire::{
    Client, Event, FromRelay, Hello, JobId, NodeId, NodeIdentity, Offer, Resume, RouteOrder,
    RouteStep, Routes, ToRelay, decode, encode,
};

use crate::platform::Memories;
use crate::program::Program;

const NOW: Duration = Duration::ZERO;

#[derive(Clone, Copy)]
pub enum Way {
    Relay,
    Link,
}

struct Host {
    client: Client,
    routes: Routes,
    agent: Agent,
    program: Program,
    memories: Memories,
    /// One for each [`Way`].
    inboxes: [VecDeque<Vec<u8>>; 2],
    /// The frames that the relay has had from it.
    relayed: u64,
    has_failed: bool,
}

pub struct Job([Host; 2]);

fn address(index: usize) -> NodeId {
    JobId::new(0).node(index as u32)
}

fn frame(header: &FromRelay, payload: &[u8]) -> Vec<u8> {
    [&encode(header, Vec::new()), payload].concat()
}

impl Host {
    fn new(index: usize) -> Self {
        let identity = NodeIdentity { node: address(index), secret: 1 };
        let node = Node { reach: Reach::Open, ..Node::new(identity, 2, 2) };
        let resume = Some(Resume { session: 0, received: 0 });
        let hello = Hello { token: None, job_info: None, label: String::new(), resume };
        let (mut client, memories) = (Client::new(&hello, NOW).0, Memories::new(&node));
        client.receive(&frame(&FromRelay::Start(identity), &[]), NOW).unwrap();
        Self {
            client,
            routes: Routes::new(identity.node, 2),
            agent: Agent::new(Box::new(memories.clone()), node.clone()),
            program: Program::new(memories.clone(), node),
            memories,
            inboxes: Default::default(),
            relayed: 0,
            has_failed: false,
        }
    }

    /// Takes a frame from each inbox.
    fn read(&mut self, peer: u32) {
        if let Some(frame) = self.inboxes[Way::Relay as usize].pop_front() {
            match self.client.receive(&frame, NOW) {
                Ok(Event::Traffic) if self.routes.receive_relayed(&frame) => {
                    self.agent.receive(&frame)
                }
                Ok(Event::Route(from, step)) => self.routes.take_step(from, step),
                Ok(_) => {}
                Err(_) => self.has_failed = true,
            }
        }
        if let Some(mut frame) =
            self.inboxes[Way::Link as usize].pop_front_if(|_| self.routes.may_read(peer))
            && self.routes.receive_direct(peer, &mut frame)
        {
            self.agent.receive(&frame);
        }
    }
}

impl Job {
    pub fn new() -> Self {
        Self([0, 1].map(Host::new))
    }

    pub fn inbox(&mut self, index: usize, way: Way) -> &mut VecDeque<Vec<u8>> {
        &mut self.0[index].inboxes[way as usize]
    }

    /// A packet from the other node, or from a node of another job.
    pub fn slip_in_packet(&mut self, index: usize, way: Way, is_foreign: bool, payload: &[u8]) {
        let named = match way {
            Way::Relay if is_foreign => JobId::new(u64::MAX).node(0),
            Way::Relay => address(1 - index),
            Way::Link => address(index),
        };
        self.inbox(index, way).push_front(frame(&FromRelay::Packet(named), payload));
    }

    pub fn tick(&mut self, index: usize) {
        let host = &mut self.0[index];
        host.memories.pass_time(0.2);
        host.agent.tick();
        host.routes.tick();
        self.step(index);
    }

    /// The link breaks, or the connection to the relay drops and resumes.
    pub fn fail(&mut self, index: usize, way: Way) {
        let host = &mut self.0[index];
        match way {
            Way::Link => host.routes.close(1 - index as u32),
            Way::Relay => {
                host.client.dropped(String::new(), NOW).unwrap();
                host.client.resume();
                let answer = frame(&FromRelay::Ack(host.relayed), &[]);
                host.has_failed |= host.client.receive(&answer, NOW).is_err();
            }
        }
    }

    /// Returns whether both programs have ended, with no call refused.
    pub fn step_all(&mut self) -> bool {
        (0..2).for_each(|index| self.step(index));
        self.0.iter().all(|host| host.program.has_succeeded())
    }

    pub fn step(&mut self, index: usize) {
        let ([host, other], peer) =
            (self.0.get_disjoint_mut([index, 1 - index]).unwrap(), 1 - index as u32);
        if host.has_failed {
            return;
        }
        host.read(peer);
        host.program.step();
        host.agent.advance();
        while let Some(frame) = host.agent.transmit(Vec::with_capacity) {
            host.routes.send(frame.into());
        }
        while host.agent.event().is_some() {}
        while let Some(order) = host.routes.poll() {
            match order {
                RouteOrder::ToRelay(frame) => host.client.send(frame),
                RouteOrder::ToLink(_, frame) => {
                    other.inboxes[Way::Link as usize].push_back(frame.into())
                }
                RouteOrder::Offer(to) => {
                    let (address, [machine, listener, password]) =
                        (([127, 0, 0, 1], 1).into(), [[0; 32]; 3]);
                    let offer = Offer { address, machine, listener, password, public_key: None };
                    let step = RouteStep::Offer(offer.into());
                    host.client.send(encode(&ToRelay::Route { to, step }, Vec::new()).into());
                }
                RouteOrder::Dial(..) => {
                    host.routes.opened(peer, true);
                    other.routes.opened(index as u32, false);
                }
                RouteOrder::Close(_) => {}
            }
        }
        while let Some(sent) = host.client.transmit() {
            let (header, payload) = decode(&sent).expect("a node sends whole frames");
            host.relayed += u64::from(!matches!(header, ToRelay::Ack(_)));
            let passed = match header {
                ToRelay::Packet(to) if to == address(1 - index) => {
                    FromRelay::Packet(address(index))
                }
                ToRelay::Route { step, .. } => FromRelay::Route { from: index as u32, step },
                _ => continue,
            };
            other.inboxes[Way::Relay as usize].push_back(frame(&passed, payload));
        }
    }
}
