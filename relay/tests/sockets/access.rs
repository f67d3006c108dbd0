use std::sync::Arc;

use rmpi_relay::Hub;
use tungstenite::client::ClientRequestBuilder;
use tungstenite::protocol::Role;

use super::*;

#[test]
fn other_addresses_than_loopback_need_a_token() {
    assert!(relay_with(Limits::default()).url().starts_with("ws://127.0.0.1:"));
    for listen in ["0.0.0.0:0", "[::]:0"] {
        let settings = Settings { listen: listen.parse().unwrap(), ..Settings::default() };
        assert!(Relay::start(settings).err().unwrap().to_string().contains("needs a token"));
    }
}

#[test]
fn only_its_tokens_open_a_relay() {
    let (relay, token) = Relay::private().unwrap();
    let handshake = |token| Node::handshake(&relay, hello(token, "job", 1, 0));
    assert!(handshake(None).refusal().contains("it has no token"));
    for wrong in ["", "guess", &token[1..]] {
        assert_eq!(handshake(Some(wrong)).refusal(), "its token is not one of the relay's");
    }
    assert_eq!(handshake(Some(&token)).identity().index(), 0);
}

#[test]
fn tokens_separate_jobs_names_and_packets() {
    let mut settings = Settings::default();
    settings.tokens.add_lines("\u{feff}red\r\n\r\n blue \r\n");
    let relay = Relay::start(settings).unwrap();
    let handshake =
        |token, nodes, index| Node::handshake(&relay, hello(Some(token), "job", nodes, index));
    let (mut red, mut blue) = (handshake("red", 1, 0), handshake("blue", 1, 0));
    let (address, _) = (red.identity(), blue.identity());

    red.say(ToRelay::Publish { request: 0, service: "s".into(), port: "p".into() });
    assert!(matches!(red.next().0, FromRelay::Answer { result: Ok(_), .. }));
    blue.say(ToRelay::Lookup { request: 0, service: "s".into() });
    assert!(matches!(blue.next().0, FromRelay::Answer { result: Err(_), .. }));
    blue.send(packet(address, b"intruder"));
    assert_eq!(blue.failure(), "the job does not run");

    let (mut red, mut blue) = (handshake("red", 2, 0), handshake("blue", 2, 1));
    assert_eq!(red.next().0, FromRelay::Waiting(vec![1]));
    assert_eq!(blue.next().0, FromRelay::Waiting(vec![0]));
}

#[test]
fn only_local_and_allowed_pages_connect() {
    let start =
        |origin: &str| Relay::start(Settings { origins: vec![origin.into()], ..<_>::default() });
    assert!(start("friend.example").err().unwrap().to_string().contains("is not an origin"));
    let relay = start("https://Friend.example/").unwrap();
    let status = |origin| {
        let request = ClientRequestBuilder::new(relay.url().parse().unwrap());
        match tungstenite::client(request.with_header("Origin", origin), connect_tcp(&relay)) {
            Ok((_, response)) => response.status(),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(it))) => it.status(),
            Err(error) => panic!("{error}"),
        }
    };
    for origin in
        ["http://localhost:81", "http://127.0.0.1", "http://[::1]", "https://friend.example"]
    {
        assert_eq!(status(origin), 101, "{origin}");
    }
    for origin in [
        "https://stranger.example",
        "http://friend.example",
        "https://friend.example:8443",
        "http://localhost.stranger.example",
        "http://127.0.0.1.stranger.example",
        "null",
    ] {
        assert_eq!(status(origin), 403, "{origin}");
    }
}

#[tokio::test]
async fn another_server_can_hand_over_sockets() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let core = Arc::new(Hub::new(Limits::default()));
        while let Ok((stream, _)) = listener.accept().await {
            let admit = |token: Option<&str>| token.map(|_| [0; 32]).ok_or("who?".into());
            let core = core.clone();
            tokio::spawn(async move { core.serve(stream, admit).await });
        }
    });
    let nodes = move || {
        let [mut a, mut b, mut c] =
            [(Some("a"), 0), (Some("b"), 1), (None, 0)].map(|(token, index)| {
                let tcp = TcpStream::connect(address).unwrap();
                let mut node = Node(WebSocket::from_raw_socket(tcp, Role::Client, None));
                node.send(hello(token, "job", 2, index));
                node
            });
        assert_eq!(a.identity().job(), b.identity().job());
        assert_eq!(c.refusal(), "who?");
    };
    tokio::task::spawn_blocking(nodes).await.unwrap();
}
