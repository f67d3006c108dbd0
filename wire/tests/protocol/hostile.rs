//! Seeded tests with frames that are random, corrupt or out of order.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

fn any_frame(random: &mut Rng, nodes: &[NodeId]) -> ToRelay {
    let node = random.choice(nodes).copied().unwrap_or(NodeId(random.u64(..)));
    let (request, service, port) = (random.u32(..), random.char('a'..='c').into(), "é".into());
    match random.u8(..26) {
        0 => ToRelay::Version(random.u32(..3)),
        1 => ToRelay::Leave(random.bool().then_some(service)),
        2 => ToRelay::Heartbeat,
        3 => ToRelay::Packet(NodeId(node.0 ^ 1 << random.u8(..64))),
        4..8 => ToRelay::Watch(node.job()),
        8..10 => ToRelay::Publish { request, service, port },
        10 => ToRelay::Unpublish { request, service, port },
        11 => ToRelay::Lookup { request, service },
        12 => ToRelay::Ack(random.u64(..)),
        13 => ToRelay::Route { to: random.u32(..4), step: RouteStep::Offer(offer().into()) },
        _ => ToRelay::Packet(node),
    }
}

fn any_hello(random: &mut Rng) -> Vec<u8> {
    let name = random.char('a'..='b').into();
    let job_info =
        JobInfo { name, ..job_info(random.u32(2..4), random.bool().then(|| random.u32(..3))) };
    first_frame(&hello("label", (random.u8(..4) > 0).then_some(job_info)))
}

fn damage(random: &mut Rng, mut frame: Vec<u8>) -> Vec<u8> {
    let at = random.usize(..frame.len());
    match random.u8(..4) {
        0 => frame.truncate(at),
        1 => frame[at] = random.u8(..),
        // A length that promises far more than there is.
        2 => drop(frame.splice(at..at, [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f])),
        _ => random.fill(&mut frame),
    }
    frame
}

#[test]
fn frames_survive_encoding_and_no_prefix_is_a_frame() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..5000 {
        let header = any_frame(random, &[]);
        let mut frame = encode(&header, Vec::new());
        assert!((0..frame.len()).all(|end| decode::<ToRelay>(&frame[..end]).is_err()));
        frame.extend(b"rest");
        assert_eq!(decode(&frame).unwrap(), (header, &b"rest"[..]));
    }
}

#[test]
fn the_decoders_agree_on_damaged_frames() {
    let random = &mut Rng::with_seed(2);
    for _ in 0..100_000 {
        let frame = match random.u8(..3) {
            0 => any_hello(random),
            1 => encode(&FromRelay::Waiting(vec![random.u32(..); 3]), Vec::new()),
            _ => encode(&any_frame(random, &[]), Vec::new()),
        };
        let frame = damage(random, frame);
        if let Some(node) = address(&frame) {
            let payload = &frame[PACKET_HEADER..];
            assert_eq!(decode(&frame).unwrap(), (ToRelay::Packet(node), payload));
            assert_eq!(encode(&FromRelay::Packet(node), Vec::new()), source_header(node));
        }
        if let Ok(Hello { job_info: Some(job_info), .. }) = parse_hello(&frame) {
            assert!(
                job_info.index.unwrap_or(0) < job_info.nodes && job_info.nodes <= job_info.ranks
            );
        }
        let mut client = Client::new(&hello("", None), Duration::ZERO).0;
        let is_malformed =
            matches!(client.receive(&frame, Duration::ZERO), Err(ClientError::Malformed(_)));
        assert_eq!(is_malformed, decode::<FromRelay>(&frame).is_err());
    }
}

/// What one connection has been told.
#[derive(Default)]
struct Told {
    node: Option<NodeId>,
    ended: BTreeSet<JobId>,
    is_refused: bool,
}

#[test]
fn a_switch_keeps_its_promises_to_hostile_nodes() {
    let (mut packets, mut endings) = (0, 0);
    for seed in 0..200 {
        let (random, mut switch) = (&mut Rng::with_seed(seed), new_switch(!seed));
        let (mut open, mut nodes) = (BTreeMap::<Connection, Told>::new(), Vec::new());
        for _ in 0..1000 {
            let connection = random.u64(..10);
            let mut frame = match open.get(&connection) {
                None => any_hello(random),
                Some(Told { node: None, .. }) if random.u8(..8) > 0 => {
                    encode(&ToRelay::Heartbeat, vec![])
                }
                _ => encode(&any_frame(random, &nodes[nodes.len().saturating_sub(8)..]), vec![]),
            };
            frame.extend(random.u32(..).to_le_bytes());
            let frame = if random.u8(..30) == 0 { damage(random, frame) } else { frame };
            let sender = open.entry(connection).or_default().node;
            if random.u8(..if switch.is_closing(connection) { 2 } else { 50 }) == 0 {
                open.remove(&connection);
                switch.disconnect(connection, "vanished");
            } else {
                switch.receive(connection, frame.clone());
            }
            while let Some((to, said)) = switch.poll() {
                let told = open.get_mut(&to).expect("only open connections get frames");
                assert!(!told.is_refused && said.len() <= FRAME_LIMIT, "seed {seed}");
                match decode(&said).unwrap() {
                    (FromRelay::Packet(from), payload) => {
                        let sent = (ToRelay::Packet(told.node.unwrap()), payload);
                        assert_eq!((Some(from), decode(&frame).unwrap()), (sender, sent));
                        assert!(!told.ended.contains(&from.job()), "seed {seed}");
                        packets += 1;
                    }
                    (FromRelay::Route { from, .. }, _) => {
                        assert_eq!(
                            sender,
                            Some(told.node.unwrap().job().node(from)),
                            "seed {seed}"
                        );
                    }
                    (FromRelay::Start(NodeIdentity { node, .. }), _) => {
                        assert!(told.node.replace(node).is_none() && !nodes.contains(&node));
                        nodes.push(node);
                    }
                    (FromRelay::Ended { job, .. }, _) => endings += told.ended.insert(job) as u32,
                    (FromRelay::Refused(_), _) => told.is_refused = true,
                    (FromRelay::Waiting(missing), _) => {
                        assert!(told.node.is_none() && !missing.is_empty())
                    }
                    _ => assert!(told.node.is_some(), "seed {seed}"),
                }
            }
        }
        open.into_keys().for_each(|connection| switch.disconnect(connection, "vanished"));
        assert!(switch.is_empty(), "seed {seed}");
    }
    assert!(packets > 5000 && endings > 5000, "only {packets} packets and {endings} endings");
}
