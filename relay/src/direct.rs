//! Makes direct links: listens for the job's other nodes, and dials them.
//!
//! The listener speaks first, with a greeting that follows from its [`Offer`]. So a dialler sends
//! nothing to an address at which no node of its job listens. TLS comes next if the offer has a key,
//! and then the dialler gives its index and the password that was offered to that index.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rmpi_wire::Offer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::{Error, Stream, bind, pinned, random_bytes};

/// The time for a connection and its handshake.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(3);
/// The most handshakes of callers at once. One more ends the oldest.
const CALLERS: usize = 128;

/// What has come of a dial, or of a call. A number is the other node's index.
pub enum Connected {
    /// This node has dialled the other.
    Dialled(u32, Stream),
    /// The other has dialled this one.
    Accepted(u32, Stream),
    /// The other could not be dialled.
    Unreachable(u32),
}

/// A node's listener and dialler, which run on a thread of their own until this is dropped.
pub struct Connector {
    shared: Arc<Shared>,
    listening: SocketAddr,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    /// What the passwords are made from.
    secret: [u8; 32],
    listener: [u8; 32],
    /// With the public key.
    tls: Option<(TlsAcceptor, Vec<u8>)>,
    report: Box<dyn Fn(Connected) + Send + Sync>,
}

impl Connector {
    /// Listens at an address. If `encrypts`, every link has TLS.
    pub fn start(
        address: SocketAddr,
        encrypts: bool,
        report: impl Fn(Connected) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let (secret, listener, tls) =
            (random_bytes(), random_bytes(), encrypts.then(pinned::acceptor));
        let shared = Arc::new(Shared { secret, listener, tls, report: Box::new(report) });
        let start = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let listener = {
                let _inside = runtime.enter();
                bind(address)?
            };
            let (listening, handle) = (listener.local_addr()?, runtime.handle().clone());
            runtime.spawn(shared.clone().listen(listener));
            let (stop, stopped) = oneshot::channel();
            let thread = thread::Builder::new().name("rmpi-connector".into());
            thread.spawn(move || drop(runtime.block_on(stopped)))?;
            Ok(Self { shared, listening, runtime: handle, _stop: stop })
        };
        start().map_err(|error: io::Error| Error(format!("cannot listen on {address}: {error}")))
    }

    /// The offer for one node. If this listens on all addresses, it names `own`.
    pub fn offer(&self, to: u32, own: IpAddr) -> Offer {
        let mut address = self.listening;
        if address.ip().is_unspecified() {
            address.set_ip(own);
        }
        Offer {
            address,
            machine: machine_proof(address),
            listener: self.shared.listener,
            password: self.shared.password(to).into(),
            public_key: self.shared.tls.as_ref().map(|(_, key)| key.clone()),
        }
    }

    /// Dials the node with the index `peer`, as the one with the index `own`.
    pub fn dial(&self, own: u32, peer: u32, offer: Offer) {
        let is_private_enough = offer.public_key.is_some() || self.shared.tls.is_none();
        if !(is_private_enough && may_dial(self.listening.ip(), &offer)) {
            return (self.shared.report)(Connected::Unreachable(peer));
        }
        let shared = self.shared.clone();
        self.runtime.spawn(async move {
            (shared.report)(match timeout(HANDSHAKE_LIMIT, dial(own, offer)).await {
                Ok(Ok(stream)) => Connected::Dialled(peer, stream),
                _ => Connected::Unreachable(peer),
            });
        });
    }
}

/// Only a node of this machine may name a loopback address, and only a node that listens beyond
/// loopback dials beyond it. Link-local addresses are where clouds serve their credentials.
fn may_dial(listening: IpAddr, offer: &Offer) -> bool {
    let ip = offer.address.ip().to_canonical();
    if ip.is_loopback() {
        // Elsewhere the proof has nothing that tells machines apart.
        return cfg!(target_os = "linux")
            && blake3::Hash::from(offer.machine) == machine_proof(offer.address);
    }
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(listening.to_canonical().is_loopback() || ip.is_unspecified() || is_link_local)
}

/// A hash of an address, which only processes with the same loopback interface can compute.
fn machine_proof(address: SocketAddr) -> [u8; 32] {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = std::fs::read_link("/proc/self/ns/net").unwrap_or_default();
    let text = format!("{boot:?} {} {address}", namespace.display());
    blake3::derive_key("rmpi-wasm direct link machine", text.as_bytes())
}

/// It is a hash, so that no offer can make another protocol's banner pass for it.
fn greeting(listener: &[u8; 32]) -> [u8; 32] {
    blake3::derive_key("rmpi-wasm direct link greeting", listener)
}

async fn dial(own: u32, offer: Offer) -> io::Result<Stream> {
    async fn introduce(stream: &mut (impl AsyncWrite + Unpin), words: &[u8]) -> io::Result<()> {
        stream.write_all(words).await?;
        stream.flush().await
    }
    let (mut tcp, mut heard) = (TcpStream::connect(offer.address).await?, [0; 32]);
    tcp.set_nodelay(true)?;
    tcp.read_exact(&mut heard).await?;
    if heard != greeting(&offer.listener) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let words = [&own.to_le_bytes()[..], &offer.password].concat();
    let Some(key) = offer.public_key else {
        introduce(&mut tcp, &words).await?;
        return Ok(Stream::new(tcp.into_std()?, None));
    };
    let mut stream = pinned::connector(key).connect(offer.address.ip().into(), tcp).await?;
    introduce(&mut stream, &words).await?;
    let (tcp, tls) = stream.into_inner();
    Ok(Stream::new(tcp.into_std()?, Some(tls.into())))
}

impl Shared {
    fn password(&self, index: u32) -> blake3::Hash {
        blake3::keyed_hash(&self.secret, &index.to_le_bytes())
    }

    async fn listen(self: Arc<Self>, listener: TcpListener) {
        let mut callers = Vec::<AbortHandle>::new();
        loop {
            let Ok((tcp, _)) = listener.accept().await else {
                // Most likely we are out of descriptors, until some connection ends.
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            callers.retain(|caller| !caller.is_finished());
            if callers.len() == CALLERS {
                callers.remove(0).abort();
            }
            let shared = self.clone();
            let caller = tokio::spawn(async move {
                if let Ok(Ok((index, stream))) = timeout(HANDSHAKE_LIMIT, shared.accept(tcp)).await
                {
                    (shared.report)(Connected::Accepted(index, stream));
                }
            });
            callers.push(caller.abort_handle());
        }
    }

    async fn accept(&self, mut tcp: TcpStream) -> io::Result<(u32, Stream)> {
        tcp.set_nodelay(true)?;
        tcp.write_all(&greeting(&self.listener)).await?;
        let Some((acceptor, _)) = &self.tls else {
            return Ok((self.admit(&mut tcp).await?, Stream::new(tcp.into_std()?, None)));
        };
        let mut stream = acceptor.accept(tcp).await?;
        let index = self.admit(&mut stream).await?;
        let (tcp, tls) = stream.into_inner();
        Ok((index, Stream::new(tcp.into_std()?, Some(tls.into()))))
    }

    async fn admit(&self, stream: &mut (impl AsyncRead + Unpin)) -> io::Result<u32> {
        let (index, mut password) = (stream.read_u32_le().await?, [0; 32]);
        stream.read_exact(&mut password).await?;
        // Hashes are compared in constant time.
        if self.password(index) == password {
            Ok(index)
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_that_a_node_of_the_job_can_have_are_dialled() {
        let allows = |listening: &str, address: &str, proven: &str| {
            let (address, machine) =
                (address.parse().unwrap(), machine_proof(proven.parse().unwrap()));
            let offer =
                Offer { address, machine, listener: [0; 32], password: [0; 32], public_key: None };
            may_dial(listening.parse().unwrap(), &offer)
        };
        assert!(allows("127.0.0.1", "127.0.0.1:9", "127.0.0.1:9"));
        assert!(allows("0.0.0.0", "192.0.2.1:9", "127.0.0.1:9"));
        assert!(!allows("127.0.0.1", "192.0.2.1:9", "192.0.2.1:9"));
        for address in
            ["127.0.0.1:8", "[::ffff:127.0.0.1]:9", "0.0.0.0:9", "169.254.0.1:9", "[fe80::1]:9"]
        {
            assert!(!allows("0.0.0.0", address, "127.0.0.1:9"), "{address}");
        }
    }
}
