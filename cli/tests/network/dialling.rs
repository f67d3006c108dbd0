//! Which nodes follow an offer of a direct link.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, mpsc};

use rmpi_relay::{Connector, Hub, Limits, Relay};
use rmpi_wire::RouteStep;
use tokio::runtime::Runtime;

use super::links::join_all;
use super::*;

/// Has node 1 offer node 0 a listener of the test's, and returns whether node 0 dials it within so
/// many round trips through the relay.
fn follows_an_offer(network: &Network, round_trips: u32) -> bool {
    let [mut node, mut offerer] = join_all(network);
    let (sender, calls) = mpsc::channel();
    let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
    let listener = Connector::start((loopback, 0).into(), false, move |it| drop(sender.send(it)));
    let listener = listener.unwrap();
    let step = RouteStep::Offer(listener.offer(0, loopback).into());
    offerer.send(ToRelay::Route { to: 0, step }, &[]);
    (0..round_trips).any(|_| {
        node.send(ToRelay::Packet(node.address), &[]);
        node.next().unwrap();
        calls.try_recv().is_ok()
    })
}

/// A connection as the service gives one to a job.
fn link_to_the_service() -> io::Result<UnixStream> {
    static SERVICE: LazyLock<(Runtime, Hub)> =
        LazyLock::new(|| (Runtime::new().unwrap(), Hub::new(Limits::default())));
    let (ours, theirs) = UnixStream::pair()?;
    theirs.set_nonblocking(true)?;
    SERVICE.0.spawn(async {
        let stream = tokio::net::UnixStream::from_std(theirs).unwrap();
        SERVICE.1.serve(stream, |_| Ok([0; 32])).await;
    });
    Ok(ours)
}

#[test]
fn a_job_of_the_service_dials_nothing() {
    let (relay, token) = Relay::private().unwrap();
    let network = Network::relay(relay.url(), Some(token), None).unwrap();
    assert!(follows_an_offer(&network, 1_000_000));
    assert!(!follows_an_offer(&network.direct_links(None), 2000));
    assert!(!follows_an_offer(&Network::service(link_to_the_service), 2000));
}
