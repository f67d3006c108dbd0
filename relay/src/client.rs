//! A native node's WebSocket to its relay. It needs no async runtime, so any thread can drive it.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rmpi_wire::HEARTBEAT_TIMEOUT;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
use tokio_tungstenite::tungstenite::client::client_with_config;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket};
use url::Url;

use crate::limits::PEER_HEADER;
use crate::{Error, Stream, tls, websocket_config};

type Failure = Box<dyn std::error::Error>;

/// Where a relay is. It is displayed as its URL.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    tls: Option<Arc<ClientConfig>>,
}

impl Endpoint {
    /// Checks a URL. For `wss://`, `authorities` is a PEM file to trust besides the system's.
    pub fn new(url: &str, authorities: Option<&Path>) -> Result<Self, Error> {
        // No error repeats the URL, in case it holds a token.
        let problem = |what: &str| Error(format!("the relay's URL {what}"));
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "ws" | "wss"));
        let url =
            url.ok_or_else(|| problem("must have the form ws://HOST:PORT or wss://HOST:PORT"))?;
        let extras = [url.password(), url.query(), url.fragment()];
        if !url.username().is_empty() || extras.iter().any(Option::is_some) {
            return Err(problem(
                "may hold no user, password, query or fragment: a token goes in RMPI_WASM_TOKEN",
            ));
        }
        let tls = (url.scheme() == "wss").then(|| tls::client_config(authorities)).transpose()?;
        Ok(Self { url, tls })
    }

    /// The relay's name or address.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Whether its URL starts with `wss://`.
    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Opens a WebSocket, or gives up when `stop` says so.
    pub fn connect(&self, stop: &dyn Fn() -> bool) -> Result<Socket, Error> {
        self.connect_within(HEARTBEAT_TIMEOUT, stop)
    }

    /// The same with another time-out for TCP's own handshake, whose retries grow ever rarer.
    pub fn connect_within(
        &self,
        limit: Duration,
        stop: &dyn Fn() -> bool,
    ) -> Result<Socket, Error> {
        let problem = |error| Error(format!("cannot reach the relay at {self}: {error}"));
        self.handshake(self.connect_tcp(limit).map_err(problem)?, stop).map_err(problem)
    }

    fn connect_tcp(&self, limit: Duration) -> Result<TcpStream, Failure> {
        let mut result = Err(io::Error::other("its name has no address"));
        for address in self.url.socket_addrs(|| None)? {
            result = result.or_else(|_| TcpStream::connect_timeout(&address, limit));
        }
        let tcp = result?;
        tcp.set_nodelay(true)?;
        tcp.set_nonblocking(true)?;
        Ok(tcp)
    }

    fn handshake(&self, tcp: TcpStream, stop: &dyn Fn() -> bool) -> Result<Socket, Failure> {
        let began = Instant::now();
        let pause = || -> Result<(), Failure> {
            if stop() {
                return Err("the job was stopped".into());
            }
            if began.elapsed() > HEARTBEAT_TIMEOUT {
                return Err(
                    format!("it did not answer within {} s", HEARTBEAT_TIMEOUT.as_secs()).into()
                );
            }
            thread::sleep(Duration::from_micros(200).max(began.elapsed() / 100));
            Ok(())
        };

        let own = tcp.local_addr()?;
        let mut stream = Stream::new(tcp, None);
        if let Some(config) = &self.tls {
            let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned())?;
            let tls =
                stream.tls.insert(Box::new(ClientConnection::new(config.clone(), name)?.into()));
            while tls.is_handshaking() || tls.wants_write() {
                match tls.complete_io(&mut &*stream.tcp) {
                    Err(error) if error.kind() != ErrorKind::WouldBlock => {
                        return Err(format!("TLS failed: {}", tls::explain_tls(error)).into());
                    }
                    _ => pause()?,
                }
            }
        }
        let mut attempt = client_with_config(self.url.as_str(), stream, Some(websocket_config()));
        loop {
            match attempt {
                Ok((websocket, response)) => {
                    let seen = response.headers().get(PEER_HEADER);
                    let is_unproxied = seen.is_some_and(|seen| *seen == own.to_string());
                    return Ok(Socket::new(websocket, is_unproxied && own.ip().is_loopback()));
                }
                Err(HandshakeError::Failure(error)) => {
                    return Err(format!("it does not answer as a relay does ({error})").into());
                }
                Err(HandshakeError::Interrupted(mut rest)) => {
                    // TLS may still hold the request. An error here comes again in the next step.
                    io::Write::flush(rest.get_mut().get_mut()).ok();
                    pause()?;
                    attempt = rest.handshake();
                }
            }
        }
    }
}

impl Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

/// A WebSocket that never blocks.
pub struct Socket {
    websocket: WebSocket<Stream>,
    /// Queued here and not in tungstenite, which moves its whole buffer after each partial write.
    queue: VecDeque<Message>,
    queued: usize,
    is_flushed: bool,
    is_local: bool,
}

impl Socket {
    fn new(websocket: WebSocket<Stream>, is_local: bool) -> Self {
        Self { websocket, queue: VecDeque::new(), queued: 0, is_flushed: true, is_local }
    }

    /// Wraps a connected stream socket of any family, with no HTTP upgrade. A [`Hub`](crate::Hub)
    /// must be serving its other end.
    pub fn joined(stream: OwnedFd) -> io::Result<Self> {
        let tcp = TcpStream::from(stream);
        tcp.set_nonblocking(true)?;
        let (stream, config) = (Stream::new(tcp, None), Some(websocket_config()));
        Ok(Self::new(WebSocket::from_raw_socket(stream, Role::Client, config), true))
    }

    /// The socket to wait on.
    pub fn tcp(&self) -> &Arc<TcpStream> {
        self.websocket.get_ref().tcp()
    }

    /// Whether it reaches a relay on this machine with no proxy between them. Such a connection
    /// ends only with one of the two processes.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// Queues a frame.
    pub fn send(&mut self, frame: Bytes) {
        self.queued += frame.len();
        self.queue.push_back(Message::binary(frame));
    }

    /// Queues the last message, to which the relay answers by closing the connection.
    pub fn close(&mut self) {
        self.queue.push_back(Message::Close(None));
    }

    /// About how many bytes have not been written.
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// Writes what the socket takes, and returns whether that was all.
    pub fn flush(&mut self) -> io::Result<bool> {
        Ok(unless_blocked(self.write_all())?.is_some())
    }

    fn write_all(&mut self) -> tungstenite::Result<()> {
        while !(self.is_flushed && self.queue.is_empty()) {
            if std::mem::replace(&mut self.is_flushed, false) {
                while let Some(message) = self.queue.pop_front() {
                    self.queued -= message.len();
                    // Even if this would block, tungstenite has taken the message.
                    self.websocket.write(message)?;
                }
            }
            self.websocket.flush()?;
            self.is_flushed = true;
        }
        Ok(())
    }

    /// The next frame, if it has come. The end of the connection is an error.
    pub fn receive(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            match unless_blocked(self.websocket.read())? {
                None => return Ok(None),
                Some(Message::Binary(frame)) => return Ok(Some(frame)),
                Some(Message::Close(_)) => return Err(closed()),
                Some(_) => {}
            }
        }
    }
}

fn unless_blocked<T>(result: tungstenite::Result<T>) -> io::Result<Option<T>> {
    use tungstenite::Error::{AlreadyClosed, ConnectionClosed, Io, Protocol};
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(Io(error)) if error.kind() == ErrorKind::UnexpectedEof => Err(closed()),
        Err(Io(error)) => Err(error),
        Err(
            AlreadyClosed
            | ConnectionClosed
            | Protocol(ProtocolError::ResetWithoutClosingHandshake),
        ) => Err(closed()),
        Err(error) => Err(io::Error::other(error)),
    }
}

fn closed() -> io::Error {
    io::Error::other("it closed the connection")
}
