//! WASI preview 1: wasmtime's, but with our own streams, reads, writes, sleeps and clocks, and with
//! notices of refused paths.
//!
//! File calls block the worker, so no Tokio runtime is ever started.

mod files;
mod poll;
mod seeded;
mod stdio;
mod transfers;

use std::sync::Arc;

use futures_lite::future::yield_now;
use rmpi_loader::validate::WASI;
use wasmtime::{AsContextMut, Caller, Linker, Result};
use wasmtime_wasi::p1::types::{Errno, Error as WasiError};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{WasiCtxBuilder, WasiView};
use wiggle::GuestMemory;

use self::files::Folders;
use self::stdio::{Reader, Writer};
use super::rank::{Rank, Unwind};
use super::schedule;
use crate::input::Input;
use crate::output::Output;
use crate::{Cause, Error, Grant, Stream};

/// What the ranks of one application context see of the outside.
pub struct Environment {
    args: Vec<String>,
    env: Vec<(String, String)>,
    folders: Folders,
}

/// One rank's WASI state.
pub struct Wasi {
    context: WasiP1Ctx,
    stdin: Option<Reader>,
}

impl Environment {
    pub fn new(
        args: Vec<String>,
        env: Vec<(String, String)>,
        grants: &[Grant],
    ) -> Result<Self, Error> {
        Ok(Self { args, env, folders: Folders::open(grants)? })
    }

    pub fn context(&self, rank: u32, output: &Arc<Output>, stdin: Option<Input>) -> Wasi {
        let mut builder = WasiCtxBuilder::new();
        builder.args(&self.args).envs(&self.env);
        builder.stdout(Writer::new(output, rank, Stream::Stdout));
        builder.stderr(Writer::new(output, rank, Stream::Stderr));
        let stdin = stdin.map(|input| Reader::new(output, rank, input));
        if let Some(stdin) = &stdin {
            builder.stdin(stdin.clone());
        }
        let mut context = builder.build_p1();
        *context.ctx().ctx.filesystem() = self.folders.for_a_rank();
        Wasi { context, stdin }
    }
}

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    p1::add_to_linker_async(linker, |rank| &mut rank.wasi.context)?;
    linker.allow_shadowing(true);
    // Wasmtime's own refuses a status past 125, and `return -1` is common.
    linker.func_wrap(WASI, "proc_exit", |status: i32| -> Result<()> {
        Err(wasmtime::Error::new(Unwind::from(Cause::Exit(status))))
    })?;
    linker.func_wrap_async(WASI, "sched_yield", |caller, ()| {
        let should_yield = caller.data().state.executor.has_other_work();
        let rank = caller.data();
        let seeded = rank.state.schedule.map(|_| (rank.state.clone(), rank.slot()));
        Box::new(async move {
            if let Some((state, slot)) = seeded {
                schedule::pause(&state, slot, 0).await;
            } else if should_yield {
                yield_now().await;
            }
            0
        })
    })?;
    poll::add_to(linker)?;
    seeded::add_to(linker)?;
    transfers::add_to(linker)?;
    files::add_to(linker)
}

/// Borrows both the guest's memory and the rank's state, as a WASI function needs.
fn split<'a>(caller: &'a mut Caller<'_, Rank>) -> Result<(GuestMemory<'a>, &'a mut Rank)> {
    let memory = caller.get_export("memory").and_then(|export| export.into_memory());
    let memory = memory.ok_or_else(|| wasmtime::format_err!("the module exports no memory"))?;
    let fuel = caller.as_context_mut().hostcall_fuel();
    let (bytes, rank) = memory.data_and_store_mut(caller);
    rank.wasi.context.set_hostcall_fuel(fuel);
    Ok((GuestMemory::Unshared(bytes), rank))
}

/// The `errno` for the guest, unless the error is a trap.
fn errno(result: Result<(), WasiError>) -> Result<i32> {
    result.map_or_else(WasiError::downcast, |()| Ok(Errno::Success)).map(|errno| errno as i32)
}

#[cfg(test)]
mod tests {
    use rmpi_loader::validate::signature;

    #[test]
    fn the_wasi_table_agrees_with_wasmtime() {
        let engine = wasmtime::Engine::default();
        let mut linker = wasmtime::Linker::new(&engine);
        wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
        let mut store =
            wasmtime::Store::new(&engine, wasmtime_wasi::WasiCtxBuilder::new().build_p1());
        let functions: Vec<_> = linker.iter(&mut store).collect();
        assert_eq!(functions.len(), rmpi_loader::validate::wasi_functions().count());
        for (module, name, function) in functions {
            let (ours, theirs) =
                (signature(module, name).unwrap(), function.into_func().unwrap().ty(&store));
            let ours: Vec<_> =
                ours.params().iter().chain(ours.results()).map(ToString::to_string).collect();
            let theirs: Vec<_> =
                theirs.params().chain(theirs.results()).map(|value| value.to_string()).collect();
            assert_eq!(ours, theirs, "{name}");
        }
    }
}
