//! User-Level Failure Mitigation, as Open MPI 5 offers it.

use rmpi_sys::{address, failures};

use super::communicators::create_child;
use super::prelude::*;
use crate::{errhandlers, shrinks};

pub fn MPIX_Comm_revoke(comm: Comm) -> Result {
    Ok(failures::revoke(comm)?)
}

pub fn MPIX_Comm_is_revoked(comm: Comm, flag: Out<i32>) -> Result {
    store(flag, failures::is_revoked(comm)?.into())
}

pub fn MPIX_Comm_get_failed(comm: Comm, failedgrp: Out<Group>) -> Result {
    store(failedgrp, failures::failed(comm, u32::MAX)?)
}

pub fn MPIX_Comm_ack_failed(comm: Comm, num_to_ack: i32, num_acked: Out<i32>) -> Result {
    ensure!(num_to_ack >= 0, MPI_ERR_ARG, "{num_to_ack} failures cannot be acknowledged");
    store(num_acked, failures::acknowledge(comm, num_to_ack as u32)? as i32)
}

/// With the next, the earlier form of those two.
pub fn MPIX_Comm_failure_ack(comm: Comm) -> Result {
    Ok(failures::acknowledge(comm, u32::MAX).map(drop)?)
}

pub fn MPIX_Comm_failure_get_acked(comm: Comm, failedgrp: Out<Group>) -> Result {
    store(failedgrp, failures::failed(comm, failures::acknowledge(comm, 0)?)?)
}

pub fn MPIX_Comm_agree(comm: Comm, flag: Out<i32>) -> Result {
    wait(failures::agree(comm, address(flag.as_ptr()))?, None).map(drop)
}

pub fn MPIX_Comm_iagree(comm: Comm, flag: Out<i32>, request: Out<Request>) -> Result {
    store(request, failures::agree(comm, address(flag.as_ptr()))?)
}

pub fn MPIX_Comm_shrink(comm: Comm, newcomm: Out<Comm>) -> Result {
    create_child(comm, MPI_INFO_NULL, newcomm, || wait(failures::shrink(comm)?, None))
}

pub fn MPIX_Comm_ishrink(comm: Comm, newcomm: Out<Comm>, request: Out<Request>) -> Result {
    newcomm.set(MPI_COMM_NULL);
    let started = failures::shrink(comm)?;
    let handler = errhandlers::of(Object::new(Kind::Comm, comm)?);
    shrinks::add(started, newcomm.as_ptr().cast(), move |handle| {
        Object { kind: Kind::Comm, handle }.edit(|metadata| metadata.handler = Some(handler));
    });
    store(request, started)
}
