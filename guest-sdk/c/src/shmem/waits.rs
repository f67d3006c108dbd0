//! Point-to-point synchronization: waiting for and testing conditions on this PE's symmetric data.

use super::atomics::Variable;
use super::prelude::*;
use super::{teams, window};
use crate::c_cell::CCell;
use crate::completion::poll;

const CMP_EQ: i32 = 1;
const CMP_NE: i32 = 2;
const CMP_GT: i32 = 3;
const CMP_GE: i32 = 4;
const CMP_LT: i32 = 5;
const CMP_LE: i32 = 6;

/// The `_all` and `_any` functions, as `build/shmem/table.rs` numbers them. The rest are `_some`.
const ALL: i32 = 0;
const ANY: i32 = 1;

/// `SIZE_MAX`: no element meets its condition.
const NONE: u32 = u32::MAX;

/// The `_any` functions start at a pseudo-random element, so that none that is ready is starved.
static SEED: Global<u32> = Global::new(0);

/// The arguments of a wait or test: an array of integers, and what to compare each with.
struct Conditions<'a> {
    first: Variable,
    count: u32,
    /// OpenSHMEM's mask, which excludes the elements whose entry is not 0. Empty if it was null.
    status: &'a [CCell<i32>],
    cmp: i32,
    values: &'a [CCell<u8>],
    vector: bool,
}

impl<'a> Conditions<'a> {
    fn new(
        name: &str,
        address: Address,
        count: u32,
        status: Array<'a, i32>,
        cmp: i32,
        values: Array<'a, u8>,
        vector: bool,
        element: Element,
    ) -> Result<Self> {
        let first = Variable { rank: teams::world()?.me, address, element };
        let known = (CMP_EQ..=CMP_LE).contains(&cmp);
        ensure!(known, MPI_ERR_ARG, "the comparison {cmp} is none of the SHMEM_CMP_ constants");
        element.ensure_symmetric(name, address, count.into())?;
        let status = status.cells(if status.address() == 0 { 0 } else { count })?;
        let values = values.cells(element.size() * if vector { count } else { 1 })?;
        Ok(Self { first, count, status, cmp, values, vector })
    }

    fn is_unmasked(&self, index: u32) -> bool {
        self.status.get(index as usize).is_none_or(|status| status.get() == 0)
    }

    fn indices(&self) -> impl Iterator<Item = u32> {
        (0..self.count).filter(|&index| self.is_unmasked(index))
    }

    fn accepts(&self, index: u32, bits: u64) -> bool {
        let element = self.first.element;
        let size = element.size();
        let value = &self.values[(if self.vector { index * size } else { 0 }) as usize..];
        let wanted = from_bytes(size, |at| value[at as usize].get());
        // With the sign bit flipped, signed numbers are in the order of unsigned ones.
        let flip = u64::from(element.is_signed_integer()) << (8 * size - 1);
        let order = (bits ^ flip).cmp(&(wanted ^ flip));
        match self.cmp {
            CMP_EQ => order.is_eq(),
            CMP_NE => order.is_ne(),
            CMP_GT => order.is_gt(),
            CMP_GE => order.is_ge(),
            CMP_LT => order.is_lt(),
            _ => order.is_le(),
        }
    }

    /// The element's bits, if they meet its condition.
    fn met(&self, index: u32) -> Result<Option<u64>> {
        let size = self.first.element.size();
        let variable = Variable { address: self.first.address + index * size, ..self.first };
        // SAFETY: `new` found the elements in symmetric memory.
        let seen = from_bytes(size, |at| unsafe {
            ((variable.address + at) as *const u8).read_volatile()
        });
        if !self.accepts(index, seen) {
            return Ok(None);
        }
        // The plain read may be torn, and does not order later reads, so confirm it with an atomic
        // one.
        Ok(Some(variable.load()?).filter(|&bits| self.accepts(index, bits)))
    }

    /// Returns what `search` finds. A wait sleeps until it finds something, unless all elements are
    /// masked.
    fn find(
        &self,
        blocking: bool,
        mut search: impl FnMut() -> Result<Option<u32>>,
    ) -> Result<Option<u32>> {
        if blocking && self.indices().next().is_some() {
            return window::wait_until(search).map(Some);
        }
        let found = search()?;
        if found.is_none() {
            poll()?;
        }
        Ok(found)
    }
}

fn from_bytes(size: u32, byte: impl Fn(u32) -> u8) -> u64 {
    (0..size).rfold(0, |bits, at| bits << 8 | u64::from(byte(at)))
}

fn one(ivar: Address, cmp: i32, value: Array<u8>, element: Element) -> Result<Conditions> {
    Conditions::new("ivar", ivar, 1, Array::NULL, cmp, value, false, element)
}

pub fn await_one(ivar: Address, cmp: i32, value: Array<u8>, element: Element) -> Result<u64> {
    let condition = one(ivar, cmp, value, element)?;
    window::wait_until(|| condition.met(0))
}

pub fn test_one(ivar: Address, cmp: i32, value: Array<u8>, element: Element) -> Result<i32> {
    let condition = one(ivar, cmp, value, element)?;
    Ok(condition.find(false, || Ok(condition.met(0)?.and(Some(0))))?.is_some().into())
}

/// Every wait and test on an array. Only the `_some` functions have `indices`.
pub fn await_many(
    wanted: i32,
    blocking: bool,
    ivars: Address,
    nelems: u32,
    status: Array<i32>,
    cmp: i32,
    cmp_values: Array<u8>,
    vector: bool,
    element: Element,
    indices: ArrayOut<u32>,
) -> Result<u32> {
    let set = Conditions::new("ivars", ivars, nelems, status, cmp, cmp_values, vector, element)?;
    match wanted {
        ALL => all(&set, blocking),
        ANY => any(&set, blocking),
        _ => some(&set, blocking, indices.cells(nelems)?),
    }
}

fn all(set: &Conditions, blocking: bool) -> Result<u32> {
    let mut unmet = set.indices().peekable();
    let search = || {
        while let Some(&index) = unmet.peek() {
            if set.met(index)?.is_none() {
                return Ok(None);
            }
            unmet.next();
        }
        Ok(Some(1))
    };
    Ok(set.find(blocking, search)?.unwrap_or(0))
}

fn any(set: &Conditions, blocking: bool) -> Result<u32> {
    let start = SEED.with(|seed| {
        *seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        ((u64::from(*seed) * u64::from(set.count)) >> 32) as u32
    });
    let search = || {
        for index in (start..set.count).chain(0..start) {
            if set.is_unmasked(index) && set.met(index)?.is_some() {
                return Ok(Some(index));
            }
        }
        Ok(None)
    };
    Ok(set.find(blocking, search)?.unwrap_or(NONE))
}

fn some(set: &Conditions, blocking: bool, indices: &[CCell<u32>]) -> Result<u32> {
    let search = || {
        let mut found = 0;
        for index in set.indices() {
            if set.met(index)?.is_some() {
                indices[found as usize].set(index);
                found += 1;
            }
        }
        Ok((found > 0).then_some(found))
    };
    Ok(set.find(blocking, search)?.unwrap_or(0))
}

pub fn signal_fetch(sig_addr: Address) -> Result<u64> {
    let variable =
        Variable { rank: teams::world()?.me, address: sig_addr, element: Element(MPI_UINT64_T) };
    variable.element.ensure_symmetric("sig_addr", sig_addr, 1)?;
    variable.load()
}
