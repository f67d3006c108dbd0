//! Compiles a program, or takes it from the cache, and links it to the host's functions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::sync::Mutex;

use rmpi_common::code::{self, MOST_CALLS};
use wasmtime::{Config, Engine, InstancePre, Linker, Module, WasmBacktraceDetails};

use super::rank::Rank;
use super::{imports, wasi};
use crate::{Error, Flaw, Program};

/// For the guest's calls. Its variables that have addresses are on another stack, in its memory.
const GUEST_STACK: usize = 8 << 20;
/// For the host's functions, which run on the same fiber.
const HOST_STACK: usize = 1 << 20;

/// A program's machine code, without and with the checks that can interrupt it.
#[derive(Default)]
pub struct Code([Mutex<Option<InstancePre<Rank>>>; 2]);

impl Code {
    pub fn prepare(program: &Program) -> Result<(), Error> {
        Self::of(program, false).map(drop)
    }

    pub(super) fn of(program: &Program, interruptible: bool) -> Result<InstancePre<Rank>, Error> {
        let mut kept = program.code.0[usize::from(interruptible)].lock().unwrap();
        if let Some(code) = &*kept {
            return Ok(code.clone());
        }
        let engine =
            engine(interruptible).map_err(|error| Error::Unsupported(format!("{error:#}")))?;
        let code = compile(&engine, program).and_then(|module| link(&module)).map_err(|error| {
            Error::Unfit {
                name: program.name.clone(),
                flaw: Flaw::Invalid(error.root_cause().to_string()),
            }
        })?;
        Ok(kept.insert(code).clone())
    }
}

fn engine(interruptible: bool) -> wasmtime::Result<Engine> {
    Engine::new(
        Config::new()
            .epoch_interruption(interruptible)
            // Peers hold pointers into a rank's memory.
            .memory_may_move(false)
            .max_wasm_stack(GUEST_STACK)
            .async_stack_size(GUEST_STACK + HOST_STACK)
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .wasm_backtrace_max_frames(NonZeroUsize::new(MOST_CALLS)),
    )
}

fn compile(engine: &Engine, program: &Program) -> wasmtime::Result<Module> {
    let Some(cache) = &program.cache else { return compile_marked(engine, program) };
    let mut compatibility = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    let key = blake3::Hasher::new()
        .update(&compatibility.finish().to_le_bytes())
        .update(code::MARKING.as_bytes())
        .update(&program.bytes)
        .finalize();

    // SAFETY: the cache returns only what `put` was given below, which wasmtime made.
    let cached = cache.get(&key).map(|code| unsafe { Module::deserialize(engine, code) });
    if let Some(Ok(module)) = cached {
        return Ok(module);
    }
    let module = compile_marked(engine, program)?;
    // A cache that cannot be written costs the next run time, and nothing else.
    cache.put(&key, &module.serialize()?).ok();
    Ok(module)
}

fn compile_marked(engine: &Engine, program: &Program) -> wasmtime::Result<Module> {
    let compiled =
        code::mark(&program.bytes).map_err(Into::into).and_then(|it| Module::new(engine, it));
    // The offset in the message should be one in the user's file.
    compiled.map_err(|error| Module::validate(engine, &program.bytes).err().unwrap_or(error))
}

fn link(module: &Module) -> wasmtime::Result<InstancePre<Rank>> {
    let mut linker = Linker::new(module.engine());
    imports::add_to(&mut linker)?;
    wasi::add_to(&mut linker)?;
    linker.instantiate_pre(module)
}
