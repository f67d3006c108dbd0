//! The one place where a guest's addresses and lengths are checked before they are used.
//!
//! A guest may change its memory at any moment, so everything is copied out before it is read.

use super::Endpoint;
use crate::budget::reserved;
use crate::buffer::Buffer;
use crate::datatype::TypeMap;
use crate::error::Result;
use crate::guest::{Address, BUFFER_LIMIT, GuestValue, List};
use crate::{Error, Place, abi};

/// The longest array that a call may pass.
const LIST_LIMIT: u32 = 1 << 26;

/// Arrays are copied in pieces of this many bytes.
const PIECE: usize = 512;

impl Endpoint {
    #[inline]
    fn place(&self, start: i128, bytes: i128) -> Result<Place> {
        if start >= self.first_address.into() && start + bytes <= self.known_size.get().into() {
            Ok(Place::guest(self.slot, start as u64))
        } else {
            self.place_after_growth(start, bytes)
        }
    }

    /// The check of the fast path: where some bytes of the guest's memory lie, unless they are beyond
    /// the size that it was last seen to have.
    #[inline(always)]
    pub fn known_place(&self, address: Address, len: u32) -> Option<Place> {
        let (start, end) = (address.offset(), address.offset() + u64::from(len));
        (start >= self.first_address && end <= self.known_size.get())
            .then(|| Place::guest(self.slot, start))
    }

    #[cold]
    fn place_after_growth(&self, start: i128, bytes: i128) -> Result<Place> {
        let size = self.host.measure_guest();
        if self.known_size.replace(size) < size {
            self.place(start, bytes)
        } else {
            Err(self.outside_memory(start, bytes))
        }
    }

    #[cold]
    fn outside_memory(&self, start: i128, bytes: i128) -> Error {
        match start {
            0 => error!(Buffer, "the buffer of {bytes} bytes is a null pointer"),
            _ if start == abi::IN_PLACE.offset().into() => {
                error!(Buffer, "MPI_IN_PLACE is not allowed here")
            }
            _ if (0..self.first_address.into()).contains(&start) => {
                error!(Buffer, "the buffer of {bytes} bytes lies {start} bytes from a null pointer")
            }
            _ => error!(
                Buffer,
                "the {bytes} bytes at address {start} are not all in the rank's {} bytes of memory",
                self.host.guest_size()
            ),
        }
    }

    /// Checks a range of the guest's memory. An empty one may be anywhere.
    #[inline]
    pub fn guest_bytes(&self, address: Address, bytes: u64) -> Result<Buffer> {
        if bytes == 0 {
            return Ok(Buffer::EMPTY);
        }
        Ok(Buffer::plain(self.place(address.offset().into(), bytes.into())?, bytes))
    }

    /// Checks `count` items of a type, the first `shift` bytes from `address`.
    #[inline]
    pub fn guest_buffer(
        &self,
        address: Address,
        shift: i128,
        count: i64,
        map: &TypeMap,
    ) -> Result<Buffer> {
        ensure!(count >= 0, Count, "the count {count} is negative");
        let bytes = u128::from(count as u64) * u128::from(map.size());
        if bytes == 0 {
            return Ok(Buffer::EMPTY);
        }
        ensure!(
            bytes <= BUFFER_LIMIT.into(),
            Count,
            "{count} items of {} bytes are more than the 4 GiB that a buffer may hold",
            map.size()
        );
        let origin = i128::from(address.offset()) + shift;
        let (low, high) = map.span(count as u64);
        if map.is_dense(count as u64) {
            return Ok(Buffer::plain(self.place(origin + low, high - low)?, bytes as u64));
        }
        self.place(origin + low, high - low)?;
        let layout = map.layout().repeat(count as u64, map.extent());
        Ok(Buffer::shaped(Place::guest(self.slot, origin as u64), layout))
    }

    /// Passes each item of a list to `visit`, in order.
    fn read_each<T: GuestValue>(
        &self,
        list: List<T>,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let mut left = list.len();
        if left == 0 {
            return Ok(());
        }
        let mut from = self.list_place(&list)?;
        let mut piece = [0; PIECE];
        while left > 0 {
            let count = left.min(PIECE / T::SIZE);
            let bytes = &mut piece[..count * T::SIZE];
            self.host.read(from, bytes);
            bytes.chunks_exact(T::SIZE).try_for_each(|item| visit(T::decode(item)?))?;
            from = from.shifted(bytes.len() as i64);
            left -= count;
        }
        Ok(())
    }

    /// A list of handles, each read where it lies.
    #[inline(always)]
    pub fn read_handles(&self, list: List<u32>) -> Result<impl Iterator<Item = u32>> {
        let first = if list.len == 0 { 0 } else { self.list_place(&list)?.offset };
        Ok((0..u64::from(list.len)).map(move |index| self.host.read_own_word(first + 4 * index)))
    }

    #[inline(always)]
    fn list_place<T: GuestValue>(&self, list: &List<T>) -> Result<Place> {
        ensure!(
            list.len <= LIST_LIMIT,
            Count,
            "an array has {} entries; the limit is {LIST_LIMIT}",
            list.len
        );
        self.place(list.address.offset().into(), i128::from(list.len) * T::SIZE as i128)
    }

    pub fn read_list<T: GuestValue>(&self, list: List<T>) -> Result<Vec<T>> {
        if list.len > 0 {
            self.list_place(&list)?;
        }
        let _fits = self.budget.charge_for::<T>(list.len())?;
        let mut values = reserved(list.len.into())?;
        self.read_each(list, |value| {
            values.push(value);
            Ok(())
        })?;
        Ok(values)
    }

    pub fn write_list<T: GuestValue>(&self, address: Address, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let mut to = self.place(address.offset().into(), values.len() as i128 * T::SIZE as i128)?;
        let mut piece = [0; PIECE];
        for values in values.chunks(PIECE / T::SIZE) {
            let bytes = &mut piece[..values.len() * T::SIZE];
            bytes
                .chunks_exact_mut(T::SIZE)
                .zip(values)
                .for_each(|(item, value)| value.encode(item));
            self.host.write(to, bytes);
            to = to.shifted(bytes.len() as i64);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write_bytes(&self, address: Address, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            self.host
                .write_own(self.place(address.offset().into(), bytes.len() as i128)?.offset, bytes);
        }
        Ok(())
    }

    /// Reads the first `limit` bytes of a string.
    pub fn read_text(&self, text: List<u8>, limit: u32) -> Result<String> {
        let bytes = self.read_list(List::<u8>::new(text.address, text.len.min(limit)))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Writes as much of `text` as fits, and returns its length.
    pub fn write_text(&self, address: Address, capacity: u32, text: &str) -> Result<u32> {
        let len = text.floor_char_boundary(capacity as usize);
        self.write_bytes(address, &text.as_bytes()[..len])?;
        Ok(len as u32)
    }
}
