//! A loopback server for one page. It answers only below a path that nobody else can guess.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::session::Session;

/// Until a connection has shown the secret, it gets this much and no more.
const LONGEST_HEAD: u64 = 16 << 10;
const HEAD_TIME: Duration = Duration::from_secs(30);
/// Room for the files of a job, and their list.
const LONGEST_BODY: u64 = 2 << 30;

/// The first two make the page cross-origin isolated.
const HEADERS: &str = "Cross-Origin-Opener-Policy: same-origin\r\n\
    Cross-Origin-Embedder-Policy: require-corp\r\n\
    Content-Security-Policy: default-src 'self' 'wasm-unsafe-eval'; connect-src 'self' ws: wss:\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: max-age=3600\r\n";

/// It listens until it is dropped.
pub struct Server(Arc<Site>);

struct Site {
    address: SocketAddr,
    secret: String,
    session: Arc<Session>,
    closed: AtomicBool,
}

impl Server {
    pub fn start(session: Arc<Session>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let (address, secret) =
            (listener.local_addr()?, format!("{:x}", u128::from_le_bytes(random)));
        let site = Arc::new(Site { address, secret, session, closed: AtomicBool::new(false) });
        let server = Self(site.clone());
        thread::Builder::new().name("rmpi-http".into()).spawn(move || {
            let open = listener.incoming().take_while(|_| !site.closed.load(Ordering::SeqCst));
            for stream in open.flatten() {
                let site = site.clone();
                thread::Builder::new().spawn(move || site.converse(&stream)).ok();
            }
        })?;
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.0.address, self.0.secret)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        TcpStream::connect(self.0.address).ok();
    }
}

impl Site {
    fn converse(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(HEAD_TIME))?;
        let mut reader = BufReader::new(stream);
        while let Some((name, length)) = self.admit(&read_head(&mut reader)?) {
            stream.set_read_timeout(None)?;
            let mut body = Vec::new();
            if (&mut reader).take(length).read_to_end(&mut body)? as u64 != length {
                return Ok(());
            }
            let Some((kind, answer)) = self.session.answer(&name, body, stream) else { break };
            let facts = format!("Content-Type: {kind}\r\nContent-Length: {}\r\n", answer.len());
            stream.write_all(format!("HTTP/1.1 200 OK\r\n{HEADERS}{facts}\r\n").as_bytes())?;
            stream.write_all(&answer)?;
        }
        stream.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n")
    }

    /// The name that a request asks for and the length of its body, if it has the secret.
    fn admit(&self, head: &[u8]) -> Option<(String, u64)> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (secret, name) = request.path?.strip_prefix('/')?.split_once('/')?;
        // Hashes compare in constant time.
        if blake3::hash(secret.as_bytes()) != blake3::hash(self.secret.as_bytes()) {
            return None;
        }
        let length =
            request.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
        let length = length.map_or(Some(0), |it| str::from_utf8(it.value).ok()?.parse().ok())?;
        (length <= LONGEST_BODY).then(|| (name.into(), length))
    }
}

fn read_head(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut reader) = (Vec::new(), reader.take(LONGEST_HEAD));
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}
