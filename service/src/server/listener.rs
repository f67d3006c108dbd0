//! Connections: TCP, TLS and HTTP, and whose they are.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Service;
use super::admission::Pass;

/// The time for TLS, and for each request's head.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most connections that have shown no token.
const LOBBY: usize = 1024;
/// The most bytes in a request's head, and in a piece of its body.
const BUFFER: usize = 64 << 10;

/// The connections that have shown no token, oldest first. A newcomer to a full lobby takes the
/// oldest's place, so that those who say nothing keep nobody out.
type Lobby = Mutex<BTreeMap<u64, CancellationToken>>;

pub struct Connection {
    pub peer: IpAddr,
    number: u64,
    lobby: Arc<Lobby>,
    /// From the tenant that used it last.
    pass: Mutex<Option<Pass>>,
    pub hang_up: CancellationToken,
}

impl Connection {
    fn new(peer: IpAddr, number: u64, lobby: &Arc<Lobby>) -> Arc<Self> {
        let (hang_up, mut waiting) = (CancellationToken::new(), lobby.lock().unwrap());
        waiting.insert(number, hang_up.clone());
        if waiting.len() > LOBBY {
            waiting.pop_first().inspect(|(_, oldest)| oldest.cancel());
        }
        Arc::new(Self { peer, number, lobby: lobby.clone(), pass: Mutex::default(), hang_up })
    }

    /// Counts it as a tenant's, or with `None` as nobody's.
    pub fn hand_to(&self, pass: Option<Pass>) {
        let mut lobby = self.lobby.lock().unwrap();
        match pass {
            Some(_) => lobby.remove(&self.number),
            None => lobby.insert(self.number, self.hang_up.clone()),
        };
        drop(lobby);
        *self.pass.lock().unwrap() = pass;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.lobby.lock().unwrap().remove(&self.number);
    }
}

pub async fn accept(
    service: Arc<Service>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
) {
    let lobby = Arc::default();
    for number in 0.. {
        let Ok((stream, peer)) = listener.accept().await else {
            // Most likely we are out of descriptors, until some connection ends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let connection = Connection::new(peer.ip().to_canonical(), number, &lobby);
        let hang_up = connection.hang_up.clone();
        let serve =
            secure(stream, tls.clone(), (routes.clone(), connection), service.closing.clone());
        service.connections.spawn(hang_up.run_until_cancelled_owned(serve));
    }
}

async fn secure(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    app: (Router, Arc<Connection>),
    closing: CancellationToken,
) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    // A peer that has vanished would hold one of its tenant's connections for good.
    rustix::net::sockopt::set_socket_keepalive(&stream, true).ok()?;
    rustix::net::sockopt::set_tcp_keepidle(&stream, Duration::from_secs(60)).ok()?;
    match tls {
        Some(tls) => {
            speak(timeout(PATIENCE, tls.accept(stream)).await.ok()?.ok()?, app, closing).await
        }
        None => speak(stream, app, closing).await,
    }
}

async fn speak(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    (routes, connection): (Router, Arc<Connection>),
    closing: CancellationToken,
) -> Option<()> {
    let routes = tower_layer::Layer::layer(&Extension(connection), routes);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(BUFFER);
    let talk = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut talk = std::pin::pin!(talk.with_upgrades());
    if closing.run_until_cancelled(talk.as_mut()).await.is_none() {
        talk.as_mut().graceful_shutdown();
        talk.await.ok();
    }
    Some(())
}
