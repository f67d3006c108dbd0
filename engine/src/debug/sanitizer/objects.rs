//! Finds the block or the variable that an invalid address lies in or next to, and names it.

use std::ops::Range;

use super::shadow::{self, Shadow};
use crate::debug::{Observer, Participant, Site};
use crate::guest::Address;

/// The bytes before a block. They start with its size, and the sites of its allocation and its release.
const BLOCK_HEADER: u64 = 32;
/// Clang starts a function's variables with this word, and a pointer to their description.
const FRAME_MAGIC: u64 = 0x41b5_8ab3;
/// Clang describes a global by its address, size, size with padding and name, and four more words.
const GLOBAL_BYTES: u64 = 64;
/// The most source files whose globals are known, and the longest name or description.
const MOST_FILES: usize = 1 << 16;
const LONGEST_TEXT: u64 = 1 << 16;

pub fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

enum Kind {
    Block {
        allocated: Site,
        freed: Site,
    },
    /// An array of variable length, or a block from `alloca`.
    StackArray(Site),
    Variable {
        name: String,
        line: Option<u32>,
    },
    Global(String),
    Unknown,
}

pub struct Object {
    kind: Kind,
    pub bytes: Range<u64>,
    /// That of the invalid address.
    mark: u8,
}

pub struct Objects {
    shadow: Shadow,
    globals: Vec<(Address, u32)>,
}

impl Objects {
    pub fn new(shadow: Shadow) -> Self {
        Self { shadow, globals: Vec::new() }
    }

    pub fn add_globals(&mut self, first: Address, count: u32) {
        self.globals.extend((self.globals.len() < MOST_FILES).then_some((first, count)));
    }

    pub fn around(&self, invalid: u64) -> Object {
        use shadow::*;
        let is_partial = valid_bytes(self.shadow.mark_at(invalid)) > 0;
        let mark = self.shadow.mark_at(if is_partial { invalid + GRANULE } else { invalid });
        let before = |left| self.shadow.previous(invalid, |it| it == left);
        let found = match mark {
            HEAP_LEFT | ALLOCA_LEFT => self.block(self.shadow.next(invalid, |it| it != mark), mark),
            HEAP_RIGHT | FREED | UNUSED_CAPACITY => self.block(before(HEAP_LEFT), HEAP_LEFT),
            ALLOCA_RIGHT => self.block(before(ALLOCA_LEFT), ALLOCA_LEFT),
            STACK_LEFT | STACK_MIDDLE | STACK_RIGHT | OUT_OF_SCOPE => {
                before(STACK_LEFT).and_then(|end| self.variable(end, invalid))
            }
            GLOBAL => self.global(invalid),
            _ => None,
        };
        let (kind, bytes) = found.unwrap_or((Kind::Unknown, invalid..invalid));
        Object { kind, bytes, mark }
    }

    /// A word of 32 bits, or the half of a pointer or a size that is not 0.
    fn word(&self, address: u64) -> Option<u64> {
        Some(u32::from_le_bytes(self.shadow.read(address, 4).try_into().ok()?).into())
    }

    fn text(&self, address: u64) -> String {
        let bytes = (address..address + LONGEST_TEXT).map_while(|at| self.shadow.read(at, 1).pop());
        String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into()
    }

    fn block(&self, start: Option<u64>, left: u8) -> Option<(Kind, Range<u64>)> {
        let field = |index: u64| self.word(start?.checked_sub(BLOCK_HEADER)? + 4 * index);
        let [allocated, freed] = [field(1)?, field(2)?].map(|it| Site(it as u32));
        let kind = match left {
            shadow::HEAP_LEFT => Kind::Block { allocated, freed },
            _ => Kind::StackArray(allocated),
        };
        Some((kind, start?..start? + field(0)?))
    }

    /// The description is the number of variables, and then for each its offset, its size, the length
    /// of its name, and that name with its line: `1 32 40 9 values:12`.
    fn variable(&self, header_end: u64, invalid: u64) -> Option<(Kind, Range<u64>)> {
        let frame = self.shadow.previous(header_end - 1, |it| it != shadow::STACK_LEFT)?;
        self.word(frame).filter(|&it| it == FRAME_MAGIC)?;
        let description = self.text(self.word(frame + 8)?);
        let mut rest = description.split_once(' ')?.1;
        let variables = std::iter::from_fn(|| {
            let mut words = rest.trim_start().splitn(4, ' ');
            let [offset, size, length] = [(); 3].map(|()| words.next()?.parse::<u32>().ok());
            let name;
            (name, rest) = words.next()?.split_at_checked(length? as usize)?;
            let (name, line) = name
                .rsplit_once(':')
                .map_or((name, None), |(name, line)| (name, line.parse().ok()));
            let start = frame + u64::from(offset?);
            Some((Kind::Variable { name: name.into(), line }, start..start + u64::from(size?)))
        });
        variables.min_by_key(|(_, bytes)| distance(bytes, invalid))
    }

    fn global(&self, invalid: u64) -> Option<(Kind, Range<u64>)> {
        let entries = self.globals.iter().flat_map(|&(first, count)| {
            let entries =
                (0..count.into()).map(move |index: u64| first.offset() + index * GLOBAL_BYTES);
            entries.map_while(|entry| {
                Some((entry, self.word(entry)?..self.word(entry)? + self.word(entry + 8)?))
            })
        });
        let (entry, bytes) =
            entries.take(1 << 22).min_by_key(|(_, bytes)| distance(bytes, invalid))?;
        Some((Kind::Global(self.text(self.word(entry + 24)?)), bytes))
    }
}

/// An overrun of the end is the commoner mistake, so the distance before the start counts double.
fn distance(object: &Range<u64>, address: u64) -> u64 {
    2 * object.start.saturating_sub(address) + (address + 1).saturating_sub(object.end)
}

impl Object {
    pub fn name(&self) -> String {
        let size = bytes(self.bytes.end - self.bytes.start);
        match &self.kind {
            Kind::Block { .. } => format!("a block of {size}"),
            Kind::StackArray(_) => format!("an array of {size} on the stack"),
            Kind::Variable { name, line: Some(line) } => {
                format!("the variable `{name}` ({size}, declared in line {line})")
            }
            Kind::Variable { name, line: None } => format!("the variable `{name}` ({size})"),
            Kind::Global(name) if name.starts_with(['.', '<']) => format!("a constant of {size}"),
            Kind::Global(name) => format!("the global `{name}` ({size})"),
            Kind::Unknown => "an object".into(),
        }
    }

    /// Whether bytes from `start` on begin in a live object, and only run past its end.
    pub fn is_overrun_from(&self, start: u64) -> bool {
        let is_whole =
            ![shadow::FREED, shadow::OUT_OF_SCOPE, shadow::UNUSED_CAPACITY].contains(&self.mark);
        is_whole && self.bytes.contains(&start)
    }

    /// What is wrong with bytes from `start` on, and what to try. It follows their name in a sentence.
    pub fn fault(&self, start: u64, invalid: u64) -> String {
        let (name, offset) = (self.name(), start as i64 - self.bytes.start as i64);
        match self.mark {
            shadow::FREED => {
                format!("is in {name} that has been freed; free it after its last use")
            }
            shadow::OUT_OF_SCOPE => {
                format!("is in {name}, whose scope has ended; declare it further out")
            }
            shadow::UNUSED_CAPACITY => {
                format!(
                    "at offset {offset} is past the last element of a std::vector; resize it first"
                )
            }
            _ if matches!(self.kind, Kind::Unknown) => {
                "is outside every object; check the pointer".into()
            }
            _ => {
                let side = if invalid < self.bytes.start {
                    "starts before"
                } else {
                    "goes past the end of"
                };
                format!("at offset {offset} {side} {name}; check the index and the size")
            }
        }
    }

    /// The calls that have made and ended it.
    pub fn history(&self, observer: &Observer) -> Vec<Participant> {
        let calls = match self.kind {
            Kind::Block { allocated, freed } => {
                vec![("freed the block", freed), ("allocated the block", allocated)]
            }
            Kind::StackArray(site) => vec![("declared the array", site)],
            _ => Vec::new(),
        };
        let known = calls.into_iter().filter(|&(_, site)| site != Site::UNKNOWN);
        known.map(|(did, site)| observer.participant(did, site)).collect()
    }
}
