//! Rewrites the contents of the sections that hold 64-bit limits or offsets.

use std::ops::Range;

use wasm_encoder::{ConstExpr, Encode, MemoryType};
use wasmparser::{
    BinaryReader, DataKind, DataSectionReader, ElementKind, ElementSectionReader,
    MemorySectionReader,
};

use super::survey::Survey;
use crate::Flaw;
use crate::validate::MAX_PAGES;

/// A section with `count` more entries.
pub fn extended(old: &[u8], count: u32, entries: &[u8]) -> Result<Vec<u8>, Flaw> {
    let (mut reader, mut new) = (BinaryReader::new(old, 0), Vec::new());
    reader.read_var_u32()?.saturating_add(count).encode(&mut new);
    new.extend(&old[reader.current_position()..]);
    new.extend(entries);
    Ok(new)
}

pub fn memory(memories: MemorySectionReader) -> Result<Vec<u8>, Flaw> {
    let mut new = Vec::new();
    memories.count().encode(&mut new);
    for memory in memories {
        let wasmparser::MemoryType { initial, maximum, shared, page_size_log2, .. } = memory?;
        let maximum = maximum.map(|pages| pages.min(MAX_PAGES));
        MemoryType { minimum: initial, maximum, memory64: false, shared, page_size_log2 }
            .encode(&mut new);
    }
    Ok(new)
}

pub fn table(old: &[u8], survey: &Survey) -> Result<Vec<u8>, Flaw> {
    let Some(table) = survey.table.as_ref().filter(|table| table.ty.table64) else {
        return Ok(old.into());
    };
    if table.ty.shared {
        return Err(Flaw::Needs("a shared table"));
    }
    let mut new = [&[1], table.before, table.element_type].concat();
    new.push(table.ty.maximum.is_some().into());
    for limit in [table.ty.initial].into_iter().chain(table.ty.maximum) {
        saturated(limit).encode(&mut new);
    }
    new.extend(table.after);
    Ok(new)
}

pub fn elements(
    module: &[u8],
    segments: ElementSectionReader,
    survey: &Survey,
) -> Result<Vec<u8>, Flaw> {
    let offsets = survey.elements.iter().filter_map(|segment| match &segment.kind {
        ElementKind::Active { offset_expr, .. } if survey.has_table64() => {
            Some(offset_expr.clone())
        }
        _ => None,
    });
    with_narrow_offsets(module, segments.range(), offsets, survey)
}

pub fn data(module: &[u8], segments: DataSectionReader, survey: &Survey) -> Result<Vec<u8>, Flaw> {
    let (section, mut offsets) = (segments.range(), Vec::new());
    for segment in segments {
        if let DataKind::Active { offset_expr, .. } = segment?.kind {
            offsets.push(offset_expr);
        }
    }
    with_narrow_offsets(module, section, offsets.into_iter(), survey)
}

/// Copies a section, with a 32-bit constant for each of these expressions in it.
fn with_narrow_offsets<'a>(
    module: &[u8],
    section: Range<usize>,
    offsets: impl Iterator<Item = wasmparser::ConstExpr<'a>>,
    survey: &Survey,
) -> Result<Vec<u8>, Flaw> {
    let (mut new, mut from) = (Vec::new(), section.start);
    for offset in offsets {
        let value = survey.constants.evaluate(&offset);
        let value =
            value.ok_or_else(|| Flaw::Invalid("a segment's offset is not an i64".into()))?;
        let place = offset.get_binary_reader().range();
        new.extend(&module[from..place.start]);
        ConstExpr::i32_const(saturated(value) as i32).encode(&mut new);
        from = place.end;
    }
    new.extend(&module[from..section.end]);
    Ok(new)
}

fn saturated(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}
