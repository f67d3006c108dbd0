//! Waiting for the host's requests.

use rmpi_sys::abi::{MPI_REQUEST_NULL, MPI_SUCCESS};
use rmpi_sys::progress::{self, Found, Query};
use rmpi_sys::requests::{Completion, Goal};
use rmpi_sys::types::{Request, Status};
use std::mem::MaybeUninit;

use crate::{Error, Result, op, universe};

/// If the wait itself fails the host may still use the buffers, so there is no safe way to return.
#[inline]
pub fn drive<'a>(
    requests: &[Request],
    query: Query,
    room: &'a mut [MaybeUninit<Completion>],
) -> &'a [Completion] {
    match progress::drive(requests, query, room, op::apply) {
        Ok(Found::Complete(done)) => done,
        Ok(Found::Pending | Found::Inactive) => &[],
        Err(class) => universe::fail(&Error::explain(class)),
    }
}

/// One of the requests that has completed, with its index, if any has.
#[inline]
pub fn any(requests: &[Request], block: bool) -> Option<(usize, Result<Status>)> {
    let query = Query { goal: Goal::Any, block, keep: false };
    drive(requests, query, &mut [MaybeUninit::uninit()])
        .first()
        .map(|done| (done.index as usize, outcome(done)))
}

#[inline]
pub fn outcome(done: &Completion) -> Result<Status> {
    match done.status.error {
        MPI_SUCCESS => Ok(done.status),
        class => Err(Error::explain(class)),
    }
}

#[inline]
pub fn finish(request: Request) -> Result<Status> {
    any(&[request], true).expect("the request is active").1
}

/// Waits for an operation in the blocking form, which may be over already.
#[inline]
pub fn settle(request: Request) -> Result {
    if request == MPI_REQUEST_NULL { Ok(()) } else { finish(request).map(drop) }
}

/// Gives the other ranks their turn after a probe has missed.
pub fn poll() {
    drive(&[], Query::test(Goal::All), &mut []);
}
