//! `rmpi-wasm rust`: what a Cargo project needs to know of this installation.

use anyhow::Result;
use clap::Subcommand;

use crate::installed::share;
use crate::print;

const CRATE: &str = "rust/source/guest-sdk/rust";
const MPICC: &str = "rust/libmpi/mpicc";

#[derive(Subcommand)]
pub enum Query {
    /// Print the folder of the rmpi crate, for `cargo add rmpi --path`
    Crate,
    /// Print a .cargo/config.toml with which `cargo run` and `cargo test` start jobs
    Config,
}

impl Query {
    pub fn answer(self) -> Result<u8> {
        match self {
            Self::Crate => print(share(&[CRATE])?.join(CRATE).display())?,
            Self::Config => print(config()?)?,
        }
        Ok(0)
    }
}

fn config() -> Result<String> {
    let mpicc = share(&[MPICC])?.join(MPICC);
    // JSON's strings are TOML's too.
    let mpicc = serde_json::to_string(&mpicc)?;
    Ok(format!(
        r#"[build]
target = "wasm32-wasip1"

[target.'cfg(target_os = "wasi")']
# A panic ends the job, so a failed test's message must not be held back.
runner = "rmpi-wasm run --env RUST_TEST_NOCAPTURE=1"

[env]
# Your own variable of this name wins.
RMPI_WASM_RANKS = "4"
# For rsmpi. Bindgen leaves out functions that are hidden, as all are by default in WebAssembly.
MPICC = {{ value = {mpicc}, force = true }}
BINDGEN_EXTRA_CLANG_ARGS_wasm32_wasip1 = "-fvisibility=default -ffreestanding -nostdlibinc""#
    ))
}
