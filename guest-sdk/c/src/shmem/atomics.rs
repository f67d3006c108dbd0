//! Atomic operations on one element.

use rmpi_sys::windows::{self, Target};

use super::prelude::*;
use super::{contexts, window};

/// An element of symmetric data on one PE. Operands and results are given by their addresses.
#[derive(Clone, Copy)]
pub struct Variable {
    /// The PE's number in the world team.
    pub rank: i32,
    pub address: Address,
    pub element: Element,
}

impl Variable {
    #[inline]
    pub fn new(
        ctx: ContextHandle,
        name: &str,
        address: Address,
        element: Element,
        pe: i32,
    ) -> Result<Self> {
        let rank = contexts::rank_of(ctx, pe)?;
        element.ensure_symmetric(name, address, 1)?;
        Ok(Self { rank, address, element })
    }

    #[inline]
    fn target(self) -> Target {
        window::target(self.rank, self.element.buffer(self.address, 1))
    }

    #[inline]
    fn accumulate(self, operand: Address, old: Option<Address>, op: Op) -> Result<Request> {
        let fetches = old.is_some();
        let [operand, old] = [operand, old.unwrap_or(0)].map(|at| self.element.buffer(at, 1));
        let (window, target) = (window::handle(), self.target());
        Ok(windows::accumulate(window, operand, old, fetches, target, op, !fetches)?)
    }

    pub fn update(self, operand: Address, op: Op) -> Result {
        window::complete_write(self.accumulate(operand, None, op)?)
    }

    pub fn fetch_update(self, old: Address, operand: Address, op: Op) -> Result {
        wait_if_active(self.accumulate(operand, Some(old), op)?)?;
        window::flush(self.rank)
    }

    pub fn compare_swap(self, old: Address, expected: Address, operand: Address) -> Result {
        let (window, target) = (window::handle(), self.target());
        wait_if_active(windows::compare_and_swap(window, operand, expected, old, target)?)?;
        window::flush(self.rank)
    }

    /// Reads an integer atomically, and zero-extends it.
    pub fn load(self) -> Result<u64> {
        let mut bits = 0;
        self.fetch_update(rmpi_sys::address(&raw mut bits), 0, MPI_NO_OP)?;
        Ok(bits)
    }
}

/// Where a fetched value is stored. Its type does not matter: it is only checked for null.
type Fetched<'a> = Out<'a, u8>;

fn address(fetch: Fetched) -> Address {
    rmpi_sys::address(fetch.as_ptr())
}

pub fn update(
    ctx: ContextHandle,
    dest: Address,
    value: Address,
    element: Element,
    op: Op,
    pe: i32,
) -> Result {
    Variable::new(ctx, "dest", dest, element, pe)?.update(value, op)
}

pub fn fetch(
    ctx: ContextHandle,
    fetch: Fetched,
    source: Address,
    element: Element,
    pe: i32,
) -> Result {
    Variable::new(ctx, "source", source, element, pe)?.fetch_update(address(fetch), 0, MPI_NO_OP)
}

pub fn fetch_update(
    ctx: ContextHandle,
    fetch: Fetched,
    dest: Address,
    value: Address,
    element: Element,
    op: Op,
    pe: i32,
) -> Result {
    Variable::new(ctx, "dest", dest, element, pe)?.fetch_update(address(fetch), value, op)
}

pub fn compare_swap(
    ctx: ContextHandle,
    fetch: Fetched,
    dest: Address,
    cond: Address,
    value: Address,
    element: Element,
    pe: i32,
) -> Result {
    Variable::new(ctx, "dest", dest, element, pe)?.compare_swap(address(fetch), cond, value)
}
