//! A relay, on real sockets.

mod access;
mod direct;
mod flow;
mod limits;
mod resuming;

use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use rmpi_relay::{Limits, Relay, Settings};
use rmpi_wire::*;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

/// Far longer than any test needs, so that only a hang reaches it.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

fn relay_with(limits: Limits) -> Relay {
    Relay::start(Settings { limits, ..Settings::default() }).unwrap()
}

fn connect_tcp(relay: &Relay) -> TcpStream {
    let tcp = TcpStream::connect(relay.url().split_once("://").unwrap().1).unwrap();
    tcp.set_read_timeout(Some(HANG_TIMEOUT)).unwrap();
    tcp.set_write_timeout(Some(HANG_TIMEOUT)).unwrap();
    tcp.set_nodelay(true).unwrap();
    tcp
}

fn hello(token: Option<&str>, job: &str, nodes: u32, index: u32) -> Vec<u8> {
    let (name, settings, index) = (job.into(), String::new(), Some(index));
    let job_info = Some(JobInfo {
        name,
        nodes,
        ranks: nodes,
        module: [0; 32],
        settings,
        survives: false,
        index,
    });
    Client::new(
        &Hello { token: token.map(Into::into), job_info, label: "here".into(), resume: None },
        Duration::ZERO,
    )
    .1
}

fn packet(to: NodeId, payload: &[u8]) -> Vec<u8> {
    [&encode(&ToRelay::Packet(to), Vec::new()), payload].concat()
}

/// A blocking client, which does only what a test tells it to.
struct Node(WebSocket<TcpStream>);

impl Node {
    fn connect(relay: &Relay) -> Self {
        Self(tungstenite::client(relay.url(), connect_tcp(relay)).unwrap().0)
    }

    fn handshake(relay: &Relay, hello_frame: Vec<u8>) -> Self {
        let mut node = Self::connect(relay);
        node.send(hello_frame);
        node
    }

    /// The nodes of a job that has started.
    fn job<const N: usize>(relay: &Relay, name: &str) -> ([Self; N], JobId) {
        let handshake = |index| Self::handshake(relay, hello(None, name, N as u32, index as u32));
        let mut nodes: [Self; N] = std::array::from_fn(handshake);
        let jobs = nodes.each_mut().map(|node| node.identity().job());
        (nodes, jobs[0])
    }

    fn send(&mut self, frame: Vec<u8>) {
        self.0.send(Message::binary(frame)).unwrap();
    }

    fn say(&mut self, frame: ToRelay) {
        self.send(encode(&frame, Vec::new()));
    }

    /// The next frame's header and the rest of it. Heartbeats are answered and skipped.
    fn next(&mut self) -> (FromRelay, Bytes) {
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < HANG_TIMEOUT, "only heartbeats come");
            let frame = self.0.read().unwrap().into_data();
            match decode(&frame).unwrap() {
                (FromRelay::Heartbeat, _) => {
                    self.0.send(Message::binary(encode(&ToRelay::Heartbeat, Vec::new()))).ok();
                }
                (header, rest) => return (header, frame.slice_ref(rest)),
            }
        }
    }

    fn identity(&mut self) -> NodeId {
        loop {
            match self.next().0 {
                FromRelay::Waiting(_) => {}
                FromRelay::Start(identity) => return identity.node,
                other => panic!("{other:?}"),
            }
        }
    }

    /// Why the relay refuses it, before closing the connection.
    fn refusal(&mut self) -> String {
        let FromRelay::Refused(why) = self.next().0 else { panic!("it was not refused") };
        assert!(self.0.read().unwrap().is_close());
        why
    }

    /// Why its job has failed. Packets are skipped.
    fn failure(&mut self) -> String {
        loop {
            match self.next().0 {
                FromRelay::Packet(_) => {}
                FromRelay::Ended { failure: Some(why), .. } => return why,
                other => panic!("{other:?}"),
            }
        }
    }
}
