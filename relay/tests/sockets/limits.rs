use std::io::{Read, Write};

use super::*;

#[test]
fn another_version_is_refused() {
    let relay = relay_with(Limits::default());
    let why = Node::handshake(&relay, encode(&ToRelay::Version(999), Vec::new())).refusal();
    assert!(why.contains(&format!("version 999 and the relay version {VERSION}")), "{why}");
}

#[test]
fn a_frame_may_reach_the_limit_but_not_pass_it() {
    let relay = relay_with(Limits::default());
    let ([mut a, mut b], job) = Node::job(&relay, "job");
    let mut payload = vec![7; FRAME_LIMIT - PACKET_HEADER];
    a.send(packet(job.node(1), &payload));
    assert!(b.next() == (FromRelay::Packet(job.node(0)), payload.clone().into()));
    payload.push(7);
    a.send(packet(job.node(1), &payload));
    assert_eq!(a.refusal(), "a frame is longer than 1048576 bytes");
    assert_eq!(b.failure(), "node 0 (here) was refused: a frame is longer than 1048576 bytes");
}

#[test]
fn nonsense_is_refused_and_pings_are_answered() {
    let relay = relay_with(Limits::default());
    for (message, phrase) in
        [(Message::text("hi"), "text"), (Message::binary(vec![99]), "malformed")]
    {
        let ([mut node], _) = Node::job(&relay, "job");
        node.0.send(Message::Ping("x".into())).unwrap();
        while node.0.read().unwrap() != Message::Pong("x".into()) {}
        node.0.send(message).unwrap();
        assert!(node.refusal().contains(phrase));
    }
}

#[test]
fn a_full_relay_says_so_until_a_node_goes() {
    let relay = relay_with(Limits { connections: 2, ..Limits::default() });
    let ([a, mut b], _) = Node::job(&relay, "job");
    let late = || Node::handshake(&relay, hello(None, "late", 1, 0));
    assert_eq!(late().refusal(), "the relay is full, with 2 connections");
    drop(a);
    assert!(b.failure().starts_with("node 0 (here) "));
    late().identity();
}

#[test]
fn a_slow_handshake_is_cut_off() {
    let relay = relay_with(Limits { handshake: Duration::from_secs(2), ..Limits::default() });
    let mut slow = connect_tcp(&relay);
    slow.write_all(b"GET / HTTP/1.1\r\n").unwrap();
    assert_eq!(Node::connect(&relay).refusal(), "it did not introduce itself within 2 s");
    assert_eq!(slow.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_frozen_node_fails_its_job() {
    let relay = relay_with(Limits { heartbeat: Duration::from_millis(200), ..Limits::default() });
    let ([mut a, mut frozen], _) = Node::job(&relay, "job");
    assert_eq!(a.failure(), "node 1 (here) has been silent for 2 s");
    assert_eq!(frozen.refusal(), "it has been silent for 2 s");
}
