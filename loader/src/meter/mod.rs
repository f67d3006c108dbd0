//! Meters a module for a simulated job: it counts what its instructions cost, and tells the engine.
//!
//! The count is a global. Each import is called through an added function, which first passes the count
//! on. This comes after all other rewriting, so the count is of the code that really runs.

mod body;
mod straight;
mod weights;

use std::convert::Infallible;

use wasm_encoder::ValType::{self, I32, I64};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    ConstExpr, ElementSection, Encode, EntityType, ExportSection, Function, FunctionSection,
    GlobalSection, GlobalType, ImportSection, Module, RawSection, SectionId, StartSection,
    TableSection, TypeSection,
};
use wasmparser::{Import, Parser, Payload, TypeRef};

use crate::splice::Layout;
use crate::validate::MAX_MODULE_BYTES;
use crate::{Flaw, Offsets};

const INTERFACE: &str = "rmpi:mpi/simulation@0.1.0";
/// The added imports come before all other functions.
const COMPUTE: u32 = 0;
const SYNCHRONIZE: u32 = 1;
const IMPORTS: u32 = 2;

/// How many globals remember which way branches last went. Branches take them in turn.
const BRANCH_HISTORIES: u32 = 64;

/// How many of each kind the given module has.
#[derive(Clone, Copy, Default)]
struct Indices {
    imports: u32,
    functions: u32,
    globals: u32,
}

impl Indices {
    fn ticks(self) -> u32 {
        self.globals
    }

    fn scratch(self) -> u32 {
        self.globals + 1
    }

    fn branch_history(self, branch: u32) -> u32 {
        self.globals + 2 + branch % BRANCH_HISTORIES
    }

    /// The added functions: one that synchronizes, one that counts a copy's length, and the wrappers.
    fn synchronizer(self) -> u32 {
        self.functions + IMPORTS
    }

    fn length_counter(self) -> u32 {
        self.synchronizer() + 1
    }

    /// What stands for a function of the given module.
    fn function(self, given: u32) -> u32 {
        if given < self.imports {
            self.length_counter() + 1 + given
        } else {
            given.saturating_add(IMPORTS)
        }
    }
}

impl Reencode for Indices {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, reencode::Error> {
        Ok(self.function(function))
    }
}

/// What an import needs to know of modelled time.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    OwnTime,
    /// The clock's time, unless the rank may run ahead of it.
    Clock {
        may_run_ahead: bool,
    },
}

impl Needs {
    fn of(import: &Import) -> Self {
        let interface = import.module.strip_prefix("rmpi:mpi/").and_then(|it| it.split('@').next());
        match (interface, import.name) {
            (Some("environment"), "time") | (None, "clock_time_get") => Self::OwnTime,
            // The shortcuts decline in a simulated job, and the others concern the caller alone.
            (Some("shortcuts" | "sanitizer" | "datatypes" | "groups"), _) => Self::Nothing,
            (Some("messages" | "collectives"), _) | (Some("requests"), "wait") => {
                Self::Clock { may_run_ahead: true }
            }
            _ => Self::Clock { may_run_ahead: false },
        }
    }
}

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
    /// How many parameters each type has.
    parameters: Vec<u32>,
    /// The type of each imported function.
    imported: Vec<(u32, Needs)>,
}

impl Sections {
    fn read(&mut self, payload: Payload) -> Result<(), Flaw> {
        let new = &mut self.indices;
        match payload {
            Payload::TypeSection(types) => {
                for kind in types.clone().into_iter_err_on_gc_types() {
                    self.parameters.push(kind?.params().len() as u32);
                }
                new.parse_type_section(&mut self.types, types)?;
                let added = |index| EntityType::Function(self.parameters.len() as u32 + index);
                self.types.ty().function([I64], []);
                self.types.ty().function([I64, I32], []);
                self.types.ty().function([I32], []);
                self.types.ty().function([I32], [I32]);
                self.imports.import(INTERFACE, "compute", added(COMPUTE));
                self.imports.import(INTERFACE, "synchronize", added(SYNCHRONIZE));
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    self.imports.import(import.module, import.name, new.entity_type(import.ty)?);
                    if let TypeRef::Func(kind) = import.ty {
                        self.imported.push((kind, Needs::of(&import)));
                    }
                }
                new.imports = self.imported.len() as u32;
            }
            Payload::FunctionSection(functions) => {
                new.functions = new.imports.saturating_add(functions.count());
                new.parse_function_section(&mut self.functions, functions)?;
            }
            Payload::TableSection(tables) => new.parse_table_section(&mut self.tables, tables)?,
            Payload::GlobalSection(globals) => {
                new.globals = globals.count();
                new.parse_global_section(&mut self.globals, globals)?;
            }
            Payload::ExportSection(exports) => {
                new.parse_export_section(&mut self.exports, exports)?
            }
            Payload::StartSection { func, .. } => self.start = Some(new.function(func)),
            Payload::ElementSection(all) => new.parse_element_section(&mut self.elements, all)?,
            _ => {}
        }
        Ok(())
    }

    fn add_globals(&mut self) {
        let kind = |val_type: ValType| GlobalType { val_type, mutable: true, shared: false };
        self.globals.global(kind(I64), &ConstExpr::i64_const(0));
        for _ in 0..=BRANCH_HISTORIES {
            self.globals.global(kind(I32), &ConstExpr::i32_const(0));
        }
    }

    fn add_functions(&mut self, bodies: &mut Vec<u8>) -> Result<(), Flaw> {
        let (indices, added_types) = (self.indices, self.parameters.len() as u32);
        let ticks = indices.ticks();
        let mut add = |kind, write: &dyn Fn(&mut wasm_encoder::InstructionSink)| {
            let mut function = Function::new([]);
            write(&mut function.instructions());
            function.instructions().end();
            function.encode(bodies);
            self.functions.function(kind);
        };
        add(added_types + IMPORTS, &|sink| {
            sink.global_get(ticks).local_get(0).call(SYNCHRONIZE).i64_const(0).global_set(ticks);
        });
        add(added_types + IMPORTS + 1, &|sink| {
            sink.local_get(0).i64_extend_i32_u().i64_const(weights::BYTES_PER_TICK).i64_div_u();
            sink.global_get(ticks).i64_add().global_set(ticks).local_get(0);
        });
        for (import, &(kind, needs)) in (IMPORTS..).zip(&self.imported) {
            let unknown = || Flaw::Invalid("an import has an unknown type".into());
            let parameters = *self.parameters.get(kind as usize).ok_or_else(unknown)?;
            add(kind, &|sink| {
                match needs {
                    Needs::Nothing => {}
                    Needs::OwnTime => _ = sink.global_get(ticks).call(COMPUTE),
                    Needs::Clock { may_run_ahead } => {
                        sink.i32_const(may_run_ahead.into()).call(indices.synchronizer());
                    }
                }
                (0..parameters).for_each(|parameter| _ = sink.local_get(parameter));
                sink.call(import);
            });
        }
        Ok(())
    }
}

/// Takes a module with a 32-bit memory and no custom sections.
pub(crate) fn prepare(module: &[u8]) -> Result<(Vec<u8>, Layout), Flaw> {
    let (mut sections, mut unchanged) = (Sections::default(), Vec::new());
    let (mut bodies, mut offsets, mut branches) = (Vec::new(), Offsets::default(), 0);
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::CodeSectionEntry(body) => {
                body::rewrite(module, &body, sections.indices, &mut branches)?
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
    sections.add_globals();
    sections.add_functions(&mut bodies)?;
    let mut code = Vec::new();
    sections.functions.len().encode(&mut code);
    code.extend(&bodies);

    let mut new = Module::new();
    let copy = |new: &mut Module, wanted: SectionId| {
        for (id, range) in unchanged.iter().filter(|(id, _)| *id == wanted as u8) {
            new.section(&RawSection { id: *id, data: &module[range.clone()] });
        }
    };
    new.section(&sections.types).section(&sections.imports);
    new.section(&sections.functions).section(&sections.tables);
    copy(&mut new, SectionId::Memory);
    copy(&mut new, SectionId::Tag);
    new.section(&sections.globals).section(&sections.exports);
    if let Some(function_index) = sections.start {
        new.section(&StartSection { function_index });
    }
    new.section(&sections.elements);
    copy(&mut new, SectionId::DataCount);
    new.section(&RawSection { id: SectionId::Code as u8, data: &code });
    let code = new.as_slice().len() - bodies.len();
    copy(&mut new, SectionId::Data);
    let functions = sections.indices.functions;
    Ok((new.finish(), Layout { code, offsets, functions, added_imports: IMPORTS }))
}
