//! The commands of the job service, its operator and its tenants.

mod follow;
mod jobs;
#[cfg(target_os = "linux")]
mod serve;
mod submit;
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
    /// Add, list, limit and revoke the tenants of a service
    Tenant(tenants::TenantOptions),
    #[cfg(target_os = "linux")]
    #[command(name = rmpi_service::worker::COMMAND, hide = true)]
    Worker,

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
            Self::Tenant(options) => tenants::run(options),
            #[cfg(target_os = "linux")]
            Self::Worker => worker::work(),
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
fn print_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        print(cells.collect::<String>().trim_end())
    })
}
