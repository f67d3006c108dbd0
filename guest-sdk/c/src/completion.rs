//! Waiting for requests and testing them.

use core::cell::Cell;
use core::mem::MaybeUninit;

use rmpi_sys::abi::*;
use rmpi_sys::progress::{self, Found, Query};
use rmpi_sys::requests::{self, Completion, Goal};

use crate::arguments::{Array, ArrayOut, Out, length};
use crate::error::{Error, RaisedOn, Result};
use crate::status::{self, Status, StatusOut, StatusesOut};
use crate::{callbacks, grequest};

/// Waits for a request that the user never sees. Returns the handle that the operation made.
#[inline(always)]
pub fn finish(request: Request, status: StatusOut) -> Result<u32> {
    let mut room = [MaybeUninit::uninit()];
    let Found::Complete([done]) =
        progress::drive(&[request], Query::wait(Goal::Any), &mut room, callbacks::apply)?
    else {
        unreachable!("an operation that has just started is active")
    };
    status::store(status, &done.status);
    outcome(done)?;
    Ok(done.status.made)
}

/// Waits for an operation that may be over already, and has then left no request.
#[inline(always)]
pub fn settle(request: Request) -> Result {
    if request == MPI_REQUEST_NULL { Ok(()) } else { finish(request, None).map(drop) }
}

/// Gives the other ranks their turn after a probe has missed.
pub fn poll() -> Result {
    progress::drive(&[], Query::test(Goal::All), &mut [], callbacks::apply)?;
    Ok(())
}

/// Sends the error of a call about `request` to its communicator's handler.
pub fn about<T>(request: Request, result: core::result::Result<T, i32>) -> Result<T> {
    result.map_err(|code| {
        Error::from(code)
            .on(RaisedOn::Operation(requests::comm_of(request).unwrap_or(MPI_COMM_NULL)))
    })
}

#[inline]
fn outcome(done: &Completion) -> Result {
    match done.status.error {
        MPI_SUCCESS => Ok(()),
        code => Err(Error::from(code).on(RaisedOn::Operation(done.comm))),
    }
}

/// Tells the user that one of their requests has completed.
#[inline(always)]
fn deliver(done: &Completion, handle: &Cell<Request>, status: StatusOut, query: Query) -> Result {
    let request = handle.get();
    if done.released && !query.keep {
        handle.set(MPI_REQUEST_NULL);
    }
    status::store(status, &done.status);
    if grequest::any() {
        grequest::deliver(request, status, query.keep)?;
    }
    outcome(done)
}

/// Completes one of `handles`, and tells `report` whether the call is satisfied, and by which.
/// That comes before the operation's own error.
#[inline(always)]
pub fn any(
    handles: &[Cell<Request>],
    query: Query,
    status: StatusOut,
    report: impl FnOnce(bool, i32),
) -> Result {
    match progress::drive(values(handles), query, &mut [MaybeUninit::uninit()], callbacks::apply)? {
        Found::Complete(done) => {
            report(true, done[0].index as i32);
            return deliver(&done[0], &handles[done[0].index as usize], status, query);
        }
        Found::Pending => report(false, MPI_UNDEFINED),
        Found::Inactive => {
            report(true, MPI_UNDEFINED);
            status::store_empty(status);
        }
    }
    Ok(())
}

pub fn all(
    count: i32,
    handles: Array<Request>,
    query: Query,
    flag: Out<i32>,
    statuses: StatusesOut,
) -> Result {
    let handles = handles.cells(length(count)?)?;
    let statuses = unless_ignored(statuses, count)?;
    progress::with_room(handles.len(), |room| {
        let found = progress::drive(values(handles), query, room, callbacks::apply)?;
        flag.set((!matches!(found, Found::Pending)).into());
        let done = match found {
            Found::Complete(done) => done,
            Found::Inactive => &[],
            Found::Pending => return Ok(()),
        };
        let is_plain = |done: &Completion| done.status.error == MPI_SUCCESS && done.released;
        if statuses.is_empty() && !query.keep && !grequest::any() && done.iter().all(is_plain) {
            done.iter().for_each(|done| handles[done.index as usize].set(MPI_REQUEST_NULL));
            return Ok(());
        }
        if done.len() < statuses.len() {
            statuses.iter().for_each(|status| status.set(Status::EMPTY));
        }
        deliver_each(done, handles, query, |_, index| statuses.get(index))
    })
}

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
    progress::with_room(handles.len(), |room| {
        match progress::drive(values(handles), query, room, callbacks::apply)? {
            Found::Complete(done) => {
                completed.set(done.len() as i32);
                indices.iter().zip(done).for_each(|(index, done)| index.set(done.index as i32));
                return deliver_each(done, handles, query, |nth, _| statuses.get(nth));
            }
            Found::Pending => completed.set(0),
            Found::Inactive => completed.set(MPI_UNDEFINED),
        }
        Ok(())
    })
}

/// `status` maps a completion's number and its request's index to the place for its status.
fn deliver_each<'a>(
    done: &[Completion],
    handles: &[Cell<Request>],
    query: Query,
    status: impl Fn(usize, usize) -> StatusOut<'a>,
) -> Result {
    let mut failure = None;
    for (nth, done) in done.iter().enumerate() {
        let status = status(nth, done.index as usize);
        let error = deliver(done, &handles[done.index as usize], status, query).err();
        if let Some(status) = status {
            status::store_error(status, error.as_ref().map_or(MPI_SUCCESS, |error| error.code));
        }
        // The last failure is the one that the host can still explain.
        failure = error.or(failure);
    }
    failure.map_or(Ok(()), |error| Err(Error { in_status: true, ..error }))
}

fn unless_ignored(statuses: StatusesOut<'_>, count: i32) -> Result<&[Cell<Status>]> {
    statuses.cells(if statuses.address() == 0 { 0 } else { count })
}

#[inline]
fn values(handles: &[Cell<Request>]) -> &[Request] {
    // SAFETY: `Cell<T>` has `T`'s layout, and no handle is set until the wait has returned.
    unsafe { &*(core::ptr::from_ref(handles) as *const [Request]) }
}
