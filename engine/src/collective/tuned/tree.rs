//! The binomial tree. Counted from the root, each subtree is a range of consecutive ranks.

use crate::collective::Channel;

pub struct Tree {
    size: u32,
    root: u32,
    /// This rank, counted from the root.
    place: u32,
}

/// A child's rank, how far after its parent it comes, and how many ranks its subtree has.
pub struct Child {
    pub rank: u32,
    pub distance: u32,
    pub span: u32,
}

impl Tree {
    pub fn new(channel: &Channel, root: u32) -> Self {
        Self::of(channel.rank(), channel.size(), root)
    }

    #[inline]
    pub fn of(rank: u32, size: u32, root: u32) -> Self {
        Self { size, root, place: if rank >= root { rank - root } else { rank + size - root } }
    }

    #[inline]
    fn rank_at(&self, place: u32) -> u32 {
        let rank = place + self.root;
        if rank < self.size { rank } else { rank - self.size }
    }

    #[inline]
    pub fn parent(&self) -> Option<u32> {
        (self.place > 0).then(|| self.rank_at(self.place & (self.place - 1)))
    }

    /// How many ranks this rank's subtree has.
    #[inline]
    pub fn span(&self) -> u32 {
        let full = if self.place == 0 { self.size } else { 1 << self.place.trailing_zeros() };
        full.min(self.size - self.place)
    }

    /// The children, the nearest and smallest first.
    #[inline]
    pub fn children(&self) -> impl DoubleEndedIterator<Item = Child> + '_ {
        let span = self.span();
        (0..span.next_power_of_two().ilog2()).map(move |level| {
            let distance = 1 << level;
            Child {
                rank: self.rank_at(self.place + distance),
                distance,
                span: distance.min(span - distance),
            }
        })
    }
}
