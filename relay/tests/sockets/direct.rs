//! Whom a direct link admits.

use std::io::{Read, Write};
use std::net::Ipv4Addr;
use std::sync::mpsc::{self, Receiver};

use rmpi_relay::{Connected, Connector};

use super::*;

struct End(Connector, Receiver<Connected>);

impl End {
    fn new(encrypts: bool) -> Self {
        let (sender, outcomes) = mpsc::channel();
        let report = move |outcome| drop(sender.send(outcome));
        Self(Connector::start((Ipv4Addr::LOCALHOST, 0).into(), encrypts, report).unwrap(), outcomes)
    }

    fn offer(&self, to: u32) -> Offer {
        self.0.offer(to, Ipv4Addr::LOCALHOST.into())
    }

    fn next(&self) -> Connected {
        self.1.recv_timeout(HANG_TIMEOUT).unwrap()
    }

    /// Dials node 9 as node 1.
    fn dial(&self, offer: Offer) -> Connected {
        self.0.dial(1, 9, offer);
        self.next()
    }
}

/// Whether the words show on the wire.
fn is_readable(listener: &End, dialler: &End) -> bool {
    const WORDS: &[u8] = b"words of the job";
    let Connected::Dialled(9, mut from) = dialler.dial(listener.offer(1)) else { panic!() };
    let Connected::Accepted(1, to) = listener.next() else { panic!() };
    from.write_all(WORDS).and_then(|()| from.flush()).unwrap();
    drop(from);
    let mut wire = Vec::new();
    to.tcp().set_nonblocking(false).and_then(|()| (&**to.tcp()).read_to_end(&mut wire)).unwrap();
    assert!(wire.len() >= WORDS.len());
    wire.windows(WORDS.len()).any(|it| it == WORDS)
}

#[test]
fn a_link_is_encrypted_if_either_end_wants_that() {
    let (plain, encrypting) = (End::new(false), End::new(true));
    assert!(is_readable(&End::new(false), &plain));
    assert!(!is_readable(&encrypting, &plain) && !is_readable(&encrypting, &End::new(true)));
    assert!(matches!(encrypting.dial(plain.offer(1)), Connected::Unreachable(9)));
}

#[test]
fn a_dialler_trusts_only_the_listener_that_was_offered() {
    let (listener, other, dialler) = (End::new(true), End::new(true), End::new(true));
    let Offer { listener: id, public_key, machine, .. } = other.offer(1);
    let offer = listener.offer(1);
    for wrong in [
        Offer { listener: id, ..offer.clone() },
        Offer { public_key, ..offer.clone() },
        Offer { machine, ..offer },
    ] {
        assert!(matches!(dialler.dial(wrong), Connected::Unreachable(9)));
    }
    assert!(listener.1.try_recv().is_err());
}

#[test]
fn a_listener_admits_only_the_node_that_has_its_password() {
    let (listener, other) = (End::new(false), End::new(false));
    let call = |index: u32, password: [u8; 32]| {
        let mut tcp = TcpStream::connect(listener.offer(1).address).unwrap();
        tcp.write_all(&[&index.to_le_bytes()[..], &password].concat()).unwrap();
        tcp
    };
    let _silent =
        Vec::from_iter((0..200).map(|_| TcpStream::connect(listener.offer(1).address).unwrap()));
    for password in [[0; 32], listener.offer(2).password, other.offer(1).password] {
        assert_eq!(call(1, password).read_to_end(&mut Vec::new()).unwrap(), 32);
    }
    let _right = call(3, listener.offer(3).password);
    assert!(matches!(listener.next(), Connected::Accepted(3, _)));
}
