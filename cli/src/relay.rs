//! `rmpi-wasm relay`.

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rmpi_relay::{Relay, Settings, Tokens};

use crate::{raise_file_limit, report};

#[derive(Args)]
pub struct RelayOptions {
    /// Where to listen; port 0 takes a free one. Any address but a loopback one needs a token
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7470")]
    listen: String,
    /// Admit nodes with one of these tokens, one a line, or with that in RMPI_WASM_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    listener: ListenerOptions,
}

/// The options for TLS and origins that `relay` and `serve` share.
#[derive(Args)]
pub struct ListenerOptions {
    /// Admit pages from this origin to the relay, besides those from loopback addresses
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// Use TLS with this certificate chain, in PEM form
    #[arg(long, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,
    /// The certificate's private key, in PEM form
    #[arg(long, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
}

/// Reads the value of `--listen`.
pub fn address(text: &str) -> Result<SocketAddr> {
    let address = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    address
        .with_context(|| format!("--listen takes an address such as 127.0.0.1:7470, not {text:?}"))
}

/// Prints the relay's URL, and serves until a signal ends the process.
pub fn serve(options: RelayOptions) -> Result<u8> {
    let listen = address(&options.listen)?;
    let mut tokens = Tokens::default();
    if let Some(path) = &options.token_file {
        let text = fs::read_to_string(path);
        tokens.add_lines(&text.with_context(|| format!("cannot read {}", path.display()))?);
        ensure!(!tokens.is_empty(), "{} holds no token", path.display());
    }
    if let Some(token) = env::var_os("RMPI_WASM_TOKEN") {
        tokens.add_lines(token.to_str().context("RMPI_WASM_TOKEN is not UTF-8")?);
    }
    raise_file_limit();

    let tls = options.listener.cert.zip(options.listener.key);
    let is_exposed = tls.is_none() && !listen.ip().is_loopback();
    let origins = options.listener.allow_origin;
    let relay = Relay::start(Settings { listen, tokens, origins, tls, ..Settings::default() })?;
    if is_exposed {
        report("without --cert and --key, tokens and messages cross the network unencrypted");
    }
    writeln!(io::stdout(), "{}", relay.url())?;
    loop {
        thread::park();
    }
}
