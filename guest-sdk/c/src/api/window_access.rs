//! RMA communication calls: put, get and accumulate (MPI-5 section 12.3).

use rmpi_sys::types::{self, Buffer};
use rmpi_sys::windows::{self, Target};

use super::prelude::*;

#[inline(always)]
fn target(rank: i32, disp: Aint, count: impl Width, datatype: Datatype) -> Target {
    Target { rank, displacement: disp, count: count.into(), datatype }
}

/// `start` is told whether this is the request-based version, such as `MPI_Rput`.
#[inline(always)]
fn access(form: Form, start: impl FnOnce(bool) -> core::result::Result<Request, i32>) -> Result {
    form.run(|form| start(form != types::Form::Blocking))
}

family! {
    [$name, $import, $Buf]
    [MPI_Put, put, Input]
    [MPI_Get, get, Address]
    =>
    #[inline]
    pub fn $name<C: Width>(
        origin_addr: $Buf, origin_count: C, origin_datatype: Datatype,
        target_rank: i32, target_disp: Aint, target_count: C, target_datatype: Datatype,
        win: Win, form: AccessForm,
    ) -> Result {
        let origin = buffer(origin_addr, origin_count, origin_datatype);
        let target = target(target_rank, target_disp, target_count, target_datatype);
        access(form, |with_request| windows::$import(win, origin, target, with_request))
    }
}

#[inline]
pub fn MPI_Accumulate<C: Width>(
    origin_addr: Input,
    origin_count: C,
    origin_datatype: Datatype,
    target_rank: i32,
    target_disp: Aint,
    target_count: C,
    target_datatype: Datatype,
    op: Op,
    win: Win,
    form: AccessForm,
) -> Result {
    let origin = buffer(origin_addr, origin_count, origin_datatype);
    let target = target(target_rank, target_disp, target_count, target_datatype);
    access(form, |with_request| {
        windows::accumulate(win, origin, Buffer::EMPTY, false, target, op, with_request)
    })
}

#[inline]
pub fn MPI_Get_accumulate<C: Width>(
    origin_addr: Input,
    origin_count: C,
    origin_datatype: Datatype,
    result_addr: Address,
    result_count: C,
    result_datatype: Datatype,
    target_rank: i32,
    target_disp: Aint,
    target_count: C,
    target_datatype: Datatype,
    op: Op,
    win: Win,
    form: AccessForm,
) -> Result {
    let origin = buffer(origin_addr, origin_count, origin_datatype);
    let old = buffer(result_addr, result_count, result_datatype);
    let target = target(target_rank, target_disp, target_count, target_datatype);
    access(form, |with_request| {
        windows::accumulate(win, origin, old, true, target, op, with_request)
    })
}

pub fn MPI_Fetch_and_op(
    origin_addr: Input,
    result_addr: Address,
    datatype: Datatype,
    target_rank: i32,
    target_disp: Aint,
    op: Op,
    win: Win,
) -> Result {
    let [origin, old] = [origin_addr, result_addr].map(|address| buffer(address, 1, datatype));
    let target = target(target_rank, target_disp, 1, datatype);
    wait_if_active(windows::accumulate(win, origin, old, true, target, op, false)?)
}

pub fn MPI_Compare_and_swap(
    origin_addr: Input,
    compare_addr: Input,
    result_addr: Address,
    datatype: Datatype,
    target_rank: i32,
    target_disp: Aint,
    win: Win,
) -> Result {
    let target = target(target_rank, target_disp, 1, datatype);
    wait_if_active(windows::compare_and_swap(win, origin_addr, compare_addr, result_addr, target)?)
}
