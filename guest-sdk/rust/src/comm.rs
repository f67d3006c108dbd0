//! Intracommunicators and their constructors.

use std::marker::PhantomData;

use rmpi_sys::abi::{MPI_COMM_NULL, MPI_COMM_SELF, MPI_COMM_WORLD};
use rmpi_sys::{communicators, environment, groups, types};

use crate::envelope::number;
use crate::error::host;
use crate::{Group, Rank, Result, Universe, progress};

/// An intracommunicator: a group of ranks with its own communication context (section 7.4). It is
/// freed when dropped.
///
/// All of its ranks must call the constructors and the collectives, in the same order. A method
/// `start_x` is the nonblocking form of `x`.
#[derive(Debug)]
pub struct Comm<'mpi> {
    pub(crate) handle: types::Comm,
    rank: Rank,
    size: usize,
    universe: PhantomData<&'mpi Universe>,
}

impl<'mpi> Comm<'mpi> {
    pub(crate) fn adopt(handle: types::Comm) -> Result<Self> {
        let shape = host(communicators::describe(handle))?;
        let (rank, size) = (shape.rank as Rank, shape.size as usize);
        Ok(Self { handle, rank, size, universe: PhantomData })
    }

    pub(crate) fn adopt_if_member(handle: types::Comm) -> Result<Option<Self>> {
        (handle != MPI_COMM_NULL).then(|| Self::adopt(handle)).transpose()
    }

    /// This process's rank, from 0 to `size() - 1`.
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The ranks, as a group (`MPI_Comm_group`).
    pub fn group(&self) -> Result<Group<'mpi>> {
        Group::adopt(groups::of_comm(self.handle, false))
    }

    /// The same ranks, with a new context (`MPI_Comm_dup`).
    pub fn duplicate(&self) -> Result<Self> {
        Self::adopt(host(communicators::duplicate(self.handle))?)
    }

    /// The ranks that give the same `color`, ordered by `key` and then by rank (`MPI_Comm_split`).
    pub fn split(&self, color: usize, key: isize) -> Result<Self> {
        let started = communicators::split(self.handle, number(color), number(key));
        Self::adopt(progress::wait_for(started)?.made)
    }

    /// The ranks that can share memory with this one (`MPI_COMM_TYPE_SHARED`).
    pub fn split_shared(&self) -> Result<Self> {
        self.split(environment::locate().memory_domain as usize, 0)
    }

    /// The members of `group`, or `None` on the other ranks (`MPI_Comm_create`).
    pub fn subset(&self, group: &Group) -> Result<Option<Self>> {
        Self::adopt_if_member(
            progress::wait_for(communicators::create(self.handle, group.handle))?.made,
        )
    }
}

impl Drop for Comm<'_> {
    fn drop(&mut self) {
        if !matches!(self.handle, MPI_COMM_WORLD | MPI_COMM_SELF) {
            _ = communicators::free(self.handle);
        }
    }
}
