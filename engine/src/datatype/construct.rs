//! The datatype constructors, from their arguments in the C functions' order.

use std::rc::Rc;

use super::typemap::fit;
use super::{Contents, Datatype, Origin, TypeMap, arrays, named};
use crate::abi::{self, combiner::*};
use crate::budget::Budget;
use crate::buffer::Layout;
use crate::error::Result;

/// The most constructors in a chain, which is followed recursively.
const DEPTH_LIMIT: u32 = 256;

/// The arguments that are still to be read.
pub struct Numbers<'a>(&'a [i64]);

pub fn count(value: i64, what: &str) -> Result<u64> {
    ensure!(value >= 0, Count, "the {what} {value} is negative");
    Ok(value as u64)
}

fn block_length(value: i64) -> Result<u64> {
    ensure!(value >= 0, Arg, "the block length {value} is negative");
    Ok(value as u64)
}

pub fn product(first: i64, second: i64) -> Result<i64> {
    fit(i128::from(first) * i128::from(second))
}

impl<'a> Numbers<'a> {
    pub fn array(&mut self, len: u64) -> Result<&'a [i64]> {
        ensure!(len <= self.0.len() as u64, Arg, "a datatype constructor lacks arguments");
        let (array, rest) = self.0.split_at(len as usize);
        self.0 = rest;
        Ok(array)
    }

    pub fn one(&mut self) -> Result<i64> {
        Ok(self.array(1)?[0])
    }
}

impl Datatype {
    pub fn derive(
        combiner: i32,
        numbers: Vec<i64>,
        parts: Vec<Rc<Self>>,
        large: bool,
        budget: &Rc<Budget>,
    ) -> Result<Self> {
        let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        ensure!(
            depth <= DEPTH_LIMIT,
            Type,
            "the datatype is nested more than {DEPTH_LIMIT} levels deep"
        );
        // A block costs its arguments and at most two nodes of the layout.
        let per_number = size_of::<i64>() + 2 * size_of::<Layout>();
        let charge =
            budget.charge(size_of::<Self>() as u64 + numbers.len() as u64 * per_number as u64)?;

        let mut unread = Numbers(&numbers);
        let (map, mut members) = match (combiner, &parts[..]) {
            (STRUCT, _) => structure(&mut unread, &parts)?,
            (F90_INTEGER | F90_REAL | F90_COMPLEX, []) => {
                let kind = Rc::new(Self::named(fortran_kind(combiner, &mut unread)?));
                (kind.map.clone(), vec![(1, kind)])
            }
            (_, [old]) => {
                let map = of_one_type(combiner, &mut unread, &old.map)?;
                let items = map.size().checked_div(old.size()).unwrap_or(0);
                (map, vec![(items, old.clone())])
            }
            _ => {
                return Err(error!(
                    Arg,
                    "combiner {combiner} does not take {} datatypes",
                    parts.len()
                ));
            }
        };
        ensure!(unread.0.is_empty(), Arg, "a datatype constructor has too many arguments");
        members.retain(|(count, member)| *count > 0 && member.size() > 0);
        let contents = Contents { combiner, numbers, parts, large, _charge: charge };
        Ok(Self::composite(map, Origin::Derived(contents), members, depth))
    }
}

fn of_one_type(combiner: i32, numbers: &mut Numbers, old: &TypeMap) -> Result<TypeMap> {
    let unit = if matches!(combiner, VECTOR | INDEXED | INDEXED_BLOCK) { old.extent() } else { 1 };
    // The displacement of an empty block may be any number.
    let offset = |length: i64, at: i64| if length == 0 { Ok(0) } else { product(at, unit) };
    let block =
        |length: i64, at: i64| old.contiguous(block_length(length)?)?.shifted(offset(length, at)?);
    match combiner {
        DUP => Ok(old.clone()),
        CONTIGUOUS => old.contiguous(count(numbers.one()?, "count")?),
        VECTOR | HVECTOR => {
            let blocks = count(numbers.one()?, "count")?;
            let length = numbers.one()?;
            block(length, 0)?.repeat(blocks, offset(length, numbers.one()?)?)
        }
        INDEXED | HINDEXED => {
            let blocks = count(numbers.one()?, "count")?;
            let (lengths, places) = (numbers.array(blocks)?, numbers.array(blocks)?);
            TypeMap::join(lengths.iter().zip(places).map(|(&length, &at)| block(length, at)))
        }
        INDEXED_BLOCK | HINDEXED_BLOCK => {
            let blocks = count(numbers.one()?, "count")?;
            let length = numbers.one()?;
            let (each, places) = (block(length, 0)?, numbers.array(blocks)?);
            TypeMap::join(places.iter().map(|&at| each.clone().shifted(offset(length, at)?)))
        }
        SUBARRAY => arrays::subarray(numbers, old),
        DARRAY => arrays::distributed(numbers, old),
        RESIZED => old.clone().resized(numbers.one()?, numbers.one()?),
        _ => Err(error!(Arg, "{combiner} is not a combiner of one datatype")),
    }
}

type Members = Vec<(u64, Rc<Datatype>)>;

fn structure(numbers: &mut Numbers, parts: &[Rc<Datatype>]) -> Result<(TypeMap, Members)> {
    let blocks = count(numbers.one()?, "count")?;
    ensure!(blocks == parts.len() as u64, Arg, "{blocks} blocks have {} datatypes", parts.len());
    let (lengths, places) = (numbers.array(blocks)?, numbers.array(blocks)?);
    let members: Members = lengths
        .iter()
        .zip(parts)
        .map(|(&length, part)| Ok((block_length(length)?, part.clone())))
        .collect::<Result<_>>()?;
    let fields = members
        .iter()
        .zip(places)
        .map(|((length, part), &at)| part.map.contiguous(*length)?.shifted(at));
    Ok((TypeMap::join(fields)?.padded()?, members))
}

/// The smallest type with the decimal precision and exponent range that are asked for.
fn fortran_kind(combiner: i32, numbers: &mut Numbers) -> Result<&'static named::Named> {
    use named::*;
    let kinds: &[(i64, i64, u32)] = match combiner {
        F90_INTEGER => &[
            (0, 2, INTEGER1),
            (0, 4, INTEGER2),
            (0, 9, INTEGER4),
            (0, 18, INTEGER8),
            (0, 38, INTEGER16),
        ],
        F90_REAL => &[(6, 37, REAL4), (15, 307, REAL8), (33, 4931, REAL16)],
        _ => &[(6, 37, COMPLEX8), (15, 307, COMPLEX16), (33, 4931, COMPLEX32)],
    };
    let undefined = i64::from(abi::UNDEFINED);
    let precision = if combiner == F90_INTEGER { undefined } else { numbers.one()? };
    let range = numbers.one()?;
    let valid = |wanted: i64| wanted >= 0 || wanted == undefined;
    let asked = valid(precision) && valid(range) && precision.max(range) >= 0;
    kinds
        .iter()
        .find(|kind| asked && precision <= kind.0 && range <= kind.1)
        .and_then(|kind| find_fixed(kind.2))
        .ok_or_else(|| error!(Arg, "no Fortran kind has precision {precision} and range {range}"))
}
