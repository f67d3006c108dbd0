//! Turns a browser's stack trace into a backtrace with files and lines.

use std::collections::HashMap;
use std::convert::Infallible;

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use rmpi_common::Backtrace;
use rmpi_common::symbols::{MOST_CALLS, Symbol, frames};
use wasmparser::{KnownCustom, Name, Parser, Payload};

use crate::guest::{self, Offsets};

/// What a module says of its own code. Whatever is missing or damaged is left out.
pub struct Symbols<'a> {
    names: HashMap<u32, &'a str>,
    lines: Option<Context<EndianSlice<'a, LittleEndian>>>,
}

impl<'a> Symbols<'a> {
    pub fn read(module: &'a [u8]) -> Self {
        let (mut names, mut sections) = (HashMap::new(), HashMap::new());
        for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
            let Payload::CustomSection(section) = payload else { continue };
            sections.insert(section.name(), section.data());
            let KnownCustom::Name(parts) = section.as_known() else { continue };
            for part in parts.map_while(Result::ok) {
                if let Name::Function(map) = part {
                    names.extend(
                        map.into_iter().map_while(Result::ok).map(|it| (it.index, it.name)),
                    );
                }
            }
        }
        let Ok(dwarf) = Dwarf::load(|id| {
            let data = sections.get(id.name()).copied().unwrap_or_default();
            Ok::<_, Infallible>(EndianSlice::new(data, LittleEndian))
        });
        Self { names, lines: Context::from_dwarf(dwarf).ok() }
    }

    pub fn backtrace(&self, stack: &str, offsets: &Offsets) -> Backtrace {
        let calls = stack.lines().filter_map(guest_call).take(MOST_CALLS);
        let frames = calls.flat_map(|(function, offset)| {
            let symbols = self.at(offsets.address(offset)).unwrap_or_default();
            frames(function, self.names.get(&function).copied(), symbols)
        });
        Backtrace(frames.collect())
    }

    fn at(&self, address: u64) -> Option<Vec<Symbol>> {
        let mut found = self.lines.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let mut symbols = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let (function, location) = (frame.function.as_ref(), frame.location.as_ref());
            symbols.push(Symbol {
                name: function.and_then(|name| Some(name.raw_name().ok()?.into_owned())),
                file: location.and_then(|location| location.file).map(Into::into),
                line: location.and_then(|location| location.line),
            });
        }
        Some(symbols)
    }
}

/// The function's index and the offset in a line such as
/// `at wasm://wasm/rmpi-guest-5e1f:wasm-function[7]:0x2a4`. The Web API fixes the last part.
fn guest_call(line: &str) -> Option<(u32, usize)> {
    let (module, place) = line.rsplit_once("wasm-function[")?;
    let (function, offset) = place.trim_end_matches(')').split_once("]:0x")?;
    let call = (function.parse().ok()?, usize::from_str_radix(offset, 16).ok()?);
    module.contains(guest::NAME).then_some(call)
}

/// Words a trap as the native host does, from Chromium's or Firefox's message.
pub fn trap_reason(message: &str) -> &str {
    const REASONS: &[(&str, &[&str])] = &[
        (rmpi_common::symbols::UNREACHABLE, &["unreachable"]),
        ("undefined element: out of bounds table access", &["table index"]),
        ("out of bounds memory access", &["memory access out", "index out of", "data segment"]),
        ("call stack exhausted", &["call stack size", "too much recursion"]),
        ("integer divide by zero", &["by zero"]),
        ("integer overflow", &["result unrepresentable", "integer overflow"]),
        ("invalid conversion to integer", &["float unrepresentable"]),
        ("indirect call type mismatch", &["signature mismatch"]),
        ("uninitialized element", &["null function", "call to null"]),
    ];
    let known = REASONS.iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
    known.map_or(message, |(reason, _)| reason)
}
