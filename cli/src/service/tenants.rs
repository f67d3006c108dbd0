//! `rmpi-wasm tenant`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use rmpi_report::Size;
use rmpi_service::{Job, Limit, Limits, Store, Tenant, Unit, operator};

use super::jobs::{JOB_HEADS, job_row, print_limits};
use super::{print, print_table};
use crate::options::{size, time};
use crate::report;

/// A limit with its new value, or `None` for its default.
type Setting = (Limit, Option<u64>);

#[derive(Args)]
pub struct TenantOptions {
    /// The service's folder
    #[arg(long, value_name = "DIR", env = "RMPI_WASM_STATE", global = true)]
    state: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add a tenant, and print its token
    Add {
        name: String,
        /// Limits other than the defaults, as in ranks=16 memory=2G cpu=90
        #[arg(value_name = "LIMIT=VALUE", value_parser = setting)]
        limits: Vec<Setting>,
    },
    /// List the tenants
    List,
    /// Set some of a tenant's limits, and print them all
    Limit {
        name: String,
        /// As in ranks=16 memory=2G cpu=90 time=default
        #[arg(value_name = "LIMIT=VALUE", value_parser = setting)]
        limits: Vec<Setting>,
    },
    /// Take a tenant's token away, and cancel its jobs
    Revoke { name: String },
    /// Print a new token for a tenant, in place of any that it has
    Renew { name: String },
    /// Revoke a tenant, and delete it with all its jobs and files
    Remove { name: String },
    /// List the jobs of all tenants, or of one, newest first
    Jobs {
        name: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End any tenant's job that waits or runs
    Cancel { id: String },
}

fn setting(text: &str) -> Result<Setting, String> {
    let (name, value) = text.split_once('=').ok_or("give a name and a value, as in ranks=16")?;
    let limit: Limit = name.parse()?;
    let value = match limit.unit() {
        _ if value == "default" => return Ok((limit, None)),
        Unit::Count => value.parse().map_err(|_| "give a whole number")?,
        Unit::Bytes => size(value)?,
        Unit::Seconds => {
            let whole = Some(time(value)?).filter(|time| time.subsec_nanos() == 0);
            whole.ok_or("give whole seconds")?.as_secs()
        }
    };
    let most = limit.unit().most();
    let is_in_range = (1..=most).contains(&value);
    is_in_range.then_some((limit, Some(value))).ok_or(format!("give a value from 1 to {most}"))
}

pub fn run(options: TenantOptions) -> Result<u8> {
    let state = options.state.context("name the service's folder: add --state DIR")?;
    let open = || Store::open(&state);
    match options.action {
        Action::Add { name, limits } => print(Store::create(&state)?.add_tenant(&name, &limits)?),
        Action::List => {
            let heads = ["TENANT", "STATE", "STORED", "LIMITS"].map(String::from);
            print_table([heads].into_iter().chain(open()?.tenants()?.into_iter().map(row)))
        }
        Action::Limit { name, limits } => print_limits(open()?.set_limits(&name, &limits)?),
        Action::Revoke { name } => open()?.revoke(&name),
        Action::Renew { name } => print(open()?.renew(&name)?),
        Action::Remove { name } => operator::remove_tenant(&state, &name),
        Action::Jobs { name, json } => {
            let store = open()?;
            name.as_ref().map(|name| store.tenant_named(name)).transpose()?;
            let jobs = store.all_jobs(name.as_deref(), None)?;
            if json { print_json(jobs) } else { print_jobs(&jobs) }
        }
        Action::Cancel { id } => {
            let found = operator::cancel_job(&state, &id)?;
            if !found.1.state.has_ended() {
                report("no service runs, so the job ends when one starts");
            }
            print_jobs(&[found])
        }
    }
    .map(|()| 0)
}

fn print_json(jobs: Vec<(String, Job)>) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Owned {
        tenant: String,
        #[serde(flatten)]
        job: Job,
    }
    let jobs: Vec<_> = jobs.into_iter().map(|(tenant, job)| Owned { tenant, job }).collect();
    print(serde_json::to_string_pretty(&jobs)?)
}

fn print_jobs(jobs: &[(String, Job)]) -> Result<()> {
    let heads = ("TENANT", JOB_HEADS.map(String::from));
    let rows =
        [heads].into_iter().chain(jobs.iter().map(|(tenant, job)| (&**tenant, job_row(job))));
    print_table(rows.map(|(tenant, cells)| [tenant.into()].into_iter().chain(cells)))
}

fn row(tenant: Tenant) -> [String; 4] {
    let changed = Limit::SETTABLE.iter().filter_map(|&limit| {
        let value = tenant.limits.show(limit);
        (value != Limits::default().show(limit)).then(|| format!("{} {value}", limit.name()))
    });
    let limits = changed.reduce(|all, one| format!("{all}, {one}")).unwrap_or("default".into());
    let state = if tenant.is_revoked() { "revoked" } else { "active" };
    [tenant.name, state.into(), Size(tenant.stored).to_string(), limits]
}
