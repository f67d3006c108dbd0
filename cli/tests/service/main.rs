//! The job service, through the real commands and its sockets.

#[path = "../support/mod.rs"]
mod support;

mod clusters;
mod connecting;
mod containment;
mod hostile;
mod http;
mod openapi;
mod operating;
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
use support::service::{Service, Setup, Tenant};
use support::{Scratch, finish, rmpi_wasm};
use support::{eventually, until_up};

/// Rank 0 prints the sum of all ranks' numbers.
const SUM: &str = r#"int sum; MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (!rank) printf("%d\n", sum);"#;
/// Says that it runs, and ends when its input does.
const WAIT: &str = r#"puts("up"); while (getchar() != EOF) {} puts("down");"#;
/// Has `put(PATH, TEXT)`, which writes a file.
const PUT: &str = r#"FILE *out;
#define put(path, text) (fputs(text, out = fopen(path, "w")), fclose(out))
"#;
const SLEEP: &str = r#"puts("up"); while (forever) sleep(1);"#;

/// Makes `cert.pem` and `key.pem` for 127.0.0.1, by the manual's recipe.
fn make_certificate(scratch: &Scratch) {
    let manual = fs::read_to_string(support::root().join("docs/relay.md")).unwrap();
    let recipe = manual.split("```").find(|block| block.starts_with("sh\nopenssl req")).unwrap();
    support::shell(scratch, &recipe[3..].replace("DNS:head", "IP:127.0.0.1")).exits(0);
}

/// A service that has such a certificate, and whose tenants and nodes trust it.
fn with_tls(scratch: &Scratch, mut setup: Setup) -> Setup {
    make_certificate(scratch);
    let option = |name| format!("--{name}={}", scratch.path(&format!("{name}.pem")).display());
    setup.options.extend(["cert", "key"].map(option));
    setup.variables.push(("RMPI_WASM_CA", scratch.path("cert.pem")));
    setup
}

/// Saves the files of a job, and returns their paths and contents.
fn fetch_all(tenant: &Tenant, id: &str) -> Vec<(String, String)> {
    let folder = Scratch::new();
    let fetched = finish(tenant.command(&["job", "fetch", id, "-o"]).arg(folder.folder())).exits(0);
    let read = |path: &str| (path.into(), fs::read_to_string(folder.path(path)).unwrap());
    fetched.sorted_lines().into_iter().map(read).collect()
}

#[track_caller]
fn assert_files(tenant: &Tenant, id: &str, expected: &[(&str, &str)]) {
    let found = fetch_all(tenant, id);
    assert_eq!(found.iter().map(|(a, b)| (&**a, &**b)).collect::<Vec<_>>(), expected);
}

/// Whether a process has ended. Its new parent may be slow to reap it.
fn has_gone(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |stat| stat.contains(") Z "))
}
