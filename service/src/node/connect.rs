//! A node's connections to its service.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, bail};
use axum::body::{Body, to_bytes};
use hyper::header::{AUTHORIZATION, CONNECTION, HOST, UPGRADE};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::Problem;
use crate::channel::{
    AUTHORITIES_VARIABLE, CREDENTIAL_VARIABLE, PROTOCOL, SILENCE_LIMIT, Stream, URL_VARIABLE,
};

pub struct ServiceAccess {
    url: Uri,
    credential: String,
    tls: Option<TlsConnector>,
}

impl ServiceAccess {
    /// Reads this process's variables. `folder` is for a file of authorities.
    pub fn new(folder: &Path) -> Result<Self> {
        let variable = |name| env::var(name).with_context(|| format!("{name} must be set"));
        let url: Uri = variable(URL_VARIABLE)?.parse()?;
        let authorities = folder.join("authorities");
        let written = env::var(AUTHORITIES_VARIABLE).map(|pem| std::fs::write(&authorities, pem));
        let authorities = written.ok().transpose()?.map(|()| authorities.as_path());
        let tls =
            (url.scheme_str() == Some("https")).then(|| rmpi_relay::client_config(authorities));
        let tls = tls.transpose()?.map(TlsConnector::from);
        Ok(Self { url, credential: variable(CREDENTIAL_VARIABLE)?, tls })
    }

    /// Opens a connection, and has the service upgrade it at this route.
    pub async fn connect(&self, route: &str) -> Result<Stream> {
        let connected = timeout(SILENCE_LIMIT, self.upgrade(route)).await;
        let connected = connected.context("it does not answer").flatten();
        connected.with_context(|| format!("cannot join the job at {}", self.url))
    }

    async fn upgrade(&self, route: &str) -> Result<Stream> {
        let authority = self.url.authority().context("its URL has no host")?;
        let host = authority.host().trim_matches(['[', ']']);
        let port = authority.port_u16().unwrap_or(if self.tls.is_some() { 443 } else { 80 });
        let tcp = TcpStream::connect((host, port)).await?;
        tcp.set_nodelay(true)?;
        let stream = match &self.tls {
            Some(tls) => {
                let stream = tls.connect(host.to_owned().try_into()?, tcp).await;
                Either::Left(stream.map_err(rmpi_relay::explain_tls).map_err(anyhow::Error::msg)?)
            }
            None => Either::Right(tcp),
        };
        let (mut http, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let request = Request::get(format!("{}{route}", self.url.path().trim_end_matches('/')))
            .header(HOST, authority.as_str())
            .header(AUTHORIZATION, format!("Bearer {}", self.credential))
            .header(CONNECTION, "upgrade")
            .header(UPGRADE, PROTOCOL);
        let response = http.send_request(request.body(Body::empty())?).await?;
        let status = response.status();
        if status != StatusCode::SWITCHING_PROTOCOLS {
            let body = to_bytes(Body::new(response.into_body()), 64 << 10).await?;
            let problem = serde_json::from_slice::<Problem>(&body);
            bail!("{}", problem.with_context(|| format!("it answers {status}"))?.error);
        }
        Ok(TokioIo::new(hyper::upgrade::on(response).await?))
    }
}
