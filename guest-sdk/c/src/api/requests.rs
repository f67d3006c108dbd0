//! Completing, starting and cancelling requests (MPI-5 sections 3.7 to 3.9 and 13.2).

use core::slice::from_ref;

use rmpi_sys::progress::Query;
use rmpi_sys::requests::{self, Goal};

use super::prelude::*;
use crate::completion::{self, on_request};
use crate::grequest;

pub fn MPI_Wait(request: Out<Request>, status: StatusOut) -> Result {
    completion::any(from_ref(request), Query::wait(Goal::Any), status, |_, _| ())
}

pub fn MPI_Test(request: Out<Request>, flag: Out<i32>, status: StatusOut) -> Result {
    completion::any(from_ref(request), Query::test(Goal::Any), status, |done, _| {
        flag.set(done.into())
    })
}

pub fn MPI_Request_get_status(request: Request, flag: Out<i32>, status: StatusOut) -> Result {
    completion::any(&[CCell::new(request)], Query::peek(Goal::Any), status, |done, _| {
        flag.set(done.into())
    })
}

pub fn MPI_Waitany(
    count: i32,
    requests: ArrayOut<Request>,
    indx: Out<i32>,
    status: StatusOut,
) -> Result {
    let requests = requests.cells(length(count)?)?;
    completion::any(requests, Query::wait(Goal::Any), status, |_, index| indx.set(index))
}

pub fn MPI_Waitall(count: i32, requests: ArrayOut<Request>, statuses: StatusesOut) -> Result {
    completion::all(count, requests, Query::wait(Goal::All), &CCell::new(0), statuses)
}

family! {
    [$any, $all, $query, $Array]
    [MPI_Testany, MPI_Testall, test, ArrayOut]
    [MPI_Request_get_status_any, MPI_Request_get_status_all, peek, Array]
    =>
    pub fn $any(
        count: i32, requests: $Array<Request>, indx: Out<i32>, flag: Out<i32>, status: StatusOut,
    ) -> Result {
        let requests = requests.cells(length(count)?)?;
        completion::any(requests, Query::$query(Goal::Any), status, |done, index| {
            flag.set(done.into());
            indx.set(index);
        })
    }

    pub fn $all(
        count: i32, requests: $Array<Request>, flag: Out<i32>, statuses: StatusesOut,
    ) -> Result {
        completion::all(count, requests, Query::$query(Goal::All), flag, statuses)
    }
}

family! {
    [$name, $query, $Array]
    [MPI_Waitsome, wait, ArrayOut]
    [MPI_Testsome, test, ArrayOut]
    [MPI_Request_get_status_some, peek, Array]
    =>
    pub fn $name(
        incount: i32, requests: $Array<Request>,
        outcount: Out<i32>, indices: ArrayOut<i32>, statuses: StatusesOut,
    ) -> Result {
        completion::some(incount, requests, Query::$query(Goal::Some), outcount, indices, statuses)
    }
}

pub fn MPI_Start(request: Out<Request>) -> Result {
    on_request(request.get(), requests::start(request.get()))
}

pub fn MPI_Startall(count: i32, requests: ArrayOut<Request>) -> Result {
    requests.cells(length(count)?)?.iter().try_for_each(MPI_Start)
}

pub fn MPI_Cancel(request: Out<Request>) -> Result {
    let request = request.get();
    grequest::cancel(request).unwrap_or_else(|| on_request(request, requests::cancel(request)))
}

pub fn MPI_Request_free(request: Out<Request>) -> Result {
    let handle = request.get();
    // A generalized request is freed even if its callback fails.
    let result = match grequest::free(handle) {
        Some(result) => result,
        None => Ok(on_request(handle, requests::free(handle))?),
    };
    request.set(MPI_REQUEST_NULL);
    result
}

pub fn MPI_Grequest_start(
    query_fn: MPI_Grequest_query_function,
    free_fn: MPI_Grequest_free_function,
    cancel_fn: MPI_Grequest_cancel_function,
    extra_state: Opaque,
    request: Out<Request>,
) -> Result {
    let callbacks = grequest::Callbacks {
        query: query_fn,
        free: free_fn,
        cancel: cancel_fn,
        state: extra_state,
    };
    store(request, grequest::start(callbacks)?)
}

pub fn MPI_Grequest_complete(request: Request) -> Result {
    grequest::complete(request)
}
