//! Reads what the lowering must know of the whole module before it rewrites any function.

use std::collections::HashSet;

use rmpi_engine::DataModel;
use wasmparser::{
    BinaryReader, DataKind, Element, Export, ExternalKind, FuncType, FunctionBody, Operator,
    Parser, Payload, RefType, SubType, TableType,
};

use crate::Flaw;
use crate::constants::Constants;
use crate::splice::MAX_BODY_BYTES;
use crate::stack::has_margin;

#[derive(Default)]
pub struct Survey<'a> {
    pub module: &'a [u8],
    pub types: Vec<SubType>,
    /// Each function's type, imports first.
    pub functions: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    /// Where the contents of the code section start.
    pub code: usize,
    pub constants: Constants,
    pub start: Option<u32>,
    /// In a module with threads: the global that moves the word for the call site.
    pub site_offset: Option<u32>,
    pub initial_pages: u64,
    /// The address at which the stack starts; the null region's end if there is no stack.
    pub stack_top: u64,
    /// The lowest address of an active data segment.
    pub lowest_data: Option<u64>,
    pub table: Option<Table<'a>>,
    pub elements: Vec<Element<'a>>,
    pub exported_functions: Vec<u32>,
    /// Whether a global or the table may start as a reference to a function.
    pub has_initial_references: bool,
    /// Whether some instruction writes to the table.
    pub changes_table: bool,
    /// The locals that some `i64.load` is assigned to, each with the index of its function's body.
    pub loaded_locals: HashSet<(usize, u32)>,
}

/// The module's only table.
pub struct Table<'a> {
    pub ty: TableType,
    /// The encoding of its element type, and the entry's bytes before that and after the limits.
    pub element_type: &'a [u8],
    pub before: &'a [u8],
    pub after: &'a [u8],
}

impl<'a> Survey<'a> {
    pub fn of(module: &'a [u8]) -> Result<Self, Flaw> {
        let mut survey = Self { module, ..Self::default() };
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        survey.types.extend(group?.into_types());
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        if let wasmparser::TypeRef::Func(kind) = import?.ty {
                            survey.functions.push(kind);
                        }
                    }
                }
                Payload::FunctionSection(types) => {
                    for kind in types {
                        survey.functions.push(kind?);
                    }
                }
                Payload::TableSection(tables) => {
                    let end = tables.range().end;
                    if let Some(first) = tables.into_iter_with_offsets().next() {
                        let (start, _) = first?;
                        let table = Table::read(&module[start..end])?;
                        survey.has_initial_references |= !table.before.is_empty();
                        survey.table = Some(table);
                    }
                }
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        survey.initial_pages = memory?.initial;
                    }
                }
                Payload::GlobalSection(globals) => {
                    for global in globals.clone() {
                        survey.has_initial_references |=
                            global?.ty.content_type.is_reference_type();
                    }
                    survey.constants = Constants::read(globals)?;
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        if let Export { kind: ExternalKind::Func, index, .. } = export? {
                            survey.exported_functions.push(index);
                        }
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        if let DataKind::Active { offset_expr, .. } = segment?.kind {
                            let start = survey.constants.evaluate(&offset_expr);
                            survey.lowest_data = survey.lowest_data.into_iter().chain(start).min();
                        }
                    }
                }
                Payload::StartSection { func, .. } => survey.start = Some(func),
                Payload::ElementSection(segments) => {
                    survey.elements = segments.into_iter().collect::<Result<_, _>>()?
                }
                Payload::CodeSectionStart { range, .. } => survey.code = range.start,
                Payload::CodeSectionEntry(body) => survey.read_body(body)?,
                _ => {}
            }
        }
        Ok(survey)
    }

    fn read_body(&mut self, body: FunctionBody<'a>) -> Result<(), Flaw> {
        if body.range().len() > MAX_BODY_BYTES {
            return Err(Flaw::TooMany("instructions in one function"));
        }
        let mut follows_load = false;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            match operator {
                Operator::LocalSet { local_index } | Operator::LocalTee { local_index }
                    if follows_load =>
                {
                    self.loaded_locals.insert((self.bodies.len(), local_index));
                }
                Operator::TableSet { .. }
                | Operator::TableGrow { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. } => self.changes_table = true,
                _ => {}
            }
            follows_load = matches!(operator, Operator::I64Load { .. });
        }
        self.bodies.push(body);
        Ok(())
    }

    /// `validate::check` has refused all types but those of functions.
    pub fn func_type(&self, index: u32) -> Option<&FuncType> {
        self.types.get(index as usize).map(SubType::unwrap_func)
    }

    pub fn imported_functions(&self) -> usize {
        self.functions.len().saturating_sub(self.bodies.len())
    }

    /// The type of the function with this body.
    pub fn type_of_body(&self, body: usize) -> Option<&FuncType> {
        let imports = self.functions.len().checked_sub(self.bodies.len())?;
        self.func_type(self.functions[imports + body])
    }

    /// Whether the bytes just past the null region are the far end of the stack, and no variable's.
    pub fn has_stack_margin(&self) -> bool {
        has_margin(DataModel::Lp64, self.stack_top)
            && self.lowest_data.is_none_or(|data| data >= self.stack_top)
    }

    /// Older compilers pair a 64-bit memory with a 32-bit table.
    pub fn has_table64(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.ty.table64)
    }
}

impl<'a> Table<'a> {
    fn read(entry: &'a [u8]) -> Result<Self, Flaw> {
        const WITH_INITIAL_VALUE: [u8; 2] = [0x40, 0x00];
        let (before, rest) =
            entry.split_at(if entry.starts_with(&WITH_INITIAL_VALUE) { 2 } else { 0 });
        let (mut element, mut whole) = (BinaryReader::new(rest, 0), BinaryReader::new(rest, 0));
        element.read::<RefType>()?;
        let ty = whole.read()?;
        let element_type = &rest[..element.current_position()];
        Ok(Self { ty, element_type, before, after: &rest[whole.current_position()..] })
    }
}
