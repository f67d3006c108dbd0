//! A type map's layout and bounds, and the few operations that every constructor is made of.

use crate::buffer::{Layout, Sequence};
use crate::error::Result;

/// Sizes and bounds stay within this, so that a difference of two still fits 64 bits.
const LIMIT: i128 = (1 << 62) - 1;

/// The most levels in a layout, which is walked recursively.
const DEPTH_LIMIT: u32 = 256;

type Bounds = (i64, i64);

/// Where a map's bounds come from. A stronger kind hides the weaker ones (MPI-5 section 5.1.6).
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Origin {
    Nothing,
    Data,
    Marker,
}

#[derive(Clone, Debug)]
pub struct TypeMap {
    layout: Layout,
    bounds: Bounds,
    /// Of the lower bound and of the upper.
    origins: (Origin, Origin),
    true_bounds: Bounds,
    alignment: u32,
    depth: u32,
}

pub fn fit(value: i128) -> Result<i64> {
    ensure!(
        value.abs() <= LIMIT,
        Count,
        "the datatype spans {value} bytes, more than 62 bits can count"
    );
    Ok(value as i64)
}

/// The bounds of copies whose offsets range from 0 to `reach`.
fn widen((low, high): Bounds, reach: i128) -> (i128, i128) {
    (i128::from(low) + reach.min(0), i128::from(high) + reach.max(0))
}

fn fit_both((low, high): (i128, i128)) -> Result<Bounds> {
    Ok((fit(low)?, fit(high)?))
}

fn cover(first: Bounds, second: Bounds) -> Bounds {
    (first.0.min(second.0), first.1.max(second.1))
}

/// Lets a part's bound replace the whole's if it is of a stronger kind, or further out.
fn push_out(whole: (&mut i64, &mut Origin), part: (i64, Origin), further: fn(i64, i64) -> i64) {
    if part.1 > *whole.1 {
        (*whole.0, *whole.1) = part;
    } else if part.1 == *whole.1 {
        *whole.0 = further(*whole.0, part.0);
    }
}

fn deeper(depth: u32) -> Result<u32> {
    ensure!(
        depth < DEPTH_LIMIT,
        Type,
        "the datatype is nested more than {DEPTH_LIMIT} levels deep"
    );
    Ok(depth + 1)
}

impl TypeMap {
    pub fn basic(size: u32, alignment: u32) -> Self {
        let bounds = (0, size.into());
        let layout = Layout::run(size.into());
        Self {
            layout,
            bounds,
            origins: (Origin::Data, Origin::Data),
            true_bounds: bounds,
            alignment,
            depth: 0,
        }
    }

    fn empty() -> Self {
        Self { origins: (Origin::Nothing, Origin::Nothing), ..Self::basic(0, 1) }
    }

    /// `MPI_LB` or `MPI_UB`.
    pub fn marker(upper: bool) -> Self {
        let origins =
            if upper { (Origin::Data, Origin::Marker) } else { (Origin::Marker, Origin::Data) };
        Self { origins, ..Self::empty() }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.layout.size()
    }

    pub fn lower_bound(&self) -> i64 {
        self.bounds.0
    }

    #[inline]
    pub fn extent(&self) -> i64 {
        self.bounds.1 - self.bounds.0
    }

    /// The lowest offset that `count` items touch, and one past the highest. `count` is not zero.
    #[inline]
    pub fn span(&self, count: u64) -> (i128, i128) {
        widen(self.true_bounds, i128::from(count - 1) * i128::from(self.extent()))
    }

    /// Whether `count` items are one run of bytes.
    #[inline]
    pub fn is_dense(&self, count: u64) -> bool {
        self.layout.is_run() && (self.extent() == self.size() as i64 || count == 1)
    }

    /// `count` copies, `stride` bytes apart.
    pub fn repeat(&self, count: u64, stride: i64) -> Result<Self> {
        if count == 0 || self.origins.0 == Origin::Nothing {
            return Ok(Self::empty());
        }
        fit(i128::from(self.size()) * i128::from(count))?;
        let reach = i128::from(count - 1) * i128::from(stride);
        let layout = self.layout.repeat(count, stride);
        Ok(Self {
            bounds: fit_both(widen(self.bounds, reach))?,
            true_bounds: if self.size() == 0 {
                (0, 0)
            } else {
                fit_both(widen(self.true_bounds, reach))?
            },
            depth: if layout.is_run() || count == 1 { self.depth } else { deeper(self.depth)? },
            layout,
            ..*self
        })
    }

    /// `count` copies, an extent apart.
    pub fn contiguous(&self, count: u64) -> Result<Self> {
        self.repeat(count, self.extent())
    }

    pub fn shifted(self, bytes: i64) -> Result<Self> {
        if self.origins.0 == Origin::Nothing {
            return Ok(self);
        }
        let shift = |(low, high): Bounds| {
            fit_both((i128::from(low) + i128::from(bytes), i128::from(high) + i128::from(bytes)))
        };
        Ok(Self {
            bounds: shift(self.bounds)?,
            true_bounds: if self.size() == 0 { (0, 0) } else { shift(self.true_bounds)? },
            layout: self.layout.shifted(bytes),
            ..self
        })
    }

    pub fn resized(self, lower_bound: i64, extent: i64) -> Result<Self> {
        let bounds = fit_both((lower_bound.into(), i128::from(lower_bound) + i128::from(extent)))?;
        Ok(Self { bounds, origins: (Origin::Marker, Origin::Marker), ..self })
    }

    /// Rounds the extent up to the strictest member's alignment, as a C compiler does a struct's.
    pub fn padded(mut self) -> Result<Self> {
        if self.origins.1 == Origin::Data {
            let padding = (-self.extent()).rem_euclid(self.alignment.into());
            self.bounds.1 = fit(i128::from(self.bounds.1) + i128::from(padding))?;
        }
        Ok(self)
    }

    /// The parts one after another, each at its own offset.
    pub fn join(parts: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut whole = Self::empty();
        let mut sequence = Sequence::default();
        let mut size = 0;
        for part in parts {
            let part = part?;
            push_out(
                (&mut whole.bounds.0, &mut whole.origins.0),
                (part.bounds.0, part.origins.0),
                i64::min,
            );
            push_out(
                (&mut whole.bounds.1, &mut whole.origins.1),
                (part.bounds.1, part.origins.1),
                i64::max,
            );
            if part.size() > 0 {
                whole.true_bounds = if size == 0 {
                    part.true_bounds
                } else {
                    cover(whole.true_bounds, part.true_bounds)
                };
            }
            size = fit(i128::from(size) + i128::from(part.size()))?;
            whole.alignment = whole.alignment.max(part.alignment);
            whole.depth = whole.depth.max(part.depth);
            sequence.push(part.layout);
        }
        whole.layout = sequence.finish();
        whole.depth = if whole.layout.is_run() { 0 } else { deeper(whole.depth)? };
        Ok(whole)
    }
}
