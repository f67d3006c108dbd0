//! Completion of requests: what the `MPI_Wait*` and `MPI_Test*` functions and blocking calls share.

use alloc::vec::Vec;
use core::mem::MaybeUninit;

use rmpi_sys::abi::*;
use rmpi_sys::progress::{self, Found, Query};
use rmpi_sys::requests::{self, Completion, Goal};
use rmpi_sys::shortcuts;

use crate::arguments::{Array, ArrayOut, Out, length};
use crate::c_cell::CCell;
use crate::error::{Error, RaisedOn, Result};
use crate::status::{self, Status, StatusOut, StatusesOut};
use crate::{callbacks, grequest, libc, shrinks};

/// Waits or tests, and holds up no other thread meanwhile.
#[inline(always)]
fn drive_host<'a>(
    requests: &[Request],
    query: Query,
    completions: &'a mut [MaybeUninit<Completion>],
) -> Result<Found<'a>> {
    Ok(libc::unlocked(move || progress::drive(requests, query, completions, callbacks::serve))?)
}

/// Waits for an internal request, such as that of a blocking call. Returns the handle of the
/// communicator or message that the operation created, if it created one.
#[inline(always)]
pub fn wait(request: Request, status: StatusOut) -> Result<u32> {
    let mut completions = [MaybeUninit::uninit()];
    let Found::Complete([done]) = drive_host(&[request], Query::wait(Goal::Any), &mut completions)?
    else {
        unreachable!("an operation that has just started is active")
    };
    status::store(status, &done.status);
    operation_error(done)?;
    Ok(done.status.made)
}

/// As [`wait`], for an import that returns `MPI_REQUEST_NULL` if it has completed at once.
#[inline(always)]
pub fn wait_if_active(request: Request) -> Result {
    if request == MPI_REQUEST_NULL { Ok(()) } else { wait(request, None).map(drop) }
}

/// Makes progress and yields, after a probe or test has found nothing. Ranks are not preempted, so
/// a polling loop would otherwise starve those that share its thread.
pub fn poll() -> Result {
    drive_host(&[], Query::test(Goal::All), &mut []).map(drop)
}

/// Raises the error of a call on `request` on that request's communicator.
pub fn on_request<T>(request: Request, result: core::result::Result<T, i32>) -> Result<T> {
    result.map_err(|code| {
        Error::from(code)
            .on(RaisedOn::Operation(requests::comm_of(request).unwrap_or(MPI_COMM_NULL)))
    })
}

#[inline]
fn operation_error(done: &Completion) -> Result {
    match done.status.error {
        MPI_SUCCESS => Ok(()),
        code => Err(Error::from(code).on(RaisedOn::Operation(done.comm))),
    }
}

/// Updates the user's handle and status for a completed request, and returns the operation's error.
#[inline(always)]
fn complete_request(
    done: &Completion,
    handle: &CCell<Request>,
    status: StatusOut,
    query: Query,
) -> Result {
    let request = handle.get();
    if done.released && !query.keep {
        handle.set(MPI_REQUEST_NULL);
    }
    status::store(status, &done.status);
    if shrinks::any() {
        shrinks::complete_request(request, done.status.made);
    }
    if grequest::any() {
        grequest::complete_request(request, status, query.keep)?;
    }
    operation_error(done)
}

/// The `any` functions, and those for one request. `report` gets the call's `flag` and `index`,
/// even if the operation then turns out to have failed.
#[inline(always)]
pub fn any(
    handles: &[CCell<Request>],
    query: Query,
    status: StatusOut,
    report: impl FnOnce(bool, i32),
) -> Result {
    match drive(handles, query, &mut [MaybeUninit::uninit()])? {
        Found::Complete(done) => {
            report(true, done[0].index as i32);
            return complete_request(&done[0], &handles[done[0].index as usize], status, query);
        }
        Found::Pending => report(false, MPI_UNDEFINED),
        Found::Inactive => {
            report(true, MPI_UNDEFINED);
            status::store_empty(status);
        }
    }
    Ok(())
}

/// The `all` functions.
pub fn all(
    count: i32,
    handles: Array<Request>,
    query: Query,
    flag: Out<i32>,
    statuses: StatusesOut,
) -> Result {
    let handles = handles.cells(length(count)?)?;
    let statuses = unless_ignored(statuses, count)?;
    let needs_only_success =
        || statuses.is_empty() && !query.keep && !grequest::any() && !shrinks::any();
    if query.block
        && needs_only_success()
        && with_narrow(handles, |requests| libc::unlocked(|| shortcuts::finish_all(requests)))
    {
        flag.set(1);
        handles.iter().for_each(|handle| handle.set(MPI_REQUEST_NULL));
        return Ok(());
    }
    progress::with_completions(handles.len(), |completions| {
        let found = drive(handles, query, completions)?;
        flag.set((!matches!(found, Found::Pending)).into());
        let done = match found {
            Found::Complete(done) => done,
            Found::Inactive => &[],
            Found::Pending => return Ok(()),
        };
        let succeeded = |done: &Completion| done.status.error == MPI_SUCCESS && done.released;
        if needs_only_success() && done.iter().all(succeeded) {
            done.iter().for_each(|done| handles[done.index as usize].set(MPI_REQUEST_NULL));
            return Ok(());
        }
        if done.len() < statuses.len() {
            statuses.iter().for_each(|status| status.set(Status::EMPTY));
        }
        complete_each(done, handles, query, |_, index| statuses.get(index))
    })
}

/// The `some` functions.
pub fn some(
    count: i32,
    handles: Array<Request>,
    query: Query,
    completed: Out<i32>,
    indices: ArrayOut<i32>,
    statuses: StatusesOut,
) -> Result {
    let handles = handles.cells(length(count)?)?;
    let (indices, statuses) = (indices.cells(count)?, unless_ignored(statuses, count)?);
    progress::with_completions(handles.len(), |completions| {
        match drive(handles, query, completions)? {
            Found::Complete(done) => {
                completed.set(done.len() as i32);
                indices.iter().zip(done).for_each(|(index, done)| index.set(done.index as i32));
                return complete_each(done, handles, query, |nth, _| statuses.get(nth));
            }
            Found::Pending => completed.set(0),
            Found::Inactive => completed.set(MPI_UNDEFINED),
        }
        Ok(())
    })
}

/// Completes several requests, with `MPI_ERR_IN_STATUS` if any has failed. `status` selects a
/// status by the position among the completions and by the index in `handles`.
fn complete_each<'a>(
    done: &[Completion],
    handles: &[CCell<Request>],
    query: Query,
    status: impl Fn(usize, usize) -> StatusOut<'a>,
) -> Result {
    let mut failure = None;
    for (nth, done) in done.iter().enumerate() {
        let status = status(nth, done.index as usize);
        let error = complete_request(done, &handles[done.index as usize], status, query).err();
        if let Some(status) = status {
            status::store_error(status, error.as_ref().map_or(MPI_SUCCESS, |error| error.code));
        }
        // Report the last failure, since the host keeps the message of the latest error only.
        failure = error.or(failure);
    }
    failure.map_or(Ok(()), |error| Err(Error { in_status: true, ..error }))
}

fn unless_ignored(statuses: StatusesOut<'_>, count: i32) -> Result<&[CCell<Status>]> {
    statuses.cells(if statuses.address() == 0 { 0 } else { count })
}

/// Waits for or tests C's requests.
#[inline(always)]
fn drive<'a>(
    handles: &[CCell<Request>],
    query: Query,
    completions: &'a mut [MaybeUninit<Completion>],
) -> Result<Found<'a>> {
    with_narrow(handles, |requests| drive_host(requests, query, completions))
}

/// Calls `work` with the same handles as the list of 32-bit ones that the host takes.
#[inline(always)]
fn with_narrow<T>(handles: &[CCell<Request>], work: impl FnOnce(&[Request]) -> T) -> T {
    let (mut stack, mut heap) = ([MaybeUninit::uninit(); 128], Vec::new());
    let room = stack.get_mut(..handles.len()).unwrap_or_else(|| {
        heap.reserve_exact(handles.len());
        &mut heap.spare_capacity_mut()[..handles.len()]
    });
    room.iter_mut().zip(handles).for_each(|(copy, handle)| _ = copy.write(handle.get()));
    // SAFETY: all of it has just been written.
    work(unsafe { room.assume_init_ref() })
}
