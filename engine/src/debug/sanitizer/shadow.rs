//! A guest's shadow memory, with one mark for each granule of 8 bytes. The guest may have written
//! anything there, so nothing that is read from it is trusted.

use std::ops::Range;
use std::rc::Rc;

use crate::buffer::Buffer;
use crate::guest::Address;
use crate::rank::Rank;

pub const GRANULE: u64 = 8;

// The marks, as in `guest-sdk/c/sanitizer/address.h`. 0 to 7 say how many of a granule's bytes are
// valid, where 0 stands for all.
pub const HEAP_LEFT: u8 = 0xfa;
pub const HEAP_RIGHT: u8 = 0xfb;
pub const UNUSED_CAPACITY: u8 = 0xfc;
pub const FREED: u8 = 0xfd;
pub const STACK_LEFT: u8 = 0xf1;
pub const STACK_MIDDLE: u8 = 0xf2;
pub const STACK_RIGHT: u8 = 0xf3;
pub const OUT_OF_SCOPE: u8 = 0xf8;
pub const GLOBAL: u8 = 0xf9;
pub const ALLOCA_LEFT: u8 = 0xca;
pub const ALLOCA_RIGHT: u8 = 0xcb;
/// Added to the mark of a valid granule that MPI is using, with the accesses that the host must see.
pub const WATCHED: u8 = 0x80;
pub const LOADS: u8 = 0x08;
pub const STORES: u8 = 0x10;

/// So many marks are copied at a time.
const PIECE: u64 = 4096;

pub fn is_watched(mark: u8) -> bool {
    mark & !(LOADS | STORES | 7) == WATCHED
}

/// How many bytes at the start of a granule belong to an object.
pub fn valid_bytes(mark: u8) -> u64 {
    match mark & 7 {
        _ if mark > 7 && !is_watched(mark) => 0,
        0 => GRANULE,
        some => some.into(),
    }
}

pub fn granules(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / GRANULE..bytes.end.div_ceil(GRANULE)
}

#[derive(Clone)]
pub struct Shadow {
    rank: Rc<Rank>,
    start: Address,
}

impl Shadow {
    pub fn new(rank: Rc<Rank>, start: Address) -> Self {
        Self { rank, start }
    }

    fn guest(&self, address: u64, len: u64) -> Option<Buffer> {
        self.rank.guest_bytes(Address::from_bits(address.try_into().ok()?), len).ok()
    }

    /// Some bytes of the guest's memory, or none if it does not have them all.
    pub fn read(&self, address: u64, len: u64) -> Vec<u8> {
        self.guest(address, len).map_or_else(Vec::new, |it| it.to_vec(&*self.rank.host))
    }

    fn marks(&self, granules: Range<u64>) -> Vec<u8> {
        self.read(self.start.offset() + granules.start, granules.end - granules.start)
    }

    /// The marks of some granules in pieces, each with its first granule.
    fn pieces(&self, granules: Range<u64>) -> impl Iterator<Item = (u64, Vec<u8>)> {
        let piece = move |first| (first, self.marks(first..granules.end.min(first + PIECE)));
        (granules.start..granules.end)
            .step_by(PIECE as usize)
            .map(piece)
            .take_while(|it| !it.1.is_empty())
    }

    pub fn mark_at(&self, address: u64) -> u8 {
        self.marks(granules(&(address..address + 1))).pop().unwrap_or(0)
    }

    /// The first of these bytes that belongs to no object.
    pub fn first_invalid(&self, bytes: &Range<u64>) -> Option<u64> {
        let marked = self
            .pieces(granules(bytes))
            .filter(|(_, marks)| marks.iter().fold(0, |all, it| all | it) != 0);
        marked.flat_map(|(first, marks)| (first..).zip(marks)).find_map(|(granule, mark)| {
            let invalid = (granule * GRANULE + valid_bytes(mark)).max(bytes.start);
            (invalid < bytes.end.min((granule + 1) * GRANULE)).then_some(invalid)
        })
    }

    /// Where the next granule with such a mark starts, from that of `address` on.
    pub fn next(&self, address: u64, is_wanted: impl Fn(u8) -> bool) -> Option<u64> {
        let mut pieces = self.pieces(address / GRANULE..(1 << 32) / GRANULE);
        pieces
            .find_map(|(first, marks)| Some(first + marks.into_iter().position(&is_wanted)? as u64))
            .map(|it| it * GRANULE)
    }

    /// Where the last granule with such a mark ends, up to that of `address`.
    pub fn previous(&self, address: u64, is_wanted: impl Fn(u8) -> bool) -> Option<u64> {
        (1..=address / GRANULE + 1).rev().step_by(PIECE as usize).find_map(|end| {
            let first = end.saturating_sub(PIECE);
            let index = self.marks(first..end).into_iter().rposition(&is_wanted)?;
            Some((first + index as u64 + 1) * GRANULE)
        })
    }

    /// Changes the marks of the valid granules among those of `bytes`.
    pub fn update(&self, bytes: &Range<u64>, change: impl Fn(u8) -> u8) {
        for (first, mut marks) in self.pieces(granules(bytes)) {
            marks.iter_mut().for_each(|mark| {
                *mark = if *mark < 8 || is_watched(*mark) { change(*mark) } else { *mark }
            });
            let place = self.guest(self.start.offset() + first, marks.len() as u64);
            place.inspect(|place| place.write(&*self.rank.host, 0, &marks));
        }
    }
}
