//! WASI preview 1: wasmtime's, but with our own streams, reads, writes, sleeps and clocks, and with
//! notices of refused paths. `system` adds what an LP64 rank needs besides.
//!
//! File calls block the worker, so no Tokio runtime is ever started.

mod changes;
mod files;
mod folders;
mod lending;
mod links;
mod locks;
mod open_files;
mod poll;
mod reserve;
mod seeded;
mod stdio;
mod system;
mod transfers;

use std::sync::Arc;

use futures_lite::future::yield_now;
use rmpi_engine::DataModel;
use rmpi_loader::validate::WASI;
use wasmtime::{AsContextMut, Caller, Extern, Linker, Result};
use wasmtime_wasi::p1::types::{Errno, Error as WasiError};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{WasiCtxBuilder, WasiView};
use wiggle::{GuestMemory, GuestPtr};

use self::folders::Folders;
use self::lending::with_files;
use self::locks::Locks;
use self::open_files::OpenFiles;
pub use self::stdio::Reader;
use self::stdio::Writer;
use super::ending::Unwind;
use super::private_tmp::PrivateTmp;
use super::rank::Rank;
use super::schedule;
use crate::input::Input;
use crate::output::Output;
use crate::{Cause, Error, Grant, Stream};

const LONGEST_PATH: u32 = 4096;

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
    files: OpenFiles,
    locks: Locks,
}

impl Wasi {
    pub fn stdin(&self) -> Option<Reader> {
        self.stdin.clone()
    }

    /// For a rank that has ended. Its files stay open until the job ends.
    pub fn release_locks(&mut self) {
        self.locks = Locks::default();
    }
}

impl Rank {
    fn folders(&self) -> &Folders {
        &self.state.app(self.slot()).environment.folders
    }
}

impl Environment {
    pub fn new(
        args: Vec<String>,
        env: Vec<(String, String)>,
        grants: &[Grant],
        data_model: DataModel,
        tmp: &PrivateTmp,
    ) -> Result<Self, Error> {
        Ok(Self { args, env, folders: Folders::open(grants, data_model, tmp)? })
    }

    /// Sets a variable unless the user has.
    pub fn add_default(&mut self, variable: Option<(String, String)>) {
        let is_unset = |(name, _): &(String, String)| self.env.iter().all(|it| it.0 != *name);
        let variable = variable.filter(is_unset);
        self.env.extend(variable);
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
        Wasi { context, stdin, files: OpenFiles::default(), locks: Locks::default() }
    }

    /// What a thread has for itself. It borrows the rank's [`context`](Self::context) for files.
    pub fn context_without_files(&self, stdin: Option<Reader>) -> Wasi {
        let context = WasiCtxBuilder::new().args(&self.args).envs(&self.env).build_p1();
        Wasi { context, stdin, files: OpenFiles::default(), locks: Locks::default() }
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
        let seeded = rank.state.schedule.map(|_| schedule::pause(rank, 0));
        Box::new(async move {
            if let Some(pause) = seeded {
                pause.await?;
            } else if should_yield {
                yield_now().await;
            }
            Ok(0)
        })
    })?;
    lending::add_to(linker)?;
    poll::add_to(linker)?;
    seeded::add_to(linker)?;
    transfers::add_to(linker)?;
    open_files::add_to(linker)?;
    system::add_to(linker)?;
    files::add_to(linker)
}

/// Borrows both the guest's memory and the rank's state, as a WASI function needs.
fn split<'a>(caller: &'a mut Caller<'_, Rank>) -> Result<(GuestMemory<'a>, &'a mut Rank)> {
    let fuel = caller.as_context_mut().hostcall_fuel();
    caller.data_mut().wasi.context.set_hostcall_fuel(fuel);
    match caller.get_export("memory") {
        Some(Extern::Memory(memory)) => {
            let (bytes, rank) = memory.data_and_store_mut(caller);
            Ok((GuestMemory::Unshared(bytes), rank))
        }
        Some(Extern::SharedMemory(memory)) => {
            // SAFETY: the caller's instance keeps the memory, which never shrinks or moves.
            let bytes = unsafe { &*std::ptr::from_ref(memory.data()) };
            Ok((GuestMemory::Shared(bytes), caller.data_mut()))
        }
        _ => Err(wasmtime::format_err!("the module exports no memory")),
    }
}

/// A path in the guest's memory, or nothing if it lies outside.
fn text(memory: &GuestMemory, address: i32, len: i32) -> String {
    let bytes = memory.as_cow(GuestPtr::new((address as u32, (len as u32).min(LONGEST_PATH))));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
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
