//! Rewrites a guest so that it imports its memory as a shared one, which peers can then reach.

mod growth;

use rmpi_loader::threads::{MEMORY, REFUSED};
use rmpi_report::Flaw;
use wasm_encoder::{
    ConstExpr, Encode, EntityType, ExportKind, GlobalType, MemoryType, Module, NameSection,
    RawSection, SectionId, ValType,
};
use wasmparser::{BinaryReader, Parser, Payload, TypeRef};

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

    /// Adds the globals that [`growth::watch`] needs, and returns the index of the first.
    fn add_growth_globals(&mut self) -> Result<u32, Flaw> {
        let exports = self.find(SectionId::Export).ok_or(Flaw::NoMemory)?;
        let kind = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        let global: [&dyn Encode; 2] = [&kind, &ConstExpr::i32_const(0)];
        let refused = self.append(SectionId::Global, exports, &global)?;
        self.append(SectionId::Global, exports, &global)?;
        self.append(SectionId::Export, exports, &[&REFUSED, &ExportKind::Global, &refused])?;
        Ok(refused)
    }
}

impl Guest {
    /// Takes a module that has passed `validate::check`.
    pub fn rewrite(original: &[u8], max_memory: u64) -> Result<Self, Flaw> {
        let (mut sections, mut memory) = (Sections(Vec::new()), None);
        // A module with threads comes with that import, and with the global for a refusal.
        let (mut offsets, mut is_imported) = (Offsets::default(), false);
        for payload in Parser::new(0).parse_all(original) {
            let payload = payload?;
            if let Payload::CodeSectionStart { range, .. } = &payload {
                offsets.given_code = range.start;
            }
            if let Payload::ImportSection(imports) = &payload {
                for import in imports.clone().into_imports() {
                    if let TypeRef::Memory(imported) = import?.ty {
                        (memory, is_imported) = (Some(Ok(imported)), true);
                    }
                }
            }
            match payload {
                Payload::MemorySection(memories) => memory = memories.into_iter().next(),
                Payload::CustomSection(_) => {}
                other => sections
                    .0
                    .extend(other.as_section().map(|(id, range)| (id, original[range].to_vec()))),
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

        if !is_imported && max_memory < MOST_MEMORY && Some(most_pages) != memory.maximum {
            let refused = sections.add_growth_globals()?;
            let at = sections.find(SectionId::Code).ok_or(Flaw::NoStart)?;
            let code = &mut sections.0[at].1;
            (*code, offsets.spliced) = growth::watch(code, refused)?;
        }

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
