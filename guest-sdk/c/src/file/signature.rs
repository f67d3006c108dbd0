//! The type signature of a datatype: its basic elements in order, which a conversion goes through.

use alloc::vec::Vec;

use rmpi_sys::abi::*;

use super::datatypes::OwnedType;
use super::representation::Format;
use crate::error::{Result, error};
use crate::pair_types::members_of_pair;

/// A basic datatype, with its bytes in memory and in the file.
#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub datatype: Datatype,
    pub native: usize,
    pub stored: usize,
}

enum Pattern {
    One(Element),
    Sequence(Vec<Signature>),
}

/// A type signature, as `count` repetitions of a pattern.
pub struct Signature {
    count: i64,
    pattern: Pattern,
}

impl Signature {
    /// The signature of `count` items.
    pub fn new(datatype: &OwnedType, count: i64, format: Format) -> Result<Self> {
        if count == 0 || datatype.outline.size == 0 {
            return Ok(Self { count: 0, pattern: Pattern::Sequence(Vec::new()) });
        }
        if let Some(members) = members_of_pair(datatype.handle) {
            let members = members.map(|member| Self::new(&OwnedType::copy_of(member)?, 1, format));
            return Self::join(members.into_iter(), count);
        }
        if datatype.is_predefined() {
            let (native, stored) = (datatype.outline.size, format.size_of(datatype.handle)?);
            let element = Element {
                datatype: datatype.handle,
                native: native as usize,
                stored: stored as usize,
            };
            return Ok(Self { count, pattern: Pattern::One(element) });
        }
        let (numbers, parts) = datatype.contents()?;
        if let [part] = &parts[..] {
            return Self::new(part, count * (datatype.outline.size / part.outline.size), format);
        }
        let fields = parts.iter().zip(&numbers[1..]);
        Self::join(fields.map(|(part, &length)| Self::new(part, length, format)), count)
    }

    fn join(members: impl Iterator<Item = Result<Self>>, count: i64) -> Result<Self> {
        let mut joined = Vec::<Self>::new();
        for member in members {
            let member = member?;
            match (joined.last_mut(), &member.pattern) {
                _ if member.count == 0 => {}
                (Some(Self { count, pattern: Pattern::One(last) }), Pattern::One(next))
                    if last == next =>
                {
                    *count += member.count
                }
                _ => joined.push(member),
            }
        }
        Ok(match <[Self; 1]>::try_from(joined) {
            Ok([only]) => Self { count: count * only.count, ..only },
            Err(several) => Self { count, pattern: Pattern::Sequence(several) },
        })
    }

    /// The bytes that it takes in the file.
    pub fn stored_len(&self) -> Result<i64> {
        let each = match &self.pattern {
            Pattern::One(element) => element.stored as i64,
            Pattern::Sequence(members) => {
                members.iter().map(Self::stored_len).sum::<Result<_>>()?
            }
        };
        let len = each.checked_mul(self.count).filter(|&len| len < 1 << 48);
        len.ok_or_else(|| error!(MPI_ERR_COUNT, "the converted data is too large"))
    }

    /// Calls `visit` with each run of equal elements and its length, until it returns false.
    pub fn each(&self, visit: &mut impl FnMut(Element, i64) -> Result<bool>) -> Result<bool> {
        match &self.pattern {
            Pattern::One(element) => visit(*element, self.count),
            Pattern::Sequence(members) => {
                for member in (0..self.count).flat_map(|_| members) {
                    if !member.each(visit)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
        }
    }
}
