//! Datatypes: where their bytes lie, which basic elements they hold, and how they were made.

mod arrays;
mod construct;
pub mod external;
pub mod named;
mod registry;
mod signature;
mod typemap;

use std::cell::OnceCell;
use std::rc::Rc;

use named::{Element, Named};
pub use registry::Datatypes;
pub use signature::Signature;
pub use typemap::TypeMap;

use crate::budget::Charge;

/// The arguments of the constructor that made a derived type.
#[derive(Debug)]
pub struct Contents {
    pub combiner: i32,
    pub numbers: Vec<i64>,
    pub parts: Vec<Rc<Datatype>>,
    pub large: bool,
    _charge: Charge,
}

#[derive(Debug)]
pub enum Origin {
    Named(&'static Named),
    Derived(Contents),
}

#[derive(Debug)]
pub struct Datatype {
    pub map: TypeMap,
    pub origin: Origin,
    /// The type signature: a count of items of each member, none of them empty. A basic type has none.
    members: Vec<(u64, Rc<Datatype>)>,
    elements: u64,
    pub external_size: u64,
    /// The one predefined type that all of the data has, if there is one.
    pub uniform: Option<&'static Named>,
    /// How many constructors lie between this type and the farthest named one.
    depth: u32,
    /// The signature of any amount of its data. If that depends on the amount, it
    /// [is mixed](Signature::is_mixed).
    pub kind: Signature,
    digest: OnceCell<signature::Digest>,
}

impl Datatype {
    pub fn named(named: &'static Named) -> Self {
        let (origin, uniform) = (Origin::Named(named), Some(named));
        if let Element::Pair(value, index) = named.element {
            let [value, index] =
                [value, index].map(|handle| Rc::new(Self::named(named.part(handle))));
            let index_at = value.size().next_multiple_of(index.size()) as i64;
            let fields = [Ok(value.map.clone()), index.map.clone().shifted(index_at)];
            let map = TypeMap::join(fields).and_then(TypeMap::padded).expect("a pair is small");
            return Self {
                uniform,
                ..Self::composite(map, origin, vec![(1, value), (1, index)], 0)
            };
        }
        if let Element::Marker { upper } = named.element {
            return Self::composite(TypeMap::marker(upper), origin, Vec::new(), 0);
        }
        let numbers = if matches!(named.element, Element::Complex(_)) { 2 } else { 1 };
        let size = named.number().size();
        Self {
            map: TypeMap::basic(numbers * size, size),
            origin,
            members: Vec::new(),
            elements: 1,
            external_size: (numbers * named.external_number_size()).into(),
            uniform,
            depth: 0,
            kind: Signature::of(named),
            digest: OnceCell::new(),
        }
    }

    fn composite(map: TypeMap, origin: Origin, members: Vec<(u64, Rc<Self>)>, depth: u32) -> Self {
        let total =
            |of: fn(&Self) -> u64| members.iter().map(|(count, member)| count * of(member)).sum();
        let handle = |member: &Self| member.uniform.map(|named| named.handle);
        let uniform = members.first().and_then(|(_, first)| {
            first
                .uniform
                .filter(|_| members.iter().all(|(_, member)| handle(member) == handle(first)))
        });
        let (elements, external_size) =
            (total(|member| member.elements), total(|member| member.external_size));
        let kind = members.iter().map(|(_, member)| member.kind).reduce(Signature::and);
        let (kind, digest) = (kind.unwrap_or_default(), OnceCell::new());
        Self { map, origin, members, elements, external_size, uniform, depth, kind, digest }
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.map.size()
    }

    /// The handle of a named type whose items lie side by side with no gap.
    #[inline]
    pub fn plain_element(&self) -> Option<u32> {
        match self.origin {
            Origin::Named(named) if self.members.is_empty() => Some(named.handle),
            _ => None,
        }
    }

    /// What to call the type in a message.
    pub fn name(&self) -> &'static str {
        match self.origin {
            Origin::Named(named) => named.name,
            Origin::Derived(_) => "this derived datatype",
        }
    }

    /// How many basic elements fill `bytes`; `None` if the last one would be cut.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        self.measure(bytes, Self::size, |datatype| datatype.elements)
    }

    /// How many bytes the first `elements` basic elements take.
    pub fn bytes_of(&self, elements: u64) -> Option<u64> {
        self.measure(elements, |datatype| datatype.elements, Self::size)
    }

    /// Converts a length along the repeated signature from one unit to another.
    fn measure(&self, amount: u64, from: fn(&Self) -> u64, to: fn(&Self) -> u64) -> Option<u64> {
        if amount == 0 {
            return Some(0);
        }
        let mut total = amount.checked_div(from(self))?.checked_mul(to(self))?;
        let mut rest = amount % from(self);
        for (count, member) in &self.members {
            if rest < count * from(member) {
                return total.checked_add(member.measure(rest, from, to)?);
            }
            rest -= count * from(member);
            total = total.checked_add(count * to(member))?;
        }
        (rest == 0).then_some(total)
    }
}
