//! In-memory links between ranks and an agent, which delay packets by a seed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;

use crate::{Agent, Arena, Link, Node, Seams, Sleep, Slot};

type Packets = RefCell<VecDeque<Vec<u8>>>;

/// One rank's link.
pub struct Cable {
    owner: Slot,
    islands: u32,
    outbound: Packets,
    inbound: Packets,
    arrived: Packets,
}

impl Link for Cable {
    fn reaches(&self, rank: Slot) -> bool {
        rank % self.islands == self.owner % self.islands
    }

    fn send(&self, _: Slot, packet: Vec<u8>) {
        let mut outbound = self.outbound.borrow_mut();
        outbound.push_back(packet);
        assert!(outbound.len() < 100 || outbound.iter().map(Vec::len).sum::<usize>() < 2 << 20);
    }

    fn has_packet(&self) -> bool {
        !self.arrived.borrow().is_empty()
    }

    fn receive(&self) -> Option<Vec<u8>> {
        self.arrived.borrow_mut().pop_front()
    }
}

pub struct Network {
    cables: Vec<Rc<Cable>>,
    agent: Agent,
    sleep: Option<Sleep>,
}

impl Network {
    pub fn new(seams: Box<dyn Seams>, node: &Node, cables: u32, islands: u32) -> Self {
        let cable = |owner| {
            let (outbound, inbound, arrived) = Default::default();
            Rc::new(Cable { owner, islands, outbound, inbound, arrived })
        };
        Self {
            cables: (0..cables).map(cable).collect(),
            agent: Agent::new(seams, node),
            sleep: None,
        }
    }

    pub fn cable(&self, slot: Slot) -> Option<Rc<Cable>> {
        self.cables.get(slot as usize).cloned()
    }

    /// Moves some packets along. True if more are on their way.
    pub fn step(&mut self, arena: &dyn Arena, node: &Node, random: &mut Rng) -> bool {
        let Some(cable) = random.choice(&self.cables) else { return false };
        for _ in 0..random.u32(0..8) {
            if let Some(packet) = cable.outbound.borrow_mut().pop_front() {
                // A stranger sends a copy that is cut short within its window's name, and goes on at random.
                let mut damaged = packet[..random.usize(..6)].to_vec();
                damaged.extend((0..random.usize(..40)).map(|_| random.u8(..)));
                self.agent.serve(u64::MAX, &damaged).ok();
                self.agent.serve(cable.owner.into(), &packet).unwrap();
                self.sleep = None;
            }
            if let Some(packet) = cable.inbound.borrow_mut().pop_front() {
                cable.arrived.borrow_mut().push_back(packet);
                node.wake(arena, cable.owner);
            }
        }
        // The agent runs only when something has woken it, so a lost wake-up is a deadlock.
        while self.sleep.is_none_or(|sleep| arena.load(sleep.word) != sleep.value) {
            while let Some((origin, packet)) = self.agent.poll() {
                if let Some(cable) =
                    usize::try_from(origin).ok().and_then(|origin| self.cables.get(origin))
                {
                    cable.inbound.borrow_mut().push_back(packet);
                }
            }
            self.sleep = self.agent.prepare_to_sleep();
        }
        self.cables
            .iter()
            .any(|cable| !cable.outbound.borrow().is_empty() || !cable.inbound.borrow().is_empty())
    }
}
