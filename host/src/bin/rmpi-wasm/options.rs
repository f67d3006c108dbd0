//! The options of `run`, whatever then runs the job.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use rmpi_wasm::{Grant, collective};

use crate::debugging::DebuggingOptions;
use crate::nodes::NodeOptions;

#[derive(Args)]
pub struct RunOptions {
    /// How many ranks to start, whatever the number of cores
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, env = "RMPI_WASM_RANKS")]
    pub ranks: u32,

    /// Set a variable for the ranks; NAME alone passes on your own
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable)]
    pub env: Vec<(String, Option<String>)>,

    /// Let the ranks read and write a folder, under the path GUEST if one is given
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = grant)]
    pub dir: Vec<Grant>,

    /// End the job after this time, with status 110
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,

    /// Limit each rank's memory, as in 512M or 2G [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,

    /// Start each line of output with its rank
    #[arg(long)]
    pub tag_output: bool,

    /// Set the priorities of collective modules, as in shared=0,tuned=90
    #[arg(long, value_name = "MODULE=PRIORITY,...", value_parser = priorities)]
    pub coll: Option<String>,

    /// Say which algorithm each collective uses
    #[arg(short, long)]
    pub verbose: bool,

    /// Run in a headless browser: the one that RMPI_WASM_BROWSER names, or else Chromium from PATH
    #[arg(long)]
    pub browser: bool,

    /// Let the ranks spawn this module, besides their own
    #[arg(long, value_name = "MODULE")]
    pub spawn: Vec<PathBuf>,

    #[command(flatten)]
    pub debugging: DebuggingOptions,

    #[command(flatten)]
    pub nodes: NodeOptions,

    /// The program, and the arguments that it gets
    #[arg(required = true, trailing_var_arg = true, value_names = ["MODULE", "ARGS"], num_args = 1..)]
    pub program: Vec<OsString>,
}

fn variable(text: &str) -> Result<(String, Option<String>), String> {
    match text.split_once('=') {
        _ if text.is_empty() => Err("the name is missing".into()),
        Some(("", _)) => Err("the name before `=` is missing".into()),
        Some((name, value)) => Ok((name.into(), Some(value.into()))),
        None => match std::env::var(text) {
            Err(error @ std::env::VarError::NotUnicode(_)) => Err(error.to_string()),
            value => Ok((text.into(), value.ok())),
        },
    }
}

fn grant(text: &str) -> Result<Grant, &'static str> {
    match text.rsplit_once("::") {
        Some(("", _) | (_, "")) => Err("`::` needs a folder on each side"),
        Some((host, guest)) => Ok(Grant::new(host).named(guest)),
        None => Ok(Grant::new(text)),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .strip_suffix('s')
        .unwrap_or(text)
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of seconds above 0, such as 30 or 0.5")
}

fn size(text: &str) -> Result<u64, &'static str> {
    const ADVICE: &str = "give a number of bytes, or one with K, M or G after it, such as 512M";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return Err(ADVICE),
    };
    let number: f64 = number.trim().parse().ok().filter(|number| *number > 0.0).ok_or(ADVICE)?;
    Ok((number * f64::from(1 << shift)) as u64)
}

fn priorities(text: &str) -> Result<String, String> {
    collective::Modules::default().set_priorities(text).map(|()| text.into())
}
