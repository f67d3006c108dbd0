//! Writes an import's result to the guest, in the canonical ABI's layout. The generated imports call these.

use crate::error::Result;
use crate::guest::{Address, GuestValue};
use crate::{Class, Engine, Stop, Waited};

impl Engine {
    /// Writes an import's result. A guest that gives no room for it cannot be told of any error.
    #[inline]
    fn put(&self, address: Address, bytes: &[u8]) -> std::result::Result<(), Stop> {
        self.rank.write_bytes(address, bytes).map_err(|error| Stop::Fatal {
            code: Class::Buffer as i32,
            message: format!("an rmpi:mpi call has no place for its result: {error}"),
        })
    }

    pub(crate) fn give<const SIZE: usize, T: GuestValue>(
        &self,
        address: Address,
        value: &T,
    ) -> std::result::Result<(), Stop> {
        let mut bytes = [0; SIZE];
        value.encode(&mut bytes);
        self.put(address, &bytes)
    }

    #[inline(always)]
    pub(crate) fn answer<const SIZE: usize, const PAYLOAD: usize, T: GuestValue>(
        &mut self,
        address: Address,
        result: Result<T>,
    ) -> std::result::Result<(), Stop> {
        if let (Ok(value), Some(place)) = (&result, self.rank.known_place(address, SIZE as u32)) {
            let mut bytes = [0; SIZE];
            value.encode(&mut bytes[PAYLOAD..]);
            self.rank.host.write_own_array(place.offset, bytes);
            return Ok(());
        }
        self.answer_in_bytes::<SIZE, PAYLOAD, T>(address, result)
    }

    #[cold]
    #[inline(never)]
    fn answer_in_bytes<const SIZE: usize, const PAYLOAD: usize, T: GuestValue>(
        &mut self,
        address: Address,
        result: Result<T>,
    ) -> std::result::Result<(), Stop> {
        let mut bytes = [0; SIZE];
        match result {
            Ok(value) => value.encode(&mut bytes[PAYLOAD..]),
            Err(error) => {
                bytes[0] = 1;
                (error.class() as i32).encode(&mut bytes[PAYLOAD..]);
                self.last_error = Some(error);
            }
        }
        self.put(address, &bytes)
    }

    #[inline]
    pub(crate) fn answer_wait<const SIZE: usize, const PAYLOAD: usize, T: GuestValue>(
        &mut self,
        address: Address,
        result: Result<Waited<T>>,
    ) -> std::result::Result<(), Stop> {
        let (result, then) = match result {
            Ok(Waited::Park) => return Err(Stop::Park),
            Ok(Waited::Yield(value)) => (Ok(value), Err(Stop::Yield)),
            Ok(Waited::Return(value)) => (Ok(value), Ok(())),
            Err(error) => (Err(error), Ok(())),
        };
        self.answer::<SIZE, PAYLOAD, T>(address, result).and(then)
    }
}
