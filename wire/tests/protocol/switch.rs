use FromRelay::{Answer, Ended, Refused, Start, Waiting};

use super::*;

struct Bench(Switch);

type Said = Vec<(Connection, FromRelay)>;

impl Bench {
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

    fn greet(&mut self, connection: Connection, team: Option<Team>) -> Said {
        self.raw(connection, first_frame(&hello(&format!("host{connection}"), team)))
    }

    fn lose(&mut self, connection: Connection) -> Said {
        self.0.disconnect(connection, "vanished");
        self.said()
    }

    /// A job on connections 0 to 2, which the job on connection 9 watches.
    fn watched() -> (Self, JobId) {
        let mut bench = Self::new();
        (0..3).for_each(|connection| drop(bench.greet(connection, Some(team(3, None)))));
        bench.greet(9, None);
        let job = bench.0.seat(0).unwrap().job();
        assert_eq!(bench.send(9, ToRelay::Watch(job)), []);
        (bench, job)
    }

    fn ask(&mut self, connection: Connection, question: ToRelay) -> Result<String, String> {
        match &self.send(connection, question)[..] {
            [(to, Answer { ask: 7, result })] if *to == connection => result.clone(),
            other => panic!("{other:?}"),
        }
    }
}

#[track_caller]
fn assert_refused(said: Said, connection: Connection, words: &str) {
    let is_right =
        matches!(&said[..], [(to, Refused(why))] if *to == connection && why.contains(words));
    assert!(is_right, "{said:?} lacks {words:?}");
}

#[test]
fn a_team_gathers_and_frees_its_name() {
    let mut bench = Bench::new();
    assert_eq!(bench.greet(5, Some(team(3, None))), [(5, Waiting(vec![1, 2]))]);
    assert_eq!(bench.greet(6, Some(team(3, Some(2)))), [5, 6].map(|to| (to, Waiting(vec![1]))));
    assert_eq!(bench.lose(6), [(5, Waiting(vec![1, 2]))]);
    bench.greet(7, Some(team(3, Some(0))));
    let said = bench.greet(8, Some(team(3, None)));
    let Start(Seat { node, secret }) = said[0].1 else { panic!("{said:?}") };
    let seat = |index| Start(Seat { node: node.job().node(index), secret });
    assert_eq!(said, [(7, seat(0)), (5, seat(1)), (8, seat(2))]);
    assert_eq!(bench.greet(9, Some(team(2, None))), [(9, Waiting(vec![1]))]);
}

#[test]
fn a_node_that_disagrees_is_refused_alone() {
    let mut bench = Bench::new();
    bench.greet(0, Some(team(2, Some(0))));
    let good = || team(2, None);
    let cases = [
        (Team { module: [2; 32], ..good() }, "module: hash 02020202 here, hash 01010101 on host0"),
        (Team { ranks: 4, ..good() }, "number of ranks: 4 here, 16 on host0"),
        (team(3, None), "number of nodes: 3 here, 2 on host0"),
        (Team { settings: "b".into(), ..good() }, "settings: \"b\" here, \"a\" on host0"),
        (team(2, Some(0)), "has a node 0 already (host0)"),
        (team(2, Some(2)), "there is no node 2"),
        (team(17, None), "more nodes (17) than ranks (16)"),
        (team(0, None), "1 to 4096 nodes, not 0"),
        (Team { ranks: 9999, ..team(NODE_LIMIT + 1, None) }, "1 to 4096 nodes, not 4097"),
        (Team { name: "n".repeat(NAME_LIMIT + 1), ..good() }, "longer than 1024 bytes"),
    ];
    for (connection, (team, words)) in (1..).zip(cases) {
        assert_refused(bench.greet(connection, Some(team)), connection, words);
        assert_eq!(bench.greet(connection, Some(good())), []);
    }
    assert!(matches!(bench.greet(99, Some(good()))[..], [(0, Start(_)), (99, Start(_))]));
}

#[test]
fn frames_out_of_turn_are_refused() {
    let mut bench = Bench::new();
    assert_refused(bench.send(0, ToRelay::Version(VERSION + 1)), 0, "protocol version");
    assert_refused(bench.send(1, ToRelay::Pulse), 1, "first frame");
    bench.greet(2, Some(team(2, None)));
    assert_refused(bench.send(2, ToRelay::Packet(NodeId(0))), 2, "before its job had started");
    bench.greet(3, None);
    assert_refused(bench.greet(3, None), 3, "twice");
    bench.greet(4, None);
    assert_refused(bench.raw(4, vec![0; FRAME_LIMIT + 1]), 4, "longer than 1048576 bytes");
}

#[test]
fn a_packet_is_stamped_in_place() {
    let (mut bench, job) = Bench::watched();
    let mut frame = encode(&ToRelay::Packet(job.node(2)), Vec::new());
    frame.extend(b"payload");
    let place = frame.as_ptr();
    bench.0.receive(1, frame);
    let (to, frame) = bench.0.poll().unwrap();
    assert_eq!((to, frame.as_ptr()), (2, place));
    assert_eq!(decode(&frame).unwrap(), (FromRelay::Packet(job.node(1)), &b"payload"[..]));
}

#[test]
fn a_job_ends_well_when_its_last_node_leaves() {
    let (mut bench, job) = Bench::watched();
    for connection in 0..2 {
        assert_eq!(bench.send(connection, ToRelay::Leave(None)), []);
        assert_eq!(bench.lose(connection), []);
        assert_eq!(bench.send(9, ToRelay::Packet(job.node(connection as u32))), []);
    }
    assert_eq!(bench.send(2, ToRelay::Leave(None)), [(9, Ended { job, failure: None })]);
    for frame in [ToRelay::Watch(job), ToRelay::Packet(job.node(0))] {
        let failure = Some("the job does not run".into());
        assert_eq!(bench.send(9, frame), [(9, Ended { job, failure })]);
    }
}

#[test]
fn a_lost_node_ends_its_job_for_all() {
    let (mut bench, job) = Bench::watched();
    let ended = Ended { job, failure: Some("node 1 (host1) vanished".into()) };
    assert_eq!(bench.lose(1), [0, 2, 9].map(|to| (to, ended.clone())));
    assert_eq!(bench.send(0, ToRelay::Packet(job.node(2))), []);
    assert_eq!(bench.lose(0), []);
}

#[test]
fn a_failure_ends_a_job_for_outsiders_alone() {
    let (mut bench, job) = Bench::watched();
    let ended = Ended { job, failure: Some("node 1 (host1) failed: oh".into()) };
    assert_eq!(bench.send(1, ToRelay::Leave(Some("oh".into()))), [(9, ended.clone())]);
    let passed = [(2, FromRelay::Packet(job.node(0)))];
    assert_eq!(bench.send(0, ToRelay::Packet(job.node(2))), passed);
    assert_eq!(bench.send(0, ToRelay::Packet(bench.0.seat(9).unwrap())), []);
    assert_eq!(bench.send(9, ToRelay::Packet(job.node(2))), [(9, ended.clone())]);
    assert_eq!(bench.lose(0), [(2, ended)]);
}

#[test]
fn names_last_as_long_as_their_job() {
    let (mut bench, _) = Bench::watched();
    let publish = |name: &str| ToRelay::Publish { ask: 7, service: name.into(), port: "p".into() };
    let withdraw =
        |port: &str| ToRelay::Unpublish { ask: 7, service: "s".into(), port: port.into() };
    let lookup = || ToRelay::Lookup { ask: 7, service: "s".into() };
    assert!(bench.ask(9, lookup()).is_err());
    bench.ask(0, publish("s")).unwrap();
    assert_eq!(bench.ask(9, lookup()), Ok("p".into()));
    assert!(bench.ask(9, publish("s")).unwrap_err().contains("already"));
    assert!(bench.ask(9, withdraw("p")).is_err() && bench.ask(1, withdraw("q")).is_err());
    bench.ask(1, withdraw("p")).unwrap();
    assert!(bench.ask(9, lookup()).is_err());

    assert!(bench.ask(0, publish(&"s".repeat(NAME_LIMIT + 1))).unwrap_err().contains("longer"));
    for length in 1..=PUBLISHED_LIMIT {
        bench.ask(0, publish(&"s".repeat(length))).unwrap();
    }
    assert!(bench.ask(0, publish("t")).unwrap_err().contains("at most 256"));
    bench.lose(2);
    assert!(bench.ask(9, lookup()).is_err() && bench.ask(0, publish("s")).is_err());
}
