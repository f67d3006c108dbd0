//! Registers a collective module of one's own: a broadcast that passes the data along a chain.
//!
//! `cargo run --release --example collective_module -- app.wasm`

use std::sync::Arc;

use rmpi_wasm::collective::{Algorithm, Call, Facts, Module, Modules, Operation, Result};
use rmpi_wasm::{Job, Program};

async fn chain(call: &Call) -> Result<()> {
    let (channel, data) = (&call.channel, call.receive.whole());
    let (rank, size) = (channel.rank(), channel.size());
    if !call.is_root() {
        channel.receive((rank + size - 1) % size, data).done().await;
    }
    let next = (rank + 1) % size;
    if call.root_peer() != Some(next) {
        channel.send(next, data).done().await;
    }
    Ok(())
}

struct Chain;

impl Module for Chain {
    fn name(&self) -> &str {
        "chain"
    }

    /// Above the built-in modules. Every other operation falls through to them.
    fn bid(&self, facts: &Facts) -> Option<u32> {
        (!facts.inter).then_some(90)
    }

    fn algorithms(&self) -> &[Algorithm] {
        const { &[Algorithm::new("chain", &[Operation::Bcast], |call| Box::pin(chain(call)))] }
    }
}

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os()
        .nth(1)
        .ok_or_else(|| anyhow::anyhow!("usage: collective_module MODULE"))?;
    let mut modules = Modules::default();
    modules.register(Arc::new(Chain));
    let outcome =
        Job::new(&Program::load(path)?).ranks(5).collectives(modules).verbose(true).run()?;
    anyhow::ensure!(outcome.is_success(), "{outcome}");
    Ok(())
}
