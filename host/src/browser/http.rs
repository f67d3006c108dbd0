//! A loopback HTTP server for one job's page. It answers only below a secret path, since any user
//! of the machine, and any page in another browser, can connect to it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use axum::Router;
use axum::body::{HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::session::Session;

/// These two bound what a connection can cost before it has shown the secret.
const MAX_HEAD_BYTES: usize = 16 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// Room for all of a job's files, and for the list of them.
const MAX_BODY_BYTES: usize = 2 << 30;

/// The first two make the page cross-origin isolated, which shared memory requires.
const HEADERS: [(&str, &str); 5] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-embedder-policy", "require-corp"),
    (
        "content-security-policy",
        "default-src 'self' 'wasm-unsafe-eval'; connect-src 'self' ws: wss:",
    ),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "max-age=3600"),
];

/// Serves on a thread of its own until it is dropped.
pub struct Server {
    pub url: String,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(session: Arc<Session>) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            rmpi_relay::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?
        };
        let secret = format!("{:016x}{:016x}", rmpi_relay::random(), rmpi_relay::random());
        let url = format!("http://{}/{secret}/", listener.local_addr()?);
        let state = (blake3::hash(secret.as_bytes()), session);
        runtime.spawn(accept(listener, Router::new().fallback(respond).with_state(state)));
        let (_stop, stopped) = oneshot::channel();
        thread::Builder::new().name("rmpi-http".into()).spawn(move || {
            runtime.block_on(stopped).ok();
            // A plain drop would wait for a read of stdin, which may never return.
            runtime.shutdown_background();
        })?;
        Ok(Self { url, _stop })
    }
}

/// Does what `axum::serve` does, which cannot limit a request's head.
async fn accept(mut listener: TcpListener, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    loop {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        stream.set_nodelay(true).ok();
        let service = TowerToHyperService::new(routes.clone());
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond(
    State((secret, session)): State<(blake3::Hash, Arc<Session>)>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let reply = async {
        let (given, name) = head.uri.path().strip_prefix('/')?.split_once('/')?;
        // Hashes compare in constant time.
        if blake3::hash(given.as_bytes()) != secret
            || body.size_hint().lower() > MAX_BODY_BYTES as u64
        {
            return None;
        }
        session.respond(name, to_bytes(body, MAX_BODY_BYTES).await.ok()?).await
    };
    match reply.await {
        Some((media_type, body)) => (HEADERS, [("content-type", media_type)], body).into_response(),
        None => (StatusCode::NOT_FOUND, [("connection", "close")]).into_response(),
    }
}
