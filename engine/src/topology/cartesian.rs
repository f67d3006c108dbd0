//! Cartesian grids, in row-major order.

use crate::abi::PROC_NULL;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Dimension {
    pub length: i32,
    pub periodic: bool,
    /// How far apart in rank two neighbours along it are.
    stride: i32,
}

pub struct Grid {
    pub dimensions: Vec<Dimension>,
    pub size: u32,
}

impl Dimension {
    fn coordinate(self, rank: u32) -> i32 {
        rank as i32 / self.stride % self.length
    }

    fn wrap(self, coordinate: i64) -> Option<i32> {
        let wrapped = coordinate.rem_euclid(self.length.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as i32)
    }

    /// The rank that lies `steps` along, or `MPI_PROC_NULL`.
    pub fn step(self, rank: u32, steps: i64) -> i32 {
        let here = self.coordinate(rank);
        self.wrap(i64::from(here) + steps)
            .map_or(PROC_NULL, |there| rank as i32 + (there - here) * self.stride)
    }
}

impl Grid {
    /// From each dimension's length and periodicity.
    pub fn new(shape: impl DoubleEndedIterator<Item = (i32, bool)>, ranks: u32) -> Result<Self> {
        let (mut dimensions, mut size) = (Vec::new(), 1);
        for (length, periodic) in shape.rev() {
            ensure!(length > 0, Dims, "a dimension has length {length}");
            dimensions.push(Dimension { length, periodic, stride: size as i32 });
            size *= i64::from(length);
            ensure!(
                size <= ranks.into(),
                Arg,
                "the grid needs more than the communicator's {ranks} ranks"
            );
        }
        dimensions.reverse();
        Ok(Self { dimensions, size: size as u32 })
    }

    pub fn coordinates(&self, rank: u32) -> Vec<i32> {
        self.dimensions.iter().map(|dimension| dimension.coordinate(rank)).collect()
    }

    pub fn rank_at(&self, coordinates: &[i32]) -> Result<i32> {
        self.check_length(coordinates.len())?;
        let key = self.dimensions.iter().zip(coordinates).map(|(dimension, &coordinate)| {
            let wrapped = dimension.wrap(coordinate.into()).ok_or_else(|| {
                error!(
                    Arg,
                    "coordinate {coordinate} is outside a dimension of {} that is not periodic",
                    dimension.length
                )
            })?;
            Ok(wrapped * dimension.stride)
        });
        key.sum()
    }

    fn check_length(&self, given: usize) -> Result<()> {
        let dimensions = self.dimensions.len();
        ensure!(
            given == dimensions,
            Dims,
            "{given} entries were given for a grid of {dimensions} dimensions"
        );
        Ok(())
    }

    /// The lower and then the upper neighbour in each dimension.
    pub fn neighbors(&self, rank: u32) -> Vec<i32> {
        self.dimensions
            .iter()
            .flat_map(|dimension| [dimension.step(rank, -1), dimension.step(rank, 1)])
            .collect()
    }

    /// The grid of the kept dimensions that passes through `rank`, and its members' ranks here.
    pub fn slice(&self, rank: u32, keep: &[i32]) -> Result<(Self, Vec<u32>)> {
        self.check_length(keep.len())?;
        let kept = || {
            self.dimensions
                .iter()
                .zip(keep)
                .filter(|(_, keep)| **keep != 0)
                .map(|(dimension, _)| dimension)
        };
        let corner = rank as i32
            - kept().map(|dimension| dimension.coordinate(rank) * dimension.stride).sum::<i32>();
        let mut members = vec![corner as u32];
        for dimension in kept().filter(|dimension| dimension.length > 1) {
            let along = |&start: &u32| {
                (0..dimension.length).map(move |at| start + (at * dimension.stride) as u32)
            };
            members = members.iter().flat_map(along).collect();
        }
        Ok((
            Self::new(kept().map(|dimension| (dimension.length, dimension.periodic)), self.size)?,
            members,
        ))
    }
}
