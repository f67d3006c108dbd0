//! The relay's end of sessions that outlive their connections.

use super::*;

fn greet(relay: &Relay, token: Option<&str>, index: u32, received: u64) -> Node {
    let resume = Some(Resume { session: index.into(), received });
    let hello = Hello { resume, ..parse_hello(&hello(token, "job", 2, index)).unwrap() };
    Node::handshake(relay, Client::new(&hello, Duration::ZERO).1)
}

/// A job's node 0, and its node 1, which can resume and has received one frame.
fn pair(relay: &Relay, token: Option<&str>) -> (Node, Node, JobId) {
    let mut witness = Node::handshake(relay, hello(token, "job", 2, 0));
    assert_eq!(witness.next().0, FromRelay::Waiting(vec![1]));
    let mut node = greet(relay, token, 1, 0);
    assert_eq!(node.next().0, FromRelay::Ack(0));
    let job = node.identity().job();
    assert_eq!(witness.identity().job(), job);
    (witness, node, job)
}

#[test]
fn a_session_needs_its_token_and_a_true_count_but_no_free_place() {
    let limits = Limits { connections: 2, heartbeat: HANG_TIMEOUT, ..Limits::default() };
    let mut settings = Settings { limits, ..Settings::default() };
    settings.tokens.add_lines("red\nblue");
    let relay = Relay::start(settings).unwrap();
    let (mut witness, mut old, job) = pair(&relay, Some("red"));
    old.send(packet(job.node(0), b"up"));
    assert_eq!(witness.next().1, "up");
    witness.send(packet(job.node(1), b"down"));
    assert_eq!(old.next().1, "down");

    assert!(greet(&relay, Some("blue"), 1, 1).refusal().contains("came back too late"));
    assert!(greet(&relay, Some("red"), 1, 3).refusal().contains("does not fit"));
    let mut new = greet(&relay, Some("red"), 1, 1);
    assert_eq!(new.next().0, FromRelay::Ack(1));
    assert_eq!(new.next().1, "down");
    assert!(old.0.read().is_err());
}

#[test]
fn a_node_that_does_not_come_back_is_lost() {
    let relay = relay_with(Limits { heartbeat: Duration::from_millis(200), ..Limits::default() });
    let (mut witness, node, _) = pair(&relay, None);
    drop(node);
    assert!(witness.failure().starts_with("node 1 (here) "));
    assert!(greet(&relay, None, 1, 1).refusal().contains("came back too late"));
}

#[test]
fn little_is_kept_for_a_node_that_reads_but_never_acknowledges() {
    let relay = relay_with(Limits { heartbeat: Duration::from_millis(200), ..Limits::default() });
    let (mut sender, mut reader, job) = pair(&relay, None);
    let frame = Message::binary(packet(job.node(1), &vec![0; 256 << 10]));
    thread::spawn(move || while sender.0.send(frame.clone()).is_ok() {});
    let mut bytes = 0;
    let refusal = loop {
        match reader.next() {
            (FromRelay::Refused(why), _) => break why,
            (_, payload) => bytes += payload.len(),
        }
    };
    assert_eq!((bytes, &*refusal), (rmpi_relay::QUEUE_LIMIT, "it has read nothing for 6 s"));
}
