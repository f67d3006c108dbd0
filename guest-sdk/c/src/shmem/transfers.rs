//! Puts and gets.

use rmpi_sys::windows;

use super::elements::Strided;
use super::prelude::*;
use super::{atomics, contexts, window};

const SIGNAL_SET: i32 = 0;
const SIGNAL_ADD: i32 = 1;

fn ensure_not_null(name: &str, address: Address) -> Result {
    ensure!(address != 0, MPI_ERR_BUFFER, "the argument `{name}` is NULL");
    Ok(())
}

pub fn put(
    ctx: ContextHandle,
    dest: Address,
    source: Address,
    dst: Aint,
    sst: Aint,
    nelems: u32,
    element: Element,
    pe: i32,
    blocking: bool,
) -> Result {
    let rank = contexts::rank_of(ctx, pe)?;
    let (remote, local) = (Strided::new(element, "dst", dst)?, Strided::new(element, "sst", sst)?);
    if nelems == 0 {
        return Ok(());
    }
    remote.ensure_symmetric("dest", dest, nelems.into())?;
    ensure_not_null("source", source)?;
    let target = window::target(rank, remote.buffer(dest, nelems));
    let request = windows::put(window::handle(), local.buffer(source, nelems), target, blocking)?;
    window::complete_write(request)
}

pub fn get(
    ctx: ContextHandle,
    dest: Address,
    source: Address,
    dst: Aint,
    sst: Aint,
    nelems: u32,
    element: Element,
    pe: i32,
    blocking: bool,
) -> Result {
    let rank = contexts::rank_of(ctx, pe)?;
    let (local, remote) = (Strided::new(element, "dst", dst)?, Strided::new(element, "sst", sst)?);
    if nelems == 0 {
        return Ok(());
    }
    remote.ensure_symmetric("source", source, nelems.into())?;
    ensure_not_null("dest", dest)?;
    let target = window::target(rank, remote.buffer(source, nelems));
    wait_if_active(windows::get(window::handle(), local.buffer(dest, nelems), target, false)?)?;
    if blocking { window::flush(rank) } else { Ok(()) }
}

/// Also the nonblocking form, since the signal must not be sent until the data has arrived.
pub fn put_signal(
    ctx: ContextHandle,
    dest: Address,
    source: Address,
    nelems: u32,
    element: Element,
    sig_addr: Address,
    signal: Address,
    sig_op: i32,
    pe: i32,
) -> Result {
    let op = match sig_op {
        SIGNAL_SET => MPI_REPLACE,
        SIGNAL_ADD => MPI_SUM,
        _ => {
            return Err(error!(MPI_ERR_OP, "{sig_op} is not SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD"));
        }
    };
    let variable = atomics::Variable::new(ctx, "sig_addr", sig_addr, Element(MPI_UINT64_T), pe)?;
    put(ctx, dest, source, 1, 1, nelems, element, pe, false)?;
    window::flush(variable.rank)?;
    variable.update(signal, op)
}
