use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::*;

const PACKET: usize = 256 << 10;

fn quick_relay() -> Relay {
    relay_with(Limits { heartbeat: Duration::from_millis(200), ..Limits::default() })
}

#[test]
fn a_slow_reader_holds_up_its_sender_alone() {
    const PACKETS: usize = 1000;
    let (relay, sent) = (quick_relay(), AtomicUsize::new(0));
    let ([mut sender, mut reader], job) = Node::job(&relay, "job");
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..PACKETS {
                sender.send(packet(job.node(1), &vec![number as u8; PACKET]));
                sent.fetch_add(1, SeqCst);
            }
            sender.say(ToRelay::Leave(None));
        });
        // The relay does not read the sender for longer than the heartbeat time-out.
        for _ in 0..30 {
            reader.say(ToRelay::Heartbeat);
            thread::sleep(Duration::from_millis(100));
        }
        // The system's socket buffers hold most of this.
        assert!(sent.load(SeqCst) * PACKET < 100 << 20, "{sent:?} packets were taken");
        let ([mut other], other_job) = Node::job(&relay, "other");
        other.send(packet(other_job.node(0), b"free"));
        assert_eq!(other.next().1, "free");

        for number in 0..PACKETS {
            let (header, payload) = reader.next();
            assert_eq!(header, FromRelay::Packet(job.node(0)));
            assert!(payload == vec![number as u8; PACKET]);
        }
    });
}

/// Sends without reading, until the relay ends the connection.
fn flood(mut node: Node, frame: Vec<u8>) {
    let frame = Message::binary(frame);
    let error = std::iter::repeat_with(|| node.0.send(frame.clone())).find_map(Result::err);
    let tungstenite::Error::Io(error) = error.unwrap() else { return };
    assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the relay hangs");
}

#[test]
fn senders_to_a_slow_reader_take_turns() {
    let relay = relay_with(Limits::default());
    let ([mut reader, senders @ ..], job) = Node::job::<4>(&relay, "job");
    for sender in senders {
        thread::spawn(move || flood(sender, packet(job.node(0), &vec![0; PACKET])));
    }
    let mut counts = [0; 4];
    for _ in 0..600 {
        let FromRelay::Packet(from) = reader.next().0 else { panic!("the job has ended") };
        counts[from.index() as usize] += 1;
        thread::sleep(Duration::from_millis(5));
    }
    assert!(counts[1..].iter().all(|&count| count >= 30), "{counts:?}");
}

#[test]
fn nodes_that_block_each_other_are_given_up() {
    let (heartbeat, handshake) = (Duration::from_millis(200), Duration::from_secs(2));
    let relay = relay_with(Limits { heartbeat, handshake, ..Limits::default() });
    let ([a, b, mut witness], job) = Node::job(&relay, "job");
    let floods = [(a, 1), (b, 0)].map(|(node, to)| {
        thread::spawn(move || flood(node, packet(job.node(to), &vec![0; PACKET])))
    });
    let why = witness.failure();
    assert!(why.ends_with("(here) has read nothing for 2 s"), "{why}");
    drop(relay);
    floods.into_iter().for_each(|flood| flood.join().unwrap());
}

#[test]
fn a_node_that_sends_heartbeats_but_never_reads_is_given_up() {
    let relay = quick_relay();
    let ([sender, mut deaf, mut witness], job) = Node::job(&relay, "job");
    thread::spawn(move || flood(sender, packet(job.node(1), &vec![0; PACKET])));
    thread::spawn(move || {
        while deaf.0.send(Message::binary(encode(&ToRelay::Heartbeat, Vec::new()))).is_ok() {
            thread::sleep(Duration::from_millis(50));
        }
    });
    assert_eq!(witness.failure(), "node 1 (here) has read nothing for 6 s");
}

#[test]
fn a_node_that_asks_but_never_reads_is_given_up() {
    let relay = quick_relay();
    let ([asker, mut witness], _) = Node::job(&relay, "job");
    let question = ToRelay::Lookup { request: 0, service: "s".repeat(NAME_LIMIT) };
    thread::spawn(move || flood(asker, encode(&question, Vec::new())));
    assert_eq!(witness.failure(), "node 0 (here) has read nothing for 2 s");
}

#[test]
fn five_hundred_nodes_in_a_hundred_jobs_lose_nothing() {
    const ROUNDS: usize = 8;
    // Both ends of each connection are in this process.
    let most = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    let limit = rustix::process::Rlimit { current: most, maximum: most };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).ok();

    let relay = relay_with(Limits { heartbeat: HANG_TIMEOUT, ..Limits::default() });
    let mut jobs: Vec<_> = (0..100).map(|job| Node::job::<5>(&relay, &job.to_string())).collect();
    let payload = |from: NodeId, to: NodeId, round: usize| {
        [from.0, to.0, round as u64].map(u64::to_le_bytes).concat().repeat(1 << (round * 3 % 11))
    };
    thread::scope(|scope| {
        for (nodes, job) in &mut jobs {
            scope.spawn(move || {
                let addresses = [0, 1, 2, 3, 4].map(|index| job.node(index));
                for (node, from) in nodes.iter_mut().zip(addresses) {
                    for (round, to) in (0..ROUNDS).flat_map(|round| addresses.map(|to| (round, to)))
                    {
                        node.send(packet(to, &payload(from, to, round)));
                    }
                }
                for (node, to) in nodes.iter_mut().zip(addresses) {
                    let mut rounds = [0; 5];
                    while rounds != [ROUNDS; 5] {
                        let (FromRelay::Packet(from), bytes) = node.next() else { panic!() };
                        let round = &mut rounds[from.index() as usize];
                        assert!(from.job() == *job && bytes == payload(from, to, *round));
                        *round += 1;
                    }
                }
            });
        }
    });
}
