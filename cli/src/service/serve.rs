//! `rmpi-wasm serve`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use rmpi_service::server::{self, Settings};

use crate::options::{size, time};
use crate::raise_file_limit;
use crate::relay::{ListenerOptions, address};

#[derive(Args)]
pub struct ServeOptions {
    /// Where to listen; port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7490")]
    listen: String,
    /// The folder for tenants, jobs and results
    #[arg(long, value_name = "DIR", env = "RMPI_WASM_STATE")]
    state: PathBuf,
    /// How many jobs run at once [default: 4 for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    slots: Option<u64>,
    /// What their limits on memory may add up to [default: 3/4 of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// How long a job is kept after its end, as in 90s, 12h or 30d
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = time)]
    keep: Duration,
    /// How long running jobs get to end after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = time)]
    drain: Duration,
    /// Let this address read /metrics, besides loopback ones
    #[arg(long, value_name = "ADDRESS")]
    metrics_for: Vec<IpAddr>,
    #[command(flatten)]
    listener: ListenerOptions,
}

/// Prints the service's URL, and serves until a signal has drained it.
pub fn serve(options: ServeOptions) -> Result<u8> {
    raise_file_limit();
    let settings = Settings {
        listen: address(&options.listen)?,
        state: options.state,
        tls: options.listener.cert.zip(options.listener.key),
        origins: options.listener.allow_origin,
        metrics_peers: options.metrics_for,
        slots: options.slots,
        memory: options.memory,
        keep: options.keep,
        drain: options.drain,
    };
    server::serve(settings, |url| drop(super::print(url))).map(|()| 0)
}
