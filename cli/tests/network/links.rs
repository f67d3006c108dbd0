use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use rmpi_relay::Relay;

use super::support::cluster::proxy::Proxy;
use super::*;

fn on_each_network(test: fn(&Network)) {
    test(&Network::private());
    let (relay, token) = Relay::private().unwrap();
    let network = |url: &str| Network::relay(url, Some(token.clone()), None).unwrap();
    test(&network(relay.url()));
    test(&network(relay.url()).direct_links(None));
    // Only behind a proxy can a node on this machine resume.
    test(&network(&Proxy::new(relay.url()).url).direct_links(None));
}

pub fn join_all<const N: usize>(network: &Network) -> [Node; N] {
    let join = |index| Node::join(network, Some(job_info(N as u32, index as u32))).unwrap();
    thread::scope(|scope| {
        std::array::from_fn(|index| scope.spawn(move || join(index))).map(|it| it.join().unwrap())
    })
}

pub fn exchange_among_three(network: &Network) {
    thread::scope(|scope| {
        for node in join_all::<3>(network) {
            scope.spawn(|| node.exchange(3));
        }
    });
}

#[test]
fn packets_arrive_whole_and_in_order() {
    on_each_network(exchange_among_three);
}

#[test]
fn packets_arrive_once_though_connections_are_cut_at_any_byte() {
    let (relay, token) = Relay::private().unwrap();
    let proxy = Proxy::cutting(relay.url(), 1000..3 << 20);
    let network = Network::relay(&proxy.url, Some(token), None).unwrap();
    exchange_among_three(&network.clone().direct_links(None));
    let connections = proxy.counts.connections.load(SeqCst);
    assert!(connections > 30, "only {connections} connections");
    exchange_among_three(&network);
}

#[test]
fn jobs_meet() {
    on_each_network(|network| Node::join(network, None).unwrap().meet_a_stranger(network));
}

#[test]
fn a_wake_up_is_never_lost() {
    on_each_network(|network| Node::join(network, None).unwrap().try_the_doorbell());
}

#[test]
fn closing_loses_nothing() {
    on_each_network(|network| {
        let [mut sender, mut reader] = join_all(network);
        let payload = |number: u8| vec![number; 256 << 10];
        (0..200).for_each(|number| sender.send(ToRelay::Packet(reader.address), &payload(number)));
        let closing = thread::spawn(|| sender.leave());
        (0..200).for_each(|number| assert!(reader.next().unwrap().1 == payload(number)));
        closing.join().unwrap();
    });
}

#[test]
fn a_dropped_link_fails_the_job() {
    on_each_network(|network| {
        let [mut a, b] = join_all(network);
        let _outlives_it = b.link.doorbell();
        drop(b);
        assert!(a.ending().unwrap().starts_with("node 1 (here) "));
    });
}

#[test]
fn a_node_says_for_whom_it_waits_and_can_stop() {
    on_each_network(|network| {
        let said = Cell::new(None);
        let has_said = Cell::new(false);
        let mut waiting = |message| {
            let clash = Node::join(network, Some(job_info(2, 1))).err().unwrap();
            assert!(clash.to_string().contains("disagree on the number of ranks: 2 here, 3 on a"));
            said.set(Some(message));
            has_said.set(true);
        };
        let error = network.join("a", Some(job_info(3, 1)), &mut waiting, &|| has_said.get()).err();
        assert!(error.unwrap().to_string().contains("stopped"));
        assert_eq!(said.take().unwrap(), "waiting for nodes 0 and 2 of job job");
    });
}

#[test]
fn a_bad_url_is_explained_and_never_repeated() {
    for (url, message) in [
        ("127.0.0.1:1/secret", "must have the form ws://"),
        ("http://127.0.0.1:1/secret", "must have the form ws://"),
        ("ws://secret@127.0.0.1:1", "RMPI_WASM_TOKEN"),
        ("ws://:secret@127.0.0.1:1", "RMPI_WASM_TOKEN"),
        ("ws://127.0.0.1:1/?token=secret", "RMPI_WASM_TOKEN"),
        ("ws://127.0.0.1:1/#secret", "RMPI_WASM_TOKEN"),
    ] {
        let error = Network::relay(url, None, None).err().unwrap().to_string();
        assert!(error.contains(message) && !error.contains("secret"), "{url}: {error}");
    }
}

#[test]
fn an_address_with_no_relay_is_named() {
    // Bound, so that nobody else gets the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("ws://{}", socket.local_addr().unwrap());
    let error = Node::join(&Network::relay(&url, None, None).unwrap(), None).err().unwrap();
    let message = format!("cannot reach the relay at {url}: Connection refused");
    assert!(error.to_string().starts_with(&message), "{error}");
}
