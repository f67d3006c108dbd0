//! The interface `shortcuts`: attempts as imports of their own, with few arguments and a result in a
//! register. If one declines, the guest's library calls the general import.

use crate::guest::Address;
use crate::wit::{Buffer, Envelope as RankAndTag, Form, Shortcuts, Target};
use crate::{Engine, Stop};

#[inline(always)]
fn buffer(address: Address, count: i32, datatype: u32) -> Buffer {
    Buffer { address, count: count.into(), datatype }
}

#[inline(always)]
fn rank_and_tag(rank: i64, tag: i64) -> RankAndTag {
    RankAndTag { rank: rank as i32, tag: tag as i32 }
}

#[inline(always)]
fn target(Buffer { count, datatype, .. }: Buffer, rank: i64, displacement: i64) -> Target {
    Target { rank: rank as i32, displacement: (displacement as i32).into(), count, datatype }
}

impl Shortcuts for Engine {
    #[inline(always)]
    fn send(
        &mut self,
        data: Address,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
    ) -> Result<bool, Stop> {
        let (data, peer) = (buffer(data, count, datatype), rank_and_tag(rank, tag));
        Ok(attempt!(self.try_send(comm, data, peer, Form::Blocking)).is_some())
    }

    #[inline(always)]
    fn start_send(
        &mut self,
        data: Address,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
    ) -> Result<u32, Stop> {
        let (data, peer) = (buffer(data, count, datatype), rank_and_tag(rank, tag));
        Ok(attempt!(self.try_send(comm, data, peer, Form::Nonblocking)).unwrap_or(0))
    }

    #[inline(always)]
    fn start_receive(
        &mut self,
        data: Address,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
    ) -> Result<u32, Stop> {
        let (data, peer) = (buffer(data, count, datatype), rank_and_tag(rank, tag));
        Ok(attempt!(self.try_receive(comm, data, peer)).unwrap_or(0))
    }

    #[inline(always)]
    fn receive(
        &mut self,
        data: Address,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
        status: i64,
    ) -> Result<bool, Stop> {
        let (data, peer) = (buffer(data, count, datatype), rank_and_tag(rank, tag));
        let status = Address::from_bits(status as u32);
        Ok(attempt!(self.try_blocking_receive(comm, data, peer, status)).transpose()?.is_some())
    }

    #[inline(always)]
    fn finish(&mut self, request: u32, completion: Address) -> Result<bool, Stop> {
        Ok(attempt!(self.try_wait(request, completion)).transpose()?.is_some())
    }

    #[inline(always)]
    fn put(
        &mut self,
        origin: Address,
        count: i32,
        datatype: u32,
        window: u32,
        rank: i64,
        displacement: i64,
    ) -> Result<bool, Stop> {
        let origin = buffer(origin, count, datatype);
        Ok(attempt!(self.try_put(window, origin, target(origin, rank, displacement))).is_some())
    }

    #[inline(always)]
    fn get(
        &mut self,
        origin: Address,
        count: i32,
        datatype: u32,
        window: u32,
        rank: i64,
        displacement: i64,
    ) -> Result<bool, Stop> {
        let origin = buffer(origin, count, datatype);
        Ok(attempt!(self.try_get(window, origin, target(origin, rank, displacement))).is_some())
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
        let target = target(old, rank, displacement);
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
