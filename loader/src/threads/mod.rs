//! Prepares a module with a shared memory, so that each thread can be an instance of it.
//!
//! - It imports its memory, with room for 4 GiB.
//! - It waits and wakes through the engine, which can then find deadlocks and follow a seed.
//! - It has a global for the place of its call sites, and one that records a refused growth.
//! - It traps when a thread's stack is full, since no unmapped page lies below that.
//! - A loop reads memory anew in each round, so that one which spins on a flag sees it change.
//! - With a seed, a long loop lets other threads run, or one that spins on a flag would never end.
//!
//! This is the last rewriting, of a module with a 32-bit memory and no custom sections.

mod added;
mod body;

use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    ElementSection, Encode, ExportKind, ExportSection, FunctionSection, GlobalSection,
    ImportSection, MemoryType, Module, RawSection, SectionId, StartSection, TableSection,
    TypeSection,
};
use wasmparser::{ExternalKind, Parser, Payload, TypeRef};

use self::added::Indices;
use crate::splice::Layout;
use crate::stack::STACK_POINTER;
use crate::validate::{MAX_MODULE_BYTES, MAX_PAGES, WASI_THREAD_SPAWN};
use crate::{Flaw, Offsets, Variant};

/// The module and the name under which it imports its memory.
pub const MEMORY: (&str, &str) = ("rmpi-guest", "memory");
/// The export that a new thread calls.
pub const THREAD_START: &str = "wasi_thread_start";
/// An exported global, which the host sets to the thread's
/// [`site_offset`](rmpi_engine::debug::site_offset).
pub const SITE_OFFSET: &str = "rmpi:site-offset";
/// An exported global, not zero once the thread has been refused memory.
pub const REFUSED: &str = "rmpi:refused";
/// A global that the C library exports: the lowest address of the thread's stack.
const STACK_LIMIT: &str = "__stack_limit";
const INTERFACE: &str = "rmpi:mpi/threads@0.1.0";

/// The added imports come before all other functions.
struct Renumbering;

impl Reencode for Renumbering {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, reencode::Error> {
        Ok(function.saturating_add(added::IMPORTS))
    }
}

impl From<reencode::Error> for Flaw {
    fn from(error: reencode::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// The sections that change, and what the bodies need to know of them.
#[derive(Default)]
struct Sections {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    globals: GlobalSection,
    exports: ExportSection,
    start: Option<u32>,
    elements: ElementSection,
    indices: Indices,
}

impl Sections {
    fn read(&mut self, payload: Payload) -> Result<(), Flaw> {
        let (new, indices) = (&mut Renumbering, &mut self.indices);
        match payload {
            Payload::TypeSection(types) => {
                let each = types.clone().into_iter_err_on_gc_types();
                indices.types = each.collect::<Result<Vec<_>, _>>()?.len() as u32;
                new.parse_type_section(&mut self.types, types)?;
                added::imports(&mut self.types, &mut self.imports, indices.types);
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    let (module, name) = match (import.module, import.name) {
                        WASI_THREAD_SPAWN => (INTERFACE, "spawn"),
                        other => other,
                    };
                    if let TypeRef::Memory(memory) = import.ty {
                        indices.initial_pages = memory.initial;
                    } else {
                        self.imports.import(module, name, new.entity_type(import.ty)?);
                        indices.functions += 1;
                    }
                }
            }
            Payload::FunctionSection(functions) => {
                indices.functions = indices.functions.saturating_add(functions.count());
                new.parse_function_section(&mut self.functions, functions)?;
            }
            Payload::TableSection(tables) => new.parse_table_section(&mut self.tables, tables)?,
            Payload::MemorySection(memories) => {
                for memory in memories {
                    indices.initial_pages = memory?.initial;
                }
            }
            Payload::GlobalSection(globals) => {
                indices.globals = globals.count();
                new.parse_global_section(&mut self.globals, globals)?;
            }
            Payload::ExportSection(exports) => {
                for export in exports.clone() {
                    let export = export?;
                    match (export.name, export.kind) {
                        (STACK_POINTER, ExternalKind::Global) => {
                            indices.stack_pointer = Some(export.index)
                        }
                        (STACK_LIMIT, ExternalKind::Global) => {
                            indices.stack_limit = Some(export.index)
                        }
                        _ => {}
                    }
                }
                new.parse_export_section(&mut self.exports, exports)?;
            }
            Payload::StartSection { func, .. } => self.start = Some(new.function_index(func)?),
            Payload::ElementSection(all) => new.parse_element_section(&mut self.elements, all)?,
            _ => {}
        }
        Ok(())
    }
}

pub(crate) fn prepare(module: &[u8], variant: Variant) -> Result<(Vec<u8>, Layout), Flaw> {
    let (mut sections, mut unchanged) = (Sections::default(), Vec::new());
    let (mut bodies, mut offsets) = (Vec::new(), Offsets::default());
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::CodeSectionEntry(body) => {
                body::rewrite(module, &body, &sections.indices, variant)?
                    .append_to(&mut bodies, &mut offsets);
                if bodies.len() as u64 > MAX_MODULE_BYTES {
                    return Err(Flaw::TooLarge);
                }
            }
            payload => {
                unchanged.extend(payload.as_section());
                sections.read(payload)?;
            }
        }
    }

    let Sections { start, elements, indices, .. } = sections;
    let Sections { mut types, mut imports, mut functions, mut globals, mut exports, .. } = sections;
    let memory = MemoryType {
        minimum: indices.initial_pages,
        maximum: Some(MAX_PAGES),
        memory64: false,
        shared: !variant.is_unshared,
        page_size_log2: None,
    };
    imports.import(MEMORY.0, MEMORY.1, memory);
    added::globals(&mut globals);
    exports.export(SITE_OFFSET, ExportKind::Global, indices.site_offset());
    exports.export(REFUSED, ExportKind::Global, indices.refused());
    added::functions(&mut types, &mut functions, &mut bodies, &indices);
    let mut code = Vec::new();
    functions.len().encode(&mut code);
    code.extend(&bodies);

    let mut new = Module::new();
    let copy = |new: &mut Module, wanted: SectionId| {
        for (id, range) in unchanged.iter().filter(|(id, _)| *id == wanted as u8) {
            new.section(&RawSection { id: *id, data: &module[range.clone()] });
        }
    };
    new.section(&types).section(&imports).section(&functions).section(&sections.tables);
    copy(&mut new, SectionId::Tag);
    new.section(&globals).section(&exports);
    if let Some(function_index) = start {
        new.section(&StartSection { function_index });
    }
    new.section(&elements);
    copy(&mut new, SectionId::DataCount);
    new.section(&RawSection { id: SectionId::Code as u8, data: &code });
    let code = new.as_slice().len() - bodies.len();
    copy(&mut new, SectionId::Data);
    Ok((
        new.finish(),
        Layout { code, offsets, functions: indices.functions, added_imports: added::IMPORTS },
    ))
}
