//! Checks that a file is a module that can be a rank, before any runtime sees it.
//!
//! Function bodies are not read. The runtime validates them as it compiles.

use rmpi_engine::DataModel;
use rmpi_engine::debug::SITE_ADDRESS;
use rmpi_engine::imports::{ALL, CoreType};
use serde::{Deserialize, Serialize};
use wasmparser::{
    BinaryReaderError, Data, DataKind, Encoding, ExternalKind, FuncType, Import, MemoryType,
    Operator, Parser, Payload, TypeRef, ValType,
};

use crate::Escaped;
use crate::constants::Constants;
use crate::stack::STACK_POINTER;

/// The module from which guests import WASI preview 1.
pub const WASI: &str = "wasi_snapshot_preview1";

/// The module from which an LP64 guest's C library imports what WASI lacks.
pub const SYSTEM: &str = "rmpi:system@0.1.0";

/// The import of wasi-threads, which stands for `threads.spawn`.
pub(crate) const WASI_THREAD_SPAWN: (&str, &str) = ("wasi", "thread-spawn");

/// The most bytes that a module may have.
pub const MAX_MODULE_BYTES: u64 = 1 << 30;

/// The most entries that a rank's table of functions may have.
pub const TABLE_LIMIT: u64 = 1 << 20;

/// The most pages that a rank's memory may have, which make 4 GiB.
pub(crate) const MAX_PAGES: u64 = 1 << 16;

/// The names, parameters and results of WASI's functions, from `build.rs`.
const WASI_FUNCTIONS: &[(&str, &[ValType], &[ValType])] =
    include!(concat!(env!("OUT_DIR"), "/wasi_functions.rs"));

const REBUILD: &str =
    "Build it with `rmpi-wasm cc`, `rmpi-wasm c++` or `cargo build --target wasm32-wasip1`.";

/// Why a file cannot be a rank. Each message is written to follow the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Flaw {
    #[error("is a native executable, not WebAssembly\n{REBUILD}")]
    Native,

    #[error("is not a WebAssembly module\n{REBUILD}")]
    NotWasm,

    #[error(
        "is a WebAssembly component, and a rank is a core module\nBuild it for wasm32-wasip1, not wasm32-wasip2."
    )]
    Component,

    #[error("is an object file\nLink it first: `rmpi-wasm cc -o app.wasm app.o`.")]
    Object,

    #[error("is a Python script, and no interpreter was given for it")]
    NoInterpreter,

    #[error("is larger than 1 GiB, the limit for a module")]
    TooLarge,

    #[error("is damaged, or uses a feature of WebAssembly that is not supported: {}\n{REBUILD}", Escaped(.0))]
    Invalid(String),

    #[error(
        "imports `{}` from `{}`, which is neither WASI preview 1 nor this version's rmpi:mpi\n{REBUILD}",
        Escaped(name),
        Escaped(module)
    )]
    UnknownImport { module: String, name: String },

    #[error("imports `{name}` from `{module}` as {found}, but its type is {expected}\n{REBUILD}")]
    MistypedImport { module: String, name: String, found: String, expected: String },

    #[error(
        "does not export a function `_start` without parameters or results, so it is not a program with a `main`\n{REBUILD}"
    )]
    NoStart,

    #[error("does not export its memory as `memory`\n{REBUILD}")]
    NoMemory,

    #[error("needs {0}, which a rank cannot have\n{REBUILD}")]
    Needs(&'static str),

    #[error(
        "starts with more than 4 GiB of memory, the limit for a rank\nMake its global arrays or its stack smaller."
    )]
    TooMuchMemory,

    #[error(
        "has data in the first 64 KiB of its 64-bit memory, where a null pointer must trap\n{REBUILD}"
    )]
    DataAtNull,

    #[error(
        "has too many {0} to run with a 64-bit or a shared memory\nSplit its largest functions."
    )]
    TooMany(&'static str),
}

impl From<BinaryReaderError> for Flaw {
    fn from(error: BinaryReaderError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// What a host needs to know of a module that has passed [`check`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ModuleInfo {
    /// The size of its memory at the start, in bytes.
    pub initial_memory: u64,
    /// The size of the stack in that memory, if `cc` has linked it, and else 0.
    pub stack: u64,
    /// For [`Settings::never_cancels`](rmpi_engine::Settings::never_cancels).
    pub never_cancels: bool,
    /// Whether it can throw, as C++ and `setjmp` do.
    pub has_exceptions: bool,
    /// Whether it can open ports, use names or spawn, so that even a job of one node needs an agent.
    pub is_dynamic: bool,
    /// For [`Settings::stores_sites`](rmpi_engine::Settings::stores_sites): whether it has function
    /// names, and no data at the address where call sites are stored.
    pub can_store_sites: bool,
    /// For [`Settings::data_model`](rmpi_engine::Settings::data_model): LP64 if its memory has
    /// 64-bit addresses.
    pub data_model: DataModel,
    /// For [`Settings::has_threads`](rmpi_engine::Settings::has_threads): whether its memory is shared.
    pub has_threads: bool,
}

/// Finds the first reason why `bytes` cannot be a rank.
pub fn check(bytes: &[u8]) -> Result<ModuleInfo, Flaw> {
    const ELF_PE_AND_MACH_O: [&[u8]; 4] =
        [b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
    if ELF_PE_AND_MACH_O.iter().any(|magic| bytes.starts_with(magic)) {
        return Err(Flaw::Native);
    }
    if !bytes.starts_with(b"\0asm") {
        return Err(Flaw::NotWasm);
    }
    if bytes.len() as u64 > MAX_MODULE_BYTES {
        return Err(Flaw::TooLarge);
    }
    if crate::python::is_script(bytes) {
        return Err(Flaw::NoInterpreter);
    }
    let sections = Sections::read(bytes)?;
    sections.imports.iter().try_for_each(|import| sections.check_import(import))?;
    sections.check_start()?;
    sections.check_memory()
}

#[derive(Default)]
struct Sections<'a> {
    types: Vec<FuncType>,
    /// All but that of a shared 32-bit memory, which is how wasi-threads has it.
    imports: Vec<Import<'a>>,
    /// The types of the functions that the module defines.
    functions: Vec<u32>,
    tables: Vec<u64>,
    memories: Vec<MemoryType>,
    start: Option<u32>,
    exports_memory: bool,
    /// What each global starts as, if that is a 32-bit constant.
    globals: Vec<u32>,
    constants: Constants,
    stack_pointer: Option<u32>,
    has_tags: bool,
    has_names: bool,
    has_active_data: bool,
    has_low_data: bool,
}

impl<'a> Sections<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, Flaw> {
        let mut found = Self::default();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { encoding: Encoding::Component, .. } => {
                    return Err(Flaw::Component);
                }
                Payload::CustomSection(section)
                    if section.name() == "linking" && found.start.is_none() =>
                {
                    return Err(Flaw::Object);
                }
                Payload::CustomSection(section) => found.has_names |= section.name() == "name",
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        found.has_active_data |= matches!(segment.kind, DataKind::Active { .. });
                        found.has_low_data |= found.lies_low(&segment)?;
                    }
                }
                Payload::TypeSection(types) => {
                    found.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        match import.ty {
                            TypeRef::Memory(it) if it.shared && !it.memory64 => {
                                found.memories.push(it)
                            }
                            _ => found.imports.push(import),
                        }
                    }
                }
                Payload::FunctionSection(types) => {
                    found.functions = types.into_iter().collect::<Result<_, _>>()?
                }
                Payload::MemorySection(memories) => {
                    found.memories.extend(memories.into_iter().collect::<Result<Vec<_>, _>>()?)
                }
                Payload::TableSection(tables) => {
                    found.tables = tables
                        .into_iter()
                        .map(|table| table.map(|it| it.ty.initial))
                        .collect::<Result<_, _>>()?;
                }
                Payload::TagSection(tags) => found.has_tags = tags.count() > 0,
                Payload::GlobalSection(globals) => {
                    found.constants = Constants::read(globals.clone())?;
                    for global in globals {
                        let start = global?.init_expr.get_operators_reader().read()?;
                        found.globals.push(match start {
                            Operator::I32Const { value } => value as u32,
                            _ => 0,
                        });
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        match (export.name, export.kind) {
                            ("_start", ExternalKind::Func) => found.start = Some(export.index),
                            ("memory", ExternalKind::Memory) => found.exports_memory = true,
                            (STACK_POINTER, ExternalKind::Global) => {
                                found.stack_pointer = Some(export.index)
                            }
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(found)
    }

    fn has_threads(&self) -> bool {
        self.memories.first().is_some_and(|memory| memory.shared)
    }

    fn data_model(&self) -> DataModel {
        let is_64 = self.memories.first().is_some_and(|memory| memory.memory64);
        if is_64 { DataModel::Lp64 } else { DataModel::Ilp32 }
    }

    /// Whether a segment may cover the call site's word or, in a 64-bit memory, the null region.
    fn lies_low(&self, segment: &Data) -> Result<bool, Flaw> {
        let DataKind::Active { offset_expr, .. } = &segment.kind else { return Ok(false) };
        Ok(match self.data_model() {
            DataModel::Ilp32 => {
                let start = offset_expr.get_operators_reader().read()?;
                !matches!(start, Operator::I32Const { value } if value as u32 >= SITE_ADDRESS + 4)
            }
            model @ DataModel::Lp64 => {
                let start = self.constants.evaluate(offset_expr);
                !segment.data.is_empty()
                    && start.is_some_and(|it| it < u64::from(model.null_region()))
            }
        })
    }

    /// The first value of the exported stack pointer.
    fn stack_top(&self) -> Option<u64> {
        let global = self.stack_pointer?;
        match self.data_model() {
            DataModel::Ilp32 => self.globals.get(global as usize).map(|&top| top.into()),
            DataModel::Lp64 => self.constants.global(global),
        }
    }

    fn check_import(&self, import: &Import) -> Result<(), Flaw> {
        if (import.module, import.name) == WASI_THREAD_SPAWN && !self.has_threads() {
            return Err(Flaw::Needs("threads without a shared memory"));
        }
        let (module, name) = (import.module.to_owned(), import.name.to_owned());
        let Some(expected) = signature(&module, &name) else {
            return Err(Flaw::UnknownImport { module, name });
        };
        let found = match import.ty {
            TypeRef::Func(index) => self.types.get(index as usize),
            _ => None,
        };
        if found == Some(&expected) {
            return Ok(());
        }
        let found = found.map_or("something other than a function".into(), FuncType::to_string);
        Err(Flaw::MistypedImport { module, name, found, expected: expected.to_string() })
    }

    fn check_start(&self) -> Result<(), Flaw> {
        // All imports are functions by now, and come first in the numbering.
        let defined = self.start.and_then(|index| (index as usize).checked_sub(self.imports.len()));
        let start = defined.and_then(|index| self.types.get(*self.functions.get(index)? as usize));
        if start == Some(&FuncType::new([], [])) { Ok(()) } else { Err(Flaw::NoStart) }
    }

    fn check_memory(&self) -> Result<ModuleInfo, Flaw> {
        if self.tables.len() > 1 || self.tables.iter().any(|&entries| entries > TABLE_LIMIT) {
            return Err(Flaw::Needs("more than one table of 1,048,576 functions"));
        }
        match self.memories[..] {
            [_, _, ..] => Err(Flaw::Needs("more than one memory")),
            // Each thread's instance would write such a segment again.
            [memory] if memory.shared && self.has_active_data => {
                Err(Flaw::Needs("active data segments in a shared memory"))
            }
            [memory] if memory.memory64 && memory.initial > MAX_PAGES => Err(Flaw::TooMuchMemory),
            [memory] if memory.memory64 && self.has_low_data => Err(Flaw::DataAtNull),
            [memory] if self.exports_memory => {
                let initial_memory = memory.initial.saturating_mul(1 << 16);
                let never_cancels = self.imports.iter().all(|import| import.name != "cancel");
                let data_model = self.data_model();
                let stack_top = self.stack_top().unwrap_or(0).min(initial_memory);
                Ok(ModuleInfo {
                    initial_memory,
                    stack: stack_top.saturating_sub(data_model.null_region().into()),
                    data_model,
                    has_threads: memory.shared,
                    never_cancels,
                    has_exceptions: self.has_tags,
                    can_store_sites: self.has_names && memory.initial > 0 && !self.has_low_data,
                    is_dynamic: self
                        .imports
                        .iter()
                        .any(|import| import.module.contains("/processes@")),
                })
            }
            _ => Err(Flaw::NoMemory),
        }
    }
}

/// The names of WASI's functions.
pub fn wasi_functions() -> impl Iterator<Item = &'static str> {
    WASI_FUNCTIONS.iter().map(|&(name, ..)| name)
}

/// The type of the function that hosts supply under this name.
pub fn signature(module: &str, name: &str) -> Option<FuncType> {
    if module == WASI {
        let (_, params, results) = WASI_FUNCTIONS.iter().find(|function| function.0 == name)?;
        return Some(FuncType::new(params.iter().copied(), results.iter().copied()));
    }
    if (module, name) == WASI_THREAD_SPAWN {
        return Some(FuncType::new([ValType::I32], [ValType::I32]));
    }
    if module == SYSTEM {
        use ValType::{I32, I64};
        let params: &[_] = match name {
            "private_tmp" => &[],
            "working_directory" | "lock_file" | "script" => &[I32, I32],
            "lock_range" => &[I32, I32, I64, I64],
            "test_range" => &[I32, I32, I64, I64, I32],
            "write_changes" => &[I32, I64, I32, I32, I32],
            _ => return None,
        };
        return Some(FuncType::new(params.iter().copied(), [I32]));
    }
    let value = |core: &CoreType| match core {
        CoreType::I32 => ValType::I32,
        CoreType::I64 => ValType::I64,
        CoreType::F32 => ValType::F32,
        CoreType::F64 => ValType::F64,
    };
    let import = ALL.iter().find(|import| import.module == module && import.name == name)?;
    Some(FuncType::new(import.params.iter().map(value), import.result.iter().map(value)))
}
