//! Compiles a program, or takes it from the cache, and links it to the host's functions.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use rmpi_loader::Variant;
use rmpi_loader::{INSTRUMENTATION_VERSION, MAX_FRAMES, instrument_for_wasmtime};
use wasmtime::{Config, Engine, InstancePre, Linker, Module, WasmBacktraceDetails};

use super::rank::Rank;
use super::{dense, imports, threads, wasi};
use crate::{Error, Flaw, Program};

/// The bounds on a fiber's stack for the guest's calls. Within them it is as large as the guest's
/// other stack, in linear memory, which holds the variables that have addresses.
const GUEST_STACK: (usize, usize) = (8 << 20, 1 << 30);
/// The address space reserved for exceptions in flight. Their heap moves if it needs more.
const EXCEPTION_HEAP: u64 = 1 << 20;
/// For the host's functions, which run on the same fiber.
const HOST_STACK: usize = 1 << 20;

/// A program's machine code, in each form that a job has needed.
#[derive(Default)]
pub struct Code(Mutex<HashMap<Form, Linked>>);

/// How a job needs its code compiled.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// Whether it has the epoch checks that can interrupt it. Those slow vector loops by a quarter or
    /// more, so a job gets them only if it must be able to stop any loop.
    pub interruptible: bool,
    /// Whether it can stop at any instruction and show its locals, which makes it many times slower.
    pub is_debugged: bool,
    /// Whether its ranks have the layout of [`dense`].
    pub is_dense: bool,
    pub variant: Variant,
}

/// Machine code and its imports.
#[derive(Clone)]
pub(super) enum Linked {
    /// Bound in two ways: for nodes with more ranks than cores, and for those where each rank has a
    /// worker to itself.
    Unthreaded { oversubscribed: InstancePre<Rank>, dedicated: InstancePre<Rank> },
    /// Not bound yet, since it also imports its rank's memory.
    Threaded { module: Module, linker: Arc<Linker<Rank>> },
}

impl Linked {
    pub fn engine(&self) -> &Engine {
        match self {
            Self::Unthreaded { dedicated, .. } => dedicated.module().engine(),
            Self::Threaded { module, .. } => module.engine(),
        }
    }
}

impl Code {
    pub fn prepare(program: &Program, variant: Variant) -> Result<(), Error> {
        Self::of(program, Form { variant, ..Form::default() }).map(drop)
    }

    pub(super) fn of(program: &Program, mut form: Form) -> Result<Linked, Error> {
        let (info, mut kept) = (program.module.info, program.code.0.lock().unwrap());
        if !info.has_threads {
            form.variant = Variant { is_metered: form.variant.is_metered, ..Variant::default() };
        }
        // Wasmtime makes a shared memory itself.
        form.is_dense &= !info.has_threads;
        if let Some(code) = kept.get(&form) {
            return Ok(code.clone());
        }
        let shares_memory = info.has_threads && !form.variant.is_unshared;
        let engine = engine(form, shares_memory, info.stack as usize)
            .map_err(|error| Error::Unsupported(format!("{error:#}")))?;
        let code = compile(&engine, program, form.variant)
            .and_then(|module| link(module, info.has_threads))
            .map_err(|error| {
                let invalid =
                    |error: wasmtime::Error| Flaw::Invalid(error.root_cause().to_string());
                Error::Unfit {
                    name: program.module.name.clone(),
                    flaw: error.downcast().unwrap_or_else(invalid),
                }
            })?;
        Ok(kept.entry(form).or_insert(code).clone())
    }
}

fn engine(form: Form, shares_memory: bool, stack: usize) -> wasmtime::Result<Engine> {
    let stack = stack.clamp(GUEST_STACK.0, GUEST_STACK.1);
    let mut config = Config::new();
    config
        .epoch_interruption(form.interruptible)
        .guest_debug(form.is_debugged)
        .shared_memory(shares_memory)
        // Peers hold addresses in a rank's memory, so it must never move.
        .memory_may_move(false)
        // For `setjmp` and C++.
        .wasm_exceptions(true)
        .wasm_gc(false)
        .wasm_branch_hinting(true)
        .gc_heap_may_move(true)
        .gc_heap_reservation(EXCEPTION_HEAP)
        .gc_heap_reservation_for_growth(EXCEPTION_HEAP)
        .gc_heap_guard_size(64 << 10)
        .max_wasm_stack(stack)
        .async_stack_size(stack + HOST_STACK)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES));
    if form.is_dense {
        dense::configure(&mut config, stack + HOST_STACK);
    }
    Engine::new(&config)
}

fn compile(engine: &Engine, program: &Program, variant: Variant) -> wasmtime::Result<Module> {
    let Some(cache) = &program.cache else { return compile_marked(engine, program, variant) };
    let mut compatibility = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    variant.hash(&mut compatibility);
    let key = blake3::Hasher::new()
        .update(&compatibility.finish().to_le_bytes())
        .update(INSTRUMENTATION_VERSION.as_bytes())
        .update(&program.module.code)
        .finalize();

    // SAFETY: the cache returns only what `put` was given below, which wasmtime made.
    let cached = cache.get(&key).map(|code| unsafe { Module::deserialize(engine, code) });
    if let Some(Ok(module)) = cached {
        return Ok(module);
    }
    let module = compile_marked(engine, program, variant)?;
    // A cache that cannot be written costs the next run time, and nothing else.
    cache.put(&key, &module.serialize()?).ok();
    Ok(module)
}

fn compile_marked(
    engine: &Engine,
    program: &Program,
    variant: Variant,
) -> wasmtime::Result<Module> {
    let compiled = instrument_for_wasmtime(&program.module.code, variant)
        .map_err(Into::into)
        .and_then(|it| Module::new(engine, it));
    // The offset in the message should be one in the user's file.
    compiled.map_err(|error| Module::validate(engine, &program.module.code).err().unwrap_or(error))
}

fn link(module: Module, has_threads: bool) -> wasmtime::Result<Linked> {
    let mut linker = Linker::new(module.engine());
    wasi::add_to(&mut linker)?;
    if has_threads {
        threads::add_to(&mut linker)?;
        return Ok(Linked::Threaded { module, linker: linker.into() });
    }
    imports::add_to(&mut linker)?;
    let oversubscribed = linker.instantiate_pre(&module)?;
    imports::shadow_for_dedicated_workers(&mut linker)?;
    Ok(Linked::Unthreaded { oversubscribed, dedicated: linker.instantiate_pre(&module)? })
}
