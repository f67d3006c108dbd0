use std::process::Command;

use super::links::{exchange_among_three, join_all};
use super::support::cluster::RelayProcess;
use super::support::cluster::proxy::Proxy;
use super::support::{Scratch, finish, freeze, process_status, rmpi_wasm};
use super::*;

impl RelayProcess {
    fn network(&self, token: Option<&str>) -> Network {
        Network::relay(&self.url, token.map(Into::into), None).unwrap()
    }
}

#[test]
fn tokens_come_from_a_file_and_the_environment_and_are_never_printed() {
    let scratch = Scratch::new();
    let file = scratch.write("my tokens", "\u{feff}secret-1\r\nsecret-2\r\n");
    let mut relay = RelayProcess::new(
        RelayProcess::command().arg("--token-file").arg(file).env("RMPI_WASM_TOKEN", "secret-3"),
    );
    for token in ["secret-1", "secret-2", "secret-3"] {
        Node::join(&relay.network(Some(token)), None).unwrap().leave();
    }
    let error = Node::join(&relay.network(Some("secret-4")), None).err().unwrap();
    assert_eq!(
        error.to_string(),
        "the relay refused this node: its token is not one of the relay's"
    );
    relay.child.kill().unwrap();
    assert_eq!(std::io::read_to_string(relay.child.stderr.take().unwrap()).unwrap(), "");
}

#[test]
fn bad_options_are_explained() {
    let scratch = Scratch::new();
    let (blank, absent) = (scratch.write("blank", "\n"), scratch.path("absent"));
    let listen = |address| {
        finish(rmpi_wasm().args(["relay", "--listen", address]).env_remove("RMPI_WASM_TOKEN"))
    };
    listen("0.0.0.0:0").exits(2).says(&["needs a token"]);
    listen("7470").exits(2).says(&["--listen takes an address"]);
    let taken = RelayProcess::start();
    listen(&taken.url["ws://".len()..]).exits(2).says(&["cannot listen on", "in use"]);
    finish(RelayProcess::command().arg("--token-file").arg(&blank))
        .exits(2)
        .says(&["holds no token"]);
    finish(RelayProcess::command().arg("--token-file").arg(&absent))
        .exits(2)
        .says(&["cannot read", "absent"]);
    finish(RelayProcess::command().arg("--cert").arg(&blank).arg("--key").arg(&blank))
        .exits(2)
        .says(&["no certificate"]);
    finish(RelayProcess::command().arg("--cert").arg(&blank)).exits(2).says(&["--key"]);
}

#[test]
fn wss_needs_a_trusted_certificate_for_the_host() {
    if std::env::var_os(INSIDE).is_some() {
        let network = Network::relay(&std::env::var("URL").unwrap(), None, None).unwrap();
        return eprintln!("joined: {}", Node::join(&network, None).is_ok());
    }
    let scratch = Scratch::new();
    let serve = |host: &str| {
        let made = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        let cert =
            scratch.write("cert", format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n")));
        let key = scratch.write("key", made.signing_key.serialize_pem());
        let relay = RelayProcess::new(
            RelayProcess::command().arg("--cert").arg(&cert).arg("--key").arg(key),
        );
        (Network::relay(&relay.url, None, Some(&cert)).unwrap(), relay)
    };
    let refusal = |network: &Network| Node::join(network, None).err().unwrap().to_string();
    let (trusting, relay) = serve("127.0.0.1");
    assert!(relay.url.starts_with("wss://"));
    exchange_among_three(&trusting);
    again(Command::new("env").env("URL", &relay.url).env("RMPI_WASM_CA", scratch.path("cert")))
        .says(&["joined: true"]);
    assert!(refusal(&relay.network(None)).contains("TLS failed: invalid peer certificate"));
    let plain = Network::relay(&relay.url.replace("wss", "ws"), None, None).unwrap();
    assert!(refusal(&plain).contains("does not answer as a relay does"));
    assert!(refusal(&serve("other.example").0).contains("not valid for name"));
}

#[test]
fn a_killed_relay_is_noticed() {
    let relay = RelayProcess::start();
    let mut node = Node::join(&relay.network(None), None).unwrap();
    let message = format!("lost the relay at {}: ", relay.url);
    drop(relay);
    assert!(node.next().unwrap_err().to_string().starts_with(&message));
    node.link.close();
}

#[test]
fn a_frozen_relay_is_noticed_and_a_quiet_one_is_not() {
    let (frozen, quiet) = (RelayProcess::start(), RelayProcess::start());
    let [mut node, mut idle] =
        [&frozen, &quiet].map(|it| Node::join(&it.network(None), None).unwrap());
    freeze(&frozen.child);
    std::thread::scope(|scope| {
        let late = scope.spawn(|| Node::join(&frozen.network(None), None).err().unwrap());
        let running = scope.spawn(|| node.next().unwrap_err());
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(13) {
            idle.link.doorbell().wait(HANG_TIMEOUT);
            assert_eq!(idle.poll().unwrap(), None);
        }
        assert_eq!(running.join().unwrap().to_string(), "the relay has been silent for 10 s");
        let refusal = late.join().unwrap().to_string();
        assert!(refusal.ends_with("did not answer within 10 s"), "{refusal}");
    });
}

#[test]
fn a_slow_reader_leaves_the_relays_memory_flat() {
    let relay = RelayProcess::start();
    send_to_a_slow_reader(&relay, &relay.url);
    send_to_a_slow_reader(&relay, &Proxy::new(&relay.url).url);
}

fn send_to_a_slow_reader(relay: &RelayProcess, url: &str) {
    let network = Network::relay(url, None, None).unwrap().direct_links(None);
    let [mut sender, mut reader] = join_all(&network);
    let before = process_status(relay.child.id(), "VmHWM");
    let (payload, mut unread) = (vec![1; 256 << 10], 0);
    for _ in 0..2000 {
        // The reader takes a packet only when the sender is stuck.
        while sender.poll().unwrap().is_none() && !sender.link.has_room() {
            unread -= usize::from(reader.poll().unwrap().is_some());
        }
        sender.send(ToRelay::Packet(reader.address), &payload);
        unread += 1;
    }
    assert!(unread < 400, "{unread} packets are on their way");
    let growth = process_status(relay.child.id(), "VmHWM") - before;
    assert!(growth < 32 << 10, "the relay has grown by {growth} KiB");
}
