//! `rmpi-wasm rust`: what a Cargo project needs to know of this installation.

use anyhow::Result;
use clap::Subcommand;

use crate::installed::share;
use crate::print;

const CRATE: &str = "rust/source/guest-sdk/rust";
const LIBFFI: &str = "rust/source/guest-sdk/libffi";
const MPICC: &str = "rust/libmpi/mpicc";

#[derive(Subcommand)]
pub enum Query {
    /// Print the folder of the rmpi crate, for `cargo add rmpi --path`
    Crate,
    /// Print a .cargo/config.toml with which `cargo run` and `cargo test` start jobs
    Config {
        /// For a program that uses the mpi crate
        #[arg(long)]
        rsmpi: bool,
    },
}

impl Query {
    pub fn answer(self) -> Result<u8> {
        match self {
            Self::Crate => print(share(&[CRATE])?.join(CRATE).display())?,
            Self::Config { rsmpi: false } => print(CONFIG)?,
            Self::Config { rsmpi: true } => print(format_args!("{CONFIG}\n{}", for_rsmpi()?))?,
        }
        Ok(0)
    }
}

const CONFIG: &str = r#"[build]
target = "wasm32-wasip1"

[target.'cfg(target_os = "wasi")']
# A panic ends the job, so a failed test's message must not be held back.
runner = "rmpi-wasm run --env RUST_TEST_NOCAPTURE=1"

[env]
# Your own variable of this name wins.
RMPI_WASM_RANKS = "4""#;

/// Goes on in the table `[env]`.
fn for_rsmpi() -> Result<String> {
    // JSON's strings are TOML's too.
    let quoted = |path| anyhow::Ok(serde_json::to_string(&share(&[path])?.join(path))?);
    let (mpicc, libffi) = (quoted(MPICC)?, quoted(LIBFFI)?);
    Ok(format!(
        r#"MPICC = {{ value = {mpicc}, force = true }}
# Bindgen leaves out functions that are hidden, as all are by default in WebAssembly.
BINDGEN_EXTRA_CLANG_ARGS_wasm32_wasip1 = "-fvisibility=default -ffreestanding -nostdlibinc"

# The real libffi has no port to WASI.
[patch.crates-io]
libffi = {{ path = {libffi} }}"#
    ))
}
