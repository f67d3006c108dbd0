//! Parts of multidimensional arrays: `MPI_Type_create_subarray` and `_darray`.

use super::TypeMap;
use super::construct::{Numbers, product};
use crate::abi;
use crate::error::Result;

fn dimension_count(numbers: &mut Numbers) -> Result<u64> {
    let dimensions = numbers.one()?;
    ensure!(dimensions > 0, Arg, "an array cannot have {dimensions} dimensions");
    Ok(dimensions as u64)
}

/// Builds an array from its fastest dimension outwards. `select` takes the part of one dimension
/// from rows that lie a stride apart.
fn array(
    sizes: &[i64],
    order: i64,
    old: &TypeMap,
    select: impl Fn(usize, &TypeMap, i64) -> Result<TypeMap>,
) -> Result<TypeMap> {
    let known = matches!(order, abi::ORDER_C | abi::ORDER_FORTRAN);
    ensure!(known, Arg, "{order} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN");
    let (mut map, mut stride) = (old.clone(), old.extent());
    for step in 0..sizes.len() {
        let dimension = if order == abi::ORDER_C { sizes.len() - 1 - step } else { step };
        let size = sizes[dimension];
        ensure!(size > 0, Arg, "dimension {dimension} of the array has size {size}");
        map = select(dimension, &map, stride)?;
        stride = product(stride, size)?;
    }
    map.resized(0, stride)
}

pub fn subarray(numbers: &mut Numbers, old: &TypeMap) -> Result<TypeMap> {
    let dimensions = dimension_count(numbers)?;
    let (sizes, lengths, starts) =
        (numbers.array(dimensions)?, numbers.array(dimensions)?, numbers.array(dimensions)?);
    array(sizes, numbers.one()?, old, |dimension, row, stride| {
        let (size, length, start) = (sizes[dimension], lengths[dimension], starts[dimension]);
        ensure!(
            (0..=size).contains(&length) && (0..=size - length).contains(&start),
            Arg,
            "{length} elements from {start} on do not fit dimension {dimension}, of size {size}"
        );
        row.repeat(length as u64, stride)?.shifted(product(start, stride)?)
    })
}

pub fn distributed(numbers: &mut Numbers, old: &TypeMap) -> Result<TypeMap> {
    let (size, rank) = (numbers.one()?, numbers.one()?);
    ensure!(size > 0, Arg, "an array cannot be distributed over {size} processes");
    ensure!((0..size).contains(&rank), Rank, "rank {rank} is not one of {size} processes");
    let dimensions = dimension_count(numbers)?;
    let (sizes, distributions) = (numbers.array(dimensions)?, numbers.array(dimensions)?);
    let (arguments, grid) = (numbers.array(dimensions)?, numbers.array(dimensions)?);

    // The process grid is in row-major order whatever the array's.
    let mut coordinates = Vec::new();
    let mut below = size;
    for &processes in grid {
        ensure!(
            processes > 0 && below % processes == 0,
            Arg,
            "the process grid does not hold {size} processes"
        );
        below /= processes;
        coordinates.push(rank / below % processes);
    }
    ensure!(below == 1, Arg, "the process grid does not hold {size} processes");

    array(sizes, numbers.one()?, old, |dimension, row, stride| {
        let (size, processes) = (sizes[dimension], grid[dimension]);
        let block = block_length(distributions[dimension], arguments[dimension], size, processes)?;
        let (first, period) = (product(coordinates[dimension], block)?, product(processes, block)?);
        let ahead = (size - first).max(0);
        let whole_blocks = ahead / period + i64::from(ahead % period >= block);
        let rest = if ahead % period < block { ahead % period } else { 0 };
        let whole =
            row.repeat(block as u64, stride)?.repeat(whole_blocks as u64, product(period, stride)?);
        let last = row
            .repeat(rest as u64, stride)?
            .shifted(product(product(whole_blocks, period)?, stride)?);
        TypeMap::join([whole, last])?.shifted(product(first, stride)?)
    })
}

/// Every distribution is cyclic, with blocks of this length.
fn block_length(distribution: i64, argument: i64, size: i64, processes: i64) -> Result<i64> {
    let default = argument == abi::DISTRIBUTE_DFLT_DARG;
    let least = (size - 1) / processes + 1;
    match distribution {
        abi::DISTRIBUTE_NONE if processes == 1 => Ok(size),
        abi::DISTRIBUTE_BLOCK if default => Ok(least),
        abi::DISTRIBUTE_BLOCK if argument >= least => Ok(argument),
        abi::DISTRIBUTE_CYCLIC if default => Ok(1),
        abi::DISTRIBUTE_CYCLIC if argument > 0 => Ok(argument),
        _ => Err(error!(
            Arg,
            "distribution {distribution} with argument {argument} cannot spread {size} elements over {processes} processes"
        )),
    }
}
