//! A TCP proxy in front of a relay, which can be restarted, and can cut its connections.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};

pub struct Proxy {
    /// The relay's URL as nodes give it.
    pub url: String,
    /// Bound but not listening, so that the port stays free while the proxy is stopped.
    port: TcpSocket,
    relay: SocketAddr,
    /// A connection is cut after a number of bytes in one direction, drawn from this.
    lifetimes: Range<u64>,
    pub counts: Arc<Counts>,
    running: Option<Runtime>,
}

#[derive(Default)]
pub struct Counts {
    pub connections: AtomicU64,
    pub bytes: AtomicU64,
}

impl Proxy {
    pub fn new(relay_url: &str) -> Self {
        Self::cutting(relay_url, u64::MAX - 1..u64::MAX)
    }

    pub fn cutting(relay_url: &str, lifetimes: Range<u64>) -> Self {
        let (scheme, relay) = relay_url.split_once("://").unwrap();
        let (port, relay) = (TcpSocket::new_v4().unwrap(), relay.parse().unwrap());
        port.set_reuseaddr(true).and_then(|()| port.bind(([127, 0, 0, 1], 0).into())).unwrap();
        let url = format!("{scheme}://{}", port.local_addr().unwrap());
        let mut proxy = Self { url, port, relay, lifetimes, counts: Arc::default(), running: None };
        proxy.start();
        proxy
    }

    /// Closes its port and all connections, with whatever they still hold.
    pub fn stop(&mut self) {
        self.running = None;
    }

    pub fn start(&mut self) {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let address = self.port.local_addr().unwrap();
        let listener = runtime.block_on(async { rmpi_relay::bind(address).unwrap() });
        let (relay, lifetimes, counts) = (self.relay, self.lifetimes.clone(), self.counts.clone());
        runtime.spawn(async move {
            while let Ok((node, _)) = listener.accept().await {
                let seed = counts.connections.fetch_add(1, SeqCst);
                let lifetime = fastrand::Rng::with_seed(seed).u64(lifetimes.clone());
                tokio::spawn(connect(node, relay, lifetime, counts.clone()));
            }
        });
        self.running = Some(runtime);
    }
}

async fn connect(mut node: TcpStream, relay: SocketAddr, lifetime: u64, counts: Arc<Counts>) {
    let Ok(mut relay) = TcpStream::connect(relay).await else { return };
    node.set_nodelay(true).and(relay.set_nodelay(true)).ok();
    let ((from_node, to_node), (from_relay, to_relay)) = (node.split(), relay.split());
    let up = forward(from_node, to_relay, lifetime, &counts);
    tokio::try_join!(up, forward(from_relay, to_node, lifetime, &counts)).ok();
}

/// Fails when the connection is to be cut.
async fn forward(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut left: u64,
    counts: &Counts,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while left > 0 {
        let count = (from.read(&mut buffer).await? as u64).min(left);
        if count == 0 {
            return to.shutdown().await;
        }
        to.write_all(&buffer[..count as usize]).await?;
        counts.bytes.fetch_add(count, SeqCst);
        left -= count;
    }
    Err(std::io::ErrorKind::ConnectionAborted.into())
}
