use super::*;

fn take(client: &mut Client, frame: FromRelay, seconds: u64) -> Result<Event, String> {
    let event = client.receive(&encode(&frame, Vec::new()), Duration::from_secs(seconds));
    event.map_err(|error| error.to_string())
}

fn client() -> Client {
    Client::new(&hello("a", Some(job_info(4, None))), Duration::ZERO).0
}

const IDENTITY: NodeIdentity = NodeIdentity { node: NodeId(5), secret: 6 };

#[test]
fn says_for_whom_it_waits() {
    for (missing, phrase) in [
        (vec![2], "node 2"),
        (vec![1, 3], "nodes 1 and 3"),
        (vec![1, 2, 3], "nodes 1, 2 and 3"),
        ((0..500).collect(), "nodes 0, 1, 2, 3, 4, 5, 6, 7 and more"),
    ] {
        let phrase = format!("waiting for {phrase} of job X");
        assert_eq!(take(&mut client(), FromRelay::Waiting(missing), 0), Ok(Event::Waiting(phrase)));
    }
}

#[test]
fn traffic_comes_only_after_the_one_start() {
    let client = &mut client();
    assert!(take(client, FromRelay::Packet(NodeId(1)), 0).unwrap_err().contains("out of turn"));
    assert_eq!(take(client, FromRelay::Start(IDENTITY), 0), Ok(Event::Start(IDENTITY)));
    assert_eq!(take(client, FromRelay::Packet(NodeId(1)), 0), Ok(Event::Traffic));
    assert!(take(client, FromRelay::Start(IDENTITY), 0).unwrap_err().contains("out of turn"));
}

#[test]
fn answers_heartbeats_and_a_long_run_of_packets() {
    let (client, pulse) = (&mut client(), Some(encode(&ToRelay::Heartbeat, Vec::new())));
    take(client, FromRelay::Start(IDENTITY), 0).unwrap();
    assert_eq!(client.reply(), None);
    take(client, FromRelay::Heartbeat, 1).unwrap();
    assert_eq!((client.reply(), client.reply()), (pulse.clone(), None));
    take(client, FromRelay::Packet(NodeId(1)), 2).unwrap();
    assert_eq!(client.reply(), None);
    take(client, FromRelay::Packet(NodeId(1)), 3).unwrap();
    assert_eq!(client.reply(), pulse);
}

#[test]
fn silence_and_refusals_are_errors() {
    let client = &mut client();
    take(client, FromRelay::Heartbeat, 5).unwrap();
    client.check(Duration::from_secs(15)).unwrap();
    let silent = client.check(Duration::from_secs(16)).unwrap_err();
    assert_eq!(silent.to_string(), "the relay has been silent for 10 s");
    let refused = take(client, FromRelay::Refused("no\x1b[2J\n".into()), 16).unwrap_err();
    assert_eq!(refused, r"the relay refused this node: no\u{1b}[2J\n");
}
