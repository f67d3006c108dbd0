//! The job service, through the real commands and its sockets.

#[path = "../support/mod.rs"]
mod support;

mod connecting;
mod containment;
mod hostile;
mod http;
mod restarts;
mod submitting;
mod tenants;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use support::service::{Service, Tenant};
use support::{Scratch, finish, rmpi_wasm};
use support::{eventually, until_up};

/// Rank 0 prints the sum of all ranks' numbers.
const SUM: &str = r#"int sum; MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (!rank) printf("%d\n", sum);"#;
/// Says that it runs, and ends when its input does.
const WAIT: &str = r#"puts("up"); while (getchar() != EOF) {} puts("down");"#;
const SLEEP: &str = r#"puts("up"); while (forever) sleep(1);"#;

/// Whether a process has ended. Its new parent may be slow to reap it.
fn has_gone(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |stat| stat.contains(") Z "))
}
