//! Groups of processes.

use std::marker::PhantomData;

use rmpi_sys::abi::MPI_IDENT;
use rmpi_sys::groups::{self, Combination};
use rmpi_sys::{address, types};

use crate::envelope::number;
use crate::error::host;
use crate::{Rank, Result, Universe};

/// An ordered set of processes (section 7.3). Its methods do not communicate.
///
/// Two groups are equal if they have the same members in the same order.
#[derive(Debug)]
pub struct Group<'mpi> {
    pub(crate) handle: types::Group,
    rank: Option<Rank>,
    size: usize,
    universe: PhantomData<&'mpi Universe>,
}

fn numbers(ranks: impl IntoIterator<Item = Rank>) -> Vec<i32> {
    ranks.into_iter().map(number).collect()
}

impl Group<'_> {
    pub(crate) fn adopt(made: std::result::Result<types::Group, i32>) -> Result<Self> {
        let handle = host(made)?;
        let groups::Membership { rank, size, .. } = host(groups::describe(handle))?;
        Ok(Self { handle, rank: rank.try_into().ok(), size: size as usize, universe: PhantomData })
    }

    /// This process's rank, if it is a member.
    pub fn rank(&self) -> Option<Rank> {
        self.rank
    }

    /// The number of members.
    pub fn size(&self) -> usize {
        self.size
    }

    /// These members, in this order (`MPI_Group_incl`).
    pub fn include(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        Self::adopt(groups::select(self.handle, &numbers(ranks), false))
    }

    /// All members but these (`MPI_Group_excl`).
    pub fn exclude(&self, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        Self::adopt(groups::select(self.handle, &numbers(ranks), true))
    }

    /// This group's members, then the others of `other`.
    pub fn union(&self, other: &Group) -> Result<Self> {
        Self::adopt(groups::combine(self.handle, other.handle, Combination::Union))
    }

    /// This group's members that are in `other`.
    pub fn intersection(&self, other: &Group) -> Result<Self> {
        Self::adopt(groups::combine(self.handle, other.handle, Combination::Intersection))
    }

    /// This group's members that are not in `other`.
    pub fn difference(&self, other: &Group) -> Result<Self> {
        Self::adopt(groups::combine(self.handle, other.handle, Combination::Difference))
    }

    /// The rank in `other` of this group's member `rank`, if it has one (`MPI_Group_translate_ranks`).
    pub fn translate(&self, rank: Rank, other: &Group) -> Result<Option<Rank>> {
        let mut translated = 0i32;
        let into = address(&raw mut translated);
        host(groups::translate(self.handle, &[number(rank)], other.handle, into))?;
        Ok(translated.try_into().ok())
    }
}

impl PartialEq for Group<'_> {
    fn eq(&self, other: &Self) -> bool {
        groups::compare(self.handle, other.handle) == Ok(MPI_IDENT)
    }
}

impl Eq for Group<'_> {}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        _ = groups::free(self.handle);
    }
}
