//! The options of `run` that spread a job over nodes, and what a cluster's launcher adds to them.

use std::env;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use rmpi_wasm::Job;
use rmpi_wasm::cluster::{Launch, Network};

#[derive(Args, Clone)]
#[command(next_help_heading = "Several nodes")]
pub struct NodeOptions {
    /// Spread the ranks over this many nodes; without --relay or --fabric, all run here
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,

    /// Connect to other nodes and jobs at this relay, with the token in RMPI_WASM_TOKEN
    #[arg(long, value_name = "URL", group = "network")]
    relay: Option<String>,

    /// Reach the other nodes through the cluster's own MPI, under its mpiexec or srun
    #[arg(long, value_name = "KIND", group = "network", conflicts_with = "browser")]
    fabric: Option<Fabric>,

    /// The name by which the job's nodes find each other at the relay
    #[arg(long, value_name = "NAME", requires = "network")]
    job: Option<String>,

    /// Which node this is [default: the launcher's index, or else the order of arrival]
    #[arg(long, value_name = "INDEX", requires = "relay")]
    node: Option<u32>,

    /// Make direct links with nodes on other machines, listening here; 0.0.0.0 is any address
    #[arg(long, value_name = "IP[:PORT]", value_parser = listen_address)]
    #[arg(requires = "relay", conflicts_with = "browser")]
    listen: Option<SocketAddr>,

    /// Make no direct links, so that all packets go through the relay
    #[arg(long, requires = "relay", conflicts_with = "listen")]
    no_direct: bool,
}

fn listen_address(text: &str) -> Result<SocketAddr> {
    let address = text.parse().or_else(|_| text.parse().map(|ip: IpAddr| (ip, 0).into()));
    address.ok().context("it must be an address such as 10.0.0.5, 0.0.0.0 or 0.0.0.0:7471")
}

#[derive(Clone, Copy, ValueEnum)]
enum Fabric {
    /// The library libmpi_abi, or the one that RMPI_WASM_MPI_LIBRARY names
    Mpi,
}

impl NodeOptions {
    pub fn apply(self, job: Job) -> Result<Job> {
        if self.fabric.is_some() {
            let network = Network::mpi()?;
            let (index, nodes) = network.place().context("the fabric gives no index")?;
            let agrees = self.nodes.is_none_or(|asked| asked == nodes);
            ensure!(agrees, "--nodes differs from the {nodes} processes that MPI has");
            return Ok(job.network(network).nodes(nodes).node(index).named("mpi"));
        }
        let Some(url) = self.relay else { return Ok(job.nodes(self.nodes.unwrap_or(1))) };
        let token = env::var("RMPI_WASM_TOKEN").ok().filter(|token| !token.is_empty());
        let mut network = Network::relay(&url, token, None)?;
        if self.no_direct || self.listen.is_some() {
            network = network.direct_links(self.listen);
        }
        let job = job.network(network);
        let (index, nodes, name) = match Launch::detect()? {
            Some(launch) => (Some(launch.index), launch.nodes, launch.job),
            None => (None, None, None),
        };
        let nodes = self.nodes.or(nodes).unwrap_or(1);
        if nodes == 1 && self.node.is_none() {
            return Ok(job);
        }
        let name = self
            .job
            .or(name)
            .context("the nodes need a name to find each other by: add --job NAME")?;
        Ok(self.node.or(index).into_iter().fold(job.nodes(nodes).named(name), Job::node))
    }
}
