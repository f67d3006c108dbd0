//! Gives a COMMON block the largest size that any file declares, as Linux's linker does.
//!
//! WebAssembly has no common symbols, and of several weak ones the linker takes the first. So no
//! object defines a block that it does not initialize. Each only refers to a further symbol, whose
//! name has the block's size. A first link reports those as undefined, and a second gets definitions.

use std::collections::{BTreeMap, BTreeSet};

use super::module::Module;

const SIZE: &str = ".common.";

/// The blocks of MPI's special constants, which the library defines.
const MPIS: &str = "@rmpi_";

pub(super) fn leave_to_the_link(module: &mut Module) {
    let mut sizes = Vec::new();
    for line in &mut module.lines {
        let Some((name, rest)) = line.split_once(" = common global [") else { continue };
        let Some((size, _)) = rest.split_once(" x i8] ") else { continue };
        sizes.extend((!name.starts_with(MPIS)).then(|| format!("{name}{SIZE}{size}")));
        *line = line.replace(" = common ", " = external ").replace(" zeroinitializer", "");
    }
    if sizes.is_empty() {
        return;
    }
    module.lines.extend(sizes.iter().map(|symbol| format!("{symbol} = external global i8")));
    module.lines.extend([
        format!(
            "@common.sizes = internal constant [{} x ptr] [ptr {}]",
            sizes.len(),
            sizes.join(", ptr ")
        ),
        "@llvm.used = appending global [1 x ptr] [ptr @common.sizes], section \"llvm.metadata\""
            .into(),
    ]);
}

/// The IR that defines the blocks which a failed link has asked for, if there are any.
pub fn definitions(messages: &str) -> Option<String> {
    let undefined =
        messages.lines().filter_map(|line| Some(line.split_once("undefined symbol: ")?.1));
    let (mut ir, mut largest) = (String::new(), BTreeMap::new());
    for symbol in BTreeSet::from_iter(undefined) {
        let Some((block, Ok(size))) =
            symbol.split_once(SIZE).map(|(block, size)| (block, size.parse::<u64>()))
        else {
            continue;
        };
        ir += &format!("@{symbol} = global i8 0\n");
        largest.entry(block).and_modify(|most| *most = size.max(*most)).or_insert(size);
    }
    // BLOCK DATA has a definition that is not weak.
    ir.extend(largest.iter().map(|(block, size)| {
        format!("@{block} = weak global [{size} x i8] zeroinitializer, align 16\n")
    }));
    (!ir.is_empty()).then_some(ir)
}
