//! Cartesian topologies.

use std::ops::Deref;

use rmpi_sys::address;
use rmpi_sys::topologies::{self, Listing};

use crate::envelope::number;
use crate::error::{ensure, host};
use crate::{Comm, Rank, Result};

/// A communicator whose ranks form a grid of `D` dimensions, in row-major order (section 8.5).
#[derive(Debug)]
pub struct Cartesian<'mpi, const D: usize> {
    comm: Comm<'mpi>,
    dimensions: [usize; D],
    coordinates: [usize; D],
}

/// Cartesian topologies (section 8.5). A `periodic` dimension wraps round.
impl<'mpi> Comm<'mpi> {
    /// All ranks, in a grid whose dimensions are as equal as possible (`MPI_Dims_create`,
    /// `MPI_Cart_create`).
    pub fn grid<const D: usize>(&self, periodic: [bool; D]) -> Result<Cartesian<'mpi, D>> {
        let mut lengths = [0i32; D];
        host(topologies::balance(number(self.size()), &[0; D], address(&raw mut lengths)))?;
        Ok(self
            .grid_of(lengths.map(|length| length as usize), periodic)?
            .expect("the grid holds every rank"))
    }

    /// A grid of these dimensions, or `None` on the ranks that are left over (`MPI_Cart_create`).
    pub fn grid_of<const D: usize>(
        &self,
        dimensions: [usize; D],
        periodic: [bool; D],
    ) -> Result<Option<Cartesian<'mpi, D>>> {
        let made = host(topologies::cartesian(
            self.handle,
            &dimensions.map(number),
            &periodic.map(i32::from),
        ))?;
        Comm::adopt_if_member(made)?.map(Cartesian::new).transpose()
    }
}

fn list<const D: usize>(comm: &Comm, what: Listing, rank: Rank) -> Result<[usize; D]> {
    let mut numbers = [0i32; D];
    host(topologies::query(comm.handle, what, number(rank), address(&raw mut numbers), D as u32))?;
    Ok(numbers.map(|number| number as usize))
}

impl<'mpi, const D: usize> Cartesian<'mpi, D> {
    fn new(comm: Comm<'mpi>) -> Result<Self> {
        let dimensions = list(&comm, Listing::Dimensions, comm.rank())?;
        Ok(Self { dimensions, coordinates: list(&comm, Listing::Coordinates, comm.rank())?, comm })
    }

    /// The number of ranks along each dimension.
    pub fn dimensions(&self) -> [usize; D] {
        self.dimensions
    }

    /// This rank's coordinates.
    pub fn coordinates(&self) -> [usize; D] {
        self.coordinates
    }

    /// Any rank's coordinates (`MPI_Cart_coords`).
    pub fn coordinates_of(&self, rank: Rank) -> Result<[usize; D]> {
        list(self, Listing::Coordinates, rank)
    }

    /// The rank at these coordinates, which may be out of range in periodic dimensions
    /// (`MPI_Cart_rank`).
    pub fn rank_at(&self, coordinates: [isize; D]) -> Result<Rank> {
        Ok(host(topologies::rank_at(self.handle, &coordinates.map(number)))? as Rank)
    }

    /// The source and the destination when data moves `steps` along a dimension (`MPI_Cart_shift`).
    /// A neighbour beyond the edge is `None`, which sends and receives take as `MPI_PROC_NULL`.
    pub fn shift(&self, dimension: usize, steps: isize) -> Result<(Option<Rank>, Option<Rank>)> {
        let shifted = host(topologies::shift(self.handle, number(dimension), number(steps)))?;
        Ok((shifted.source.try_into().ok(), shifted.destination.try_into().ok()))
    }

    /// This rank's row, plane or other part: a grid of the `E` dimensions to `keep` (`MPI_Cart_sub`).
    pub fn slice<const E: usize>(&self, keep: [bool; D]) -> Result<Cartesian<'mpi, E>> {
        let kept = keep.iter().filter(|&&keep| keep).count();
        ensure!(kept == E, Dimensions, "{kept} dimensions are kept for a grid of {E}");
        Cartesian::new(Comm::adopt(host(topologies::slice(self.handle, &keep.map(i32::from)))?)?)
    }
}

impl<'mpi, const D: usize> Deref for Cartesian<'mpi, D> {
    type Target = Comm<'mpi>;

    fn deref(&self) -> &Comm<'mpi> {
        &self.comm
    }
}
