//! Links on each kind of network, and the `relay` command.

mod dialling;
mod fabric;
mod launchers;
mod links;
mod relay;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use rmpi_wasm::cluster::{Link, LinkError, Network};
use rmpi_wire::{Bytes, FromRelay, JobInfo, NodeId, ToRelay, decode, encode};

/// Far longer than any test needs, so that only a hang reaches it.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

/// Set in a process that [`again`] has started.
const INSIDE: &str = "RMPI_TEST_INSIDE";

/// Runs the present test alone, in a process that `launcher` starts.
fn again(launcher: &mut Command) -> support::Finished {
    let test = std::thread::current().name().unwrap().to_owned();
    launcher.arg(std::env::current_exe().unwrap()).args(["--exact", &test, "--nocapture"]);
    support::finish(launcher.env(INSIDE, "1"))
}

fn job_info(nodes: u32, index: u32) -> JobInfo {
    let (name, settings) = ("job".into(), String::new());
    JobInfo {
        name,
        nodes,
        ranks: nodes,
        module: [0; 32],
        settings,
        survives: false,
        index: Some(index),
    }
}

struct Node {
    address: NodeId,
    link: Box<dyn Link>,
}

impl Node {
    fn join(network: &Network, job_info: Option<JobInfo>) -> Result<Self, LinkError> {
        let began = Instant::now();
        let (identity, link) =
            network.join("here", job_info, &mut drop, &|| began.elapsed() > HANG_TIMEOUT)?;
        Ok(Self { address: identity.node, link })
    }

    fn send(&mut self, header: ToRelay, payload: &[u8]) {
        let mut frame = encode(&header, self.link.buffer(payload.len() + 16));
        frame.extend_from_slice(payload);
        self.link.send(frame).unwrap();
        self.link.flush().unwrap();
    }

    fn poll(&mut self) -> Result<Option<(FromRelay, Bytes)>, LinkError> {
        self.link.flush()?;
        Ok(self.link.receive()?.map(|frame| {
            let (header, rest) = decode(&frame).unwrap();
            (header, frame.slice_ref(rest))
        }))
    }

    fn next(&mut self) -> Result<(FromRelay, Bytes), LinkError> {
        let began = Instant::now();
        loop {
            if let Some(frame) = self.poll()? {
                return Ok(frame);
            }
            self.link.doorbell().wait(HANG_TIMEOUT);
            assert!(began.elapsed() < HANG_TIMEOUT, "nothing comes");
        }
    }

    /// How a job has ended, which the next frame must say.
    fn ending(&mut self) -> Option<String> {
        let FromRelay::Ended { failure, .. } = self.next().unwrap().0 else { panic!("no ending") };
        failure
    }

    fn leave(mut self) {
        self.send(ToRelay::Leave(None), &[]);
        self.link.close();
    }

    /// Sends many packets to each of the job's nodes, and checks theirs. Then it leaves, maybe
    /// while much of its own is unwritten.
    fn exchange(mut self, nodes: u32) {
        const PACKETS: usize = 120;
        let payload = |from: NodeId, to: NodeId, number: usize| {
            let unit = [from.index() as u8, to.index() as u8, number as u8, 9];
            unit.repeat([0, 2, 65536, 100, 65536, 5000][number % 6])
        };
        let (own, began) = (self.address, Instant::now());
        let all = |number| (0..nodes).map(move |index| (own.job().node(index), number));
        let mut unsent = (0..PACKETS).flat_map(all).peekable();
        let mut counts = vec![0; nodes as usize];
        while unsent.peek().is_some() || counts.iter().any(|&count| count < PACKETS) {
            assert!(began.elapsed() < HANG_TIMEOUT, "only {counts:?} have come");
            let frame = self.poll().unwrap();
            if let Some((header, bytes)) = &frame {
                let FromRelay::Packet(from) = *header else { panic!("{header:?}") };
                let count = &mut counts[from.index() as usize];
                assert!(from.job() == own.job() && *bytes == payload(from, own, *count));
                *count += 1;
            }
            match unsent.next_if(|_| self.link.has_room()) {
                Some((to, number)) => self.send(ToRelay::Packet(to), &payload(own, to, number)),
                None if frame.is_none() => self.link.doorbell().wait(HANG_TIMEOUT),
                None => {}
            }
        }
        self.leave();
    }

    /// Another job joins, finds this one by name, writes to it, and goes.
    fn meet_a_stranger(&mut self, network: &Network) {
        let (request, service) = (1, self.address.0.to_string());
        let answer = FromRelay::Answer { request, result: Ok("port".into()) };
        self.send(ToRelay::Publish { request, service: service.clone(), port: "port".into() }, &[]);
        assert_eq!(self.next().unwrap().0, answer);

        let mut stranger = Self::join(network, None).unwrap();
        stranger.send(ToRelay::Lookup { request, service }, &[]);
        assert_eq!(stranger.next().unwrap().0, answer);
        self.send(ToRelay::Watch(stranger.address.job()), &[]);
        self.send(ToRelay::Packet(stranger.address), b"hello");
        assert_eq!(stranger.next().unwrap(), (FromRelay::Packet(self.address), "hello".into()));
        let (from, farewell) = (stranger.address, Bytes::from(vec![3; 200_000]));
        stranger.send(ToRelay::Packet(self.address), &farewell);
        stranger.leave();
        assert!(self.next().unwrap() == (FromRelay::Packet(from), farewell));
        assert_eq!(self.ending(), None);
    }

    /// Wakes the link before a wait and during one. Neither wake-up may be lost.
    fn try_the_doorbell(&mut self) {
        let (doorbell, began) = (self.link.doorbell(), Instant::now());
        for _ in 0..200 {
            assert_eq!(self.poll().unwrap(), None);
            let ringer = doorbell.clone();
            let ringing = std::thread::spawn(move || ringer.ring());
            doorbell.wait(HANG_TIMEOUT);
            ringing.join().unwrap();
        }
        assert!(began.elapsed() < HANG_TIMEOUT);
    }
}
