//! What a debugger needs of a module: where each of its instructions lies in the module that runs.
//!
//! An *address* counts from the start of the original's code section, as its DWARF does. An *offset*
//! counts from the start of the instrumented module.

use std::collections::HashMap;
use std::ops::Range;

use wasmparser::{FunctionBody, Parser, Payload, Result};

use crate::instrument::Instrumented;
use crate::symbols::Names;
use crate::{Flaw, Variant};

/// Maps between a module's addresses and the offsets of one variant of it.
#[derive(Default)]
pub struct CodeMap {
    /// In the order of both their addresses and their offsets.
    instructions: Vec<Instruction>,
    functions: Vec<(String, Range<u32>)>,
    debug_sections: HashMap<String, Vec<u8>>,
    code_size: u32,
}

struct Instruction {
    address: u32,
    /// For the first of a function: that function's address.
    function: Option<u32>,
    /// What it has become, with the code that has been added to it.
    offsets: Range<u32>,
}

impl CodeMap {
    /// Takes the original module.
    pub fn new(module: &[u8], variant: Variant) -> Result<Self, Flaw> {
        let (names, mut map) = (Names::read(module), Self::default());
        let instrumented = Instrumented::new(module, &names, variant)?;
        let mut new_bodies = Parser::new(0).parse_all(&instrumented.bytes).filter_map(|payload| {
            let Ok(Payload::CodeSectionEntry(body)) = payload else { return None };
            Some(body)
        });
        let mut code = 0;
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::CodeSectionStart { range, .. } => {
                    (code, map.code_size) = (range.start as u32, range.len() as u32);
                }
                // Functions are only ever added after the module's own.
                Payload::CodeSectionEntry(body) if let Some(new) = new_bodies.next() => {
                    let function = (names.imported + map.functions.len()) as u32;
                    let Range { start, end } = body.range();
                    // A C string cannot hold a zero byte.
                    let name = names.of(function).replace('\0', "");
                    map.functions.push((name, start as u32 - code..end as u32 - code));
                    let addresses: Vec<_> = starts(&body)?.iter().map(|it| it - code).collect();
                    map.add_instructions(start as u32 - code, &addresses, &new, &instrumented)?;
                }
                Payload::CustomSection(section) if section.name().starts_with(".debug_") => {
                    map.debug_sections.insert(section.name().into(), section.data().into());
                }
                _ => {}
            }
        }
        Ok(map)
    }

    fn add_instructions(
        &mut self,
        function: u32,
        addresses: &[u32],
        new: &FunctionBody,
        instrumented: &Instrumented,
    ) -> Result<()> {
        let (end, mut function) = (new.range().end as u32, Some(function));
        for offset in starts(new)? {
            let address = instrumented.address(instrumented.offset_before_rewriting(offset));
            let last = self.instructions.last_mut();
            if addresses.binary_search(&address).is_ok()
                && last.as_ref().is_none_or(|last| last.address < address)
            {
                last.into_iter().for_each(|last| last.offsets.end = last.offsets.end.min(offset));
                self.instructions.push(Instruction {
                    address,
                    function: function.take(),
                    offsets: offset..end,
                });
            }
        }
        Ok(())
    }

    /// The size of the original's code section.
    pub fn code_size(&self) -> u32 {
        self.code_size
    }

    /// The name and the addresses of each function that is not imported.
    pub fn functions(&self) -> &[(String, Range<u32>)] {
        &self.functions
    }

    /// One of DWARF's sections, which is empty if the module lacks it.
    pub fn debug_section(&self, name: &str) -> &[u8] {
        self.debug_sections.get(name).map_or(&[], Vec::as_slice)
    }

    /// Where the code is when it has come to an address, if that starts an instruction or a function.
    pub fn offset_of(&self, address: u32) -> Option<u32> {
        let next = self.instructions.partition_point(|it| it.address < address);
        let offset = self.instructions.get(next)?.offsets.start;
        self.starting_at(offset).contains(&address).then_some(offset)
    }

    fn index_at(&self, offset: u32) -> Option<usize> {
        let index = self.instructions.partition_point(|it| it.offsets.end <= offset);
        self.instructions.get(index)?.offsets.contains(&offset).then_some(index)
    }

    /// The addresses that the code passes as it comes to an offset: that of an instruction which starts
    /// there, and before a function's first one the function's own, where its locals are declared.
    pub fn starting_at(&self, offset: u32) -> Vec<u32> {
        let instruction = self.index_at(offset).map(|index| &self.instructions[index]);
        let instruction = instruction.filter(|it| it.offsets.start == offset);
        instruction.iter().flat_map(|it| it.function.into_iter().chain([it.address])).collect()
    }

    /// The address of the instruction at an offset. `None` in an added function.
    pub fn address(&self, offset: u32) -> Option<u32> {
        Some(self.instructions[self.index_at(offset)?].address)
    }

    /// The address of the instruction after that.
    pub fn return_address(&self, offset: u32) -> Option<u32> {
        Some(self.instructions.get(self.index_at(offset)? + 1)?.address)
    }
}

/// Where each instruction starts in its module.
fn starts(body: &FunctionBody) -> Result<Vec<u32>> {
    body.get_operators_reader()?.into_iter_with_offsets().map(|it| Ok(it?.1 as u32)).collect()
}
