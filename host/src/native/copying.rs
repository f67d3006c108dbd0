//! Copies between addresses that have been checked.

use std::ptr;

use rmpi_engine::{COPY_PIECE, is_faster_in_pieces};

#[derive(Clone, Copy)]
pub struct Blocks {
    pub first: *mut u8,
    pub stride: isize,
}

impl Blocks {
    pub fn packed(first: *const u8, block: usize) -> Self {
        Self { first: first.cast_mut(), stride: block as isize }
    }
}

/// `ptr::copy`, without a call for the few bytes of a result or a number, and in pieces if that is faster.
///
/// # Safety
///
/// As for `ptr::copy`.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            4 => ptr::copy(from, to, 4),
            8 => ptr::copy(from, to, 8),
            _ if is_faster_in_pieces(to.addr() as u64, from.addr() as u64, len) => {
                copy_in_pieces(from, to, len)
            }
            _ => ptr::copy(from, to, len),
        }
    }
}

/// # Safety
///
/// As for `ptr::copy`.
#[inline(never)]
unsafe fn copy_in_pieces(from: *const u8, to: *mut u8, len: usize) {
    for done in (0..len).step_by(COPY_PIECE) {
        // SAFETY: the piece is a part of the caller's ranges.
        unsafe { ptr::copy(from.add(done), to.add(done), COPY_PIECE.min(len - done)) }
    }
}

/// # Safety
///
/// `count` blocks of `block` bytes must be writable at `to` and readable at `from`.
pub unsafe fn copy_blocks(to: Blocks, from: Blocks, block: usize, count: usize) {
    let each = |block| {
        for index in 0..count as isize {
            // SAFETY: the caller vouches for every block.
            unsafe {
                copy(
                    from.first.offset(index * from.stride),
                    to.first.offset(index * to.stride),
                    block,
                )
            }
        }
    };
    // A constant size turns the call to memmove into a load and a store.
    macro_rules! specialised {
        ($($size:literal)*) => {
            match block {
                $($size => each($size),)*
                _ => each(block),
            }
        };
    }
    specialised!(1 2 4 8 12 16 24 32 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_copy_moves_what_memmove_does_at_any_distance() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..10 * 4096).map(|_| random.u8(..)).collect();
        for _ in 0..2000 {
            let [to, from] = [(); 2].map(|()| 4096 * random.usize(..6) + random.usize(..48));
            let len = COPY_PIECE * random.usize(1..7) + random.usize(..3) - 1;
            let [mut found, mut expected] = [bytes.clone(), bytes.clone()];
            expected.copy_within(from..from + len, to);
            let base = found.as_mut_ptr();
            // SAFETY: `copy_within` has just checked both ranges.
            unsafe { copy(base.add(from), base.add(to), len) };
            assert!(found == expected, "{len} bytes from {from} to {to}");
        }
    }
}
