//! Makes a guest note when `memory.grow` fails, of which a browser tells nobody.

use wasm_encoder::{Encode, InstructionSink};
use wasmparser::{BinaryReader, CodeSectionReader, Operator, Result};

/// Rewrites the contents of a code section to set the global `refused`. The next one is scratch.
pub fn watch(code: &[u8], refused: u32, anchors: &mut Vec<(usize, usize)>) -> Result<Vec<u8>> {
    let (mut check, result) = (Vec::new(), refused + 1);
    let mut sink = InstructionSink::new(&mut check);
    sink.global_set(result).global_get(result).i32_const(-1).i32_eq();
    sink.global_get(refused).i32_or().global_set(refused).global_get(result);

    let bodies = CodeSectionReader::new(BinaryReader::new(code, 0))?;
    let mut new = Vec::new();
    bodies.count().encode(&mut new);
    for body in bodies {
        let body = body?;
        let (mut operators, mut cuts) = (body.get_operators_reader()?, Vec::new());
        while !operators.eof() {
            if let Operator::MemoryGrow { .. } = operators.read()? {
                cuts.push(operators.original_position());
            }
        }
        (body.range().len() + cuts.len() * check.len()).encode(&mut new);
        let mut from = body.range().start;
        let pieces = cuts.into_iter().map(|cut| (cut, &check[..]));
        for (cut, addition) in pieces.chain([(body.range().end, &[][..])]) {
            anchors.push((new.len(), from));
            new.extend(&code[from..cut]);
            new.extend(addition);
            from = cut;
        }
    }
    Ok(new)
}
