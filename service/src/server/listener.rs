//! Accepts connections, runs TLS and HTTP on them, and tracks which tenant each belongs to.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::Signal;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Service;
use super::admission::ConnectionPermit;

/// The time-out for the TLS handshake, and for each request's head.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// The most connections that have not authenticated.
const MAX_UNAUTHENTICATED: usize = 1024;
/// The most bytes in a request's head, and in a piece of its body.
const BUFFER: usize = 64 << 10;

/// The connections that have not authenticated, oldest first. When there are too many the oldest is
/// closed, so that idle clients cannot lock tenants out.
type Unauthenticated = Mutex<BTreeMap<u64, CancellationToken>>;

pub struct Connection {
    pub peer: IpAddr,
    number: u64,
    unauthenticated: Arc<Unauthenticated>,
    /// Counts it against the tenant that used it last.
    permit: Mutex<Option<ConnectionPermit>>,
    pub close: CancellationToken,
}

impl Connection {
    fn new(peer: IpAddr, number: u64, unauthenticated: &Arc<Unauthenticated>) -> Arc<Self> {
        let (close, mut waiting) = (CancellationToken::new(), unauthenticated.lock().unwrap());
        waiting.insert(number, close.clone());
        if waiting.len() > MAX_UNAUTHENTICATED {
            waiting.pop_first().inspect(|(_, oldest)| oldest.cancel());
        }
        Arc::new(Self {
            peer,
            number,
            unauthenticated: unauthenticated.clone(),
            permit: Mutex::default(),
            close,
        })
    }

    /// Assigns it to a tenant, or with `None` marks it as unauthenticated.
    pub fn assign(&self, permit: Option<ConnectionPermit>) {
        let mut unauthenticated = self.unauthenticated.lock().unwrap();
        match permit {
            Some(_) => unauthenticated.remove(&self.number),
            None => unauthenticated.insert(self.number, self.close.clone()),
        };
        drop(unauthenticated);
        *self.permit.lock().unwrap() = permit;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.unauthenticated.lock().unwrap().remove(&self.number);
    }
}

/// The certificate that new connections get.
pub struct Tls {
    /// Of the chain, and of its key.
    files: (PathBuf, PathBuf),
    acceptor: Mutex<TlsAcceptor>,
}

impl Tls {
    pub fn load(files: (PathBuf, PathBuf)) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self { acceptor: rmpi_relay::acceptor(&files.0, &files.1)?.into(), files }))
    }
}

/// Reads the certificate again at each signal. If that fails, the old one stays.
pub async fn reload_on(mut signal: Signal, tls: Option<Arc<Tls>>) {
    while signal.recv().await.is_some() {
        let Some(tls) = &tls else {
            tracing::info!("there is no certificate to reload");
            continue;
        };
        match rmpi_relay::acceptor(&tls.files.0, &tls.files.1) {
            Ok(new) => {
                *tls.acceptor.lock().unwrap() = new;
                tracing::info!("certificate reloaded");
            }
            Err(error) => tracing::error!(%error, "cannot reload the certificate"),
        }
    }
}

pub async fn accept(
    service: Arc<Service>,
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    routes: Router,
) {
    let unauthenticated = Arc::default();
    for number in 0.. {
        let Ok((stream, peer)) = listener.accept().await else {
            // Most likely we are out of descriptors, until some connection ends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let connection = Connection::new(peer.ip().to_canonical(), number, &unauthenticated);
        let close = connection.close.clone();
        let tls = tls.as_ref().map(|tls| tls.acceptor.lock().unwrap().clone());
        let serve = start_tls(stream, tls, (routes.clone(), connection), service.closing.clone());
        service.connections.spawn(close.run_until_cancelled_owned(serve));
    }
}

async fn start_tls(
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
            serve_http(timeout(HEAD_TIMEOUT, tls.accept(stream)).await.ok()?.ok()?, app, closing)
                .await
        }
        None => serve_http(stream, app, closing).await,
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    (routes, connection): (Router, Arc<Connection>),
    closing: CancellationToken,
) -> Option<()> {
    let routes = tower_layer::Layer::layer(&Extension(connection), routes);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(BUFFER);
    let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut connection = std::pin::pin!(connection.with_upgrades());
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
    Some(())
}
