//! Type signatures, in so few bits that every envelope has room for one.

use serde::{Deserialize, Serialize};

use super::Datatype;
use super::named::{self, Named};
use crate::DataModels;

/// The one basic type of some data, or else a hash of its sequence of types. If the data holds a
/// `long` or an address, it also says of which data model, and a hash is then three bits shorter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature(u16);

impl Signature {
    pub const BITS: u32 = 13;
    /// Matches any signature. It is that of no data, and of data that holds `MPI_BYTE` or `MPI_PACKED`.
    pub const ANY: Self = Self(0);
    /// Of a type with several basic types, whose data's signature depends on its length.
    const MIXED: Self = Self(1 << 8);
    const HASHED: u16 = 1 << (Self::BITS - 1);
    /// Where [`longs`](Self::longs) lies, unless `HASHED` is set. Below it, one bit marks a hash.
    const LONGS_SHIFT: u32 = Self::BITS - 3;
    const LONGS: u16 = 3 << Self::LONGS_SHIFT;
    const HASHED_WITH_LONGS: u16 = 1 << (Self::LONGS_SHIFT - 1);

    pub(super) fn of(named: &Named) -> Self {
        let own = Self((named.handle - named::FIRST) as u16);
        match named.handle {
            named::BYTE | named::PACKED => Self::ANY,
            named::LONG | named::UNSIGNED_LONG | named::AINT => own.with_longs(named.model.into()),
            _ => own,
        }
    }

    /// Of a type that holds both.
    pub(super) fn and(self, other: Self) -> Self {
        let one_type = Self(self.types().0.min(other.types().0));
        let types = if self.suits(other) { one_type } else { Self::MIXED };
        types.with_longs(self.longs().and(other.longs()))
    }

    fn with_longs(self, longs: DataModels) -> Self {
        Self(self.0 | (longs.bits() as u16) << Self::LONGS_SHIFT)
    }

    /// The data model of the data's `long`s and addresses, if it has any.
    pub fn longs(self) -> DataModels {
        DataModels::from_bits(((self.0 ^ self.types().0) >> Self::LONGS_SHIFT).into())
    }

    /// The signature without its data model.
    fn types(self) -> Self {
        if self.0 & Self::HASHED != 0 { self } else { Self(self.0 & !Self::LONGS) }
    }

    /// Whether it is that of a type with several basic types.
    #[inline]
    pub fn is_mixed(self) -> bool {
        self.0 & !Self::LONGS == Self::MIXED.0
    }

    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self((bits % (1 << Self::BITS)) as u16)
    }

    #[inline]
    pub fn bits(self) -> u32 {
        u32::from(self.0) % (1 << Self::BITS)
    }

    /// Whether the types match, whatever their data models.
    pub fn suits(self, other: Self) -> bool {
        self.types().surely_suits(other.types())
    }

    /// A quick test that both the types and the data models match. It may fail although they do.
    #[inline]
    pub fn surely_suits(self, other: Self) -> bool {
        self == other || self == Self::ANY || other == Self::ANY
    }

    /// The name of the one basic type.
    pub fn name(self) -> Option<&'static str> {
        named::find_fixed(named::FIRST + u32::from(self.types().0)).map(|named| named.name)
    }
}

/// A polynomial hash of a sequence of basic types, and its one type if it has only one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Digest {
    hash: u64,
    /// The base, to the power of the sequence's length.
    shift: u64,
    kind: Option<Signature>,
}

impl Digest {
    const EMPTY: Self = Self { hash: 0, shift: 1, kind: None };
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

    fn basic(kind: Signature) -> Self {
        Self { hash: kind.0.into(), shift: Self::BASE, kind: Some(kind) }
    }

    fn then(self, next: Self) -> Self {
        Self {
            hash: self.hash.wrapping_mul(next.shift).wrapping_add(next.hash),
            shift: self.shift.wrapping_mul(next.shift),
            kind: self.kind.into_iter().chain(next.kind).reduce(Signature::and),
        }
    }

    fn times(self, count: u64) -> Self {
        (0..u64::BITS - count.leading_zeros()).rev().fold(Self::EMPTY, |whole, bit| {
            let doubled = whole.then(whole);
            if count >> bit & 1 != 0 { doubled.then(self) } else { doubled }
        })
    }
}

impl Datatype {
    /// The signature of the first `bytes` of a sequence of items.
    #[inline]
    pub fn signature(&self, bytes: u64) -> Signature {
        match self.kind {
            _ if bytes == 0 => Signature::ANY,
            kind if kind.is_mixed() => self.mixed_signature(bytes),
            kind => kind,
        }
    }

    #[inline(never)]
    fn mixed_signature(&self, bytes: u64) -> Signature {
        let Digest { hash, kind, .. } = self.digest_of(bytes);
        let hash = hash.wrapping_mul(Digest::BASE) >> (u64::BITS - Signature::BITS + 1);
        match kind.unwrap_or(Signature::MIXED) {
            Signature::MIXED => Signature(Signature::HASHED | hash as u16),
            kind if kind.is_mixed() => {
                Signature(Signature::HASHED_WITH_LONGS | hash as u16 >> 3).with_longs(kind.longs())
            }
            one_type => one_type,
        }
    }

    /// An element that is cut counts as whole.
    fn digest_of(&self, bytes: u64) -> Digest {
        if self.members.is_empty() {
            return self.digest().times(bytes.div_ceil(self.size().max(1)));
        }
        let (mut digest, mut rest) =
            (self.digest().times(bytes / self.size()), bytes % self.size());
        for (count, member) in &self.members {
            if rest == 0 {
                break;
            }
            let part = rest.min(count * member.size());
            (digest, rest) = (digest.then(member.digest_of(part)), rest - part);
        }
        digest
    }

    fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| {
            let members = self.members.iter().map(|(count, member)| member.digest().times(*count));
            members.reduce(Digest::then).unwrap_or(Digest::basic(self.kind))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::super::Origin;
    use super::*;

    /// Each with its size.
    const BASIC: [(u32, u64); 3] = [(named::INT, 4), (named::FLOAT, 4), (named::DOUBLE, 8)];

    fn basic(handle: u32) -> Rc<Datatype> {
        Rc::new(Datatype::named(named::find_fixed(handle).unwrap()))
    }

    fn sequence(members: Vec<(u64, Rc<Datatype>)>) -> Rc<Datatype> {
        let maps = members.iter().map(|(count, member)| member.map.contiguous(*count));
        let map = super::super::TypeMap::join(maps).unwrap();
        Rc::new(Datatype::composite(
            map,
            Origin::Named(named::find_fixed(named::INT).unwrap()),
            members,
            0,
        ))
    }

    /// A type, and the list of its elements.
    fn nested(random: &mut fastrand::Rng, depth: u32) -> (Rc<Datatype>, Vec<(u32, u64)>) {
        if depth == 0 {
            let element = BASIC[random.usize(..BASIC.len())];
            return (basic(element.0), vec![element]);
        }
        let (mut members, mut elements) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(1..4) {
            let (count, (member, inner)) = (random.usize(1..4), nested(random, depth - 1));
            members.push((count as u64, member));
            elements.extend(inner.repeat(count));
        }
        (sequence(members), elements)
    }

    #[test]
    fn a_signature_depends_on_the_elements_alone() {
        let (mut random, mut clashes) = (fastrand::Rng::with_seed(1), 0);
        for depth in (0..4).cycle().take(400) {
            let (datatype, elements) = nested(&mut random, depth);
            let mut prefix = elements.repeat(3);
            prefix.truncate(random.usize(1..=prefix.len()));
            let bytes = prefix.iter().map(|(_, size)| size).sum();
            let flat =
                |list: &[(u32, u64)]| sequence(list.iter().map(|it| (1, basic(it.0))).collect());
            assert_eq!(datatype.signature(bytes), flat(&prefix).signature(bytes));

            let changed = random.usize(..prefix.len());
            prefix[changed].0 =
                if prefix[changed].1 == 4 { named::UNSIGNED } else { named::INT64_T };
            clashes += u32::from(datatype.signature(bytes).suits(flat(&prefix).signature(bytes)));
        }
        assert!(clashes <= 1, "{clashes}");
    }
}
