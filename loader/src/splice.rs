//! Adds instructions to a module's functions, and remembers where the others came from.

use std::ops::Range;

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, CodeSectionReader, Operator, Result};

/// Leads from places in the contents of a spliced code section back to the original's.
#[derive(Default)]
pub struct Offsets {
    /// Places, new and old, from which on the two run alike.
    anchors: Vec<(usize, usize)>,
}

impl Offsets {
    /// Where the instruction at a place was before.
    pub fn original(&self, place: usize) -> usize {
        let before = &self.anchors[..self.anchors.partition_point(|&(new, _)| new <= place)];
        before.last().map_or(place, |(new, old)| place - new + old)
    }
}

/// Rewrites the contents of a code section. `edit` gets each instruction with its place, and the
/// number of its body; it may return one end of that place, and code to put there.
pub fn splice(
    code: &[u8],
    mut edit: impl FnMut(u32, &Operator, Range<usize>) -> Option<(usize, Vec<u8>)>,
) -> Result<(Vec<u8>, Offsets)> {
    let bodies = CodeSectionReader::new(BinaryReader::new(code, 0))?;
    let (mut new, mut anchors) = (Vec::new(), Vec::new());
    bodies.count().encode(&mut new);
    for (number, body) in (0..).zip(bodies) {
        let body = body?;
        let (mut operators, mut cuts) = (body.get_operators_reader()?, Vec::new());
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            cuts.extend(edit(number, &operator, start..operators.original_position()));
        }
        let added: usize = cuts.iter().map(|(_, addition)| addition.len()).sum();
        (body.range().len() + added).encode(&mut new);
        let mut from = body.range().start;
        for (cut, addition) in cuts.into_iter().chain([(body.range().end, Vec::new())]) {
            anchors.push((new.len(), from));
            new.extend(&code[from..cut]);
            new.extend(addition);
            from = cut;
        }
    }
    Ok((new, Offsets { anchors }))
}
