//! Collectives, for teams and active sets alike.

use alloc::vec;
use alloc::vec::Vec;

use rmpi_sys::address;
use rmpi_sys::collectives::{self, Block, Operation, Side};
use rmpi_sys::types::{Buffer, Form};

use super::elements::Strided;
use super::prelude::*;
use super::teams::{self, Team};
use super::window;

struct Call<'a> {
    operation: Operation,
    send: Buffer,
    receive: Buffer,
    blocks: &'a [Block],
    root: i32,
    op: Op,
}

impl Call<'_> {
    fn new(operation: Operation, send: Buffer, receive: Buffer) -> Self {
        Self { operation, send, receive, blocks: &[], root: 0, op: MPI_OP_NULL }
    }

    fn run(self, team: &Team) -> Result {
        let Self { operation, send, receive, blocks, root, op } = self;
        let (send, receive) = (Side { data: send, blocks: &[] }, Side { data: receive, blocks });
        let request =
            collectives::start(operation, team.comm, send, receive, root, op, Form::Blocking)?;
        wait_if_active(request)
    }
}

/// Copies between ranges of this PE's symmetric memory, which the caller has checked.
fn copy(dest: Address, source: Address, count: u32, element: Element) {
    if count > 0 {
        let bytes = (count * element.size()) as usize;
        // SAFETY: both ranges are symmetric, and so within memory.
        unsafe { core::ptr::copy(source as *const u8, dest as *mut u8, bytes) }
    }
}

/// The send buffer, or `MPI_IN_PLACE` if the data already lies at its place in the result.
fn send_buffer(data: Buffer, own_result: Address) -> Buffer {
    Buffer { address: if data.address == own_result { MPI_IN_PLACE } else { data.address }, ..data }
}

pub fn sync(team: TeamHandle) -> Result {
    Call::new(Operation::Barrier, Buffer::EMPTY, Buffer::EMPTY).run(&teams::get(team)?)
}

pub fn barrier(team: TeamHandle) -> Result {
    teams::get(team)?;
    window::flush(MPI_ANY_SOURCE)?;
    sync(team)
}

/// `fills_root` is set for teams: with an active set, the root's `dest` is left unchanged.
pub fn broadcast(
    team: TeamHandle,
    dest: Address,
    source: Address,
    nelems: u32,
    element: Element,
    root: i32,
    fills_root: bool,
) -> Result {
    let team = teams::get(team)?;
    team.ensure_member(root)?;
    element.ensure_symmetric("dest", dest, nelems.into())?;
    element.ensure_symmetric("source", source, nelems.into())?;
    let data = element.buffer(if team.me == root { source } else { dest }, nelems);
    Call { root, ..Call::new(Operation::Bcast, Buffer::EMPTY, data) }.run(&team)?;
    if team.me == root && fills_root {
        copy(dest, source, nelems, element);
    }
    Ok(())
}

pub fn collect(
    team: TeamHandle,
    dest: Address,
    source: Address,
    nelems: u32,
    element: Element,
) -> Result {
    let team = teams::get(team)?;
    element.ensure_symmetric("source", source, nelems.into())?;
    let mut counts = vec![0u32; team.size as usize];
    let [mine, all] = [address(&nelems), address(counts.as_mut_ptr())]
        .map(|counts| Element(MPI_UINT32_T).buffer(counts, 1));
    Call::new(Operation::Allgather, mine, all).run(&team)?;

    let mut total = 0;
    let block = |&count: &u32| {
        let (count, displacement) = (i64::from(count), total);
        total += count;
        Block { count, displacement, datatype: element.0 }
    };
    let blocks: Vec<_> = counts.iter().map(block).collect();
    element.ensure_symmetric("dest", dest, total as u64)?;
    let own = dest + blocks[team.me as usize].displacement as u32 * element.size();
    let send = send_buffer(element.buffer(source, nelems), own);
    Call { blocks: &blocks, ..Call::new(Operation::Allgatherv, send, element.buffer(dest, 0)) }
        .run(&team)
}

pub fn fcollect(
    team: TeamHandle,
    dest: Address,
    source: Address,
    nelems: u32,
    element: Element,
) -> Result {
    let team = teams::get(team)?;
    element.ensure_symmetric("dest", dest, u64::from(nelems) * team.size as u64)?;
    element.ensure_symmetric("source", source, nelems.into())?;
    let own = dest + team.me as u32 * nelems * element.size();
    let send = send_buffer(element.buffer(source, nelems), own);
    Call::new(Operation::Allgather, send, element.buffer(dest, nelems)).run(&team)
}

pub fn alltoall(
    team: TeamHandle,
    dest: Address,
    source: Address,
    dst: Aint,
    sst: Aint,
    nelems: u32,
    element: Element,
) -> Result {
    let team = teams::get(team)?;
    let (into, from) = (Strided::new(element, "dst", dst)?, Strided::new(element, "sst", sst)?);
    let total = u64::from(nelems) * team.size as u64;
    into.ensure_symmetric("dest", dest, total)?;
    from.ensure_symmetric("source", source, total)?;
    ensure!(dest != source || nelems == 0, MPI_ERR_BUFFER, "`dest` and `source` are the same");
    Call::new(Operation::Alltoall, from.buffer(source, nelems), into.buffer(dest, nelems))
        .run(&team)
}

pub fn reduce(
    team: TeamHandle,
    dest: Address,
    source: Address,
    nreduce: u32,
    element: Element,
    op: Op,
) -> Result {
    let team = teams::get(team)?;
    element.ensure_symmetric("dest", dest, nreduce.into())?;
    element.ensure_symmetric("source", source, nreduce.into())?;
    let send = send_buffer(element.buffer(source, nreduce), dest);
    Call { op, ..Call::new(Operation::Allreduce, send, element.buffer(dest, nreduce)) }.run(&team)
}
