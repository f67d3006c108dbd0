//! The portable external32 format (MPI-5 section 14.5.2): big-endian numbers of fixed sizes.

use super::named::{AINT, LONG, Named};
use super::{Datatype, Origin};
use crate::Memory;
use crate::buffer::Buffer;

/// Numbers are converted this many at a time.
const BATCH: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Pack,
    Unpack,
}

/// Visits the basic types of `count` items in order, each with how many follow one another.
fn each_basic(datatype: &Datatype, count: u64, visit: &mut impl FnMut(&Named, u64)) {
    match (&datatype.origin, &datatype.members[..]) {
        (Origin::Named(named), []) => {
            visit(named, count * datatype.size() / u64::from(named.number().size()))
        }
        (_, []) => {}
        (_, [(each, only)]) => each_basic(only, count * each, visit),
        (_, members) => {
            for _ in 0..count {
                members.iter().for_each(|(each, member)| each_basic(member, *each, visit));
            }
        }
    }
}

/// Converts `native`, which holds whole items of `datatype`, to or from `external`.
pub fn convert(
    memory: &dyn Memory,
    datatype: &Datatype,
    native: &Buffer,
    external: &Buffer,
    direction: Direction,
) {
    let (mut native_at, mut external_at) = (0, 0);
    let (mut native_batch, mut external_batch) =
        ([0; 16 * BATCH as usize], [0; 16 * BATCH as usize]);
    let count = native.len().checked_div(datatype.size()).unwrap_or(0);
    each_basic(datatype, count, &mut |named, mut left| {
        let (width, external_width) =
            (named.number().size() as usize, named.external_number_size() as usize);
        let signed = matches!(named.handle, AINT | LONG);
        while left > 0 {
            let batch = left.min(BATCH) as usize;
            let ours = &mut native_batch[..batch * width];
            let theirs = &mut external_batch[..batch * external_width];
            if direction == Direction::Pack {
                native.read(memory, native_at, ours);
                for (from, to) in ours.chunks(width).zip(theirs.chunks_mut(external_width)) {
                    resize(from, to, signed);
                    to.reverse();
                }
                external.write(memory, external_at, theirs);
            } else {
                external.read(memory, external_at, theirs);
                for (to, from) in ours.chunks_mut(width).zip(theirs.chunks_mut(external_width)) {
                    from.reverse();
                    resize(from, to, signed);
                }
                native.write(memory, native_at, ours);
            }
            native_at += ours.len() as u64;
            external_at += theirs.len() as u64;
            left -= batch as u64;
        }
    });
}

/// Cuts or extends a little-endian number.
fn resize(from: &[u8], to: &mut [u8], signed: bool) {
    let kept = from.len().min(to.len());
    to[..kept].copy_from_slice(&from[..kept]);
    to[kept..].fill(if signed && from[kept - 1] >= 0x80 { 0xff } else { 0 });
}
