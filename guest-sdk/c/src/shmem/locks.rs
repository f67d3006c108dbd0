//! Distributed locks, as MCS queue locks (Mellor-Crummey and Scott): each waiting PE sleeps until
//! its predecessor hands the lock over.
//!
//! A lock is a `long` of 32 bits. Its low half on PE 0 is the tail of the queue. Its high half on
//! each PE is that PE's queue node: its successor, and a bit that says whether it holds the lock. A
//! PE is stored as its number plus 1, so a free lock is 0 everywhere.

use rmpi_sys::address;

use super::atomics::Variable;
use super::prelude::*;
use super::{teams, window};

const HALF: Element = Element(MPI_UINT16_T);
const HELD: u16 = 0x8000;
const NOBODY: u16 = 0;

struct Lock {
    address: Address,
    me: u16,
}

fn fetch_and_op(variable: Variable, op: Op, operand: u16) -> Result<u16> {
    let mut old = 0;
    variable.fetch_update(address(&raw mut old), address(&operand), op)?;
    Ok(old)
}

impl Lock {
    fn new(lock: Address) -> Result<Self> {
        let world = teams::world()?;
        HALF.ensure_symmetric("lock", lock, 2)?;
        ensure!(world.size < HELD.into(), MPI_ERR_OTHER, "a lock serves at most {} PEs", HELD - 1);
        Ok(Self { address: lock, me: world.me as u16 + 1 })
    }

    fn tail(&self) -> Variable {
        Variable { rank: 0, address: self.address, element: HALF }
    }

    fn node_of(&self, pe: u16) -> Variable {
        Variable { rank: i32::from(pe) - 1, address: self.address + 2, element: HALF }
    }

    fn own_node(&self) -> Result<u16> {
        Ok(self.node_of(self.me).load()? as u16)
    }

    /// Waits until this PE's queue node has one of `bits` set, and returns those that are.
    fn await_bits(&self, bits: u16) -> Result<u16> {
        window::wait_until(|| Ok(Some(self.own_node()? & bits).filter(|&found| found != 0)))
    }

    fn grant(&self, pe: u16) -> Result {
        fetch_and_op(self.node_of(pe), MPI_BOR, HELD).map(drop)
    }

    fn replace_tail(&self, expected: u16, new: u16) -> Result<bool> {
        let mut old = 0u16;
        self.tail().compare_swap(address(&raw mut old), address(&expected), address(&new))?;
        Ok(old == expected)
    }
}

pub fn set_lock(lock: Address) -> Result {
    let lock = Lock::new(lock)?;
    let idle = lock.own_node()? == NOBODY;
    ensure!(
        idle,
        MPI_ERR_RMA_SYNC,
        "this PE holds the lock already, or the lock did not start as 0"
    );
    match fetch_and_op(lock.tail(), MPI_REPLACE, lock.me)? {
        NOBODY => lock.grant(lock.me),
        last => {
            fetch_and_op(lock.node_of(last), MPI_BOR, lock.me)?;
            lock.await_bits(HELD).map(drop)
        }
    }
}

pub fn test_lock(lock: Address) -> Result<i32> {
    let lock = Lock::new(lock)?;
    let taken = lock.replace_tail(NOBODY, lock.me)?;
    if taken {
        lock.grant(lock.me)?;
    }
    Ok((!taken).into())
}

pub fn clear_lock(lock: Address) -> Result {
    let lock = Lock::new(lock)?;
    ensure!(lock.own_node()? & HELD != 0, MPI_ERR_RMA_SYNC, "this PE does not hold the lock");
    window::flush(MPI_ANY_SOURCE)?;
    let next = if lock.replace_tail(lock.me, NOBODY)? { NOBODY } else { lock.await_bits(!HELD)? };
    fetch_and_op(lock.node_of(lock.me), MPI_REPLACE, NOBODY)?;
    if next == NOBODY { Ok(()) } else { lock.grant(next) }
}
