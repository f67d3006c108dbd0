//! Who may use a relay: tokens, and the origins of pages.

use tokio_tungstenite::tungstenite::handshake::server::{Request, Response, create_response};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::tungstenite::http::header::ORIGIN;
use url::{Host, Origin, Url};

use crate::Error;

/// Identifies a namespace. Nodes with different keys cannot tell that the others exist.
pub type NamespaceKey = [u8; 32];

/// The hashes of the tokens that a relay accepts. With none, it accepts any node.
#[derive(Clone, Default)]
pub struct Tokens(Vec<blake3::Hash>);

impl Tokens {
    /// Adds a token from each line that is not blank, without the space around it.
    pub fn add_lines(&mut self, text: &str) {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        self.0.extend(lines.filter(|line| !line.is_empty()).map(hash));
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The namespace for a node's token, or why the node is refused.
    pub fn admit(&self, token: Option<&str>) -> Result<NamespaceKey, String> {
        let key = hash(token.unwrap_or_default().trim());
        if self.is_empty() || self.0.contains(&key) {
            Ok(key.into())
        } else if token.is_some() {
            Err("its token is not one of the relay's".into())
        } else {
            Err("it has no token, and the relay needs one: set RMPI_WASM_TOKEN".into())
        }
    }
}

fn hash(token: &str) -> blake3::Hash {
    blake3::hash(token.as_bytes())
}

/// The pages that may connect, besides those from loopback addresses.
pub struct Origins(Vec<Origin>);

impl Origins {
    /// Takes origins such as `https://example.org`.
    pub fn new(allowed: &[String]) -> Result<Self, Error> {
        let parse = |text: &String| {
            let problem = || format!("{text:?} is not an origin, such as https://example.org:8443");
            origin(text).ok_or_else(|| Error(problem()))
        };
        allowed.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// The response that upgrades a request to a WebSocket, or why the request is refused.
    pub fn answer(&self, request: &Request) -> Result<Response, (StatusCode, String)> {
        let mut origins = request.headers().get_all(ORIGIN).iter();
        if !origins.all(|origin| origin.to_str().is_ok_and(|origin| self.allow(origin))) {
            let why = "pages from this origin may not use the relay: see its --allow-origin";
            return Err((StatusCode::FORBIDDEN, why.into()));
        }
        create_response(request).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
    }

    fn allow(&self, header: &str) -> bool {
        origin(header).is_some_and(|origin| match &origin {
            Origin::Tuple(_, Host::Domain(name), _) if name == "localhost" => true,
            Origin::Tuple(_, Host::Ipv4(address), _) if address.is_loopback() => true,
            Origin::Tuple(_, Host::Ipv6(address), _) if address.is_loopback() => true,
            _ => self.0.contains(&origin),
        })
    }
}

fn origin(text: &str) -> Option<Origin> {
    Some(Url::parse(text).ok()?.origin()).filter(Origin::is_tuple)
}
