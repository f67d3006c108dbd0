//! The ranges of memory that MPI is using. They may overlap, and the shadow memory has their marks.

use std::collections::BTreeMap;
use std::ops::Range;

use super::shadow::{self, GRANULE, LOADS, STORES, Shadow, WATCHED};
use crate::debug::Site;

/// Past so many ranges, further ones are not watched.
const MOST_WATCHES: usize = 1 << 18;

/// Why some bytes are watched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// An operation that is under way reads them.
    Read,
    /// The same for a one-sided access of one number. Programs, and MPICH's tests, rely on that being
    /// copied at once, and let its variable's scope end.
    ReadAtOnce,
    Written,
    /// They are the start of a window, which the rank has made after so many calls. They must live until
    /// a later call may have told it that the others are done, which is all that programs wait for.
    WindowStart(u64),
    /// They are in the window with this handle, whose owner's loads and stores are checked.
    Window(u32),
}

impl Purpose {
    fn mark(self) -> u8 {
        match self {
            Self::Read | Self::ReadAtOnce => WATCHED | STORES,
            Self::Written | Self::Window(_) => WATCHED | LOADS | STORES,
            Self::WindowStart(_) => WATCHED,
        }
    }
}

/// Ordered by the logarithm of the length first, so that a search looks back only as far as ranges of
/// that length reach.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    magnitude: u32,
    start: u64,
    end: u64,
    pub purpose: Purpose,
}

impl Watch {
    pub fn new(Range { start, end }: Range<u64>, purpose: Purpose) -> Self {
        Self { magnitude: (end - start).max(1).ilog2(), start, end, purpose }
    }

    pub fn bytes(&self) -> Range<u64> {
        self.start..self.end
    }
}

pub struct Watches {
    shadow: Shadow,
    /// With how many operations have each, and the site of the first.
    all: BTreeMap<Watch, (u32, Site)>,
    /// A bit for each magnitude that has been among them since there were none.
    magnitudes: u64,
}

impl Watches {
    pub fn new(shadow: Shadow) -> Self {
        Self { shadow, all: BTreeMap::new(), magnitudes: 0 }
    }

    pub fn overlapping(&self, bytes: &Range<u64>) -> impl Iterator<Item = (Watch, Site)> + use<'_> {
        let (Range { start, end }, mut left) = (bytes.clone(), self.magnitudes);
        let magnitudes = std::iter::from_fn(move || {
            let magnitude = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some(magnitude)
        });
        let near = magnitudes.flat_map(move |magnitude| {
            let first_at = |start| Watch { magnitude, start, end: 0, purpose: Purpose::Read };
            self.all.range(first_at(start.saturating_sub(2 << magnitude))..first_at(end))
        });
        near.filter(move |(watch, _)| watch.end > start).map(|(&watch, &(_, site))| (watch, site))
    }

    /// False if there is no room for it.
    pub fn add(&mut self, watch: Watch, site: Site) -> bool {
        let has_room = self.all.len() < MOST_WATCHES && watch.start < watch.end;
        if has_room {
            self.all.entry(watch).or_insert((0, site)).0 += 1;
            self.magnitudes |= 1 << watch.magnitude;
            self.shadow.update(&watch.bytes(), |mark| mark | watch.purpose.mark());
        }
        has_room
    }

    pub fn remove(&mut self, watch: Watch) {
        let Some((users, _)) = self.all.get_mut(&watch) else { return };
        *users -= 1;
        if *users > 0 {
            return;
        }
        self.all.remove(&watch);
        if self.all.is_empty() {
            self.magnitudes = 0;
        }
        let granules = shadow::granules(&watch.bytes());
        let cleared = granules.start * GRANULE..granules.end * GRANULE;
        self.shadow.update(&cleared, |mark| mark & 7);
        for (other, _) in self.overlapping(&cleared) {
            let both = other.start.max(cleared.start)..other.end.min(cleared.end);
            self.shadow.update(&both, |mark| mark | other.purpose.mark());
        }
    }

    /// Whether it was in a variable whose scope has ended since: the program then replaces the marks.
    pub fn has_lost_its_object(&self, watch: Watch) -> bool {
        !shadow::is_watched(self.shadow.mark_at(watch.start))
    }
}
