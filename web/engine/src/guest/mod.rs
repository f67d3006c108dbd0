//! Rewrites a guest so that it imports its memory as a shared one, which peers can then reach. On the
//! way it gets the code of [`growth`] and [`warm_up`].

mod growth;
mod warm_up;

use std::collections::HashMap;

use rmpi_loader::splice;
use rmpi_loader::threads::{MEMORY, REFUSED};
use rmpi_report::Flaw;
use wasm_encoder::{
    ConstExpr, Encode, EntityType, ExportKind, GlobalType, MemoryType, Module, NameSection,
    RawSection, SectionId, ValType,
};
use wasmparser::{BinaryReader, FuncType, Operator, Parser, Payload, TypeRef};

use crate::spaces::PAGE;

/// A memory with 32-bit addresses can hold no more.
const MOST_MEMORY: u64 = 1 << 32;
/// The rewritten module's name, which marks its frames in the browser's stack traces, and the
/// module from which it imports its memory.
pub const NAME: &str = MEMORY.0;

/// A guest as the browser runs it.
pub struct Guest {
    pub bytes: Vec<u8>,
    pub initial_pages: u32,
    pub most_pages: u32,
    pub offsets: Offsets,
}

/// Maps offsets in the rewritten code back to the module that was given.
#[derive(Default)]
pub struct Offsets {
    /// Where the contents of the code section start in the rewritten file, and in the given one.
    code: usize,
    given_code: usize,
    spliced: rmpi_loader::Offsets,
}

impl Offsets {
    /// The offset in the given file for one in the rewritten file.
    pub fn given(&self, offset: usize) -> usize {
        self.given_code + self.spliced.original(offset.saturating_sub(self.code))
    }
}

/// A module's sections, each as its id and contents, without the custom ones.
struct Sections(Vec<(u8, Vec<u8>)>);

impl Sections {
    fn find(&self, id: SectionId) -> Option<usize> {
        self.0.iter().position(|(other, _)| *other == id as u8)
    }

    /// Appends an entry to a section, which is put at `place` if it is new. Returns its index.
    fn append(&mut self, id: SectionId, place: usize, entry: &[&dyn Encode]) -> Result<u32, Flaw> {
        let at = self.find(id).unwrap_or_else(|| {
            self.0.insert(place, (id as u8, vec![0]));
            place
        });
        let mut old = BinaryReader::new(&self.0[at].1, 0);
        let count = old.read_var_u32()?;
        let mut new = Vec::new();
        count.saturating_add(1).encode(&mut new);
        new.extend(old.read_bytes(old.bytes_remaining())?);
        entry.iter().for_each(|part| part.encode(&mut new));
        self.0[at].1 = new;
        Ok(count)
    }

    /// Adds a mutable `i32`, with the name of its export if it has one. Returns its index.
    fn add_global(&mut self, name: Option<&str>) -> Result<u32, Flaw> {
        let exports = self.find(SectionId::Export).ok_or(Flaw::NoMemory)?;
        let kind = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        let global = self.append(SectionId::Global, exports, &[&kind, &ConstExpr::i32_const(0)])?;
        if let Some(name) = name {
            self.append(SectionId::Export, exports, &[&name, &ExportKind::Global, &global])?;
        }
        Ok(global)
    }

    /// Exports the functions with these bodies, and gives the prologue for each body.
    fn add_warm_ups(
        &mut self,
        functions: &Functions,
        bodies: &[u32],
    ) -> Result<HashMap<u32, Vec<u8>>, Flaw> {
        let [rounds, is_timed] = warm_up::GLOBALS.map(|name| self.add_global(Some(name)));
        let (rounds, mut prologues) = (is_timed.and(rounds)?, HashMap::new());
        for &body in bodies {
            let kind = functions.type_of_body(body);
            let Some(code) = kind.and_then(|kind| warm_up::prologue(kind, rounds)) else {
                continue;
            };
            let (name, function) =
                (format!("{}{body}", warm_up::EXPORT_PREFIX), functions.imported + body);
            self.append(SectionId::Export, 0, &[&name.as_str(), &ExportKind::Func, &function])?;
            prologues.insert(body, code);
        }
        Ok(prologues)
    }
}

#[derive(Default)]
struct Functions {
    types: Vec<FuncType>,
    imported: u32,
    /// The index of each body's type.
    defined: Vec<u32>,
}

impl Functions {
    fn type_of_body(&self, body: u32) -> Option<&FuncType> {
        self.types.get(*self.defined.get(body as usize)? as usize)
    }
}

impl Guest {
    /// Takes the user's module, and what the loader has made of it.
    pub fn rewrite(module: &[u8], instrumented: &[u8], max_memory: u64) -> Result<Self, Flaw> {
        let (mut sections, mut memory) = (Sections(Vec::new()), None);
        let mut functions = Functions::default();
        // A module with threads comes with that import, and with the global for a refusal.
        let (mut offsets, mut is_imported) = (Offsets::default(), false);
        for payload in Parser::new(0).parse_all(instrumented) {
            let payload = payload?;
            if !matches!(payload, Payload::MemorySection(_) | Payload::CustomSection(_)) {
                let section = payload.as_section();
                sections.0.extend(section.map(|(id, range)| (id, instrumented[range].to_vec())));
            }
            match payload {
                Payload::TypeSection(types) => {
                    functions.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Memory(it) => (memory, is_imported) = (Some(Ok(it)), true),
                            _ => functions.imported += 1,
                        }
                    }
                }
                Payload::FunctionSection(types) => {
                    functions.defined = types.into_iter().collect::<Result<_, _>>()?
                }
                Payload::MemorySection(memories) => memory = memories.into_iter().next(),
                Payload::CodeSectionStart { range, .. } => offsets.given_code = range.start,
                _ => {}
            }
        }
        let memory = memory.ok_or(Flaw::NoMemory)??;
        let most_pages = memory.maximum.unwrap_or(u64::MAX).min(max_memory.min(MOST_MEMORY) / PAGE);
        let shared = EntityType::Memory(MemoryType {
            minimum: memory.initial,
            maximum: Some(most_pages),
            memory64: false,
            shared: true,
            page_size_log2: None,
        });
        let after_types = sections.find(SectionId::Type).map_or(0, |types| types + 1);
        if !is_imported {
            sections.append(SectionId::Import, after_types, &[&MEMORY.0, &MEMORY.1, &shared])?;
        }

        let mut growth_check = None;
        if !is_imported && max_memory < MOST_MEMORY && Some(most_pages) != memory.maximum {
            growth_check = Some(growth::check(sections.add_global(Some(REFUSED))?));
            sections.add_global(None)?;
        }
        let with_loops = rmpi_loader::own_functions_with_loops(module, warm_up::MOST_BYTES)?;
        let mut prologues = sections.add_warm_ups(&functions, &with_loops)?;
        let at = sections.find(SectionId::Code).ok_or(Flaw::NoStart)?;
        let code = &mut sections.0[at].1;
        // A body's first instruction comes first, and cannot be `memory.grow`, which takes an operand.
        (*code, offsets.spliced) = splice(code, |body, operator, place| match operator {
            Operator::MemoryGrow { .. } => Some((place.end, growth_check.clone()?)),
            _ => Some((place.start, prologues.remove(&body)?)),
        })?;

        let mut module = Module::new();
        for (id, data) in &sections.0 {
            module.section(&RawSection { id: *id, data });
            if *id == SectionId::Code as u8 {
                offsets.code = module.as_slice().len() - data.len();
            }
        }
        let mut names = NameSection::new();
        names.module(NAME);
        module.section(&names);
        let (initial_pages, most_pages) = (memory.initial as u32, most_pages as u32);
        Ok(Self { bytes: module.finish(), initial_pages, most_pages, offsets })
    }
}
