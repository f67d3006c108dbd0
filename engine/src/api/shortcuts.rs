//! The `plain` ways of messages, waits and windows, as imports of their own.

use crate::op::Predefined;
use crate::wit::{Buffer, Envelope, Form, Shortcuts, Target};
use crate::{Engine, Stop};

#[inline(always)]
fn buffer(address: u32, count: i32, datatype: u32) -> Buffer {
    Buffer { address, count: count.into(), datatype }
}

#[inline(always)]
fn envelope(rank: i64, tag: i64) -> Envelope {
    Envelope { rank: rank as i32, tag: tag as i32 }
}

#[inline(always)]
fn target(Buffer { count, datatype, .. }: Buffer, rank: i64, displacement: i64) -> Target {
    Target { rank: rank as i32, displacement: (displacement as i32).into(), count, datatype }
}

impl Shortcuts for Engine {
    #[inline(always)]
    fn send(
        &mut self,
        data: u32,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
    ) -> Result<bool, Stop> {
        Ok(self
            .try_send(comm, buffer(data, count, datatype), envelope(rank, tag), Form::Blocking)
            .is_some())
    }

    #[inline(always)]
    fn start_send(
        &mut self,
        data: u32,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
    ) -> Result<u32, Stop> {
        Ok(self
            .try_send(comm, buffer(data, count, datatype), envelope(rank, tag), Form::Nonblocking)
            .unwrap_or(0))
    }

    #[inline(always)]
    fn start_receive(
        &mut self,
        data: u32,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
    ) -> Result<u32, Stop> {
        Ok(self.try_receive(comm, buffer(data, count, datatype), envelope(rank, tag)).unwrap_or(0))
    }

    #[inline(always)]
    fn receive(
        &mut self,
        data: u32,
        count: i32,
        datatype: u32,
        comm: u32,
        rank: i64,
        tag: i64,
        status: i64,
    ) -> Result<bool, Stop> {
        self.await_message(comm, buffer(data, count, datatype), envelope(rank, tag), status as u32)
    }

    #[inline(always)]
    fn finish(&mut self, request: u32, completion: u32) -> Result<bool, Stop> {
        self.wait_for_one(request, completion)
    }

    #[inline(always)]
    fn put(
        &mut self,
        origin: u32,
        count: i32,
        datatype: u32,
        window: u32,
        rank: i64,
        displacement: i64,
    ) -> Result<bool, Stop> {
        let origin = buffer(origin, count, datatype);
        Ok(self.try_put(window, origin, target(origin, rank, displacement)).is_some())
    }

    #[inline(always)]
    fn get(
        &mut self,
        origin: u32,
        count: i32,
        datatype: u32,
        window: u32,
        rank: i64,
        displacement: i64,
    ) -> Result<bool, Stop> {
        let origin = buffer(origin, count, datatype);
        Ok(self.try_get(window, origin, target(origin, rank, displacement)).is_some())
    }

    #[inline(always)]
    fn fetch_and_op(
        &mut self,
        origin: u32,
        old: u32,
        datatype: u32,
        window: u32,
        rank: i64,
        displacement: i64,
        op: i64,
    ) -> Result<bool, Stop> {
        let (old, op) = (buffer(old, 1, datatype), op as u32);
        let operand = (op != Predefined::NoOp as u32).then_some(buffer(origin, 1, datatype));
        Ok(self
            .try_update(window, operand, Some(old), target(old, rank, displacement), op)
            .is_some())
    }

    #[inline(always)]
    fn lock(&mut self, window: u32, rank: i32, exclusive: bool) -> Result<bool, Stop> {
        Ok(self.try_lock(window, rank as u32, exclusive).is_some())
    }

    #[inline(always)]
    fn unlock(&mut self, window: u32, rank: i32) -> Result<bool, Stop> {
        Ok(self.try_unlock(window, rank as u32).is_some())
    }

    #[inline(always)]
    fn flush(&mut self, window: u32, rank: i32) -> Result<bool, Stop> {
        Ok(self.try_flush(window, rank as u32).is_some())
    }
}
