//! `rmpi-wasm serve`, and the command that it starts on a cluster's nodes.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use rmpi_service::server::{self, ClusterSettings, Scheduler, Settings};
use rmpi_wasm::cluster::{Launch, named_authorities};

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
    /// How many jobs run at once [default: 4 for each core, or 256 on a cluster]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    slots: Option<u64>,
    /// What their limits on memory may add up to [default: 3/4 of the machine's, or any sum on a cluster]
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
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Args)]
#[command(next_help_heading = "On a cluster")]
struct ClusterOptions {
    /// Who places the jobs
    #[arg(long, value_name = "KIND", default_value = "local")]
    cluster: Kind,
    /// The service's URL as the nodes reach it [default: the one that it listens at]
    #[arg(long, value_name = "URL")]
    node_url: Option<String>,
    /// This command on the nodes [default: its path here, or rmpi-wasm in an image]
    #[arg(long, value_name = "PATH")]
    node_command: Option<PathBuf>,
    /// Where the nodes keep jobs' files and compiled code [default: their temporary folder]
    #[arg(long, value_name = "DIR")]
    node_folder: Option<PathBuf>,
    /// The most cores that a job asks for on a node [default: the smallest Slurm node's, or 1 for a pod]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    node_cores: Option<u64>,
    /// How long a job may wait for its nodes [default: 1d]
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_wait: Option<Duration>,
    /// For Slurm: an option for each srun, as in --srun-option=--partition=short
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    srun_option: Vec<String>,
    /// For Kubernetes: the container image of the jobs' pods
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// For Kubernetes: where to make them [default: the service's own namespace]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// The service, on its own machine
    Local,
    /// Slurm, through srun
    Slurm,
    /// Kubernetes, as Indexed Jobs
    Kubernetes,
}

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl ClusterOptions {
    fn settings(self) -> Result<Option<ClusterSettings>> {
        let Self { cluster, node_url: url, node_cores: cores, max_wait, image, namespace, .. } =
            self;
        let (command, folder) = (self.node_command, self.node_folder);
        ensure!(
            cluster == Kind::Slurm || self.srun_option.is_empty(),
            "--srun-option is for --cluster slurm"
        );
        ensure!(
            cluster == Kind::Kubernetes || image.is_none() && namespace.is_none(),
            "--image and --namespace are for --cluster kubernetes"
        );
        let scheduler = match cluster {
            Kind::Local => {
                let given = [url.is_some(), command.is_some(), folder.is_some(), cores.is_some()];
                ensure!(
                    !given.contains(&true) && max_wait.is_none(),
                    "--max-wait and the --node- options are for --cluster slurm or kubernetes"
                );
                return Ok(None);
            }
            Kind::Slurm => Scheduler::Slurm(self.srun_option),
            Kind::Kubernetes => {
                let image = image.context("name the image of the jobs' pods: add --image IMAGE")?;
                Scheduler::Kubernetes { image, namespace }
            }
        };
        let (authorities, max_wait) = (named_authorities(), max_wait.unwrap_or(DAY));
        Ok(Some(ClusterSettings { scheduler, url, authorities, command, folder, cores, max_wait }))
    }
}

#[derive(Args)]
pub struct NodeOptions {
    #[arg(long)]
    folder: Option<PathBuf>,
}

pub fn node(options: NodeOptions) -> Result<u8> {
    raise_file_limit();
    let index = Launch::detect()?.context("only a cluster's scheduler starts this command")?.index;
    rmpi_service::node::run(index, options.folder.unwrap_or_else(std::env::temp_dir)).map(|()| 0)
}

/// Prints the service's URL, and serves until a signal has drained it.
pub fn serve(options: ServeOptions) -> Result<u8> {
    // By default threads spread over many of glibc's arenas, each of which grows to its own peak and
    // stays there, so the process would keep growing for thousands of jobs.
    #[cfg(target_env = "gnu")]
    // SAFETY: this takes only integers, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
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
        cluster: options.cluster.settings()?,
    };
    server::serve(settings, |url| drop(super::print(url))).map(|()| 0)
}
