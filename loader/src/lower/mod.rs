//! Gives a module with a 64-bit memory a 32-bit one, and a 32-bit table. Its pointers keep their 64
//! bits, and each is narrowed where it is used.
//!
//! A 32-bit memory needs no bounds checks, and every browser has it. The lowered module computes
//! what the given one does, with three exceptions:
//!
//! - An access through a null pointer traps: see [`access`], [`sums`] and [`bulk`].
//! - A load or a store ignores the upper half of its address, since a check would slow loops by half.
//! - A call through a pointer of another type works: see [`indirect`].

mod access;
mod body;
mod bulk;
mod indirect;
mod locals;
mod operands;
mod parameters;
mod sections;
mod sums;
mod survey;

use rmpi_engine::DataModel;
use wasm_encoder::{Encode, Function, InstructionSink, MemArg, Module, RawSection, SectionId};
use wasm_encoder::{StartSection, ValType};
use wasmparser::{Parser, Payload};

use self::indirect::Signatures;
use self::parameters::Parameters;
use self::survey::Survey;
use crate::validate::{MAX_MODULE_BYTES, ModuleInfo};
use crate::{Flaw, Offsets};

const NULL_REGION: u32 = DataModel::Lp64.null_region();

/// The limit that all runtimes share, which a valid module may pass once code is added to it.
const MAX_FUNCTIONS_OR_TYPES: u32 = 1_000_000;

/// A lowered module.
pub struct Lowered {
    pub bytes: Vec<u8>,
    pub layout: Layout,
}

/// How the code of a lowered module relates to that of the given one.
pub struct Layout {
    /// Where the first body starts in the lowered module, from which `offsets` counts.
    pub code: usize,
    pub offsets: Offsets,
    /// The index of the first function that the given module does not have.
    pub first_added: u32,
    /// The added function in which a bulk operation on a null pointer traps.
    pub null_access: u32,
}

/// Takes a module that has passed `validate::check` and has a 64-bit memory. One with threads will
/// have the global `site_offset`. One that `is_metered` does without [`sums`], or the meter would count
/// each address twice.
pub fn lower(
    module: &[u8],
    info: ModuleInfo,
    site_offset: Option<u32>,
    is_metered: bool,
) -> Result<Lowered, Flaw> {
    let stack_top = u64::from(NULL_REGION) + info.stack;
    let survey = Survey { site_offset, stack_top, ..Survey::of(module)? };
    let mut added = Added::after(&survey);
    let null_access = added.push(&[], &[], bulk::null_access());
    let mut signatures = Signatures::new(&survey, &mut added);
    let start = added.push(&[], &[], signatures.start_function());
    let parameters = Parameters::new(&survey, &mut added);

    let (mut bodies, mut offsets) = (Vec::new(), Offsets::default());
    for (index, body) in survey.bodies.iter().enumerate() {
        let context = body::Context {
            survey: &survey,
            signatures: &mut signatures,
            parameters: &parameters,
            added: &mut added,
            null_access,
            is_metered,
        };
        body::lower(context, index, body)?.append_to(&mut bodies, &mut offsets);
        if bodies.len() as u64 > MAX_MODULE_BYTES {
            return Err(Flaw::TooLarge);
        }
    }
    if added.next_function().max(added.next_type()) > MAX_FUNCTIONS_OR_TYPES {
        return Err(Flaw::TooMany("functions or types"));
    }
    let mut code = Vec::new();
    (survey.bodies.len() as u32 + added.count).encode(&mut code);
    let count_bytes = code.len();
    code.extend(bodies);
    code.extend(&added.bodies);

    let (bytes, code_start) = assemble(module, &survey, &parameters, &added, start, &code)?;
    let first_added = added.first_function;
    let layout = Layout { code: code_start + count_bytes, offsets, first_added, null_access };
    Ok(Lowered { bytes, layout })
}

/// The new module without custom sections, and where `code` starts in it.
fn assemble(
    module: &[u8],
    survey: &Survey,
    parameters: &Parameters,
    added: &Added,
    start: u32,
    code: &[u8],
) -> Result<(Vec<u8>, usize), Flaw> {
    let (mut new, mut code_start) = (Module::new(), 0);
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        let old = &module[range];
        let data = match payload {
            Payload::CustomSection(_) | Payload::StartSection { .. } => continue,
            Payload::CodeSectionStart { .. } => {
                new.section(&RawSection { id, data: code });
                code_start = new.as_slice().len() - code.len();
                continue;
            }
            Payload::TypeSection(_) => sections::extended(old, added.type_count, &added.types)?,
            Payload::FunctionSection(_) => sections::extended(
                &parameters.function_section(survey),
                added.count,
                &added.functions,
            )?,
            Payload::TableSection(_) => sections::table(old, survey)?,
            Payload::MemorySection(memories) => sections::memory(memories)?,
            Payload::ElementSection(segments) => sections::elements(module, segments, survey)?,
            Payload::DataSection(segments) => sections::data(module, segments, survey)?,
            _ => old.into(),
        };
        new.section(&RawSection { id, data: &data });
        if id == SectionId::Export as u8 {
            new.section(&StartSection { function_index: start });
        }
    }
    Ok((new.finish(), code_start))
}

/// The functions and types that are added after the module's own, as entries of three sections.
struct Added {
    first_function: u32,
    first_type: u32,
    count: u32,
    type_count: u32,
    types: Vec<u8>,
    functions: Vec<u8>,
    bodies: Vec<u8>,
}

impl Added {
    fn after(survey: &Survey) -> Self {
        let (first_function, first_type) =
            (survey.functions.len() as u32, survey.types.len() as u32);
        let (types, functions, bodies) = Default::default();
        Self { first_function, first_type, count: 0, type_count: 0, types, functions, bodies }
    }

    fn next_function(&self) -> u32 {
        self.first_function + self.count
    }

    fn next_type(&self) -> u32 {
        self.first_type + self.type_count
    }

    /// Returns the type's index.
    fn push_type(&mut self, params: &[ValType], results: &[ValType]) -> u32 {
        const FUNCTION_TYPE: u8 = 0x60;
        self.types.push(FUNCTION_TYPE);
        params.encode(&mut self.types);
        results.encode(&mut self.types);
        self.type_count += 1;
        self.next_type() - 1
    }

    /// Adds a function with a type of its own, and returns the function's index.
    fn push(&mut self, params: &[ValType], results: &[ValType], function: Function) -> u32 {
        self.push_type(params, results).encode(&mut self.functions);
        function.encode(&mut self.bodies);
        self.count += 1;
        self.next_function() - 1
    }
}

/// The immediate of an unaligned access.
fn at_offset(offset: u32) -> MemArg {
    MemArg { offset: offset.into(), align: 0, memory_index: 0 }
}

/// Pushes a 64-bit local as 32 bits, or the largest such number if it does not fit.
fn push_saturated(sink: &mut InstructionSink, local: u32) {
    sink.i32_const(-1).local_get(local).i32_wrap_i64();
    sink.local_get(local).i64_const(u32::MAX.into()).i64_gt_u().select();
}
