//! Instruments a module, so that reports can name the source line of any MPI call.
//!
//! Before each call into MPI, the program stores that call's [`Site`] at a fixed address, where the
//! engine reads it. One store is far cheaper than a backtrace.

use std::collections::{BTreeMap, HashMap, HashSet};

use rmpi_engine::DataModel;
use rmpi_engine::debug::{SITE_ADDRESS, Site};
use wasm_encoder::{InstructionSink, MemArg, Module, RawSection, SectionId};
use wasmparser::{ElementItems, Operator, Parser, Payload, Result, TypeRef};

use super::adapters::Adapters;
use super::lower::{Layout, lower};
use super::splice::{self, Offsets, splice};
use super::symbols::Names;
use super::{meter, polling};
use crate::threads;
use crate::validate::ModuleInfo;
use crate::{Flaw, Frame, Variant};

/// Part of the key for cached machine code. Change it whenever [`instrument`] gives other output.
pub const INSTRUMENTATION_VERSION: &str = "marks 18";

/// An instrumented module, without its custom sections.
#[derive(Default)]
pub(super) struct Instrumented {
    pub bytes: Vec<u8>,
    /// Where the contents of the code section start, before any lowering.
    code: usize,
    offsets: Offsets,
    /// For a module with a 64-bit memory.
    pub lowered: Option<Layout>,
    /// For a module with a shared memory.
    pub threaded: Option<splice::Layout>,
    metered: Option<splice::Layout>,
    /// For a module with a shared memory: the index of the global [`SITE_OFFSET`](threads::SITE_OFFSET).
    site_offset: Option<u32>,
    /// For each call site, the index of the caller and, unless the call is indirect, of the callee.
    pub sites: BTreeMap<Site, (u32, Option<u32>)>,
}

/// The module that the ranks run: instrumented, and with a 32-bit memory.
pub fn instrument(module: &[u8]) -> Result<Vec<u8>, Flaw> {
    instrument_with(module, Variant::default())
}

/// The same for a job that needs this variant.
pub fn instrument_with(module: &[u8], variant: Variant) -> Result<Vec<u8>, Flaw> {
    Instrumented::new(module, &Names::read(module), variant).map(|it| it.bytes)
}

/// The same with branch hints after the code, where a browser would not read them.
pub fn instrument_for_wasmtime(module: &[u8], variant: Variant) -> Result<Vec<u8>, Flaw> {
    let names = Names::read(module);
    let Instrumented { mut bytes, threaded, metered, .. } =
        Instrumented::new(module, &names, variant)?;
    // Those two passes give the functions other numbers.
    if threaded.is_none() && metered.is_none() {
        crate::hints::append(&mut bytes, &names)?;
    }
    Ok(bytes)
}

impl Instrumented {
    pub fn new(module: &[u8], names: &Names, variant: Variant) -> Result<Self, Flaw> {
        let info = crate::validate::check(module)?;
        let mut new = Self::unlowered(module, names, info)?;
        if info.data_model == DataModel::Lp64 {
            let lowered = lower(&new.bytes, info, new.site_offset, variant.is_metered)?;
            (new.bytes, new.lowered) = (lowered.bytes, Some(lowered.layout));
        }
        if info.has_threads {
            let (bytes, layout) = threads::prepare(&new.bytes, variant)?;
            (new.bytes, new.threaded) = (bytes, Some(layout));
        }
        if variant.is_metered {
            let (bytes, layout) = meter::prepare(&new.bytes)?;
            (new.bytes, new.metered) = (bytes, Some(layout));
        }
        Ok(new)
    }

    /// A call on a rank's stack as it would be without metering and threads, unless those added it.
    pub fn before_rewriting(&self, call: (u32, u32)) -> Option<(u32, u32)> {
        self.metered.iter().chain(&self.threaded).try_fold(call, |call, layout| layout.given(call))
    }

    /// The same for an offset in one of the module's own functions.
    pub fn offset_before_rewriting(&self, offset: u32) -> u32 {
        self.metered.iter().chain(&self.threaded).fold(offset, |it, layout| layout.given_offset(it))
    }

    /// The address that the original module's DWARF has for the offset of such a call.
    pub fn address(&self, offset: u32) -> u32 {
        let place = match &self.lowered {
            Some(layout) => layout.offsets.original((offset as usize).saturating_sub(layout.code)),
            None => (offset as usize).saturating_sub(self.code),
        };
        self.offsets.original(place) as u32
    }

    fn unlowered(module: &[u8], names: &Names, info: ModuleInfo) -> Result<Self> {
        let (mut instrumented, mut new, mut callees) =
            (Self::default(), Module::new(), Callees::default());
        let mut adapters = Adapters::default();
        instrumented.site_offset = info.has_threads.then_some(0);
        for payload in Parser::new(0).parse_all(module) {
            let payload = payload?;
            callees.scan(&payload, names)?;
            adapters.scan(&payload)?;
            if let Payload::GlobalSection(globals) = &payload {
                instrumented.site_offset = info.has_threads.then(|| globals.count());
            }
            let Some((id, range)) =
                payload.as_section().filter(|(id, _)| *id != SectionId::Custom as u8)
            else {
                continue;
            };
            if id != SectionId::Code as u8 {
                new.section(&RawSection { id, data: &module[range] });
                continue;
            }
            let mut polling_loops = HashMap::new();
            if info.can_store_sites && info.data_model == DataModel::Lp64 && !info.has_threads {
                polling_loops = polling::loops(&module[range.clone()], names)?;
            }
            let polls: HashSet<_> = polling_loops.values().collect();
            let (code, offsets) = splice(&module[range], |body, operator, place| {
                let function = callees.imports + body;
                if let (Operator::Loop { .. }, Some(&poll)) =
                    (operator, polling_loops.get(&place.start))
                {
                    return Some((
                        place.start,
                        store(Site::new(poll as u32, true), info.data_model, None),
                    ));
                }
                if let Some(code) = adapters.code_for(function, operator, names) {
                    return Some((place.start, code));
                }
                let (callee, role) =
                    callees.mpi_callee(operator).filter(|_| info.can_store_sites)?;
                // In Rust, the program's code may be inlined into the library's and the other way round.
                let frames = names.frames(function, place.start as u32);
                // The C library calls `malloc` too, on behalf of the line that has called it.
                let needs_line = role == Role::Sanitized;
                let is_own = |it: &Frame| it.is_user_code() && (it.file.is_some() || !needs_line);
                frames.iter().any(is_own).then(|| {
                    let site = Site::new(place.start as u32, role == Role::CApi);
                    instrumented.sites.insert(site, (function, callee));
                    if polls.contains(&place.start) {
                        return (place.start, store_in_polling_loop(site));
                    }
                    (place.start, store(site, info.data_model, instrumented.site_offset))
                })
            })?;
            new.section(&RawSection { id, data: &code });
            (instrumented.code, instrumented.offsets) =
                (new.as_slice().len() - code.len(), offsets);
        }
        Ok(Self { bytes: new.finish(), ..instrumented })
    }
}

const SITE_WORD: MemArg = MemArg { offset: SITE_ADDRESS as u64, align: 2, memory_index: 0 };

/// The site is also stored before the loop. An engine that observes the rank clears the word at each
/// call, so it is 0 in every round but the first.
fn store_in_polling_loop(site: Site) -> Vec<u8> {
    let mut code = Vec::new();
    let mut sink = InstructionSink::new(&mut code);
    sink.i64_const(0).i64_const(0).i32_load(SITE_WORD).i32_eqz();
    sink.i32_const(Site::REPEATED as i32).i32_mul().i32_const(site.0 as i32).i32_or();
    sink.i32_store(SITE_WORD);
    code
}

fn store(site: Site, model: DataModel, site_offset: Option<u32>) -> Vec<u8> {
    let mut code = Vec::new();
    let mut sink = InstructionSink::new(&mut code);
    match (model, site_offset) {
        (DataModel::Ilp32, None) => sink.i32_const(0),
        (DataModel::Ilp32, Some(global)) => sink.global_get(global),
        // The lowering adds the thread's offset.
        (DataModel::Lp64, _) => sink.i64_const(0),
    };
    sink.i32_const(site.0 as i32).i32_store(SITE_WORD);
    code
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Other,
    /// An import, or a function of the Rust SDK. It may be only one step of an MPI operation.
    Internal,
    /// A function of `mpi.h` or `shmem.h`, so that the call is exactly one MPI operation.
    CApi,
    /// A function whose caller a sanitizer's report may name.
    Sanitized,
}

/// The starts of their names. The second kind counts only in a module with the address sanitizer.
const SANITIZER_CHECKS: [&str; 4] =
    ["__asan_report_", "__asan_mem", "__asan_alloca_poison", "__ubsan_handle_"];
const ALLOCATORS: [&str; 14] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
    "strdup",
    "strndup",
    "getline",
    "getdelim",
    "asprintf",
    "operator new",
    "operator delete",
];

/// Which calls lead into MPI.
#[derive(Default)]
struct Callees {
    imports: u32,
    /// Each function's role, and for one that the module defines its type.
    functions: Vec<(Role, u32)>,
    /// The types of the MPI functions whose addresses are taken.
    address_taken: HashSet<u32>,
    has_address_sanitizer: bool,
}

impl Callees {
    fn is_sanitized(&self, name: &str) -> bool {
        let allocators = ALLOCATORS.iter().filter(|_| self.has_address_sanitizer);
        SANITIZER_CHECKS.iter().chain(allocators).any(|start| name.starts_with(start))
    }

    fn scan(&mut self, payload: &Payload, names: &Names) -> Result<()> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    let wasmparser::Import { module, name, ty: TypeRef::Func(_) } = import? else {
                        continue;
                    };
                    self.has_address_sanitizer |=
                        name == "enable" && module.contains("/sanitizer@");
                    let serves_libc =
                        module.contains("/threads@") || module.contains("/sanitizer@");
                    let is_mpi = module.starts_with("rmpi:mpi/") && !serves_libc;
                    self.functions.push((if is_mpi { Role::Internal } else { Role::Other }, 0));
                }
                self.imports = self.functions.len() as u32;
            }
            Payload::FunctionSection(types) => {
                for (index, kind) in (self.imports..).zip(types.clone()) {
                    let role = match Frame::named(names.of(index)) {
                        frame if frame.is_c_call() => Role::CApi,
                        // The C library calls these in the middle of MPI calls.
                        frame if frame.serves_libc() => Role::Other,
                        frame if frame.is_mpi() || frame.throws() => Role::Internal,
                        frame if self.is_sanitized(&frame.function) => Role::Sanitized,
                        _ => Role::Other,
                    };
                    self.functions.push((role, kind?));
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments.clone() {
                    let ElementItems::Functions(functions) = segment?.items else { continue };
                    for function in functions {
                        if let Some(&(Role::CApi, kind)) = self.functions.get(function? as usize) {
                            self.address_taken.insert(kind);
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// If the instruction may call MPI or a sanitizer: the callee, unless the call is indirect, and
    /// its role.
    fn mpi_callee(&self, operator: &Operator) -> Option<(Option<u32>, Role)> {
        match *operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                let (role, _) = *self.functions.get(function_index as usize)?;
                (role != Role::Other).then_some((Some(function_index), role))
            }
            Operator::CallIndirect { type_index, .. } => {
                self.address_taken.contains(&type_index).then_some((None, Role::CApi))
            }
            _ => None,
        }
    }
}
