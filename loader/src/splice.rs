//! Inserts instructions into a module's functions, and maps the new code offsets to the old ones.

use std::ops::Range;

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, CodeSectionReader, Operator, Result};

use crate::Flaw;

/// The limit that all runtimes share, which a valid function may pass once code is added to it.
pub(crate) const MAX_BODY_BYTES: usize = 7_654_321;

/// Maps offsets in a rewritten code section to offsets in the original, which DWARF refers to.
#[derive(Default)]
pub struct Offsets {
    /// Pairs of a new and an old offset, each the start of a run of unchanged bytes.
    anchors: Vec<(usize, usize)>,
}

impl Offsets {
    /// The original offset of the instruction that is now at `offset`. Added code counts as a part
    /// of the last instruction of the run before it, or of the next instruction if that run is empty.
    pub fn original(&self, offset: usize) -> usize {
        let next = self.anchors.partition_point(|&(new, _)| new <= offset);
        let Some(&(new, old)) = self.anchors[..next].last() else { return offset };
        let end = self.anchors.get(next).map_or(usize::MAX, |&(_, end)| end);
        (offset - new).saturating_add(old).min(end.saturating_sub(1).max(old))
    }

    /// Starts a run, which lies after all earlier ones.
    pub(crate) fn anchor(&mut self, new: usize, old: usize) {
        self.anchors.push((new, old));
    }
}

/// How the code of a module that has got more imports and functions relates to that of the given one.
pub(crate) struct Layout {
    /// Where the first body starts in the new module, from which `offsets` counts. They lead to
    /// offsets in the given module.
    pub code: usize,
    pub offsets: Offsets,
    /// How many functions the given module has, and how many imports now come before them.
    pub functions: u32,
    pub added_imports: u32,
}

impl Layout {
    /// A call on a stack as the given module would have it, unless it is in an added function.
    pub fn given(&self, (function, offset): (u32, u32)) -> Option<(u32, u32)> {
        let function =
            function.checked_sub(self.added_imports).filter(|&it| it < self.functions)?;
        Some((function, self.given_offset(offset)))
    }

    pub fn given_offset(&self, offset: u32) -> u32 {
        self.offsets.original((offset as usize).saturating_sub(self.code)) as u32
    }
}

/// A function's body in which instructions have been replaced.
pub(crate) struct Body {
    locals: Vec<u8>,
    code: Vec<u8>,
    /// Where each run of unchanged instructions starts, in `code` and in the old module.
    anchors: Vec<(usize, usize)>,
}

impl Body {
    pub fn new(locals: Vec<u8>, code: Vec<u8>, anchors: Vec<(usize, usize)>) -> Result<Self, Flaw> {
        if locals.len() + code.len() > MAX_BODY_BYTES {
            return Err(Flaw::TooMany("instructions in one function"));
        }
        Ok(Self { locals, code, anchors })
    }

    /// Adds it to the entries of a code section.
    pub fn append_to(self, bodies: &mut Vec<u8>, offsets: &mut Offsets) {
        (self.locals.len() + self.code.len()).encode(bodies);
        bodies.extend(self.locals);
        for (new, old) in self.anchors {
            offsets.anchor(bodies.len() + new, old);
        }
        bodies.extend(self.code);
    }
}

/// Rewrites the contents of a code section. `edit` gets the index of each function body, and each
/// instruction with its byte range. It may return either end of that range, and code to insert
/// there, which then counts as a part of that instruction. For optimized code, Chromium may report a call
/// at the offset of the store that has been inserted before it.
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
            let insertion = edit(number, &operator, start..operators.original_position());
            insertions.extend(insertion.map(|(at, inserted)| (at, at == start, inserted)));
        }
        let added: usize = insertions.iter().map(|(.., inserted)| inserted.len()).sum();
        (body.range().len() + added).encode(&mut new);
        let mut from = body.range().start;
        insertions.push((body.range().end, false, Vec::new()));
        for (at, comes_first, inserted) in insertions {
            anchors.push((new.len(), from));
            new.extend(&code[from..at]);
            if comes_first {
                anchors.push((new.len(), at));
            }
            new.extend(inserted);
            from = at;
        }
    }
    Ok((new, Offsets { anchors }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserted_code_counts_as_a_part_of_the_instruction_that_has_asked_for_it() {
        // One body with no locals: `nop`, `call 0`, `drop` and `end`, at 3, 4, 6 and 7.
        let code = [1, 6, 0, 0x01, 0x10, 0, 0x1a, 0x0b];
        let (new, offsets) = splice(&code, |_, operator, place| match operator {
            Operator::Nop => Some((place.end, vec![0x01; 2])),
            Operator::Call { .. } => Some((place.start, vec![0x01; 3])),
            _ => None,
        })
        .unwrap();
        let originals: Vec<_> = (3..new.len()).map(|offset| offsets.original(offset)).collect();
        assert_eq!(originals, [3, 3, 3, 4, 4, 4, 4, 5, 6, 7]);
    }
}
