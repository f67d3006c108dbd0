//! What an origin tells a target of one of its accesses, under `--check`.

use std::ops::Range;

use crate::debug::{Participant, Site};
use crate::window::Action;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

pub const USES: [Use; 4] = [Use::Read, Use::Write, Use::AtomicRead, Use::AtomicWrite];

impl Use {
    pub fn of(action: Action) -> Self {
        match action {
            Action::Get => Self::Read,
            Action::Put => Self::Write,
            _ if action.writes() => Self::AtomicWrite,
            _ => Self::AtomicRead,
        }
    }

    pub fn conflicts_with(self, other: Self) -> bool {
        let breaks =
            |one, other| one == Self::Write || (one, other) == (Self::AtomicWrite, Self::Read);
        breaks(self, other) || breaks(other, self)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Read | Self::AtomicRead => "read",
            Self::Write => "wrote",
            Self::AtomicWrite => "updated",
        }
    }
}

/// One run of bytes in a target's window, and who has used it.
#[derive(Clone)]
pub struct AccessRecord {
    pub bytes: Range<u32>,
    pub kind: Use,
    pub origin: u32,
    pub site: Site,
    pub timing: Timing,
}

/// How an access lies among its origin's other calls, in the terms of `causality.rs`.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// For an access under a lock: whether that is exclusive.
    pub lock: Option<bool>,
    /// Whether the origin had acquired before it: since the epoch began, or under a lock in that phase.
    pub follows_acquire: bool,
    /// Under a lock: whether the origin has released after it was complete, in that phase.
    pub precedes_release: bool,
    /// Under a lock: the phases in which it was started and completed.
    pub phases: [u32; 2],
}

const WORDS: usize = 3;

impl AccessRecord {
    pub fn encode(&self) -> [u64; WORDS] {
        let Timing { lock, follows_acquire, precedes_release, phases } = self.timing;
        let flags = [lock.is_some(), lock == Some(true), follows_acquire, precedes_release];
        let who = flags
            .iter()
            .fold(self.origin << 2 | self.kind as u32, |all, &it| all << 1 | u32::from(it));
        [[self.bytes.start, self.bytes.end], [who, self.site.0], phases]
            .map(|[high, low]| u64::from(high) << 32 | u64::from(low))
    }

    /// Leaves out an incomplete last one.
    pub fn decode(words: &[u64]) -> impl Iterator<Item = Self> {
        words.as_chunks::<WORDS>().0.iter().map(|words| {
            let [[start, end], [who, site], phases] =
                words.map(|it| [(it >> 32) as u32, it as u32]);
            let [is_locked, is_exclusive, follows_acquire, precedes_release] =
                [8, 4, 2, 1].map(|bit| who & bit != 0);
            let timing = Timing {
                lock: is_locked.then_some(is_exclusive),
                follows_acquire,
                precedes_release,
                phases,
            };
            Self {
                bytes: start..end,
                kind: USES[(who >> 4) as usize % 4],
                origin: who >> 6,
                site: Site(site),
                timing,
            }
        })
    }

    pub fn participant(&self) -> Participant {
        Participant {
            rank: self.origin,
            did: format!("{} them", self.kind.verb()),
            site: self.site,
        }
    }
}
