//! A relay that listens: TCP, TLS, and the upgrade to a WebSocket.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::accept_hdr_async_with_config;
use tokio_tungstenite::tungstenite::handshake::server::{
    Callback, ErrorResponse, Request, Response,
};

use crate::access::Origins;
use crate::limits::PEER_HEADER;
use crate::{Error, Hub, Limits, Tokens, random, tls, websocket_config};

/// Sockets beyond the limit on connections, so that a full relay can still say that it is.
const SPARE_SOCKETS: usize = 256;

/// How to run a relay. The default is a free port on loopback, with no tokens.
#[derive(Clone)]
pub struct Settings {
    /// Where to listen. Any address but a loopback one needs tokens.
    pub listen: SocketAddr,
    /// The tokens that it accepts.
    pub tokens: Tokens,
    /// The origins whose pages may connect, besides loopback ones.
    pub origins: Vec<String>,
    /// For `wss://`: the PEM files of a certificate chain, and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Its limits and time-outs.
    pub limits: Limits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            tokens: Tokens::default(),
            origins: Vec::new(),
            tls: None,
            limits: Limits::default(),
        }
    }
}

/// A relay that runs on a thread of its own, until it is dropped.
pub struct Relay {
    url: String,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
}

impl Relay {
    /// Starts a relay, which listens by the time that this returns.
    pub fn start(settings: Settings) -> Result<Self, Error> {
        let Settings { listen, tokens, origins, tls, limits } = settings;
        if !listen.ip().to_canonical().is_loopback() && tokens.is_empty() {
            return Err(Error(format!(
                "other machines can reach {listen}, so the relay needs a token: \
                 set RMPI_WASM_TOKEN, or use --token-file"
            )));
        }
        let tls = tls.map(|(chain, key)| tls::acceptor(&chain, &key)).transpose()?;
        let scheme = if tls.is_some() { "wss" } else { "ws" };
        let origins = Origins::new(&origins)?;
        let acceptor = Arc::new(Acceptor { hub: Hub::new(limits), tokens, origins, tls, limits });
        let start = || {
            // With one thread, passing a packet on wakes no other.
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let listener = {
                let _inside = runtime.enter();
                bind(listen)?
            };
            let url = format!("{scheme}://{}", listener.local_addr()?);
            let (stop, stopped) = oneshot::channel();
            runtime.spawn(acceptor.accept(listener));
            let thread = thread::Builder::new().name("relay".into());
            let thread = thread.spawn(move || drop(runtime.block_on(stopped)))?;
            Ok(Self { url, running: Some((stop, thread)) })
        };
        start().map_err(|error: io::Error| Error(format!("cannot listen on {listen}: {error}")))
    }

    /// Starts a relay on a free loopback port, and returns it with its one random token.
    pub fn private() -> Result<(Self, String), Error> {
        let token = format!("{:016x}{:016x}", random(), random());
        let mut settings = Settings::default();
        settings.tokens.add_lines(&token);
        Ok((Self::start(settings)?, token))
    }

    /// Where nodes find it.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

/// Listens, inside a Tokio runtime.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    /// A launcher starts all of a job's nodes at once.
    const BACKLOG: u32 = 4096;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

struct Acceptor {
    hub: Hub,
    tokens: Tokens,
    origins: Origins,
    tls: Option<TlsAcceptor>,
    limits: Limits,
}

impl Acceptor {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let sockets = self.limits.connections.saturating_add(SPARE_SOCKETS);
        let sockets = Arc::new(Semaphore::new(sockets.min(Semaphore::MAX_PERMITS)));
        while let Ok(permit) = sockets.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely we are out of descriptors, until some connection ends.
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let acceptor = self.clone();
            tokio::spawn(async move {
                acceptor.start_tls(stream).await;
                drop(permit);
            });
        }
    }

    async fn start_tls(&self, stream: TcpStream) -> Option<()> {
        let deadline = Instant::now() + self.limits.handshake;
        stream.set_nodelay(true).ok()?;
        let upgrade = Upgrade { origins: &self.origins, peer: stream.peer_addr().ok()? };
        let Some(tls) = &self.tls else { return self.upgrade(stream, upgrade, deadline).await };
        let stream = timeout_at(deadline, tls.accept(stream)).await.ok()?.ok()?;
        self.upgrade(stream, upgrade, deadline).await
    }

    async fn upgrade(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        upgrade: Upgrade<'_>,
        deadline: Instant,
    ) -> Option<()> {
        let upgrade = accept_hdr_async_with_config(stream, upgrade, Some(websocket_config()));
        let stream = timeout_at(deadline, upgrade).await.ok()?.ok()?.into_inner();
        self.hub.serve(stream, |token| self.tokens.admit(token)).await;
        Some(())
    }
}

struct Upgrade<'a> {
    origins: &'a Origins,
    peer: SocketAddr,
}

impl Callback for Upgrade<'_> {
    fn on_request(self, request: &Request, _: Response) -> Result<Response, ErrorResponse> {
        let mut response = self.origins.answer(request).map_err(|(status, why)| {
            let mut refusal = ErrorResponse::new(Some(why + "\n"));
            *refusal.status_mut() = status;
            refusal
        })?;
        let peer = SocketAddr::new(self.peer.ip().to_canonical(), self.peer.port());
        if let Ok(value) = peer.to_string().parse() {
            response.headers_mut().insert(PEER_HEADER, value);
        }
        Ok(response)
    }
}
