//! The simplest kind of buffer, for the fast path.
//!
//! A [`Buffer`] may own something, so the compiler keeps it in memory and copies it there with wide
//! loads. A wide load of what narrower stores have just written stalls until all earlier stores are
//! done, those to a peer's mailbox too. An [`OwnBytes`] is two numbers, and stays in registers.

use super::Buffer;
use crate::guest::Address;
use crate::platform::Host;

/// Checked bytes of the rank's own guest, with no gaps.
#[derive(Clone, Copy)]
pub struct OwnBytes {
    pub address: Address,
    pub len: u32,
}

impl OwnBytes {
    pub const EMPTY: Self = Self { address: Address::NULL, len: 0 };

    /// One of its blocks of `len` bytes.
    #[inline(always)]
    pub fn block(self, index: u32, len: u32) -> Self {
        assert!((index + 1) * len <= self.len, "block beyond a buffer");
        Self { address: self.address.shifted((index * len).into()), len }
    }

    #[inline(always)]
    pub fn overlaps(self, other: Self) -> bool {
        let end = |it: Self| it.address.offset() + it.size();
        self.address.offset().max(other.address.offset()) < end(self).min(end(other))
    }

    /// Copies its first bytes to `into`, which must not be longer than it.
    #[inline(always)]
    pub fn read(self, host: &Host, into: &mut [u8]) {
        assert!(into.len() <= self.len as usize, "read beyond a buffer");
        host.read_own(self.address.offset(), into);
    }

    /// Overwrites its first bytes with `from`, which must not be longer than it.
    #[inline(always)]
    pub fn write(self, host: &Host, from: &[u8]) {
        assert!(from.len() <= self.len as usize, "write beyond a buffer");
        host.write_own(self.address.offset(), from);
    }
}

/// An [`OwnBytes`] or a `&Buffer`, for code that the fast path shares with the general one.
pub trait AnyBuffer: Copy {
    /// In bytes.
    fn size(self) -> u64;

    /// The same bytes, if they lie in the rank's own guest with no gaps.
    fn as_own(self, host: &Host) -> Option<OwnBytes>;

    fn to_buffer(self, host: &Host) -> Buffer;
}

impl AnyBuffer for OwnBytes {
    #[inline(always)]
    fn size(self) -> u64 {
        self.len.into()
    }

    #[inline(always)]
    fn as_own(self, _: &Host) -> Option<OwnBytes> {
        Some(self)
    }

    #[inline(always)]
    fn to_buffer(self, host: &Host) -> Buffer {
        if self.len == 0 {
            return Buffer::EMPTY;
        }
        Buffer::plain(host.own_place(self.address.offset()), self.size())
    }
}

impl AnyBuffer for &Buffer {
    #[inline(always)]
    fn size(self) -> u64 {
        self.len
    }

    #[inline(always)]
    fn as_own(self, host: &Host) -> Option<OwnBytes> {
        if self.is_empty() {
            return Some(OwnBytes::EMPTY);
        }
        let start = self.start().filter(|&start| host.is_own(start))?;
        Some(OwnBytes { address: Address::of(start), len: self.len.try_into().ok()? })
    }

    #[inline(always)]
    fn to_buffer(self, _: &Host) -> Buffer {
        self.clone()
    }
}
