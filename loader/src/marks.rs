//! Makes each call from the program into MPI store its [`Site`] first: one store, at a fixed address.

use std::collections::{BTreeMap, HashSet};

use rmpi_engine::debug::{SITE_ADDRESS, Site};
use wasm_encoder::{InstructionSink, MemArg, Module, RawSection, SectionId};
use wasmparser::{ElementItems, Operator, Parser, Payload, Result};

use super::adapters::Adapters;
use super::symbols::Names;
use super::{Offsets, splice};
use crate::Frame;

/// Names what [`mark`] does, for caches of what it gives. Change it with the choice of sites.
pub const MARKING: &str = "marks 2";

/// A module with marks, and without its custom sections.
#[derive(Default)]
pub(super) struct Marked {
    pub bytes: Vec<u8>,
    /// Where the contents of the code section start in `bytes`.
    pub code: usize,
    pub offsets: Offsets,
    /// For each site, the function that it lies in and the one that it calls by name.
    pub sites: BTreeMap<Site, (u32, Option<u32>)>,
}

/// The module that the ranks run in place of `module`, which has passed `validate::check`.
pub fn mark(module: &[u8]) -> Result<Vec<u8>> {
    Marked::new(module, &Names::read(module)).map(|marked| marked.bytes)
}

impl Marked {
    pub fn new(module: &[u8], names: &Names) -> Result<Self> {
        let markable = crate::validate::check(module).is_ok_and(|outline| outline.markable);
        let (mut marked, mut new, mut callees) =
            (Self::default(), Module::new(), Callees::default());
        let mut adapters = Adapters::default();
        for payload in Parser::new(0).parse_all(module) {
            let payload = payload?;
            callees.learn(&payload, names)?;
            adapters.learn(&payload)?;
            let Some((id, range)) =
                payload.as_section().filter(|(id, _)| *id != SectionId::Custom as u8)
            else {
                continue;
            };
            if id != SectionId::Code as u8 {
                new.section(&RawSection { id, data: &module[range] });
                continue;
            }
            let (code, offsets) = splice(&module[range], |body, operator, place| {
                let function = callees.imports + body;
                if let Some(code) = adapters.code_for(function, operator, names) {
                    return Some((place.start, code));
                }
                let (callee, whole) = callees.reached_by(operator).filter(|_| markable)?;
                // In Rust, the program's code may be inlined into the library's and the other way round.
                let frames = names.frames(function, place.start as u32);
                frames.iter().any(Frame::is_the_programs).then(|| {
                    let site = Site::new(place.start as u32, whole);
                    marked.sites.insert(site, (function, callee));
                    (place.start, store(site))
                })
            })?;
            new.section(&RawSection { id, data: &code });
            (marked.code, marked.offsets) = (new.as_slice().len() - code.len(), offsets);
        }
        Ok(Self { bytes: new.finish(), ..marked })
    }
}

fn store(site: Site) -> Vec<u8> {
    let (mut code, place) =
        (Vec::new(), MemArg { offset: SITE_ADDRESS.into(), align: 2, memory_index: 0 });
    InstructionSink::new(&mut code).i32_const(0).i32_const(site.0 as i32).i32_store(place);
    code
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Other,
    /// An import, or a function of the Rust SDK.
    Part,
    /// A function of `mpi.h` or `shmem.h`.
    Whole,
}

/// Which calls lead into MPI.
#[derive(Default)]
struct Callees {
    imports: u32,
    /// Each function's role, and for one that the module defines its type.
    functions: Vec<(Role, u32)>,
    /// The types of the MPI functions whose addresses are taken.
    pointed_at: HashSet<u32>,
}

impl Callees {
    fn learn(&mut self, payload: &Payload, names: &Names) -> Result<()> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    let is_ours = import?.module != crate::validate::WASI;
                    self.functions.push((if is_ours { Role::Part } else { Role::Other }, 0));
                }
                self.imports = self.functions.len() as u32;
            }
            Payload::FunctionSection(types) => {
                for (index, kind) in (self.imports..).zip(types.clone()) {
                    let role = match Frame::named(names.of(index)) {
                        frame if frame.is_c_call() => Role::Whole,
                        frame if frame.is_mpi() => Role::Part,
                        _ => Role::Other,
                    };
                    self.functions.push((role, kind?));
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments.clone() {
                    let ElementItems::Functions(functions) = segment?.items else { continue };
                    for function in functions {
                        if let Some(&(Role::Whole, kind)) = self.functions.get(function? as usize) {
                            self.pointed_at.insert(kind);
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// If the instruction may call MPI: the function that it names, and whether that is a whole call.
    fn reached_by(&self, operator: &Operator) -> Option<(Option<u32>, bool)> {
        match *operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                let (role, _) = *self.functions.get(function_index as usize)?;
                (role != Role::Other).then_some((Some(function_index), role == Role::Whole))
            }
            Operator::CallIndirect { type_index, .. } => {
                self.pointed_at.contains(&type_index).then_some((None, true))
            }
            _ => None,
        }
    }
}
