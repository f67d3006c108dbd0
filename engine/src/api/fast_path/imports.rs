//! The interface `shortcuts`: attempts as imports of their own, with few arguments and a result in a
//! register. If one declines, the guest's library calls the general import.

use crate::guest::{Address, List};
use crate::wit::{Buffer, Envelope as RankAndTag, Form, Shortcuts, Target};
use crate::{Engine, Stop};

#[inline(always)]
fn buffer(address: Address, count: i32, datatype: u32) -> Buffer {
    Buffer { address, count: count.into(), datatype }
}

#[inline(always)]
fn rank_and_tag((rank, tag): (i64, i64)) -> RankAndTag {
    RankAndTag { rank: rank as i32, tag: tag as i32 }
}

#[inline(always)]
fn target(Buffer { count, datatype, .. }: Buffer, (rank, displacement): (i64, i64)) -> Target {
    Target { rank: rank as i32, displacement: (displacement as i32).into(), count, datatype }
}

/// The shortcuts that take a buffer, an object's handle and a peer. Each row gives the names of those
/// for its body. `peer` is a rank with a tag or a displacement, 64 bits wide for the reason in the WIT.
macro_rules! with_buffer {
    ($($name:ident($engine:ident, $data:ident, $handle:ident, $peer:ident $(, $more:ident)?) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(
            &mut self, address: Address, count: i32, datatype: u32, $handle: u32, rank: i64, other: i64,
            $($more: i64)?
        ) -> Result<$result, Stop> {
            let ($engine, $data, $peer) = (self, buffer(address, count, datatype), (rank, other));
            Ok($body)
        }
    )*};
}

impl Shortcuts for Engine {
    with_buffer! {
        send(engine, data, comm, to) -> bool {
            attempt!(engine.try_send(comm, data, rank_and_tag(to), Form::Blocking)).is_some()
        }
        start_send(engine, data, comm, to) -> u32 {
            attempt!(engine.try_send(comm, data, rank_and_tag(to), Form::Nonblocking)).unwrap_or(0)
        }
        start_receive(engine, data, comm, from) -> u32 {
            attempt!(engine.try_receive(comm, data, rank_and_tag(from))).unwrap_or(0)
        }
        receive(engine, data, comm, from, status) -> bool {
            let (from, status) = (rank_and_tag(from), Address::from_bits(status as u32));
            attempt!(engine.try_blocking_receive(comm, data, from, status)).transpose()?.is_some()
        }
        put(engine, data, window, to) -> bool {
            attempt!(engine.try_put(window, data, target(data, to))).is_some()
        }
        get(engine, data, window, from) -> bool {
            attempt!(engine.try_get(window, data, target(data, from))).is_some()
        }
    }

    #[inline(always)]
    fn finish(&mut self, request: u32, completion: Address) -> Result<bool, Stop> {
        Ok(attempt!(self.try_wait(request, completion)).transpose()?.is_some())
    }

    #[inline(always)]
    fn finish_all(&mut self, requests: List<u32>) -> Result<bool, Stop> {
        Ok(attempt!(self.try_wait_all(requests)).transpose()?.is_some())
    }

    #[inline(always)]
    fn fetch_and_op(
        &mut self,
        origin: Address,
        old: Address,
        datatype: u32,
        window: u32,
        rank: i64,
        displacement: i64,
        op: i64,
    ) -> Result<bool, Stop> {
        let (origin, old) = (buffer(origin, 1, datatype), buffer(old, 1, datatype));
        let target = target(old, (rank, displacement));
        Ok(attempt!(self.try_accumulate(window, origin, Some(old), target, op as u32)).is_some())
    }

    #[inline(always)]
    fn lock(&mut self, window: u32, rank: i32, exclusive: bool) -> Result<bool, Stop> {
        Ok(attempt!(self.try_lock(window, rank, exclusive)).is_some())
    }

    #[inline(always)]
    fn unlock(&mut self, window: u32, rank: i32) -> Result<bool, Stop> {
        Ok(attempt!(self.try_unlock(window, rank)).is_some())
    }

    #[inline(always)]
    fn flush(&mut self, window: u32, rank: i32) -> Result<bool, Stop> {
        Ok(attempt!(self.try_flush(window, rank)).is_some())
    }
}
