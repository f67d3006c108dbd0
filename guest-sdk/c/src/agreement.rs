//! Blocking collectives on a few integers, which the library uses itself so that all ranks of a
//! window, a file or an OpenSHMEM team come to the same result.

use alloc::vec;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::collectives::{self, Operation, Side};
use rmpi_sys::types::{Buffer, Form};
use rmpi_sys::{address, communicators};

use crate::completion::wait_if_active;
use crate::error::{Result, ensure};

fn in_place(operation: Operation, comm: Comm, numbers: *mut i64, count: usize, op: Op) -> Result {
    let side = |data| Side { data, blocks: &[] };
    let data = Buffer { address: address(numbers), count: count as i64, datatype: MPI_INT64_T };
    wait_if_active(collectives::start(
        operation,
        comm,
        side(Buffer::IN_PLACE),
        side(data),
        0,
        op,
        Form::Blocking,
    )?)
}

/// The caller's rank. An intercommunicator is an error.
pub fn intra_rank(comm: Comm) -> Result<i32> {
    let shape = communicators::describe(comm)?;
    ensure!(shape.remote_size == 0, MPI_ERR_COMM, "the communicator is an intercommunicator");
    Ok(shape.rank)
}

pub fn allreduce<const N: usize>(comm: Comm, op: Op, mut numbers: [i64; N]) -> Result<[i64; N]> {
    in_place(Operation::Allreduce, comm, numbers.as_mut_ptr(), N, op)?;
    Ok(numbers)
}

pub fn allgather<const N: usize>(comm: Comm, numbers: [i64; N]) -> Result<Vec<[i64; N]>> {
    let mut all = vec![numbers; communicators::describe(comm)?.size as usize];
    in_place(Operation::Allgather, comm, all.as_mut_ptr().cast(), N, MPI_OP_NULL)?;
    Ok(all)
}

/// Agrees on the outcome of a local step: if `own` is an error on any rank, it fails on all.
/// Otherwise some ranks would enter the next collective while others had returned.
pub fn agree<T>(comm: Comm, own: Result<T>) -> Result<T> {
    let code = own.as_ref().err().map_or(MPI_SUCCESS, |error| error.code);
    let [worst] = allreduce(comm, MPI_MAX, [code.into()])?;
    let value = own?;
    ensure!(worst == 0, worst as i32, "the call failed on another rank, with error {worst}");
    Ok(value)
}

/// Fails on all ranks with `MPI_ERR_NOT_SAME` unless they pass the same numbers.
pub fn ensure_same<const N: usize>(comm: Comm, what: &str, numbers: [i64; N]) -> Result {
    // The maximum of the complements is the complement of the minimum, so one reduction gives both.
    let mut bounds = [numbers, numbers.map(|number| !number)];
    in_place(Operation::Allreduce, comm, bounds.as_mut_ptr().cast(), 2 * N, MPI_MAX)?;
    let [highest, lowest] = [bounds[0], bounds[1].map(|number| !number)];
    ensure!(highest == lowest, MPI_ERR_NOT_SAME, "the ranks differ in their {what}");
    Ok(())
}

pub fn scan_sum(comm: Comm, mut number: i64) -> Result<i64> {
    in_place(Operation::Scan, comm, &raw mut number, 1, MPI_SUM)?;
    Ok(number)
}
