//! `rmpi-wasm relay`.

use std::io::{self, Write};
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rmpi_relay::{Relay, Settings, Tokens};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::report;

#[derive(Args)]
pub struct RelayOptions {
    /// Where to listen; port 0 takes a free one. Any address but a loopback one needs a token
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7470")]
    listen: String,
    /// Admit nodes with one of these tokens, one a line, or with that in RMPI_WASM_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Admit pages from this origin, besides those from loopback addresses
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Serve wss:// with this certificate chain, in PEM form
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The certificate's private key, in PEM form
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

/// Prints the relay's URL, and serves until a signal ends the process.
pub fn serve(options: RelayOptions) -> Result<u8> {
    let listen = options.listen.to_socket_addrs().ok().and_then(|mut all| all.next());
    let listen = listen.with_context(|| {
        format!("--listen takes an address such as 127.0.0.1:7470, not {:?}", options.listen)
    })?;
    let mut tokens = Tokens::default();
    if let Some(path) = &options.token_file {
        let text = fs::read_to_string(path);
        tokens.add_lines(&text.with_context(|| format!("cannot read {}", path.display()))?);
        ensure!(!tokens.is_empty(), "{} holds no token", path.display());
    }
    if let Some(token) = env::var_os("RMPI_WASM_TOKEN") {
        tokens.add_lines(token.to_str().context("RMPI_WASM_TOKEN is not UTF-8")?);
    }
    // The usual 1024 descriptors are fewer than the limit on connections.
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();

    let tls = options.cert.zip(options.key);
    let is_exposed = tls.is_none() && !listen.ip().is_loopback();
    let origins = options.allow_origin;
    let relay = Relay::start(Settings { listen, tokens, origins, tls, ..Settings::default() })?;
    if is_exposed {
        report("without --cert and --key, tokens and messages cross the network unencrypted");
    }
    writeln!(io::stdout(), "{}", relay.url())?;
    loop {
        thread::park();
    }
}
