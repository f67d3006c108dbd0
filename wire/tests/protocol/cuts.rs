//! Seeded runs of whole jobs, whose connections and direct links are cut at random points.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::*;

const NOW: Duration = Duration::ZERO;

/// The frames on their way in one direction. A cut loses the last ones, or all.
type Pipe = VecDeque<Bytes>;

fn cut(pipe: &mut Pipe, random: &mut Rng) {
    pipe.truncate(random.usize(..=pipe.len()));
}

fn frame(header: &impl serde::Serialize) -> Bytes {
    encode(header, Vec::new()).into()
}

/// A node with its connection, and the relay's end of that.
struct Node {
    client: Client,
    /// `None` for a tab, and before the start.
    routes: Option<Routes>,
    is_tab: bool,
    address: Option<NodeId>,
    up: Pipe,
    down: Pipe,
    is_cut: bool,
    /// Whether the next frame in `up` is a connection's first.
    greets: bool,
    relay: Option<Sequencer>,
    /// The packets that it has sent to each node, and received from each.
    sent: Vec<u32>,
    received: Vec<u32>,
    has_left: bool,
}

#[derive(Default)]
struct Counts {
    resumed: u32,
    direct: u32,
    repeated: u32,
}

struct Job<'a> {
    random: Rng,
    switch: Switch,
    nodes: Vec<Node>,
    /// By sender and receiver, with whether it still takes frames.
    links: BTreeMap<(u32, u32), (Pipe, bool)>,
    /// The ends of links that their nodes have yet to hear of, and whether they have dialled.
    openings: Vec<(u32, u32, bool)>,
    counts: &'a mut Counts,
}

impl<'a> Job<'a> {
    fn new(seed: u64, counts: &'a mut Counts) -> Self {
        let mut random = Rng::with_seed(seed);
        let size = random.u32(2..5);
        let node = |index| {
            let resume = Some(Resume { session: index as u128, received: 0 });
            let hello = Hello { resume, ..hello("a", Some(job_info(size, Some(index)))) };
            let (client, first) = Client::new(&hello, NOW);
            Node {
                client,
                routes: None,
                is_tab: random.u8(..5) == 0,
                address: None,
                up: [first.into()].into(),
                down: Pipe::new(),
                is_cut: false,
                greets: true,
                relay: None,
                sent: vec![0; size as usize],
                received: vec![0; size as usize],
                has_left: false,
            }
        };
        let (nodes, links, openings) = ((0..size).map(node).collect(), BTreeMap::new(), Vec::new());
        Self { random, switch: new_switch(seed), nodes, links, openings, counts }
    }

    fn send(&mut self, index: u32, frame: Bytes) {
        let node = &mut self.nodes[index as usize];
        match &mut node.routes {
            Some(routes) => routes.send(frame),
            None => node.client.send(frame),
        }
    }

    fn send_packet(&mut self, from: u32, to: u32) {
        let node = &mut self.nodes[from as usize];
        let Some(own) = node.address.filter(|_| !node.has_left) else { return };
        let mut packet = encode(&ToRelay::Packet(own.job().node(to)), Vec::new());
        packet.extend(node.sent[to as usize].to_le_bytes());
        node.sent[to as usize] += 1;
        self.send(from, packet.into());
    }

    fn deliver(&mut self, index: u32, packet: &[u8]) {
        let (FromRelay::Packet(from), number) = decode(packet).unwrap() else {
            panic!("a node is lost")
        };
        let count = &mut self.nodes[index as usize].received[from.index() as usize];
        assert_eq!(number, count.to_le_bytes());
        *count += 1;
    }

    /// The relay reads a frame of this node.
    fn relay_step(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        let Some(bytes) = node.up.pop_front() else { return };
        let is_new = node.relay.is_none();
        let relay = node.relay.get_or_insert_default();
        if std::mem::take(&mut node.greets) {
            relay.acknowledge(parse_hello(&bytes).unwrap().resume.unwrap().received).unwrap();
            let frames =
                [frame(&FromRelay::Ack(relay.ack()))].into_iter().chain(relay.kept().cloned());
            node.down.extend(frames.filter(|_| !node.is_cut));
            self.counts.resumed += u32::from(relay.kept_bytes() > 0);
            if is_new {
                self.switch.receive(index.into(), bytes);
            }
        } else if let (ToRelay::Ack(count), _) = decode(&bytes).unwrap() {
            relay.acknowledge(count).unwrap();
        } else {
            relay.count(&bytes);
            self.switch.receive(index.into(), bytes);
        }
        while let Some((to, bytes)) = self.switch.poll() {
            let node = &mut self.nodes[to as usize];
            node.relay.as_mut().unwrap().keep(bytes.clone());
            node.down.extend((!node.is_cut && !node.greets).then_some(bytes));
        }
    }

    /// The node reads a frame of the relay.
    fn node_step(&mut self, index: u32) {
        let size = self.nodes.len() as u32;
        let node = &mut self.nodes[index as usize];
        let Some(bytes) = node.down.pop_front() else { return };
        match (node.client.receive(&bytes, NOW).unwrap(), &mut node.routes) {
            (Event::Start(identity), _) => {
                node.address = Some(identity.node);
                node.routes = (!node.is_tab).then(|| Routes::new(identity.node, size));
            }
            (Event::Route(from, step), Some(routes)) => routes.take_step(from, step),
            (Event::Traffic, routes) if !node.has_left => {
                match routes.as_mut().is_none_or(|routes| routes.receive_relayed(&bytes)) {
                    true => self.deliver(index, &bytes),
                    false => self.counts.repeated += 1,
                }
            }
            _ => {}
        }
    }

    /// The node reads a frame of a link, or its end.
    fn link_step(&mut self, from: u32, to: u32) {
        let routes = self.nodes[to as usize].routes.as_mut().filter(|it| it.may_read(from));
        let (Some(routes), Some((pipe, is_open))) = (routes, self.links.get_mut(&(from, to)))
        else {
            return;
        };
        let Some(mut bytes) = pipe.pop_front().map(Vec::from) else {
            // Half of the cuts are silent.
            if !*is_open && (from + to).is_multiple_of(2) {
                routes.close(from);
            }
            return;
        };
        if routes.receive_direct(from, &mut bytes) {
            self.counts.direct += 1;
            self.deliver(to, &bytes);
        }
    }

    fn cut_link(&mut self, a: u32, b: u32) {
        for ends in [(a, b), (b, a)] {
            if let Some((pipe, is_open)) = self.links.get_mut(&ends) {
                cut(pipe, &mut self.random);
                *is_open = false;
            }
        }
    }

    fn open_a_link(&mut self) {
        let Some(at) = self.random.choice(0..self.openings.len()) else { return };
        let (index, peer, has_dialled) = self.openings.swap_remove(at);
        if !self.nodes[index as usize].routes.as_mut().unwrap().opened(peer, has_dialled) {
            self.cut_link(index, peer);
        }
    }

    fn carry_out(&mut self, index: u32) {
        while let Some(order) = self.nodes[index as usize].routes.as_mut().and_then(Routes::poll) {
            let node = &mut self.nodes[index as usize];
            match order {
                RouteOrder::ToRelay(bytes) => node.client.send(bytes),
                RouteOrder::ToLink(to, bytes) => {
                    let (pipe, is_open) = self.links.get_mut(&(index, to)).unwrap();
                    pipe.extend(is_open.then_some(bytes));
                }
                RouteOrder::Offer(to) => {
                    let step = RouteStep::Offer(offer().into());
                    node.client.send(frame(&ToRelay::Route { to, step }));
                }
                RouteOrder::Dial(peer, _) => {
                    // The listener may have accepted a dial that the dialler gives up.
                    let (is_accepted, succeeds) = [(false, false), (true, false), (true, true)]
                        [self.random.usize(..8).min(2)];
                    for ends in [(index, peer), (peer, index)].into_iter().filter(|_| is_accepted) {
                        self.links.insert(ends, (Pipe::new(), succeeds));
                    }
                    self.openings.retain(|&(a, b, _)| (a, b) != (index, peer));
                    self.openings.extend(is_accepted.then_some((peer, index, false)));
                    match succeeds {
                        true => self.openings.push((index, peer, true)),
                        false => node.routes.as_mut().unwrap().unreachable(peer),
                    }
                }
                RouteOrder::Close(peer) => self.cut_link(index, peer),
            }
        }
        let node = &mut self.nodes[index as usize];
        while let Some(bytes) = node.client.transmit() {
            node.up.extend((!node.is_cut).then_some(bytes));
        }
    }

    fn tick(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        node.routes.iter_mut().for_each(Routes::tick);
        if let Some(relay) = node.relay.as_mut().filter(|_| !node.is_cut && !node.greets) {
            node.down
                .extend([FromRelay::Heartbeat, FromRelay::Ack(relay.ack())].map(|it| frame(&it)));
        }
    }

    fn redial(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        if std::mem::take(&mut node.is_cut) {
            node.client.dropped("cut".into(), NOW).unwrap();
            (node.up, node.down, node.greets) =
                ([node.client.resume().into()].into(), Pipe::new(), true);
        }
    }

    fn step(&mut self, is_busy: bool) {
        let [a, b] = [(); 2].map(|()| self.random.u32(..self.nodes.len() as u32));
        let node = &mut self.nodes[a as usize];
        match (self.random.u32(..1000), is_busy) {
            (0..8, true) => {
                cut(&mut node.up, &mut self.random);
                cut(&mut node.down, &mut self.random);
                node.is_cut = true;
            }
            (8..11, true) => self.cut_link(a, b),
            (11, true) if node.address.is_some() && !node.has_left && b == 0 => {
                node.has_left = true;
                self.send(a, frame(&ToRelay::Leave(None)));
            }
            (12..130, true) => self.send_packet(a, b),
            (130..150, _) => self.tick(a),
            (150..200, _) => self.redial(a),
            (200..250, _) => self.open_a_link(),
            (250..500, _) => self.relay_step(a),
            (500..800, _) => self.node_step(a),
            _ => self.link_step(a, b),
        }
        (0..self.nodes.len() as u32).for_each(|index| self.carry_out(index));
    }

    /// Whether each node that is still there has all of its packets, and keeps none for the relay.
    fn is_complete(&self) -> bool {
        let has_all = |(to, node): (usize, &Node)| {
            let sent = self.nodes.iter().map(|sender| sender.sent[to]);
            node.has_left || node.client.is_flushed() && sent.eq(node.received.iter().copied())
        };
        self.nodes.iter().enumerate().all(has_all)
    }
}

#[test]
fn each_packet_arrives_once_and_in_order() {
    let mut counts = Counts::default();
    for seed in 0..10_000 {
        let mut job = Job::new(seed, &mut counts);
        (0..2000).for_each(|_| job.step(true));
        let completes = (0..200_000).any(|_| {
            job.step(false);
            job.is_complete()
        });
        assert!(completes, "seed {seed} hangs");
    }
    let Counts { resumed, direct, repeated } = counts;
    assert!(resumed.min(direct).min(repeated) > 10_000, "{resumed}, {direct} and {repeated}");
}
