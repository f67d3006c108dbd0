//! Waiting for the host's requests.

use std::mem::MaybeUninit;

use rmpi_sys::abi::{MPI_REQUEST_NULL, MPI_SUCCESS, MPIX_ERR_PROC_FAILED_PENDING};
use rmpi_sys::progress::{self, Found, Query};
use rmpi_sys::requests::{self, Completion, Goal};
use rmpi_sys::types::{Request, Status};

use crate::error::host;
use crate::{Error, Result, op, universe};

/// Waits or tests. If the call itself fails, the host may still be using the buffers and there is
/// no safe way to return, so it ends the job.
#[inline]
pub fn drive<'a>(
    requests: &[Request],
    query: Query,
    completions: &'a mut [MaybeUninit<Completion>],
) -> &'a [Completion] {
    let serve = |interruption: progress::Interruption| {
        if let progress::Interruption::UserOp(application) = interruption {
            op::apply(application);
        }
    };
    match progress::drive(requests, query, completions, serve) {
        Ok(Found::Complete(done)) => done,
        Ok(Found::Pending | Found::Inactive) => &[],
        Err(class) => universe::fail(&Error::explain(class)),
    }
}

/// One of the requests that has completed, with its index, if any has.
#[inline]
pub fn any(requests: &[Request], block: bool) -> Option<(usize, Result<Status>)> {
    let query = Query { goal: Goal::Any, block, keep: false };
    let completions = &mut [MaybeUninit::uninit()];
    let done = drive(requests, query, completions).first()?;
    end_if_still_posted(requests, done);
    Some((done.index as usize, outcome(done)))
}

/// A receive from any source stays posted when it reports a failure. Here a wait gives the buffer
/// back, so the receive must end.
#[inline]
pub fn end_if_still_posted(all: &[Request], done: &Completion) {
    if done.status.error == MPIX_ERR_PROC_FAILED_PENDING {
        let request = all[done.index as usize];
        _ = requests::cancel(request);
        drive(&[request], Query::wait(Goal::Any), &mut [MaybeUninit::uninit()]);
    }
}

pub fn is_complete(request: Request) -> bool {
    !drive(&[request], Query::peek(Goal::Any), &mut [MaybeUninit::uninit()]).is_empty()
}

#[inline]
pub fn outcome(done: &Completion) -> Result<Status> {
    match done.status.error {
        MPI_SUCCESS => Ok(done.status),
        class => Err(Error::explain(class)),
    }
}

#[inline]
pub fn wait(request: Request) -> Result<Status> {
    any(&[request], true).expect("the request is active").1
}

/// Waits for the request that an import has returned, unless the import failed.
#[inline]
pub fn wait_for(started: std::result::Result<Request, i32>) -> Result<Status> {
    wait(host(started)?)
}

/// For an import that returns `MPI_REQUEST_NULL` if its operation has completed at once.
#[inline]
pub fn wait_if_active(request: Request) -> Result {
    if request == MPI_REQUEST_NULL { Ok(()) } else { wait(request).map(drop) }
}

/// Makes progress and yields after a probe has found nothing, since ranks are not preempted.
pub fn poll() {
    drive(&[], Query::test(Goal::All), &mut []);
}
