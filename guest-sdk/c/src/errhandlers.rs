//! Error handlers on objects of any kind (MPI-5 section 9.3).

use alloc::format;

use rmpi_sys::abi::*;
use rmpi_sys::environment;

use crate::arguments::Out;
use crate::callbacks::HandleError;
use crate::error::{Error, RaisedOn, Result, ensure, error};
use crate::error_codes;
use crate::objects::{Handler, Kind, Object};
use crate::table::Table;

const INITIAL: Handler = Handler { handle: MPI_ERRORS_ARE_FATAL, user: None };
const INITIAL_FOR_FILES: Handler = Handler { handle: MPI_ERRORS_RETURN, user: None };

/// The host's handles for windows lie above those for communicators.
const FIRST_WINDOW: Win = 0x7000_0000;

/// The user's handlers, each with the number of references that the program holds.
static HANDLERS: Table<((Kind, HandleError), u32)> = Table::empty();

/// Runs an entry point. On failure it invokes the error handler, and returns the error code.
#[inline(always)]
pub fn enter(function: &'static str, raised_on: RaisedOn, body: impl FnOnce() -> Result) -> i32 {
    crate::libc::around_call(|| match body() {
        Ok(()) => MPI_SUCCESS,
        Err(error) => raise(function, raised_on, error),
    })
}

#[cold]
#[inline(never)]
fn raise(function: &str, raised_on: RaisedOn, error: Error) -> i32 {
    let (handler, object) =
        handler_for(error.raised_on.unwrap_or(raised_on)).unwrap_or_else(default_handler);
    let in_status = error.in_status;
    let code = invoke(handler, object, function, error);
    if in_status { MPI_ERR_IN_STATUS } else { code }
}

/// The handler to invoke and the handle to pass to it, or `None` if the object is not valid.
fn handler_for(raised_on: RaisedOn) -> Option<(Handler, u32)> {
    let (kind, handle) = match raised_on {
        RaisedOn::None => return None,
        RaisedOn::Win(win) | RaisedOn::Operation(win @ FIRST_WINDOW..) => (Kind::Win, win),
        RaisedOn::Comm(comm) | RaisedOn::Operation(comm) => (Kind::Comm, comm),
        RaisedOn::Session(session) => (Kind::Session, session),
        RaisedOn::File(file) => {
            let object = Object::new(Kind::File, file).unwrap_or(Object::NO_FILE);
            return Some((of(object), object.handle));
        }
        RaisedOn::ClosedFile(handle) => {
            let object = Object { kind: Kind::File, handle };
            let handler = of(object);
            object.forget();
            return Some((handler, handle));
        }
        RaisedOn::Errhandler(handle) => {
            let handler = lookup(handle).ok()?;
            return Some((handler, handler.user.map_or(0, |(kind, _)| kind.null())));
        }
    };
    let pending = matches!(raised_on, RaisedOn::Operation(_));
    let handler = Object { kind, handle }
        .read(|metadata| (pending || !metadata.freed).then_some(metadata.handler))?;
    Some((handler.unwrap_or(INITIAL), handle))
}

/// An error with no valid object is raised on `MPI_COMM_SELF`. Before MPI-4 it was raised on
/// `MPI_COMM_WORLD`, as it still is here and in MPICH until `MPI_COMM_SELF` is given a handler.
fn default_handler() -> (Handler, u32) {
    let chosen = |object: Object| Some((object.read(|metadata| metadata.handler)?, object.handle));
    chosen(Object::SELF).or_else(|| chosen(Object::WORLD)).unwrap_or((INITIAL, MPI_COMM_SELF))
}

/// Returns the error's code, which a user's handler may change, as in MPICH.
fn invoke(handler: Handler, object: u32, function: &str, error: Error) -> i32 {
    let cause = error.cause.or_else(|| rmpi_sys::text(environment::explain).ok());
    let explanation = format!("{function}: {}", cause.unwrap_or_default());
    error_codes::remember(error.code, explanation.clone());
    if let Some((_, callback)) = handler.user {
        return callback.handle(object, error.code);
    }
    if handler.handle != MPI_ERRORS_RETURN {
        let class = error_codes::class(error.code)
            .ok()
            .filter(|class| (1..MPI_ERR_LASTCODE).contains(class));
        crate::libc::fail(class.unwrap_or(MPI_ERR_OTHER), &explanation);
    }
    error.code
}

fn lookup(handle: Errhandler) -> Result<Handler> {
    if matches!(handle, MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT | MPI_ERRORS_RETURN) {
        return Ok(Handler { handle, user: None });
    }
    let user = HANDLERS.with(|handlers| handlers.get(&handle).map(|(user, _)| *user));
    ensure!(user.is_some(), MPI_ERR_ERRHANDLER, "{handle:#x} is not an error handler");
    Ok(Handler { handle, user })
}

/// Looks a handler up, and checks that it was created for objects of this kind.
pub fn find(kind: Kind, handle: Errhandler) -> Result<Handler> {
    let handler = lookup(handle)?;
    if let Some((other, _)) = handler.user {
        let (wanted, noun) = (kind.noun(), other.noun());
        ensure!(other == kind, MPI_ERR_ERRHANDLER, "the handler is for a {noun}, not a {wanted}");
    }
    Ok(handler)
}

pub fn create(kind: Kind, function: HandleError, into: Out<Errhandler>) -> Result {
    into.set(HANDLERS.add(((kind, function.required()?), 1)));
    Ok(())
}

pub fn free(handle: Errhandler) -> Result {
    lookup(handle)?;
    HANDLERS.with(|handlers| match handlers.get_mut(&handle) {
        Some((_, references)) if *references > 1 => *references -= 1,
        _ => _ = handlers.remove(&handle),
    });
    Ok(())
}

/// The handler that is set on an object.
pub fn of(object: Object) -> Handler {
    let initial = if object.kind == Kind::File { INITIAL_FOR_FILES } else { INITIAL };
    object.read(|metadata| metadata.handler).unwrap_or(initial)
}

pub fn set(object: Object, handle: Errhandler) -> Result {
    let handler = find(object.kind, handle)?;
    object.edit(|metadata| metadata.handler = Some(handler));
    Ok(())
}

/// Gives the program a new reference to the object's handler.
pub fn get(object: Object, into: Out<Errhandler>) -> Result {
    let Handler { handle, user } = of(object);
    if let Some(user) = user {
        HANDLERS.with(|handlers| handlers.entry(handle).or_insert((user, 0)).1 += 1);
    }
    into.set(handle);
    Ok(())
}

pub fn call(object: Object, function: &str, code: i32) -> Result {
    let text = error_codes::text(code).unwrap_or_default();
    let text = alloc::string::String::from_utf8_lossy(&text);
    let error = error!(code, "the program raised error {code}: {text}");
    invoke(of(object), object.handle, function, error);
    Ok(())
}
