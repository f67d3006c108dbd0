//! Where a datatype's bytes lie: a tree whose leaves are runs of adjacent bytes.
//!
//! The tree is no larger than the calls that built it, however much data it describes, and holds
//! no empty part, so a walk costs no more than the runs that it yields. Offsets wrap, since only
//! their sums are bounded.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// `count` blocks of `block` bytes, `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runs {
    pub offset: i64,
    pub block: u64,
    pub stride: i64,
    pub count: u64,
}

impl Runs {
    pub fn one(offset: i64, block: u64) -> Self {
        Self { offset, block, stride: 0, count: 1 }
    }

    /// The lowest offset, and one past the highest. `count` is not zero.
    pub fn span(&self) -> (i128, i128) {
        let (offset, reach) =
            (i128::from(self.offset), i128::from(self.count - 1) * i128::from(self.stride));
        (offset + reach.min(0), offset + reach.max(0) + i128::from(self.block))
    }

    /// Appends each block's range to `spans`, and breaks once that holds `most`.
    pub fn list(&self, spans: &mut Vec<Range<u64>>, most: usize) -> ControlFlow<()> {
        let starts = (0..self.count).map(|index| item_base(self.offset, self.stride, index) as u64);
        let room = most - spans.len();
        spans.extend(starts.take(room).map(|start| start..start.wrapping_add(self.block)));
        if spans.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    pub fn bytes(&self) -> usize {
        (self.block * self.count) as usize
    }
}

#[derive(Clone, Debug)]
enum Shape {
    Run,
    Repeat {
        stride: i64,
        item: Rc<Layout>,
    },
    /// Each part with the number of bytes before it.
    Sequence(Rc<Vec<(u64, Layout)>>),
}

#[derive(Clone, Debug)]
pub struct Layout {
    offset: i64,
    size: u64,
    shape: Shape,
}

fn item_base(base: i64, stride: i64, index: u64) -> i64 {
    base.wrapping_add(stride.wrapping_mul(index as i64))
}

impl Layout {
    pub fn run(size: u64) -> Self {
        Self { offset: 0, size, shape: Shape::Run }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    pub fn shifted(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// `count` copies, `stride` apart. Their total size must fit 63 bits.
    pub fn repeat(&self, count: u64, stride: i64) -> Self {
        let size = self.size * count;
        match &self.shape {
            _ if size == 0 => Self::run(0),
            _ if count == 1 => self.clone(),
            Shape::Run if stride == self.size as i64 => Self { size, ..self.clone() },
            Shape::Repeat { stride: inner, item }
                if inner.checked_mul((self.size / item.size) as i64) == Some(stride) =>
            {
                Self { size, ..self.clone() }
            }
            _ => Self {
                offset: 0,
                size,
                shape: Shape::Repeat { stride, item: Rc::new(self.clone()) },
            },
        }
    }

    /// Passes the runs that hold bytes `from..from + len` of the packed data to `visit`, in order.
    pub fn walk(&self, from: u64, len: u64, mut visit: impl FnMut(Runs)) {
        let _: ControlFlow<()> = self.try_walk(0, from, len, &mut |runs| {
            visit(runs);
            ControlFlow::Continue(())
        });
    }

    /// As `walk`, with offsets counted from `base`, until `visit` breaks.
    pub fn try_walk<B>(
        &self,
        base: i64,
        from: u64,
        len: u64,
        visit: &mut impl FnMut(Runs) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let base = base.wrapping_add(self.offset);
        let (mut at, end) = (from, from + len);
        match &self.shape {
            _ if len == 0 => {}
            Shape::Run => visit(Runs::one(base.wrapping_add(from as i64), len))?,
            Shape::Repeat { stride, item } => {
                let (mut index, mut within) = (at / item.size, at % item.size);
                while at < end {
                    let base = item_base(base, *stride, index);
                    if item.is_run() && within == 0 && end - at >= item.size {
                        let count = (end - at) / item.size;
                        let offset = base.wrapping_add(item.offset);
                        visit(Runs { offset, block: item.size, stride: *stride, count })?;
                        (index, at) = (index + count, at + count * item.size);
                    } else {
                        let take = (item.size - within).min(end - at);
                        item.try_walk(base, within, take, visit)?;
                        (index, within, at) = (index + 1, 0, at + take);
                    }
                }
            }
            Shape::Sequence(parts) => {
                let first = parts.partition_point(|(start, _)| *start <= from) - 1;
                for (start, part) in parts[first..].iter().take_while(|(start, _)| *start < end) {
                    let take = (start + part.size).min(end) - at;
                    part.try_walk(base, at - start, take, visit)?;
                    at += take;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Bytes `from..from + len` as one set of runs, if the top of the tree shows that they are one.
    pub fn as_runs(&self, from: u64, len: u64) -> Option<Runs> {
        let runs = match &self.shape {
            Shape::Run => Runs::one(from as i64, len),
            Shape::Repeat { stride, item } => {
                let (index, within) = (from / item.size, from % item.size);
                let runs = if within + len <= item.size {
                    item.as_runs(within, len)?
                } else if item.is_run() && within == 0 && len.is_multiple_of(item.size) {
                    Runs {
                        offset: item.offset,
                        block: item.size,
                        stride: *stride,
                        count: len / item.size,
                    }
                } else {
                    return None;
                };
                Runs { offset: item_base(runs.offset, *stride, index), ..runs }
            }
            Shape::Sequence(_) => return None,
        };
        Some(Runs { offset: runs.offset.wrapping_add(self.offset), ..runs })
    }
}

/// The parts one after another, with adjacent runs joined. Their total size must fit 63 bits.
#[derive(Default)]
pub struct Sequence {
    parts: Vec<(u64, Layout)>,
    size: u64,
}

impl Sequence {
    pub fn push(&mut self, part: Layout) {
        let start = self.size;
        self.size += part.size;
        match self.parts.last_mut() {
            _ if part.size == 0 => {}
            Some((_, last))
                if last.is_run()
                    && part.is_run()
                    && last.offset.wrapping_add(last.size as i64) == part.offset =>
            {
                last.size += part.size;
            }
            _ => self.parts.push((start, part)),
        }
    }

    pub fn finish(mut self) -> Layout {
        if self.parts.len() <= 1 {
            return self.parts.pop().map_or(Layout::run(0), |(_, only)| only);
        }
        Layout { offset: 0, size: self.size, shape: Shape::Sequence(Rc::new(self.parts)) }
    }
}
