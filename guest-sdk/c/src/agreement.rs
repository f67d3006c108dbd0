//! The collectives by which the ranks of a window or a file agree among themselves.

use alloc::vec;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::collectives::{self, Operation, Side};
use rmpi_sys::types::{Buffer, Form};
use rmpi_sys::{address, communicators};

use crate::completion::settle;
use crate::error::{Result, ensure};

fn in_place(operation: Operation, comm: Comm, numbers: *mut i64, count: usize, op: Op) -> Result {
    let side = |data| Side { data, blocks: &[] };
    let data = Buffer { address: address(numbers), count: count as i64, datatype: MPI_INT64_T };
    settle(collectives::start(
        operation,
        comm,
        side(Buffer::IN_PLACE),
        side(data),
        0,
        op,
        Form::Blocking,
    )?)
}

/// The caller's rank, if the communicator is no intercommunicator.
pub fn intra_rank(comm: Comm) -> Result<i32> {
    let shape = communicators::describe(comm)?;
    ensure!(shape.remote_size == 0, MPI_ERR_COMM, "the communicator is an intercommunicator");
    Ok(shape.rank)
}

/// Combines each of the numbers with those of the other ranks.
pub fn combine<const N: usize>(comm: Comm, op: Op, mut numbers: [i64; N]) -> Result<[i64; N]> {
    in_place(Operation::Allreduce, comm, numbers.as_mut_ptr(), N, op)?;
    Ok(numbers)
}

/// The numbers of all ranks, in rank order.
pub fn gather<const N: usize>(comm: Comm, numbers: [i64; N]) -> Result<Vec<[i64; N]>> {
    let mut all = vec![numbers; communicators::describe(comm)?.size as usize];
    in_place(Operation::Allgather, comm, all.as_mut_ptr().cast(), N, MPI_OP_NULL)?;
    Ok(all)
}

/// Waits for all ranks, and fails on all if any has failed, so that none goes on alone.
pub fn together<T>(comm: Comm, own: Result<T>) -> Result<T> {
    let code = own.as_ref().err().map_or(MPI_SUCCESS, |error| error.code);
    let [worst] = combine(comm, MPI_MAX, [code.into()])?;
    let value = own?;
    ensure!(worst == 0, worst as i32, "the call failed on another rank, with error {worst}");
    Ok(value)
}

/// Waits for all ranks, and fails on all unless they give the same numbers.
pub fn identical<const N: usize>(comm: Comm, what: &str, numbers: [i64; N]) -> Result {
    let mut bounds = [numbers, numbers.map(|number| !number)];
    in_place(Operation::Allreduce, comm, bounds.as_mut_ptr().cast(), 2 * N, MPI_MAX)?;
    let [highest, lowest] = [bounds[0], bounds[1].map(|number| !number)];
    ensure!(highest == lowest, MPI_ERR_NOT_SAME, "the ranks differ in their {what}");
    Ok(())
}

/// The sum of the number and those of the lower ranks.
pub fn running_sum(comm: Comm, mut number: i64) -> Result<i64> {
    in_place(Operation::Scan, comm, &raw mut number, 1, MPI_SUM)?;
    Ok(number)
}
