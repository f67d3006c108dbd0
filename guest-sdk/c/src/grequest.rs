//! Generalized requests (MPI-5 section 13.2). Each is a request of the host's, for which this
//! module keeps the user's callbacks. Nonblocking file accesses return one too, which is complete
//! from the start and only reports a number of bytes.

use rmpi_sys::abi::*;
use rmpi_sys::requests;

use crate::arguments::Opaque;
use crate::c_cell::CCell;
use crate::callbacks::{
    MPI_Grequest_cancel_function, MPI_Grequest_free_function, MPI_Grequest_query_function,
};
use crate::error::{Result, ensure};
use crate::status::{self, Status, StatusOut};
use crate::table::Table;

#[derive(Clone, Copy)]
pub struct Callbacks {
    pub query: MPI_Grequest_query_function,
    pub free: MPI_Grequest_free_function,
    pub cancel: MPI_Grequest_cancel_function,
    pub state: Opaque,
}

#[derive(Clone, Copy)]
enum Owner {
    Program(Callbacks),
    File { bytes: i64 },
}

#[derive(Clone, Copy)]
struct Generalized {
    owner: Owner,
    complete: bool,
    freed: bool,
}

static REQUESTS: Table<Generalized> = Table::empty();

/// Whether any exist. If not, waits and tests need not look their requests up here.
#[inline]
pub fn any() -> bool {
    REQUESTS.with(|requests| !requests.is_empty())
}

fn find(request: Request) -> Option<Generalized> {
    REQUESTS.with(|requests| requests.get(&request).copied())
}

fn add(owner: Owner) -> Result<Request> {
    let request = requests::create()?;
    REQUESTS.with(|requests| {
        requests.insert(request, Generalized { owner, complete: false, freed: false })
    });
    Ok(request)
}

pub fn start(callbacks: Callbacks) -> Result<Request> {
    add(Owner::Program(callbacks))
}

/// A completed request for a file access that has transferred `bytes`.
pub fn for_file_access(bytes: i64) -> Result<Request> {
    let request = add(Owner::File { bytes })?;
    complete(request).map(|()| request)
}

pub fn complete(request: Request) -> Result {
    let entry = find(request).filter(|entry| !entry.complete);
    ensure!(
        entry.is_some(),
        MPI_ERR_REQUEST,
        "{request:#x} is not an incomplete generalized request"
    );
    requests::complete(request)?;
    entry.map_or(Ok(()), |entry| update(request, Generalized { complete: true, ..entry }))
}

/// `MPI_Request_free`, or `None` if the request is not a generalized one.
pub fn free(request: Request) -> Option<Result> {
    find(request).map(|entry| update(request, Generalized { freed: true, ..entry }))
}

/// `MPI_Cancel`, or `None` if the request is not a generalized one.
pub fn cancel(request: Request) -> Option<Result> {
    find(request).map(|entry| match entry.owner {
        Owner::Program(callbacks) => callbacks.cancel.cancel(callbacks.state, entry.complete),
        Owner::File { .. } => Ok(()),
    })
}

/// Stores the new state. The request is freed once both `MPI_Grequest_complete` and
/// `MPI_Request_free` have been called, in either order.
fn update(request: Request, entry: Generalized) -> Result {
    if !(entry.complete && entry.freed) {
        REQUESTS.with(|requests| requests.insert(request, entry));
        return Ok(());
    }
    REQUESTS.with(|requests| requests.remove(&request));
    requests::free(request)?;
    match entry.owner {
        Owner::Program(callbacks) => callbacks.free.free(callbacks.state),
        Owner::File { .. } => Ok(()),
    }
}

/// Runs the callbacks, if any, of a request that a wait or test has found complete.
#[inline(never)]
pub fn complete_request(request: Request, into: StatusOut, keep: bool) -> Result {
    let entry =
        if keep { find(request) } else { REQUESTS.with(|requests| requests.remove(&request)) };
    let callbacks = match entry.map(|entry| entry.owner) {
        None => return Ok(()),
        Some(Owner::Program(callbacks)) => callbacks,
        Some(Owner::File { bytes }) => {
            status::store_bytes(into, bytes);
            return Ok(());
        }
    };
    let answer = CCell::new(Status::EMPTY);
    let queried = callbacks.query.query(callbacks.state, &answer);
    if let Some(into) = into {
        status::store_error(&answer, into.get().error);
        into.set(answer.get());
    }
    if !keep {
        callbacks.free.free(callbacks.state)?;
    }
    queried
}
