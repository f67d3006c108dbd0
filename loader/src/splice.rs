//! Inserts instructions into a module's functions, and maps the new code offsets to the old ones.

use std::ops::Range;

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, CodeSectionReader, Operator, Result};

/// Maps offsets in a rewritten code section to offsets in the original, which DWARF refers to.
#[derive(Default)]
pub struct Offsets {
    /// Pairs of a new and an old offset, each the start of a run of unchanged bytes.
    anchors: Vec<(usize, usize)>,
}

impl Offsets {
    /// The original offset of the instruction that is now at `offset`. Added code counts as a part
    /// of the last instruction of the run before it.
    pub fn original(&self, offset: usize) -> usize {
        let next = self.anchors.partition_point(|&(new, _)| new <= offset);
        let Some(&(new, old)) = self.anchors[..next].last() else { return offset };
        let end = self.anchors.get(next).map_or(usize::MAX, |&(_, end)| end);
        (offset - new).saturating_add(old).min(end.saturating_sub(1))
    }

    /// Starts a run, which lies after all earlier ones.
    pub(crate) fn anchor(&mut self, new: usize, old: usize) {
        self.anchors.push((new, old));
    }
}

/// Rewrites the contents of a code section. `edit` gets the index of each function body, and each
/// instruction with its byte range. It may return either end of that range, and code to insert
/// there.
pub fn splice(
    code: &[u8],
    mut edit: impl FnMut(u32, &Operator, Range<usize>) -> Option<(usize, Vec<u8>)>,
) -> Result<(Vec<u8>, Offsets)> {
    let bodies = CodeSectionReader::new(BinaryReader::new(code, 0))?;
    let (mut new, mut anchors) = (Vec::new(), Vec::new());
    bodies.count().encode(&mut new);
    for (number, body) in (0..).zip(bodies) {
        let body = body?;
        let (mut operators, mut insertions) = (body.get_operators_reader()?, Vec::new());
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            insertions.extend(edit(number, &operator, start..operators.original_position()));
        }
        let added: usize = insertions.iter().map(|(_, inserted)| inserted.len()).sum();
        (body.range().len() + added).encode(&mut new);
        let mut from = body.range().start;
        for (at, inserted) in insertions.into_iter().chain([(body.range().end, Vec::new())]) {
            anchors.push((new.len(), from));
            new.extend(&code[from..at]);
            new.extend(inserted);
            from = at;
        }
    }
    Ok((new, Offsets { anchors }))
}
