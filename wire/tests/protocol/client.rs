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
    let (client, pulse) = (&mut client(), Some(encode(&ToRelay::Heartbeat, Vec::new()).into()));
    take(client, FromRelay::Start(IDENTITY), 0).unwrap();
    assert_eq!(client.transmit(), None);
    take(client, FromRelay::Heartbeat, 1).unwrap();
    assert_eq!((client.transmit(), client.transmit()), (pulse.clone(), None));
    take(client, FromRelay::Packet(NodeId(1)), 2).unwrap();
    assert_eq!(client.transmit(), None);
    take(client, FromRelay::Packet(NodeId(1)), 3).unwrap();
    assert_eq!(client.transmit(), pulse);
}

#[test]
fn silence_and_refusals_are_errors() {
    let client = &mut client();
    take(client, FromRelay::Heartbeat, 5).unwrap();
    assert!(!client.check(Duration::from_secs(15)).unwrap());
    let silent = client.check(Duration::from_secs(16)).unwrap_err();
    assert_eq!(silent.to_string(), "the relay has been silent for 10 s");
    let refused = take(client, FromRelay::Refused("no\x1b[2J\n".into()), 16).unwrap_err();
    assert_eq!(refused, r"the relay refused this node: no\u{1b}[2J\n");
}

fn resumable_client() -> Client {
    let resume = Some(Resume { session: 1, received: 0 });
    let mut client = Client::new(&Hello { resume, ..hello("a", None) }, Duration::ZERO).0;
    take(&mut client, FromRelay::Start(IDENTITY), 0).unwrap();
    client
}

#[test]
fn keeps_no_more_than_a_window() {
    let (client, frame) = (&mut resumable_client(), Bytes::from(vec![0; FRAME_LIMIT]));
    (0..10).for_each(|_| client.send(frame.clone()));
    let transmitted = |client: &mut Client| std::iter::from_fn(|| client.transmit()).count();
    assert_eq!(transmitted(client), RESEND_WINDOW / FRAME_LIMIT);
    take(client, FromRelay::Ack(1), 0).unwrap();
    assert_eq!(transmitted(client), 1);
    for count in [0, 6] {
        assert!(take(client, FromRelay::Ack(count), 0).unwrap_err().contains("does not fit"));
    }
}

#[test]
fn a_drop_has_the_whole_silence_limit() {
    let at = Duration::from_secs;
    assert_eq!(client().dropped("cut".into(), at(0)).unwrap_err().to_string(), "cut");
    let client = &mut resumable_client();
    client.dropped("cut".into(), at(1)).unwrap();
    client.dropped("refused".into(), at(5)).unwrap();
    assert!(!client.check(at(11)).unwrap());
    assert_eq!(client.check(at(12)).unwrap_err().to_string(), "cut");
}

#[test]
fn silence_brings_one_redial_until_a_frame_comes() {
    let (client, at) = (&mut resumable_client(), Duration::from_secs);
    assert_eq!([4, 5, 6].map(|now| client.check(at(now)).unwrap()), [false, true, false]);
    assert_eq!(parse_hello(&client.resume()).unwrap().resume.unwrap().received, 1);
    take(client, FromRelay::Ack(0), 7).unwrap();
    assert!(!client.check(at(16)).unwrap());
    take(client, FromRelay::Heartbeat, 16).unwrap();
    assert!(client.check(at(21)).unwrap());
}
