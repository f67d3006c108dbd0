//! Groups (MPI-5 section 7.3).

use rmpi_sys::groups::{self, Combination, RankRange};

use super::prelude::*;

type Ranges<'a> = Array<'a, RankRange>;

pub fn MPI_Comm_group(comm: Comm, group: Out<Group>) -> Result {
    store(group, groups::of_comm(comm, false)?)
}

pub fn MPI_Comm_remote_group(comm: Comm, group: Out<Group>) -> Result {
    store(group, groups::of_comm(comm, true)?)
}

pub fn MPI_Group_rank(group: Group, rank: Out<i32>) -> Result {
    store(rank, groups::describe(group)?.rank)
}

pub fn MPI_Group_size(group: Group, size: Out<i32>) -> Result {
    store(size, groups::describe(group)?.size)
}

family! {
    [$name, $range_name, $exclude]
    [MPI_Group_incl, MPI_Group_range_incl, false]
    [MPI_Group_excl, MPI_Group_range_excl, true]
    =>
    pub fn $name(group: Group, n: i32, ranks: Array<i32>, newgroup: Out<Group>) -> Result {
        store(newgroup, groups::select(group, ranks.items(n)?, $exclude)?)
    }

    pub fn $range_name(group: Group, n: i32, ranges: Ranges, newgroup: Out<Group>) -> Result {
        store(newgroup, groups::select_ranges(group, ranges.items(n)?, $exclude)?)
    }
}

family! {
    [$name, $operation]
    [MPI_Group_union, Union]
    [MPI_Group_intersection, Intersection]
    [MPI_Group_difference, Difference]
    =>
    pub fn $name(group1: Group, group2: Group, newgroup: Out<Group>) -> Result {
        store(newgroup, groups::combine(group1, group2, Combination::$operation)?)
    }
}

pub fn MPI_Group_translate_ranks(
    group1: Group,
    n: i32,
    ranks1: Array<i32>,
    group2: Group,
    ranks2: ArrayOut<i32>,
) -> Result {
    ranks2.cells(n)?;
    Ok(groups::translate(group1, ranks1.items(n)?, group2, ranks2.address())?)
}

pub fn MPI_Group_compare(group1: Group, group2: Group, result: Out<i32>) -> Result {
    store(result, groups::compare(group1, group2)?)
}

pub fn MPI_Group_free(group: Out<Group>) -> Result {
    groups::free(group.get())?;
    store(group, MPI_GROUP_NULL)
}
