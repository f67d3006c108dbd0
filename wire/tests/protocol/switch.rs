use FromRelay::{Answer, Ended, Refused, Start, Waiting};

use super::*;

struct Fixture(Switch);

type Said = Vec<(Connection, FromRelay)>;

impl Fixture {
    fn new() -> Self {
        Self(new_switch(1))
    }

    fn said(&mut self) -> Said {
        std::iter::from_fn(|| self.0.poll()).map(|(to, it)| (to, decode(&it).unwrap().0)).collect()
    }

    fn raw(&mut self, connection: Connection, frame: Vec<u8>) -> Said {
        self.0.receive(connection, frame);
        self.said()
    }

    fn send(&mut self, connection: Connection, frame: ToRelay) -> Said {
        self.raw(connection, encode(&frame, Vec::new()))
    }

    fn handshake(&mut self, connection: Connection, job_info: Option<JobInfo>) -> Said {
        self.raw(connection, first_frame(&hello(&format!("host{connection}"), job_info)))
    }

    fn lose(&mut self, connection: Connection) -> Said {
        self.0.disconnect(connection, "vanished");
        self.said()
    }

    /// A job on connections 0 to 2, which the job on connection 9 watches.
    fn watched() -> (Self, JobId) {
        let mut fixture = Self::new();
        (0..3).for_each(|connection| drop(fixture.handshake(connection, Some(job_info(3, None)))));
        fixture.handshake(9, None);
        let job = fixture.0.identity(0).unwrap().job();
        assert_eq!(fixture.send(9, ToRelay::Watch(job)), []);
        (fixture, job)
    }

    fn request(&mut self, connection: Connection, question: ToRelay) -> Result<String, String> {
        match &self.send(connection, question)[..] {
            [(to, Answer { request: 7, result })] if *to == connection => result.clone(),
            other => panic!("{other:?}"),
        }
    }
}

#[track_caller]
fn assert_refused(said: Said, connection: Connection, phrase: &str) {
    let is_right =
        matches!(&said[..], [(to, Refused(why))] if *to == connection && why.contains(phrase));
    assert!(is_right, "{said:?} lacks {phrase:?}");
}

#[test]
fn a_job_starts_when_its_nodes_have_connected_and_frees_its_name() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.handshake(5, Some(job_info(3, None))), [(5, Waiting(vec![1, 2]))]);
    assert_eq!(
        fixture.handshake(6, Some(job_info(3, Some(2)))),
        [5, 6].map(|to| (to, Waiting(vec![1])))
    );
    assert_eq!(fixture.lose(6), [(5, Waiting(vec![1, 2]))]);
    fixture.handshake(7, Some(job_info(3, Some(0))));
    let said = fixture.handshake(8, Some(job_info(3, None)));
    let Start(NodeIdentity { node, secret }) = said[0].1 else { panic!("{said:?}") };
    let identity = |index| Start(NodeIdentity { node: node.job().node(index), secret });
    assert_eq!(said, [(7, identity(0)), (5, identity(1)), (8, identity(2))]);
    assert_eq!(fixture.handshake(9, Some(job_info(2, None))), [(9, Waiting(vec![1]))]);
}

#[test]
fn a_node_that_disagrees_is_refused_alone() {
    let mut fixture = Fixture::new();
    fixture.handshake(0, Some(job_info(2, Some(0))));
    let good = || job_info(2, None);
    let cases = [
        (
            JobInfo { module: [2; 32], ..good() },
            "module: hash 02020202 here, hash 01010101 on host0",
        ),
        (JobInfo { ranks: 4, ..good() }, "number of ranks: 4 here, 16 on host0"),
        (job_info(3, None), "number of nodes: 3 here, 2 on host0"),
        (JobInfo { settings: "b".into(), ..good() }, "settings: \"b\" here, \"a\" on host0"),
        (job_info(2, Some(0)), "has a node 0 already (host0)"),
        (job_info(2, Some(2)), "there is no node 2"),
        (job_info(17, None), "more nodes (17) than ranks (16)"),
        (job_info(0, None), "1 to 4096 nodes, not 0"),
        (JobInfo { ranks: 9999, ..job_info(NODE_LIMIT + 1, None) }, "1 to 4096 nodes, not 4097"),
        (JobInfo { name: "n".repeat(NAME_LIMIT + 1), ..good() }, "longer than 1024 bytes"),
    ];
    for (connection, (job_info, phrase)) in (1..).zip(cases) {
        assert_refused(fixture.handshake(connection, Some(job_info)), connection, phrase);
        assert_eq!(fixture.handshake(connection, Some(good())), []);
    }
    assert!(matches!(fixture.handshake(99, Some(good()))[..], [(0, Start(_)), (99, Start(_))]));
}

#[test]
fn frames_out_of_turn_are_refused() {
    let mut fixture = Fixture::new();
    assert_refused(fixture.send(0, ToRelay::Version(VERSION + 1)), 0, "protocol version");
    assert_refused(fixture.send(1, ToRelay::Heartbeat), 1, "first frame");
    fixture.handshake(2, Some(job_info(2, None)));
    assert_refused(fixture.send(2, ToRelay::Packet(NodeId(0))), 2, "before its job had started");
    fixture.handshake(3, None);
    assert_refused(fixture.handshake(3, None), 3, "twice");
    fixture.handshake(4, None);
    assert_refused(fixture.raw(4, vec![0; FRAME_LIMIT + 1]), 4, "longer than 1048576 bytes");
}

#[test]
fn a_packets_header_is_rewritten_in_place() {
    let (mut fixture, job) = Fixture::watched();
    let mut frame = encode(&ToRelay::Packet(job.node(2)), Vec::new());
    frame.extend(b"payload");
    let place = frame.as_ptr();
    fixture.0.receive(1, frame);
    let (to, frame) = fixture.0.poll().unwrap();
    assert_eq!((to, frame.as_ptr()), (2, place));
    assert_eq!(decode(&frame).unwrap(), (FromRelay::Packet(job.node(1)), &b"payload"[..]));
}

#[test]
fn a_job_ends_well_when_its_last_node_leaves() {
    let (mut fixture, job) = Fixture::watched();
    for connection in 0..2 {
        assert_eq!(fixture.send(connection, ToRelay::Leave(None)), []);
        assert_eq!(fixture.lose(connection), []);
        assert_eq!(fixture.send(9, ToRelay::Packet(job.node(connection as u32))), []);
    }
    assert_eq!(fixture.send(2, ToRelay::Leave(None)), [(9, Ended { job, failure: None })]);
    for frame in [ToRelay::Watch(job), ToRelay::Packet(job.node(0))] {
        let failure = Some("the job does not run".into());
        assert_eq!(fixture.send(9, frame), [(9, Ended { job, failure })]);
    }
}

#[test]
fn a_lost_node_ends_its_job_for_all() {
    let (mut fixture, job) = Fixture::watched();
    let ended = Ended { job, failure: Some("node 1 (host1) vanished".into()) };
    assert_eq!(fixture.lose(1), [0, 2, 9].map(|to| (to, ended.clone())));
    assert_eq!(fixture.send(0, ToRelay::Packet(job.node(2))), []);
    assert_eq!(fixture.lose(0), []);
}

#[test]
fn a_failure_ends_a_job_for_outsiders_alone() {
    let (mut fixture, job) = Fixture::watched();
    let ended = Ended { job, failure: Some("node 1 (host1) failed: oh".into()) };
    assert_eq!(fixture.send(1, ToRelay::Leave(Some("oh".into()))), [(9, ended.clone())]);
    let passed = [(2, FromRelay::Packet(job.node(0)))];
    assert_eq!(fixture.send(0, ToRelay::Packet(job.node(2))), passed);
    assert_eq!(fixture.send(0, ToRelay::Packet(fixture.0.identity(9).unwrap())), []);
    assert_eq!(fixture.send(9, ToRelay::Packet(job.node(2))), [(9, ended.clone())]);
    assert_eq!(fixture.lose(0), [(2, ended)]);
}

#[test]
fn names_last_as_long_as_their_job() {
    let (mut fixture, _) = Fixture::watched();
    let publish =
        |name: &str| ToRelay::Publish { request: 7, service: name.into(), port: "p".into() };
    let withdraw =
        |port: &str| ToRelay::Unpublish { request: 7, service: "s".into(), port: port.into() };
    let lookup = || ToRelay::Lookup { request: 7, service: "s".into() };
    assert!(fixture.request(9, lookup()).is_err());
    fixture.request(0, publish("s")).unwrap();
    assert_eq!(fixture.request(9, lookup()), Ok("p".into()));
    assert!(fixture.request(9, publish("s")).unwrap_err().contains("already"));
    assert!(
        fixture.request(9, withdraw("p")).is_err() && fixture.request(1, withdraw("q")).is_err()
    );
    fixture.request(1, withdraw("p")).unwrap();
    assert!(fixture.request(9, lookup()).is_err());

    assert!(
        fixture.request(0, publish(&"s".repeat(NAME_LIMIT + 1))).unwrap_err().contains("longer")
    );
    for length in 1..=PUBLISHED_LIMIT {
        fixture.request(0, publish(&"s".repeat(length))).unwrap();
    }
    assert!(fixture.request(0, publish("t")).unwrap_err().contains("at most 256"));
    fixture.lose(2);
    assert!(fixture.request(9, lookup()).is_err() && fixture.request(0, publish("s")).is_err());
}
