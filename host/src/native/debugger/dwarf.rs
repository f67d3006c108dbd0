//! Converts a module's DWARF to that of the process which the debugger is shown. Code moves to the
//! [`Layout`]'s address, WebAssembly's locals move into stack frames, and data stays where it is.

use std::convert::Infallible;

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, ConvertResult,
    ConvertUnit, ConvertUnitEntry, EndianVec, Expression, FrameDescriptionEntry, FrameTable,
    Location, LocationList, Range, RangeList, Sections, UnitEntryId,
};
use gimli::{EndianSlice, LittleEndian, Operation, UnitRef, X86_64, leb128, read};
use rmpi_loader::CodeMap;

use super::layout::Layout;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Clang's symbols for `main`, which debuggers would show in place of its name.
const MAIN_SYMBOLS: [&[u8]; 2] = [b"__main_argc_argv", b"__original_main"];

pub struct Converted {
    /// Each section's name and contents.
    pub sections: Vec<(&'static str, Vec<u8>)>,
    /// Whether there is more than line tables.
    pub has_variables: bool,
}

pub fn convert(map: &CodeMap, layout: Layout) -> ConvertResult<Converted> {
    let Ok(given) = read::Dwarf::load(|id| {
        Ok::<_, Infallible>(EndianSlice::new(map.debug_section(id.name()), LittleEndian))
    });
    let code = Code { start: layout.code, size: map.code_size().into() };
    let (mut dwarf, mut has_variables) = (gimli::write::Dwarf::new(), false);
    let mut units = dwarf.convert(&given)?;
    while let Some((mut unit, mut entry)) = units.read_unit()? {
        if let Some(lines) = unit.read_line_program(None, None)? {
            let (lines, files) = lines.convert(&|address| Some(code.address(address)))?;
            unit.set_line_program(lines, files);
        }
        let root = unit.unit.root();
        code.convert_attributes(&mut unit, root, &entry)?;
        while let Some(id) = unit.read_entry(&mut entry)? {
            has_variables |= entry.tag == gimli::DW_TAG_variable;
            let id = unit.add_entry(id, &entry);
            if entry.tag == gimli::DW_TAG_subprogram {
                // Gdb would else call it, and show the result of `finish`, through the registers.
                let no_call = AttributeValue::CallingConvention(gimli::DW_CC_nocall);
                unit.unit.get_mut(id).set(gimli::DW_AT_calling_convention, no_call);
            }
            code.convert_attributes(&mut unit, id, &entry)?;
        }
    }
    let mut written = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut written)?;
    frames(map, layout).write_debug_frame(&mut written.debug_frame)?;

    let mut sections = Vec::new();
    let Ok(()) = written.for_each_mut(|id, section| {
        sections.push((id.name(), section.take()));
        Ok::<_, Infallible>(())
    });
    sections.retain(|(_, contents)| !contents.is_empty());
    Ok(Converted { sections, has_variables })
}

/// How to find a function's caller: see [`Stack`](super::layout::Stack).
fn frames(map: &CodeMap, layout: Layout) -> FrameTable {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 1 };
    let mut shape = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    shape.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    shape.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    let mut table = FrameTable::default();
    let shape = table.add_cie(shape);
    for (_, body) in map.functions() {
        let start = Address::Constant(layout.code + u64::from(body.start));
        let mut function = FrameDescriptionEntry::new(start, body.end - body.start);
        function.add_instruction(1, CallFrameInstruction::Cfa(X86_64::RBP, 16));
        function.add_instruction(1, CallFrameInstruction::Offset(X86_64::RBP, -16));
        table.add_fde(shape, function);
    }
    table
}

/// The code section's new place.
struct Code {
    start: u64,
    size: u64,
}

impl Code {
    /// The linker gives an address past the end to code that it has removed.
    fn holds(&self, range: read::Range) -> bool {
        range.begin < range.end && range.end <= self.size
    }

    /// Debuggers take code at 0 as removed.
    fn address(&self, given: u64) -> Address {
        Address::Constant(if given <= self.size { self.start + given } else { 0 })
    }

    fn convert_attributes<'a>(
        &self,
        unit: &mut ConvertUnit<Reader<'a>>,
        id: UnitEntryId,
        entry: &ConvertUnitEntry<Reader<'a>>,
    ) -> ConvertResult<()> {
        let (given, address) = (entry.read_unit, Address::Constant(self.start));
        for attribute in &entry.attrs {
            let is_frame_base = attribute.name() == gimli::DW_AT_frame_base;
            let translate = |expression| translate(given, expression, is_frame_base);
            let value = if let read::AttributeValue::Exprloc(expression) = attribute.value() {
                // A variable without a location shows as optimised out.
                let Some(expression) = translate(expression) else { continue };
                AttributeValue::Exprloc(expression)
            } else if let Some(mut entries) = given.attr_locations(attribute.value())? {
                let mut list = vec![Location::BaseAddress { address }];
                while let Some(read::LocationListEntry { range, data }) = entries.next()? {
                    let (read::Range { begin, end }, data) = (range, translate(data));
                    let kept = data.filter(|_| self.holds(range));
                    list.extend(kept.map(|data| Location::OffsetPair { begin, end, data }));
                }
                AttributeValue::LocationListRef(unit.unit.locations.add(LocationList(list)))
            } else if let Some(mut ranges) = given.attr_ranges(attribute.value())? {
                let mut list = vec![Range::BaseAddress { address }];
                while let Some(range @ read::Range { begin, end }) = ranges.next()? {
                    list.extend(self.holds(range).then_some(Range::OffsetPair { begin, end }));
                }
                AttributeValue::RangeListRef(unit.unit.ranges.add(RangeList(list)))
            } else if matches!(attribute.name(), gimli::DW_AT_macros | gimli::DW_AT_macro_info) {
                // Gimli does not convert the sections that these point into.
                continue;
            } else if attribute.name() == gimli::DW_AT_producer {
                // Gdb finds the end of a prologue in the line table, and not in the code, only if the
                // producer starts so. Debian's clang and flang name themselves otherwise.
                let producer = given.attr_string(attribute.value())?;
                AttributeValue::String([b"clang for ", producer.slice()].concat())
            } else if attribute.name() == gimli::DW_AT_linkage_name
                && MAIN_SYMBOLS.contains(&given.attr_string(attribute.value())?.slice())
            {
                continue;
            } else {
                unit.convert_attribute_value(given, attribute, &|it| Some(self.address(it)))?
            };
            unit.unit.get_mut(id).set(attribute.name(), value);
        }
        Ok(())
    }
}

/// `None` if the expression needs what the frames lack, or holds an offset that would become wrong.
fn translate<'a>(
    unit: UnitRef<Reader<'a>>,
    expression: read::Expression<Reader<'a>>,
    is_frame_base: bool,
) -> Option<Expression> {
    let (mut rest, mut bytes) = (expression.0, Vec::new());
    let next = |rest: &mut Reader<'a>| Operation::parse(rest, unit.encoding()).ok();
    while !rest.is_empty() {
        let before = rest.slice();
        match next(&mut rest)? {
            Operation::WasmLocal { index } => {
                bytes.extend([gimli::DW_OP_call_frame_cfa.0, gimli::DW_OP_constu.0]);
                leb128::write::unsigned(&mut bytes, Layout::depth_of_local(index)).ok()?;
                bytes.push(gimli::DW_OP_minus.0);
                // A value that is just the local is given by its place, which suits every type.
                let is_whole = rest.first() == Some(&gimli::DW_OP_stack_value.0);
                if is_whole {
                    next(&mut rest);
                }
                if !is_whole || is_frame_base {
                    bytes.push(gimli::DW_OP_deref.0);
                }
            }
            Operation::AddressIndex { index } => {
                let address = unit.address(index).ok()?.to_le_bytes();
                bytes.push(gimli::DW_OP_addr.0);
                bytes.extend(address.get(..unit.encoding().address_size.into())?);
            }
            Operation::WasmGlobal { .. }
            | Operation::WasmStack { .. }
            | Operation::ConstantIndex { .. }
            | Operation::EntryValue { .. }
            | Operation::Bra { .. }
            | Operation::Skip { .. }
            | Operation::Call { .. }
            | Operation::Convert { .. }
            | Operation::Reinterpret { .. }
            | Operation::TypedLiteral { .. }
            | Operation::ImplicitPointer { .. } => return None,
            _ => bytes.extend(&before[..before.len() - rest.len()]),
        }
    }
    Some(Expression::raw(bytes))
}
