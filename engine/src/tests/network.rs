//! A job's agents, and in-memory links between them that delay frames by a seed.

use std::collections::VecDeque;

use fastrand::Rng;
use rmpi_wire::{FromRelay, NodeId, PACKET_HEADER, ToRelay, decode, encode};

use super::platform::Simulated;
use crate::{Agent, Arena, Event, Node, Sleep};

struct SimulatedNode {
    id: NodeId,
    platform: Simulated,
    agent: Agent,
    sleep: Option<Sleep>,
    inbound: VecDeque<Vec<u8>>,
}

impl SimulatedNode {
    fn is_awake(&self) -> bool {
        self.sleep.is_none_or(|sleep| self.platform.load(sleep.word) != sleep.value)
    }
}

#[derive(Default)]
pub struct Network {
    nodes: Vec<SimulatedNode>,
    /// How many nodes have been told of a deadlock.
    pub deadlocks: usize,
    /// Whether it changes a byte of a header now and then.
    pub damages: bool,
}

fn packet(from: NodeId, payload: &[u8]) -> Vec<u8> {
    [&encode(&FromRelay::Packet(from), Vec::new()), payload].concat()
}

impl Network {
    pub fn damaging() -> Self {
        Self { damages: true, ..Self::default() }
    }

    pub fn add(&mut self, platform: &Simulated, node: &Node) {
        let (id, agent) = (node.id(), Agent::new(Box::new(platform.clone()), node.clone()));
        self.nodes.push(SimulatedNode {
            id,
            platform: platform.clone(),
            agent,
            sleep: None,
            inbound: VecDeque::new(),
        });
    }

    /// Cuts a node off. Each of the others gets only a start of what is on its way from that one.
    pub fn lose(&mut self, index: u32, random: &mut Rng) {
        let at = self.nodes.iter().position(|node| node.id.index() == index).unwrap();
        let lost = self.nodes.remove(at).id;
        for node in &mut self.nodes {
            let mut arriving = random.usize(..=node.inbound.len());
            node.inbound.retain(|frame| {
                arriving = arriving.saturating_sub(1);
                arriving > 0
                    || !matches!(decode(frame), Ok((FromRelay::Packet(from), _)) if from == lost)
            });
            let loss = FromRelay::NodeLost { node: lost, cause: "it is cut off".into() };
            node.inbound.push_back(encode(&loss, Vec::new()));
        }
    }

    /// Whether nothing is on its way.
    pub fn is_quiet(&self) -> bool {
        self.nodes.iter().all(|node| node.inbound.is_empty() && !node.is_awake())
    }

    /// Lets one agent take some frames and, if `ticks`, notice the time.
    pub fn step(&mut self, random: &mut Rng, ticks: bool) {
        let Some(at) = random.choice(0..self.nodes.len()) else { return };
        let (node, mut frames) = (&mut self.nodes[at], Vec::new());
        for mut frame in (0..random.u32(0..8)).map_while(|_| node.inbound.pop_front()) {
            if let (Ok((FromRelay::Packet(_), payload)), 0) = (decode(&frame), random.u32(..8)) {
                // A node of another job sends a copy that is cut short, and goes on at random.
                let mut damaged = payload[..random.usize(..10).min(payload.len())].to_vec();
                damaged.extend((0..random.usize(..40)).map(|_| random.u8(..)));
                node.agent.receive(&packet(NodeId(random.u64(..)), &damaged));
            }
            if self.damages && frame.len() > PACKET_HEADER && random.u32(..150) == 0 {
                let at = random.usize(PACKET_HEADER..frame.len().min(48));
                frame[at] =
                    if random.bool() { random.u8(..) } else { frame[at] ^ 1 << random.u32(..8) };
            }
            node.agent.receive(&frame);
            node.sleep = None;
        }
        if ticks {
            node.platform.pass_time(0.05);
            node.agent.tick();
            node.sleep = None;
        }
        // The agent runs only when something has woken it, so a lost wake-up is a deadlock.
        while node.is_awake() {
            node.agent.advance();
            frames.extend(std::iter::from_fn(|| node.agent.transmit(|len| vec![7; len])));
            node.sleep = node.agent.prepare_to_sleep();
        }
        while let Some(event) = node.agent.event() {
            if matches!(event, Event::NodeLost(..)) {
                continue;
            }
            assert!(self.damages || matches!(event, Event::Deadlock), "{event:?}");
            self.deadlocks += 1;
        }
        frames.iter().for_each(|frame| self.route(at, frame));
    }

    fn route(&mut self, sender: usize, frame: &[u8]) {
        let from = self.nodes[sender].id;
        match decode(frame).unwrap() {
            (ToRelay::Packet(to), payload) => {
                if let Some(receiver) = self.nodes.iter_mut().find(|node| node.id == to) {
                    receiver.inbound.push_back(packet(from, payload));
                    let bytes = receiver.inbound.iter().map(Vec::len);
                    assert!(
                        bytes.len() % 64 != 0
                            || bytes.sum::<usize>() < self.nodes.len() * (3 << 20)
                    );
                }
            }
            (ToRelay::Watch(job), _) => {
                let ended = FromRelay::Ended { job, failure: None };
                self.nodes[sender].inbound.push_back(encode(&ended, Vec::new()));
            }
            (other, _) => panic!("{other:?}"),
        }
    }
}
