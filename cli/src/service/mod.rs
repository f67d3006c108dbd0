//! The commands of the job service, its operator and its tenants.

mod follow;
mod jobs;
#[cfg(target_os = "linux")]
mod serve;
mod submit;
#[cfg(target_os = "linux")]
mod tenants;
#[cfg(target_os = "linux")]
mod worker;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use rmpi_service::Client;
use rmpi_wasm::cluster::named_authorities;

use crate::print;

#[derive(Subcommand)]
pub enum Command {
    /// Run a program on a service, with the token in RMPI_WASM_TOKEN
    Submit(submit::SubmitOptions),
    /// List, follow, fetch from and cancel your jobs on a service
    Job(jobs::JobsOptions),
    /// Run the service, which takes tenants' jobs over HTTP
    #[cfg(target_os = "linux")]
    Serve(serve::ServeOptions),
    /// Manage the tenants of a service, and their jobs
    #[cfg(target_os = "linux")]
    Tenant(tenants::TenantOptions),
    #[cfg(target_os = "linux")]
    #[command(name = rmpi_service::worker::COMMAND, hide = true)]
    Worker,
    #[cfg(target_os = "linux")]
    #[command(name = rmpi_service::node::COMMAND, hide = true)]
    Node(serve::NodeOptions),
    #[cfg(target_os = "linux")]
    #[command(name = rmpi_service::worker::PREPARE_COMMAND, hide = true)]
    PreparePython,
}

impl Command {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Submit(options) => submit::submit(options),
            Self::Job(options) => jobs::run(options),
            #[cfg(target_os = "linux")]
            Self::Serve(options) => serve::serve(options),
            #[cfg(target_os = "linux")]
            Self::Tenant(options) => tenants::run(options),
            #[cfg(target_os = "linux")]
            Self::Worker => worker::work(),
            #[cfg(target_os = "linux")]
            Self::Node(options) => serve::node(options),
            #[cfg(target_os = "linux")]
            Self::PreparePython => worker::prepare_python(),
        }
    }
}

#[derive(Args)]
struct ServerOption {
    /// The service: http://HOST:PORT or https://HOST:PORT
    #[arg(
        long,
        value_name = "URL",
        env = "RMPI_WASM_SERVER",
        hide_env_values = true,
        global = true
    )]
    server: Option<String>,
}

impl ServerOption {
    fn client(&self) -> Result<Client> {
        let url = self.server.as_ref().context("name the service: add --server URL")?;
        let token = std::env::var("RMPI_WASM_TOKEN").ok().filter(|token| !token.is_empty());
        let token = token.context("set RMPI_WASM_TOKEN to the token that the operator gave you")?;
        Client::new(url, &token, named_authorities().as_deref())
    }
}

/// Prints rows with their columns in line.
fn print_table(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Result<()> {
    let rows: Vec<Vec<_>> = rows.into_iter().map(Vec::from_iter).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        print(cells.collect::<String>().trim_end())
    })
}
