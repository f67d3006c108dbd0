//! Bounds the memory that a guest can make its engine allocate.

use std::cell::Cell;
use std::rc::Rc;

use crate::error::Result;

/// One rank's allowance.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    used: Cell<u64>,
}

/// Bytes counted against a budget until this is dropped.
#[derive(Debug)]
pub struct Charge {
    budget: Rc<Budget>,
    bytes: u64,
}

impl Budget {
    pub fn new(limit: u64) -> Rc<Self> {
        Rc::new(Self { limit, used: Cell::new(0) })
    }

    pub fn charge(self: &Rc<Self>, bytes: u64) -> Result<Charge> {
        let used = self.used.get();
        ensure!(
            bytes <= self.limit - used,
            NoMem,
            "MPI needs {bytes} more bytes for this rank, and holds {used} of the {} that it may",
            self.limit
        );
        self.used.set(used + bytes);
        Ok(Charge { budget: self.clone(), bytes })
    }

    /// Charges for `count` values of `T`.
    pub fn charge_for<T>(self: &Rc<Self>, count: usize) -> Result<Charge> {
        self.charge(count as u64 * size_of::<T>() as u64)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used.set(self.budget.used.get() - self.bytes);
    }
}

/// An empty vector with room for `count` values, or an error where the allocator has none.
pub fn reserved<T>(count: u64) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let fits = usize::try_from(count).is_ok_and(|count| values.try_reserve_exact(count).is_ok());
    ensure!(fits, NoMem, "the host has no memory for {count} values of {} bytes", size_of::<T>());
    Ok(values)
}
